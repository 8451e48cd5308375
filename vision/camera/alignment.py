"""Registering frames to one view, against shake and a slow pan or zoom.

A homography here leads from the view's pixels to the frame's.
"""

from collections.abc import Callable, Iterator
from math import ceil, sqrt

import cv2
import numpy as np

from .fit import favour_border, keeps_detail

IDENTITY = np.eye(3)

Stretch = dict[int, np.ndarray]
"""The homography of each picture, from the view of the middle one."""

_FARTHEST = 0.2
"""The displacement at which a view is given up."""
_LONGEST_GAP = 12
_CORNERS = 250
_LEAST_CORNERS = 12
_MARGIN = 4
_LEAST_CORNER = 2e-5
"""The smaller eigenvalue, on OpenCV's scale. Weaker corners are mostly sensor noise."""
_INLIER = 0.6
"""Pixels."""
_LEAST_INLIERS = 0.2
"""As a share of the corners. The others may be on water, leaves or objects."""
_CELLS = (20, 12)
_LEAST_STILL_CELLS = 0.15
_SIMPLER_MODEL = 0.85
"""A simpler motion is preferred if it has this share of the inliers of a homography."""


class View:
    """A (y, x, 3) uint8 RGB picture to which others are aligned."""

    def __init__(self, image: np.ndarray) -> None:
        self._grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        self._detail = _detail(self._grey)
        self._corners = _find_corners(self._grey, _CORNERS)

    def align(self, image: np.ndarray, guess: np.ndarray = IDENTITY) -> np.ndarray | None:
        """The homography to a frame, or None if that does not show the same scene."""
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        grey = cv2.convertScaleAbs(grey, alpha=(self._grey.mean() + 1) / (grey.mean() + 1))
        if len(self._corners) < _LEAST_CORNERS or self._is_in_place(grey):
            return IDENTITY
        homography = self._track(to_view(grey, guess), guess)
        if homography is not None and displacement(grey.shape, homography) * max(grey.shape) > 1:
            is_crowded = keeps_detail(self._grey.astype(np.float32), grey.astype(np.float32))
            return IDENTITY if is_crowded else homography
        return IDENTITY if homography is None and self._looks_alike(grey) else homography

    def _track(self, grey: np.ndarray, guess: np.ndarray) -> np.ndarray | None:
        corners = self._corners
        found, status, _ = cv2.calcOpticalFlowPyrLK(
            self._grey, grey, corners, None, winSize=(11, 11), maxLevel=2, criteria=(3, 10, 0.02)
        )
        start, end = corners[status[:, 0] > 0], _transform(found, guess)[status[:, 0] > 0]
        if len(start) < _LEAST_CORNERS:
            return None
        similarity, _ = cv2.estimateAffinePartial2D(start, end, None, cv2.RANSAC, _INLIER, 100)
        homography, _ = cv2.findHomography(start, end, cv2.RANSAC, _INLIER, maxIters=100)
        models = [IDENTITY]
        models += [] if similarity is None else [np.vstack([similarity, [0, 0, 1]])]
        models += [] if homography is None else [homography]
        errors = [np.linalg.norm(_transform(start, model) - end, axis=1) for model in models]
        support = np.array(
            [np.maximum(1 - (error / _INLIER / 2) ** 2, 0).sum() for error in errors]
        )
        if support.max() < _LEAST_INLIERS * len(corners):
            return None
        return models[np.argmax(support >= _SIMPLER_MODEL * support.max())]

    def _is_in_place(self, grey: np.ndarray) -> bool:
        """Whether fine detail matches best with no shift. This needs no corners."""
        detail, own = _detail(grey), self._detail[1:-1, 1:-1]
        height, width = own.shape

        def errors(y: int, x: int) -> np.ndarray:
            difference = cv2.absdiff(own, detail[y : y + height, x : x + width])
            return cv2.resize(difference, _CELLS, interpolation=cv2.INTER_AREA) + 0.02

        unshifted = errors(1, 1)
        across = np.minimum(errors(1, 0), errors(1, 2)) / unshifted
        down = np.minimum(errors(0, 1), errors(2, 1)) / unshifted
        moved = np.minimum(across, down) < 0.85
        still = (np.maximum(across, down) > 1.2) & ~moved
        # A close-up may hold most of the detail, and a zoom leaves the centre in place.
        weights = favour_border(*still.shape)
        still, moved = (np.average(each, weights=weights) for each in (still, moved))
        return bool(still > max(_LEAST_STILL_CELLS, 0.7 * moved))

    def _looks_alike(self, grey: np.ndarray) -> bool:
        """Whether the coarse shading is in place. On bare roads and water, no detail lasts."""
        own, other = (
            cv2.resize(each.astype(np.float32), (40, 24), interpolation=cv2.INTER_AREA)
            for each in (self._grey, grey)
        )
        shifted = np.abs(own - np.roll(other, (1, 1), axis=(0, 1)))
        difference = own - other
        return bool(
            np.median(np.abs(difference - np.median(difference))) < 0.6 * np.median(shifted)
        )


def find_stretches(picture: Callable[[int], np.ndarray], count: int) -> Iterator[Stretch]:
    """Split pictures, which are numbered in order of time, into runs that show one view."""
    start = 0
    while start < count:
        view, stretch, last = View(picture(start)), {start: IDENTITY}, start
        for index in range(start + 1, count):
            # A passing lorry may hide the scene for a while.
            if index - last > min(len(stretch), _LONGEST_GAP):
                break
            homography = view.align(image := picture(index), stretch[last])
            if homography is not None and displacement(image.shape, homography) < _FARTHEST:
                stretch[last := index] = homography
        if (middle := list(stretch.values())[len(stretch) // 2]) is not IDENTITY:
            stretch = {index: each @ np.linalg.inv(middle) for index, each in stretch.items()}
        yield stretch
        start = last + 1


def to_view(image: np.ndarray, homography: np.ndarray) -> np.ndarray:
    """A frame as the view sees it. What it does not cover repeats its edge."""
    if np.array_equal(homography, IDENTITY):
        return image
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(
        image, homography, image.shape[1::-1], None, flags, cv2.BORDER_REPLICATE
    )


def coverage(shape: tuple[int, ...], homography: np.ndarray) -> np.ndarray:
    """Which of the view's pixels the frame covers, (y, x) bool."""
    inside = np.ones(shape[:2], np.uint8)
    if np.array_equal(homography, IDENTITY):
        return inside > 0
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(inside, homography, shape[1::-1], None, flags) > 0


def displacement(shape: tuple[int, ...], homography: np.ndarray) -> float:
    """How far the picture's corners move on average, as a share of its longer side."""
    height, width = shape[:2]
    corners = np.array([[0, 0], [width, 0], [0, height], [width, height]], np.float32)
    moves = np.linalg.norm(_transform(corners, homography) - corners, axis=1)
    return float(moves.mean() / max(height, width))


def _find_corners(grey: np.ndarray, cells: int) -> np.ndarray:
    """(point, 2) x and y of the best corner in each cell of a grid over the picture."""
    strength = cv2.cornerMinEigenVal(grey, 5)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    side = max(3, ceil(sqrt(strength.size / cells)))
    rows, columns = (length // side for length in strength.shape)
    tiles = strength[: rows * side, : columns * side].reshape(rows, side, columns, side)
    tiles = tiles.swapaxes(1, 2).reshape(rows, columns, side * side)
    within = np.divmod(tiles.argmax(axis=2), side)
    y, x = _MARGIN + side * np.indices((rows, columns)) + within
    return np.stack([x, y], axis=-1)[tiles.max(axis=2) > _LEAST_CORNER].astype(np.float32)


def _detail(grey: np.ndarray) -> np.ndarray:
    values = grey.astype(np.float32)
    return cv2.GaussianBlur(values, (3, 3), 0) - cv2.blur(values, (7, 7))


def _transform(points: np.ndarray, homography: np.ndarray) -> np.ndarray:
    return cv2.perspectiveTransform(points[None], homography)[0]
