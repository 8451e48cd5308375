"""What a worker must have before it takes a job. Each checks itself, however late it joins."""

import pickle
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import cloudpickle
from obstore.exceptions import BaseError

from ..errors import MotionmaskError, UsageError
from ..media.sources import Source
from ..store.keys import key_of, key_of_file
from ..store.store import Store
from ..tasks import devices, models
from ..tasks.pipeline.pickled_stages import PickledStage
from ..tasks.pipeline.user_stages import UserStage
from ..tasks.scheduling.workers import run_job
from ..urls import Location

T = TypeVar("T")

WORKER_PACKAGES = ("configs", "exports", "measures", "media", "scoring", "store", "tasks", "vision")


class UnfitWorker(UsageError):
    """It ends the whole run, since any video's job may land on that worker."""


class OutOfReach(Exception):
    """A worker does not see the files of a job, so this machine must run it."""


@dataclass(frozen=True)
class Requirements:
    store: Location
    lease: str | None
    """The path of a file that this run has just written into the store."""
    stages: frozenset[UserStage | PickledStage]
    model_devices: frozenset[tuple[str, str]]
    """The kind of device and the precision of each pretrained model that runs."""


@cache
def build() -> str:
    """The version, and a key of the code: two checkouts can differ under one version number."""
    root = Path(__file__).parents[1]
    files = sorted(path for package in WORKER_PACKAGES for path in (root / package).rglob("*.py"))
    return f"{version('motionmask')}+{key_of([key_of_file(path) for path in files])[:8]}"


def on_same_build(function: Callable[[], T]) -> Callable[[], T]:
    """The function, unpickled only once the worker is known to have this very motionmask."""
    ours, pickled = build(), cloudpickle.dumps(function)

    def call() -> T:  # Sent as code, so it uses nothing of motionmask's from outside.
        try:
            from motionmask.flows.checks import build  # pyright: ignore[reportMissingImports]

            theirs = build()
        except ImportError:
            theirs = "another version or none"
        if theirs != ours:
            raise ImportError(
                f"This is motionmask {ours}, but a worker on {socket.gethostname()} has {theirs}. "
                "Install the same version everywhere.",
                name="motionmask.flows.checks",
            )
        return pickle.loads(pickled)()

    return call


def raise_if_unfit(error: object) -> None:
    if isinstance(error, UnfitWorker):
        raise error
    if isinstance(error, ImportError) and error.name == __name__:
        raise UnfitWorker(error.msg) from None


def run_checked(
    job: Callable[[], T], needs: Requirements, gpu: bool, files: Sequence[Source | Location]
) -> T:
    check_worker(needs, gpu)
    if not all(map(_sees, files)):
        raise OutOfReach
    return run_job(job)


@lru_cache(16)
def check_worker(needs: Requirements, gpu: bool) -> None:
    """With `gpu`, also for the jobs of the model."""
    problem = _store_problem(needs) or _stage_problem(needs) or (gpu and _model_problem(needs))
    if problem:
        raise UnfitWorker(f"A worker on {socket.gethostname()} {problem}")


def _store_problem(needs: Requirements) -> str | None:
    with suppress(MotionmaskError, BaseError, OSError):
        if not needs.lease or (_sees(needs.store) and Store(needs.store).read(needs.lease)):
            return None
    return (
        f"cannot reach the store {needs.store}. "
        "Give a --store on a shared disk, or in S3 with credentials on the workers."
    )


def _stage_problem(needs: Requirements) -> str | None:
    for stage in needs.stages:
        try:
            stage.load()
        except Exception as error:
            return f"cannot import {stage.path} ({error}) Give every worker the same files."
    return None


def _model_problem(needs: Requirements) -> str | None:
    if needs.model_devices and not models.is_installed():
        return f"lacks a library. {models.INSTALL}"
    for device, precision in sorted(needs.model_devices):
        if device == "cuda" and not devices.gpus():
            return (
                "has no GPU. Give --resources GPU=1 to exactly the workers that have one, "
                f"or {devices.USE_CPU}."
            )
        try:
            if device == "cuda":
                devices.check_gpu()
            if precision == "bfloat16" and not devices.has_bfloat16(device):
                return f"has no bfloat16. Add {devices.USE_FLOAT32}."
        except MotionmaskError as error:
            return f"cannot run the models. {error}"
    return None


def _sees(file: Source | Location) -> bool:
    if isinstance(file, Source):
        location = file.path.resolve()
        return _sees(location) and file.is_unchanged(0) and file.is_unchanged(-1)
    with suppress(UsageError, OSError):
        return file.exists() if isinstance(file, Path) else file.check() is None
    return False
