"""Overlaps and bounding boxes of (y, x) bool masks, and sizes that depend on the frame's."""

import cv2
import numpy as np

_REFERENCE_AREA = 854 * 480


def iou(mask: np.ndarray, other: np.ndarray) -> float:
    """Intersection over union, and 1 if both are empty."""
    union = np.count_nonzero(mask | other)
    return float(np.count_nonzero(mask & other) / union) if union else 1.0


def padded_box(mask: np.ndarray, pad: int) -> tuple[slice, slice] | None:
    """The rows and columns within `pad` pixels of a mask's bounding box. None if it is empty."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    if width == 0:
        return None
    rows = slice(max(0, top - pad), top + height + pad)
    return rows, slice(max(0, left - pad), left + width + pad)


def detail_scale(area: int) -> float:
    """The factor for a length that was chosen at 854×480, in a frame of `area` pixels.

    Smaller frames show smaller objects, so there it shrinks with the fourth root of the area.
    """
    return min(1, area / _REFERENCE_AREA) ** 0.25
