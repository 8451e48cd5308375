"""Descriptors of superpixels (Hu et al., section 3.2)."""

import cv2
import numpy as np
from numba import njit

from ..common.regions import centres, means

_ORIENTATIONS = 6
_LEVELS = np.arange(256, dtype=np.float32)
# Nearly all real colours lie within this range of OpenCV's 8-bit a and b.
_CHROMA_RANGE = 128 - 48, 128 + 48


def describe_superpixels(
    image: np.ndarray,
    labels: np.ndarray,
    count: int,
    *,
    bins: int = 8,
    texture: float = 1.0,
    position: float = 1.5,
) -> np.ndarray:
    """The descriptor f(s) of each superpixel of a (y, x, 3) uint8 RGB image, (count, n) float32.

    It joins six histograms of `bins` bins (R, G, B, L, a, b), a histogram of oriented gradients
    times `texture`, and the centre's y and x, in units of the longer side, times `position`.
    """
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab)
    ranges = [(0, 255)] * 4 + [_CHROMA_RANGE] * 2
    places = np.stack([np.interp(_LEVELS, limits, (0, bins - 1)) for limits in ranges])
    along_x, along_y = cv2.spatialGradient(cv2.extractChannel(lab, 0))
    magnitude, angle = cv2.cartToPolar(along_x.astype(np.float32), along_y.astype(np.float32))
    colours, gradients = _histograms(
        image, lab, magnitude, angle, labels, places.astype(np.float32), count, bins
    )
    # The constant keeps the noise in flat regions from passing for texture.
    gradients /= np.linalg.norm(gradients, axis=1, keepdims=True) + 8
    place = centres(labels, count) / max(labels.shape)
    return np.hstack([colours, texture * gradients, position * place], dtype=np.float32)


def mean_colours(image: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Mean L, a and b of each superpixel of a (y, x, 3) uint8 RGB image, (count, 3) float32."""
    lab = means(cv2.cvtColor(image, cv2.COLOR_RGB2Lab), labels, count)
    lab[:, 0] *= 100 / 255
    lab[:, 1:] -= 128
    return lab


@njit(cache=True, nogil=True)
def _histograms(
    rgb: np.ndarray,
    lab: np.ndarray,
    magnitude: np.ndarray,
    angle: np.ndarray,
    labels: np.ndarray,
    places: np.ndarray,
    count: int,
    bins: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Histograms over every other pixel, with linear interpolation between bins."""
    colours = np.zeros((count, 6 * bins), np.float32)
    gradients = np.zeros((count, _ORIENTATIONS), np.float32)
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
            place = angle[y, x] * np.float32(_ORIENTATIONS / np.pi)
            below = np.uint32(place)
            rest = place - np.float32(below)
            gradients[label, below % _ORIENTATIONS] += (one - rest) * magnitude[y, x]
            gradients[label, (below + 1) % _ORIENTATIONS] += rest * magnitude[y, x]
    return colours / np.maximum(pixels, one), gradients / np.maximum(pixels, one)
