"""Learning from a clip what its cast shadows look like.

All shadows of one light change the colours by the same factors, and leave the ground's texture in
place. That texture is too faint to judge one pixel by, so it is summed over all that changed alike.
"""

from collections.abc import Iterable

import cv2
import numpy as np
from scipy import ndimage

from ..common import blobs

_LOWEST = np.array([-1.9, -0.4, -0.4], np.float32)
_BIN = np.array([0.1, 0.05, 0.05], np.float32)
_BINS = (20, 16, 16)
"""Of the log of the change in brightness, in red against green, and in blue against green."""
_LEAST_DIMMING = 0.08
_LEAST_TRANSPARENCY = 0.3
_PATTERN = 0.08
"""The slope of the change in log brightness above which an object's own pattern shows."""
_BODY = 13
"""Pixels between two parts of an object that are taken to be part of it too."""
_STRONGEST_SLOPE = 0.03
"""In log brightness a pixel. A steeper edge of the ground counts no more."""


def log_colours(picture: np.ndarray) -> np.ndarray:
    """(y, x, 3) float32: the logs of brightness, of red over green, and of blue over green."""
    mixing = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0, -1, 1]], np.float32)
    return cv2.transform(np.log(cv2.blur(picture, (3, 3)) + np.float32(12)), mixing)


class Shadows:
    """For each change of colour, how much of the ground's texture shows through it."""

    def __init__(self, pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
        """Each pair has the `log_colours` of a frame and of its background."""
        sums = np.zeros((2, np.prod(_BINS)))
        for frame, scene in pairs:
            dimmed = (frame[..., 0] < scene[..., 0] - _LEAST_DIMMING).view(np.uint8)
            inner = np.nonzero(cv2.erode(dimmed, np.ones((5, 5))))
            own, ground = (_slopes(each[..., 0])[inner] for each in (frame, scene))
            steepest = np.maximum(np.abs(own).max(axis=1), np.abs(ground).max(axis=1))
            weights = _STRONGEST_SLOPE**2 / (_STRONGEST_SLOPE**2 + steepest**2)
            bins = _bin((frame - scene)[inner])
            for total, other in zip(sums, (own, ground), strict=True):
                total += np.bincount(bins, weights * (other * ground).sum(axis=1), len(total))
        shown, there = (ndimage.gaussian_filter(each.reshape(_BINS), 0.8) for each in sums)
        self._transparency = np.clip(shown / (there + 2e-4), 0, 1).astype(np.float32).ravel()

    def find(self, frame: np.ndarray, scene: np.ndarray, *, changed: np.ndarray) -> np.ndarray:
        """(y, x) float32, 1 in shadow, from the `log_colours` of a frame and its background.

        A dark part of an object can have a shadow's colour, but lies between its other parts.
        """
        change = frame - scene
        clear = self._transparency[_bin(change)] * (change[..., 0] < -_LEAST_DIMMING)
        is_clear = clear > _LEAST_TRANSPARENCY
        slopes = _slopes(change[..., 0])
        is_patterned = cv2.blur(np.hypot(slopes[..., 0], slopes[..., 1]), (3, 3)) > _PATTERN
        # A shadow's own rim is neither clear nor plain, and is too thin to count.
        inner = cv2.erode(changed.view(np.uint8), np.ones((5, 5))) > 0
        opaque = ((changed & ~is_clear) | (inner & is_patterned)).view(np.uint8)
        opaque = cv2.morphologyEx(opaque, cv2.MORPH_OPEN, np.ones((3, 3)))
        body = cv2.morphologyEx(opaque, cv2.MORPH_CLOSE, np.ones((_BODY, _BODY)))
        return np.clip(clear / _LEAST_TRANSPARENCY - 0.5, 0, 1) * ~blobs.grow(body > 0, 1)


def _bin(change: np.ndarray) -> np.ndarray:
    indices = ((change - _LOWEST) / _BIN).astype(np.int32)
    return np.asarray(np.ravel_multi_index(tuple(np.moveaxis(indices, -1, 0)), _BINS, mode="clip"))


def _slopes(values: np.ndarray) -> np.ndarray:
    return cv2.merge([cv2.Sobel(values, -1, x, 1 - x, scale=1 / 8) for x in (1, 0)])
