"""What must be known about the user's cluster before any work is sent to it."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from obstore.exceptions import BaseError

from ..errors import MotionmaskError, UsageError
from ..media.sources import RECORDS
from ..store.keys import key_of, key_of_file
from ..store.store import Store
from ..tasks import models
from ..tasks.buckets import BucketFootage
from ..tasks.footage import FileFootage
from ..urls import Location, Url
from .crew import DaskCrew
from .orders import Order

if TYPE_CHECKING:
    from distributed import Client

WORKER_PACKAGES = ("configs", "media", "scoring", "store", "tasks", "vision")

Landmark = FileFootage | Url | Path


@cache
def build() -> str:
    """The version, and a key of the code: two checkouts can differ under one version number."""
    root = Path(__file__).parents[1]
    files = sorted(path for package in WORKER_PACKAGES for path in (root / package).rglob("*.py"))
    return f"{version('motionmask')}+{key_of([key_of_file(path) for path in files])[:8]}"


def check_cluster(client: "Client", store: Store, lease_path: str | None) -> None:
    """Raise UsageError unless all workers run this very motionmask, and see this very store."""

    def their_build() -> str:
        # Sent as code, so that it also runs where motionmask is missing.
        try:
            from motionmask.flows.preflight import build  # pyright: ignore[reportMissingImports]
        except ImportError:
            return "none that fits"
        return build()

    if not client.nthreads():
        logging.getLogger("motionmask").warning("Waiting for the cluster's first worker.")
        client.wait_for_workers(1)
    builds: Any = client.run(their_build)
    for address, found in {"its scheduler": client.run_on_scheduler(their_build), **builds}.items():
        if found != build():
            raise UsageError(
                f"This is motionmask {build()}, but the cluster has {found} on {address}. "
                "Install the same version everywhere."
            )
    seen: Any = client.run(partial(_sees_lease, store, lease_path)) if lease_path else {}
    if blind := [address for address, sees in seen.items() if not sees]:
        raise UsageError(
            f"The worker {blind[0]} cannot reach the store {store.location}. "
            "Give a --store on a shared disk, or in S3 with credentials on the workers."
        )


def check_model_workers(crew: DaskCrew, orders: Sequence[Order]) -> None:
    """Raise UsageError unless the workers that would get the model's jobs are fit for them."""
    declared = crew.gpu_workers()
    equipment: Any = crew.client.run(models.equipment, workers=declared or None)
    recipes = (order.recipe for order in orders if order.recipe)
    precisions = {recipe.attributes["embeddings"]["settings"]["precision"] for recipe in recipes}
    for address, has in equipment.items():
        if not has:
            raise UsageError(f"The worker {address} lacks a library. {models.INSTALL}")
        if not has.gpu and any(other and other.gpu for other in equipment.values()):
            raise UsageError(
                f"Some workers have a GPU, but {address} has none. Start those that do, and only "
                "those, with --resources GPU=1."
            )
        if not has.bfloat16 and "bfloat16" in precisions:
            raise UsageError(
                f"The worker {address} has no bfloat16. Add --set embeddings.precision=float32."
            )


def survey_reach(client: "Client", orders: Sequence[Order]) -> None:
    """Tell each order what the workers cannot reach, and this machine must do for them."""
    outs = {order.delivery.out for order in orders if order.delivery}
    probes = {out: _leave_probe(out) for out in outs}
    needs = {order: _landmarks(order, probes) for order in orders}
    landmarks = list({mark for pair in needs.values() for marks in pair for mark in marks})
    try:
        answers: Any = client.run(partial(_see_landmarks, landmarks))
    finally:
        for probe in probes.values():
            if isinstance(probe, Path):
                probe.unlink()
    hidden = {mark for i, mark in enumerate(landmarks) if not all(a[i] for a in answers.values())}
    for order, (to_decode, to_export) in needs.items():
        order.decodes_at_home = not hidden.isdisjoint(to_decode)
        order.exports_at_home = not order.delivery or not hidden.isdisjoint(to_export)


def _leave_probe(out: Location) -> Location:
    """The workers may have a folder of the same name that is not the same folder."""
    if isinstance(out, Url):
        return out
    probe = out / RECORDS / f"probe-{uuid4().hex}"
    probe.parent.mkdir(parents=True, exist_ok=True)
    probe.touch()
    return probe


def _landmarks(
    order: Order, probes: dict[Location, Location]
) -> tuple[list[Landmark], list[Landmark]]:
    """What a worker must see to decode this order's video, and to export it."""
    footage = order.recipe.footage if order.recipe else None
    source: list[Landmark] = [footage] if isinstance(footage, FileFootage) else []
    if isinstance(footage, BucketFootage):
        source = [Url(footage.bucket)]
    if not (delivery := order.delivery):
        return source, []
    background = delivery.options.background
    return source, [
        probes[delivery.out],
        *(source if delivery.reads_source or order.inspection else []),
        *([background] if isinstance(background, Path) else []),
    ]


def _sees_lease(store: Store, lease_path: str) -> bool:
    with suppress(MotionmaskError, BaseError, OSError):
        if isinstance(store.location, Url):
            store.location.check()
        return store.read(lease_path) is not None
    return False


def _see_landmarks(landmarks: Sequence[Landmark]) -> list[bool]:
    def sees(landmark: Landmark) -> bool:
        if isinstance(landmark, FileFootage):
            return landmark.is_within_reach()
        with suppress(UsageError, OSError):
            return landmark.exists() if isinstance(landmark, Path) else landmark.check() is None
        return False

    return [sees(landmark) for landmark in landmarks]
