"""The part of each frame that the model looks at.

The model's cost is fixed by its input's size, so cropping to what moves adds detail at no cost.
A view is (left, top, right, bottom) in pixels, and all zeros where there is nothing to see.
"""

from collections.abc import Iterable

import cv2
import numpy as np
from scipy import ndimage, special

_SMOOTHING_FRAMES = 5
_MEDIAN_FRAMES = 31
_BORDER = 1 / 30
_SMALLEST = 0.4
"""These two are shares of the frame's shorter side."""
_MOST_STRETCH = 1.6
"""The view is stretched to a square. The model was trained on frames stretched about as much."""
_SHARPENING = 1.5
_SHARPENING_CELLS = 2.5


def choose_views(
    masks: Iterable[np.ndarray], *, surround: float, reach: int, whole_when_lost: bool
) -> np.ndarray:
    """(frame, 4) views of a shot's (y, x) bool masks.

    `surround` is added on each side, as a share of the masks' width and height. Frames more than
    `reach` from any mask have no view, or the whole frame if `whole_when_lost`.
    """
    extents = [(*cv2.boundingRect(mask.view(np.uint8)), *mask.shape[::-1]) for mask in masks]
    corners, sizes, (frame, *_) = np.hsplit(np.array(extents, float), 3)
    seen = sizes.min(axis=1) > 0
    views = np.zeros((len(seen), 4), int)
    if whole_when_lost:
        views[:, 2:] = frame
    if not seen.any():
        return views
    centres, sizes = _smooth_boxes(corners, sizes, seen)
    sizes = _view_sizes(sizes, frame, surround)
    corners = np.clip(centres - sizes / 2, 0, frame - sizes).round()
    near = np.flatnonzero(ndimage.maximum_filter1d(seen, 2 * reach + 1))
    views[near] = np.hstack([corners, corners + sizes])[near]
    return views


def _smooth_boxes(
    corners: np.ndarray, sizes: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Boxes' (frame, 2) centres and sizes, smoothed in time and filled in where not `seen`."""

    def interpolated(values: np.ndarray) -> np.ndarray:
        steps = np.arange(len(seen))
        return np.column_stack([np.interp(steps, steps[seen], axis[seen]) for axis in values.T])

    def averaged(values: np.ndarray) -> np.ndarray:
        return ndimage.uniform_filter1d(values, _SMOOTHING_FRAMES, axis=0, mode="nearest")

    low = ndimage.minimum_filter1d(interpolated(corners), _SMOOTHING_FRAMES, axis=0)
    high = ndimage.maximum_filter1d(interpolated(corners + sizes), _SMOOTHING_FRAMES, axis=0)
    # A mask that shrinks for a moment has lost a part, which the model may still find.
    usual = ndimage.median_filter(high - low, (_MEDIAN_FRAMES, 1), mode="nearest")
    return averaged((low + high) / 2), averaged(np.maximum(high - low, usual))


def _view_sizes(sizes: np.ndarray, frame: np.ndarray, surround: float) -> np.ndarray:
    """Pad (frame, 2) sizes, and keep them within the limits on size and aspect ratio."""
    sizes = sizes * (1 + 2 * surround) + 2 * _BORDER * frame.min()
    least = np.maximum(_SMALLEST * frame.min(), sizes.max(axis=1, keepdims=True) / _MOST_STRETCH)
    return np.minimum(np.maximum(sizes, least), frame).round()


def region(view: np.ndarray) -> tuple[slice, slice]:
    left, top, right, bottom = view
    return slice(top, bottom), slice(left, right)


def cut_out(image: np.ndarray, view: np.ndarray, side: int) -> np.ndarray:
    """A view of a picture, or of float32 scores, as a square."""
    return as_square(image[region(view)], side)


def as_square(values: np.ndarray, side: int) -> np.ndarray:
    enlarging = cv2.INTER_CUBIC if values.ndim == 3 else cv2.INTER_LINEAR
    method = cv2.INTER_AREA if min(values.shape[:2]) > side else enlarging
    return cv2.resize(values, (side, side), interpolation=method)


def put_back(logits: np.ndarray, view: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A view's square logits as a (y, x) score in 0–1 of the whole frame."""
    # The logits are weak on thin parts and in narrow gaps. An unsharp mask restores those.
    crisp = logits + _SHARPENING * (logits - cv2.GaussianBlur(logits, (0, 0), _SHARPENING_CELLS))
    score = np.zeros(shape, np.float32)
    part = score[region(view)]
    part[:] = special.expit(cv2.resize(crisp, part.shape[::-1], interpolation=cv2.INTER_CUBIC))
    return score
