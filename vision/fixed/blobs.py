"""Connected regions of (y, x) bool masks."""

import cv2
import numpy as np


def label(mask: np.ndarray, connectivity: int = 8) -> np.ndarray:
    """Each pixel's region, from 1, and 0 outside the mask."""
    return cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)[1]


def sums(regions: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
    """By region, the sum of these values, or else the area."""
    return np.bincount(regions.ravel(), None if values is None else values.ravel())


def means(regions: np.ndarray, values: np.ndarray) -> np.ndarray:
    return sums(regions, values) / np.maximum(sums(regions), 1)


def grow(mask: np.ndarray, pixels: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * pixels + 1,) * 2)) > 0
