"""The network that weighs the picture and the camera's maps: its inputs."""

from collections.abc import Callable

import cv2
import numpy as np

from ..camera.residuals import STEPS

FEATURE_STEPS = 10
"""DINOv2's features are stored as whole numbers, times this."""

Network = Callable[[dict[str, np.ndarray]], np.ndarray]
"""From one frame's inputs by name to (y, x) log-odds."""


def scene_maps(differences: np.ndarray | None, size: tuple[int, int]) -> np.ndarray:
    """(2, y, x) int8 on a log scale from 1, or zeros for a frame that has no background.

    `differences` is (y, x, 2) in grey levels: the frame's from the empty scene, and the usual one.
    """
    if differences is None:
        return np.zeros((2, *size[::-1]), np.int8)
    reduced = cv2.resize(differences, size, interpolation=cv2.INTER_AREA).transpose(2, 0, 1)
    return np.rint(1 + (STEPS - 1) * np.minimum(np.log1p(reduced / 2) / 4.5, 1)).astype(np.int8)


def feature_maps(tokens: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(feature, row, column) int8 tokens, on a grid of an eighth of the maps' width and height."""
    grid = size[0] // 8, size[1] // 8
    parts = np.split(tokens.transpose(1, 2, 0).astype(np.int16), 3, axis=2)  # OpenCV takes 128.
    return np.dstack([cv2.resize(part, grid) for part in parts]).astype(np.int8).transpose(2, 0, 1)


def network_inputs(
    picture: np.ndarray,
    motion: np.ndarray,
    errors: np.ndarray,
    scene: np.ndarray,
    features: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """One frame's inputs by name, each (channel, y, x) in whole numbers. The network scales them.

    `picture` is (y, x, 3) RGB at the maps' size. `motion` and `errors` are those of `Residuals`.
    """
    inputs = {
        "picture": picture.transpose(2, 0, 1),
        "errors": np.concatenate([*errors, scene]),
        "motion": np.concatenate(list(motion)),
    }
    return inputs if features is None else inputs | {"features": features}
