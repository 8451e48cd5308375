"""Undoing the differences of an RGB frame in one pass. Most of a run's reading is this."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def accumulate_image(planes: np.ndarray) -> np.ndarray:
    """(y, x, 3) uint8 from its (3, y, x) differences along the channels and then along y."""
    _, height, width = planes.shape
    row = _carried_into_columns(planes)
    image, value = np.empty((height, width, 3), np.uint8), 0
    for y in range(height):
        _add_row(row, planes, y)
        for x in range(width):
            for channel in range(3):
                value += row[channel, x]
                image[y, x, channel] = value & 255
    return image


@njit(cache=True, nogil=True)
def _carried_into_columns(planes: np.ndarray) -> np.ndarray:
    """The differences run on from each column's end to the next one's start."""
    _, height, width = planes.shape
    sums, carried = np.zeros((3, width), np.uint8), 0
    for y in range(height):
        _add_row(sums, planes, y)
    for x in range(width):
        for channel in range(3):
            sums[channel, x], carried = carried & 255, carried + sums[channel, x]
    return sums


@njit(cache=True, nogil=True)
def _add_row(sums: np.ndarray, planes: np.ndarray, y: int) -> None:
    for channel in range(3):
        for x in range(planes.shape[2]):
            sums[channel, x] += planes[channel, y, x]
