"""The fast global smoother (Min et al., 2014), for many layers that share one guide.

OpenCV's gives the same values, but only its contrib build has it, and it solves its equations
anew for each layer.
"""

import cv2
import numpy as np
from numba import njit

_ROUNDS = 3
_ATTENUATION = 0.25
_LARGEST_EXPONENT = 30
"""Weaker links would lead to subnormal numbers, which are slow."""


class Smoother:
    """Smooths values, but not across the edges of a (y, x, 3) uint8 guide image.

    `smoothness` and `colour_sigma` are the paper's λ and σ.
    """

    def __init__(self, guide: np.ndarray, *, smoothness: float, colour_sigma: float) -> None:
        across, down = (_links(image, colour_sigma) for image in (cv2.transpose(guide), guide))
        self._passes = [
            _factor(links, np.float32(smoothness * _ATTENUATION**index))
            for index in range(_ROUNDS)
            for links in (across, down)
        ]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Smooth a (y, x) float32 layer."""
        for lower, scale in self._passes:
            # Columns are solved side by side in vector registers, so rows are turned into columns.
            values = cv2.transpose(values)
            _substitute(values, lower, scale)
        return values


def _links(guide: np.ndarray, sigma: float) -> np.ndarray:
    """How alike each pixel is to the one below it, in 0–1. The last row has none."""
    below = cv2.copyMakeBorder(guide, 0, 1, 0, 0, cv2.BORDER_REPLICATE)[1:]
    steps = cv2.absdiff(guide, below).astype(np.float32)
    distance = np.sqrt(cv2.transform(steps * steps, np.ones((1, 3))))
    links = np.exp(-np.minimum(distance / np.float32(sigma), _LARGEST_EXPONENT))
    links[-1] = 0
    return links


@njit(cache=True, nogil=True, error_model="numpy")
def _factor(links: np.ndarray, strength: np.float32) -> tuple[np.ndarray, np.ndarray]:
    """Factor each column's tridiagonal system, (1 + λ·Laplacian)·smooth = values, as L·D·Lᵀ.

    Returns the entries of −L below its diagonal, and the inverse of D.
    """
    lower, scale = np.empty_like(links), np.empty_like(links)
    one = np.float32(1)
    pivot = np.full(links.shape[1], one)  # Without the link below, to avoid cancellation.
    for y in range(links.shape[0]):
        for x in range(links.shape[1]):
            link = strength * links[y, x]
            scale[y, x] = one / (pivot[x] + link)
            lower[y, x] = link * scale[y, x]
            pivot[x] = one + pivot[x] * lower[y, x]
    return lower, scale


@njit(cache=True, nogil=True, fastmath={"contract"})
def _substitute(values: np.ndarray, lower: np.ndarray, scale: np.ndarray) -> None:
    """Solve the factored systems in place: a sweep down the columns, and one back up."""
    height, width = values.shape
    for y in range(1, height):
        row, above, share = values[y], values[y - 1], lower[y - 1]
        for x in range(width):
            row[x] += share[x] * above[x]
    values[-1] *= scale[-1]
    for y in range(height - 2, -1, -1):
        row, below, share, own = values[y], values[y + 1], lower[y], scale[y]
        for x in range(width):
            row[x] = own[x] * row[x] + share[x] * below[x]
