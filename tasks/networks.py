"""Finding, identifying and running the weights of the stage `evidence`."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..configs.load import WEIGHTS
from ..errors import UsageError
from ..store.keys import key_of_file
from ..vision import default
from .model_settings import Evidence

if TYPE_CHECKING:
    import cv2


def pin(settings: Evidence) -> Evidence:
    """The same settings, with the weights as "name@hash"."""
    name, identity = _identify(settings.weights)
    return settings.model_copy(update={"weights": f"{name}@{identity}"})


def run(weights: str, inputs: dict[str, np.ndarray]) -> np.ndarray:
    """The chances that the network of pinned weights gives for one frame's `network_inputs`."""
    import cv2

    try:
        return default.network.chances(_load(weights, threading.get_ident()), inputs)
    except cv2.error:
        raise UsageError(
            f"evidence.weights: {weights.rpartition('@')[0]} is no ONNX network that takes "
            f"{', '.join(inputs)}. Weights that take features need --preset semantic, "
            "which takes no others."
        ) from None


@lru_cache(64)
def _load(weights: str, _thread: int) -> "cv2.dnn.Net":
    """A network holds its inputs, so each thread has its own."""
    import cv2

    name, _ = _identify(weights)
    return cv2.dnn.readNetFromONNX(str(WEIGHTS.get(name, name)))


def _identify(weights: str) -> tuple[str, str]:
    """The name or the absolute path, and the file's hash. It must match any that is given."""
    name, wanted = weights, None
    if "@" in weights and not Path(weights).expanduser().is_file():
        name, wanted = weights.rsplit("@", 1)
    path = WEIGHTS.get(name) or Path(name).expanduser().absolute()
    if not path.is_file():
        raise UsageError(f"evidence.weights: {name} is no file, nor one of {', '.join(WEIGHTS)}.")
    identity = key_of_file(path)
    if wanted not in (None, identity):
        raise UsageError(f"evidence.weights: the weights in {path} are {identity}, not {wanted}.")
    return name if name in WEIGHTS else str(path), identity
