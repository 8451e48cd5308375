"""The loops that every large chunk goes through. NumPy takes several passes for each.

Numba is slow to import, so this module is imported where it is used.
"""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def quantise(values: np.ndarray, factor: float, low: float, high: float, out: np.ndarray) -> None:
    """Scale, round and clip flat float32 values into flat integers."""
    for index in range(len(values)):
        out[index] = min(max(np.rint(values[index] * factor), low), high)


@njit(cache=True, nogil=True)
def accumulate_flat(stored: np.ndarray, offset: int) -> np.ndarray:
    """Flat integers from their differences, to which `offset` was added."""
    values, value = np.empty(len(stored), stored.dtype), 0
    for index in range(len(stored)):
        value += np.int64(stored[index]) - offset
        values[index] = value
    return values


@njit(cache=True, nogil=True)
def accumulate_columns(planes: np.ndarray, offset: int) -> np.ndarray:
    """Likewise (plane, y, x), whose differences run down each column and on into the next."""
    count, height, width = planes.shape
    values, carried = np.empty(planes.shape, planes.dtype), 0
    for plane in range(count):
        row = np.zeros(width, planes.dtype)
        for y in range(height):
            for x in range(width):
                row[x] += planes[plane, y, x] - offset
        for x in range(width):
            row[x], carried = carried, carried + np.int64(row[x])
        for y in range(height):
            for x in range(width):
                row[x] += planes[plane, y, x] - offset
                values[plane, y, x] = row[x]
    return values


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
