"""Changes of light: exposure, clouds, and lamps that flicker."""

import cv2
import numpy as np

_CELL = 8
_ROUNDS = (0.25, 0.1, 0.05)
"""In each round, the difference in log brightness beyond which a cell is taken for an object."""
_EVEN, _STRONGEST_BAND = 0.12, 0.35
_REACH = 3
"""In cells. The light is smooth over this distance."""


def relight(picture: np.ndarray, target: np.ndarray) -> np.ndarray:
    """`picture` in the light of `target`, as float32. Both are (y, x, 3) RGB of one view.

    The gain is one for each channel, times one for each row, as a rolling shutter gives under a
    flickering lamp, times a smooth field. Objects in either picture do not count.
    """
    height, width = picture.shape[:2]
    grid = max(1, width // _CELL), height
    own, other = (_log_cells(image, grid) for image in (picture, target))
    ratio = other - own
    colour = np.median(ratio[::4].reshape(-1, 3), axis=0)
    brightness = (ratio - colour).mean(axis=2)
    rows = _flicker_bands(brightness)
    coarse = grid[0], max(1, height // _CELL)
    field = _smooth_field(cv2.resize(brightness - rows, coarse, interpolation=cv2.INTER_AREA))
    gain = np.exp((cv2.resize(field, grid) + rows)[..., None] + colour, dtype=np.float32)
    return cv2.resize(gain, (width, height)) * (picture + np.float32(8)) - 8


def _log_cells(image: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    return np.log(cv2.resize(image, grid, interpolation=cv2.INTER_AREA) + np.float32(8))


def _flicker_bands(ratio: np.ndarray) -> np.ndarray:
    """The change that nearly a whole row shares, (y, 1). An object that spans one is less even."""
    ranked, count = np.sort(ratio, axis=1), ratio.shape[1]
    low, middle, high = (ranked[:, int(share * count), None] for share in (0.2, 0.5, 0.8))
    is_even = high - low < np.minimum(np.abs(middle), _EVEN)
    return middle * (is_even & (np.abs(middle) < _STRONGEST_BAND))


def _smooth_field(ratio: np.ndarray) -> np.ndarray:
    field = np.zeros_like(ratio)
    for tolerance in _ROUNDS:
        weights = 1 / (1 + ((ratio - field) / (tolerance / 2)) ** 2) ** 2
        total, weight = (cv2.GaussianBlur(x, (0, 0), _REACH) for x in (ratio * weights, weights))
        field = total / (weight + 0.05)
    return field
