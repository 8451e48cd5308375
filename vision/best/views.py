"""The part of a frame in which the model looks at one object.

The model's cost is fixed by its input's size, so cropping to the object adds detail at no cost.
A view is (corner, 2) in pixels, x first: its top left, and just beyond its bottom right.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy import special

from ..common.boxes import bounding_box

_BORDER = 1 / 28
"""Around an object, in pixels for each pixel of the model's side."""
_MOST_MAGNIFICATION = 2.3
_MOST_STRETCH = 1.6
"""The view is stretched to a square. The model was trained on frames stretched about as much."""
_MOST_GROWTH = 0.3
"""Of a box on each side, as a share of its size."""
_SHARPENING = 0.8
_SHARPENING_CELLS = 2.5
_BUDGET = 2
"""The cost of a frame's views, in those of the full side, beyond which one alone has that side."""
_SMALLER = 1 / 4
"""An object with less of the largest one's area gets half the side."""


class Outline(NamedTuple):
    """One object in one frame."""

    view: np.ndarray
    logits: np.ndarray
    """(row, column) over the view."""

    def score(self, shape: tuple[int, ...]) -> np.ndarray:
        """(y, x) in 0–1, of the whole frame."""
        # The logits are weak on thin parts and in narrow gaps. An unsharp mask restores those.
        blurred = cv2.GaussianBlur(self.logits, (0, 0), _SHARPENING_CELLS)
        crisp = self.logits + _SHARPENING * (self.logits - blurred)
        score = np.zeros(shape, np.float32)
        part = score[region(self.view)]
        part[:] = special.expit(cv2.resize(crisp, part.shape[::-1], interpolation=cv2.INTER_CUBIC))
        return score


def choose_sides(areas: Sequence[float], side: int) -> list[int]:
    """The side of the model's input for objects of these areas: `side`, or else half of it."""
    affordable = max(1, int((_BUDGET - len(areas) / 4) / (3 / 4)))
    least = max(sorted(areas)[-affordable:][0], _SMALLER * max(areas)) if len(areas) else 0
    ranks = np.argsort(np.argsort(np.negative(areas), kind="stable"))
    half = max(128, side // 64 * 32)
    return [
        side if a >= least and r < affordable else half for a, r in zip(areas, ranks, strict=True)
    ]


def view_around(
    box: np.ndarray, shape: tuple[int, ...], *, side: int, surround: float
) -> np.ndarray:
    """`surround` is added on each side of the box, as a share of its width and height."""
    frame = np.array(shape[1::-1])
    size = np.ptp(box, axis=0) * (1 + 2 * surround) + 2 * _BORDER * min(side, frame.min())
    least = max(min(side, frame.min()) / _MOST_MAGNIFICATION, size.max() / _MOST_STRETCH)
    size = np.minimum(np.maximum(size, least), frame).round()
    corner = np.clip(box.mean(axis=0) - size / 2, 0, frame - size).round()
    return np.array([corner, corner + size], int)


def region(view: np.ndarray) -> tuple[slice, slice]:
    (left, top), (right, bottom) = view
    return slice(top, bottom), slice(left, right)


def cut_out(image: np.ndarray, view: np.ndarray, side: int) -> np.ndarray:
    """A view of a picture, or of float32 scores, as a square."""
    return as_square(image[region(view)], side)


def as_square(values: np.ndarray, side: int) -> np.ndarray:
    enlarging = cv2.INTER_CUBIC if values.dtype == np.uint8 else cv2.INTER_LINEAR
    method = cv2.INTER_AREA if min(values.shape[:2]) > side else enlarging
    return cv2.resize(values, (side, side), interpolation=method)


def paint(
    outlines: Iterable[tuple[int, Outline]], shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The (y, x) score of numbered outlines together, and the number of the surest at a pixel."""
    total, numbers = np.zeros(shape, np.float32), np.zeros(shape, np.uint8)
    for number, outline in outlines:
        score = outline.score(shape)
        numbers[score > np.maximum(total, 0.5)] = number
        np.maximum(total, score, out=total)
    return total, numbers


def with_motion(box: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """A (corner, 2) box, grown a little towards a (y, x) mask, which may show further parts."""
    if not moving.any():
        return box
    most, (low, high) = _MOST_GROWTH * np.ptp(box, axis=0), bounding_box(moving)
    return np.array([low.clip(box[0] - most, box[0]), high.clip(box[1], box[1] + most)])
