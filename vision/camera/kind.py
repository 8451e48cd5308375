"""What kind of camera took a shot."""

from collections.abc import Mapping
from enum import IntEnum

import cv2
import numpy as np
from scipy import ndimage

from .fit import Fit

_STILL = 0.3
"""Pixels of the maps by which a fixed camera may seem to move."""
_STEADYING = 12
"""Frames."""


class Camera(IntEnum):
    FIXED = 0
    SHAKING = 1
    TURNING = 2
    """It pans, tilts or zooms."""
    TRAVELLING = 3


def classify(fits: Mapping[int, Fit], size: tuple[int, int]) -> Camera:
    """From a frame's fits to others, by how many frames later those are."""
    corners = np.array([[[0, 0], [1, 0], [0, 1], [1, 1]]], float) * size
    places = {step: cv2.perspectiveTransform(corners, fit.homography) for step, fit in fits.items()}
    places[0], first, last = corners, min([0, *fits]), max([0, *fits])

    def distance(step: int, other: int) -> float:
        return np.linalg.norm(places[step] - places[other], axis=2).mean()

    if sum(distance(0, step) > _STILL for step in fits) <= len(fits) / 4:
        return Camera.FIXED
    if all(fits[step].has_depth for step in (first, last) if step):
        return Camera.TRAVELLING
    speed = np.mean([distance(0, step) for step in (1, -1) if step in fits])
    is_shaking = 2 * distance(first, last) < speed * (last - first)
    return Camera.SHAKING if is_shaking else Camera.TURNING


def most_common(kinds: np.ndarray) -> np.ndarray:
    """Over a second or so around each frame."""
    votes = (kinds[:, None] == list(Camera)).astype(np.float32)
    return ndimage.gaussian_filter1d(votes, _STEADYING, axis=0).argmax(axis=1)
