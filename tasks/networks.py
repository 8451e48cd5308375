"""Finding, identifying and running the networks of `evidence` and `subtraction`."""

import threading
from functools import lru_cache, partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ..configs.load import WEIGHTS
from ..errors import UsageError
from .model_settings import Evidence, NetworkSettings, SpotChecks, Subtraction
from .named_files import identify_file

if TYPE_CHECKING:
    import cv2

    from ..vision.default.network import Network

Settings = TypeVar("Settings", bound=NetworkSettings)
Checks = TypeVar("Checks", bound=SpotChecks)


def pin(settings: Settings) -> Settings:
    """The same settings, with the weights as "name@hash"."""
    name, identity = _identify(settings.weights, settings.STAGE)
    return settings.model_copy(update={"weights": f"{name}@{identity}"})


def pin_both(settings: Checks) -> Checks:
    names = ("evidence_weights", "subtraction_weights")
    pinned = {
        name: "@".join(identify_file(getattr(settings, name), name, WEIGHTS)) for name in names
    }
    return settings.model_copy(update=pinned)


def both(settings: SpotChecks) -> tuple["Network", "Network"]:
    """Those of motion and of subtraction."""
    return (
        partial(run, Evidence(weights=settings.evidence_weights)),
        partial(run, Subtraction(weights=settings.subtraction_weights)),
    )


def run(settings: NetworkSettings, inputs: dict[str, np.ndarray]) -> np.ndarray:
    """The (y, x) log-odds that pinned weights give for one frame's inputs, each (map, y, x)."""
    import cv2

    try:
        network = _load(settings.weights, settings.STAGE, threading.get_ident())
        for name, values in inputs.items():
            network.setInput(values[None].astype(np.float32, order="C"), name)
        return network.forward()[0, 0]
    except cv2.error:
        raise UsageError(
            f"{settings.STAGE}.weights: {settings.weights.rpartition('@')[0]} is no ONNX network "
            f"that takes {', '.join(inputs)}. {settings.ADVICE}"
        ) from None


@lru_cache(64)
def _load(weights: str, stage: str, _thread: int) -> "cv2.dnn.Net":
    """A network holds its inputs, so each thread has its own."""
    import cv2

    name, _ = _identify(weights, stage)
    return cv2.dnn.readNetFromONNX(str(WEIGHTS.get(name, name)))


def _identify(weights: str, stage: str) -> tuple[str, str]:
    return identify_file(weights, f"{stage}.weights", WEIGHTS)
