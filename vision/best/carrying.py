"""Carrying a (y, x) bool mask along the flow as one. Alone, a pixel at its outline would slip off.

The flows are (2, y, x) of the mask's size, x first, and lead from frame to frame.
"""

from collections.abc import Iterable

import cv2
import numpy as np

_CONTINUING = 0.2
"""The share of the smaller of two masks that must overlap."""


def pixels_of(mask: np.ndarray) -> np.ndarray:
    """(pixel, 2): the x and y of their centres."""
    return np.argwhere(mask)[:, ::-1] + 0.5


def shift_along(pixels: np.ndarray, flows: Iterable[np.ndarray]) -> np.ndarray:
    """The x and y by which the flows move these pixels."""
    shift = np.zeros(2)
    for flow in flows if len(pixels) else ():
        x, y = (pixels + shift).astype(int).clip(0, np.subtract(flow.shape[:0:-1], 1)).T
        shift += np.median(flow[:, y, x], axis=1)
    return shift


def carry(
    mask: np.ndarray, flows: Iterable[np.ndarray], *, by: np.ndarray | None = None
) -> np.ndarray:
    """The mask after the flows. With `by`, it moves as that other mask does."""
    shift = shift_along(pixels_of(mask if by is None else by), flows)
    matrix = np.column_stack([np.eye(2), shift.round()])
    return cv2.warpAffine(mask.view(np.uint8), matrix, mask.shape[::-1]) > 0


def continues(mask: np.ndarray, flows: Iterable[np.ndarray], later: np.ndarray) -> bool:
    """Whether the flows carry a mask onto a `later` one, at least in part."""
    return bool((carry(mask, flows) & later).sum() > _CONTINUING * min(mask.sum(), later.sum()))
