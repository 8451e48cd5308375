"""Descriptors of superpixels (Hu et al., section 3.2)."""

from math import sqrt

import cv2
import numpy as np
from numba import njit
from skimage.color import rgb2lab
from skimage.feature import hog

from ..common.regions import centres, means

_ORIENTATIONS = 6
_CELL = 4
"""The image is resized so that a cell of the gradient histograms has this many pixels a side."""
_LEVELS = np.arange(256, dtype=np.float32)
# Nearly all real colours lie within this range of OpenCV's 8-bit a and b.
_CHROMA_RANGE = 128 - 48, 128 + 48


def describe_superpixels(
    image: np.ndarray,
    labels: np.ndarray,
    count: int,
    *,
    bins: int = 8,
    texture: float = 0.5,
    position: float = 2.0,
) -> np.ndarray:
    """The descriptor f(s) of each superpixel of a (y, x, 3) uint8 RGB image, (count, n) float32.

    It joins six histograms of `bins` bins (R, G, B, L, a, b), a histogram of oriented gradients
    times `texture`, and the centre's y and x, in units of the longer side, times `position`.
    """
    places = centres(labels, count)
    gradients = gradient_histograms(image, places, side=sqrt(labels.size / count))
    return np.hstack(
        [
            colour_histograms(image, labels, count, bins=bins),
            texture * gradients,
            position * places / max(labels.shape),
        ],
        dtype=np.float32,
    )


def colour_histograms(
    image: np.ndarray, labels: np.ndarray, count: int, *, bins: int
) -> np.ndarray:
    """Histograms of R, G, B, L, a and b that each sum to 1: (count, 6 × bins) float32."""
    ranges = [(0, 255)] * 4 + [_CHROMA_RANGE] * 2
    places = np.array([np.interp(_LEVELS, limits, (0, bins - 1)) for limits in ranges], np.float32)
    return _histograms(image, cv2.cvtColor(image, cv2.COLOR_RGB2Lab), labels, places, count, bins)


def gradient_histograms(image: np.ndarray, places: np.ndarray, *, side: float) -> np.ndarray:
    """The HOG cell, about `side` pixels wide, at each of the (n, 2) y and x: (n, 6), length 1."""
    shape = np.array(image.shape[:2])
    cells = np.maximum(1, np.rint(shape / side).astype(int))
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    grey = cv2.resize(grey, (cells[::-1] * _CELL).tolist(), interpolation=cv2.INTER_AREA)
    grid = hog(grey, _ORIENTATIONS, (_CELL, _CELL), (1, 1), "L2", feature_vector=False)
    row, column = ((places + 0.5) * cells / shape).astype(int).T
    return np.asarray(grid)[row, column, 0, 0]


def mean_colours(image: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """The mean colour of each superpixel of a uint8 RGB image in CIELAB, (count, 3) float32."""
    return rgb2lab(means(image, labels, count) / 255)


@njit(cache=True, nogil=True)
def _histograms(
    rgb: np.ndarray, lab: np.ndarray, labels: np.ndarray, places: np.ndarray, count: int, bins: int
) -> np.ndarray:
    """Histograms over every other pixel, with linear interpolation between bins."""
    colours = np.zeros((count, 6 * bins), np.float32)
    pixels = np.zeros((count, 1), np.float32)
    one = np.float32(1)
    for y in range(labels.shape[0]):
        for x in range(y % 2, labels.shape[1], 2):
            label = labels[y, x]
            pixels[label, 0] += one
            for channel in range(6):
                level = rgb[y, x, channel] if channel < 3 else lab[y, x, channel - 3]
                place = places[channel, level]
                below = min(int(place), bins - 2)
                rest = place - np.float32(below)
                colours[label, np.uint32(channel * bins + below)] += one - rest
                colours[label, np.uint32(channel * bins + below + 1)] += rest
    return colours / np.maximum(pixels, one)
