"""The device on which a cluster's workers run the models."""

from dataclasses import replace
from pathlib import Path

from ..tasks.model_settings import unsettled_devices
from ..tasks.runs.request import Request


def with_workers_device(request: Request) -> Request:
    """Settle a model's device by the user's cluster. It is in the keys, so this precedes a plan."""
    if not request.scheduler or (request.benchmark and request.benchmark.predictions):
        return request
    if not (unsettled := unsettled_devices(request.load_settings().sections)):
        return request
    from .checks import Requirements
    from .cluster import Cluster

    with Cluster(
        request.scheduler, Requirements(Path(), None, frozenset(), frozenset())
    ) as cluster:
        cluster.check()
        device = "cuda" if cluster.has_gpu() else "cpu"
    return replace(
        request, settings={**(request.settings or {}), **dict.fromkeys(unsettled, device)}
    )
