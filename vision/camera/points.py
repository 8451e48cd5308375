"""Following corners through the frames around one of them, with Lucas–Kanade."""

from collections.abc import Callable
from math import ceil, sqrt

import cv2
import numpy as np

_MARGIN = 4
_LEAST_CORNER = 2e-5
"""The smaller eigenvalue, on OpenCV's scale. Weaker corners are mostly sensor noise."""
_ROUND_TRIP = 0.3
"""Pixels by which a point may miss its start when it is followed back."""

Grey = Callable[[int], np.ndarray]
"""From a frame's number to its (y, x) uint8 picture."""
Flow = Callable[[int, int, np.ndarray], np.ndarray]
"""From a frame, its neighbour and (point, 2) x and y to the dense flow at those points."""


def follow_points(grey: Grey, flow: Flow, anchor: int, frames: range, count: int) -> np.ndarray:
    """(frame, point, 2): x and y of the anchor frame's corners, and NaN once one is lost.

    There are `count` points, of which those that the picture has no corner for are NaN throughout.
    """
    corners = find_corners(grey(anchor), count)
    tracks = np.full((len(frames), count, 2), np.nan, np.float32)
    tracks[frames.index(anchor), : len(corners)] = corners
    for step in (1, -1):
        alive, points, frame = np.arange(len(corners)), corners, anchor
        while frame + step in frames and len(alive):
            ahead = _step(grey, flow, points, frame, frame + step)
            back = _step(grey, flow, ahead, frame + step, frame)
            kept = np.linalg.norm(back - points, axis=1) < _ROUND_TRIP
            alive, points, frame = alive[kept], ahead[kept], frame + step
            tracks[frames.index(frame), alive] = points
    return tracks


def to_grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def values_at(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The (..., y, x) values at the pixels nearest to (point, 2) x and y."""
    x, y = np.rint(np.nan_to_num(points)).astype(int).T
    return values[..., y.clip(0, values.shape[-2] - 1), x.clip(0, values.shape[-1] - 1)]


def find_corners(grey: np.ndarray, cells: int) -> np.ndarray:
    """(point, 2) x and y of the best corner in each cell of a grid over the picture."""
    strength = cv2.cornerMinEigenVal(grey, 5)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    side = max(3, ceil(sqrt(strength.size / cells)))
    rows, columns = (length // side for length in strength.shape)
    tiles = strength[: rows * side, : columns * side].reshape(rows, side, columns, side)
    tiles = tiles.swapaxes(1, 2).reshape(rows, columns, side * side)
    within = np.divmod(tiles.argmax(axis=2), side)
    y, x = _MARGIN + side * np.indices((rows, columns)) + within
    return np.stack([x, y], axis=-1)[tiles.max(axis=2) > _LEAST_CORNER].astype(np.float32)


def _step(grey: Grey, flow: Flow, points: np.ndarray, frame: int, other: int) -> np.ndarray:
    """The dense flow is the first guess, so no pyramid is needed. Lost points become NaN."""
    start = np.nan_to_num(points)
    found, status, _ = cv2.calcOpticalFlowPyrLK(
        grey(frame),
        grey(other),
        start,
        start + flow(frame, other, start),
        winSize=(9, 9),
        maxLevel=0,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    inside = (found > 2) & (found < np.subtract(grey(other).shape[::-1], 3))
    is_good = (status > 0) & inside.all(axis=1, keepdims=True) & np.isfinite(points)
    return np.where(is_good, found, np.nan)
