"""From scores of superpixels or pixels to a score map whose outline follows the picture."""

from itertools import permutations

import cv2
import numpy as np

from .geometry import padded_box


def snap_to_edges(
    score: np.ndarray,
    image: np.ndarray,
    *,
    radius: int,
    colour_sigma: float = 12,
    grey: bool = True,
) -> np.ndarray:
    """Smooth a (y, x) score in 0–1 with a guided filter (He et al., 2010), around the object.

    `image` is (y, x, 3) uint8 RGB. The filter averages over `radius` pixels, and keeps changes in
    brightness well above `colour_sigma` grey levels sharp. Without `grey` it keeps changes in
    colour too, and is slower.
    """
    box = padded_box(score > 0.5, 3 * radius)
    if radius == 0 or box is None:
        return score
    guide = cv2.cvtColor(image[box], cv2.COLOR_RGB2GRAY) if grey else image[box]
    snapped = score.astype(np.float32)
    filtered = guided_filter(guide, snapped[box], radius, colour_sigma**2)
    snapped[box] = filtered.clip(0, 1)
    return snapped


def guided_filter(guide: np.ndarray, values: np.ndarray, radius: int, noise: float) -> np.ndarray:
    """Fit (y, x) float32 values as a linear function of a grey or RGB guide, in every window.

    `noise` is the paper's ε, in squared levels of the guide. Only OpenCV's contrib build has this.
    """

    def mean(layer: np.ndarray) -> np.ndarray:
        return cv2.blur(layer, (2 * radius + 1,) * 2, borderType=cv2.BORDER_REFLECT)

    # Centred, so that float32 keeps small variances.
    channels = np.array(cv2.split(guide), np.float32) - 128
    centres, level = np.array([mean(channel) for channel in channels]), mean(values)
    covariance = np.array([mean(channel * values) for channel in channels]) - centres * level
    variance = np.array([[mean(a * b) for a in channels] for b in channels])
    variance -= centres[:, None] * centres
    variance[np.diag_indices(len(channels))] += noise
    slopes = _solve(variance, covariance)
    offset = level - (slopes * centres).sum(axis=0)
    return (np.array([mean(slope) for slope in slopes]) * channels).sum(axis=0) + mean(offset)


def _solve(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Gauss–Jordan elimination at every pixel, in place: (n, n, y, x) and (n, y, x).

    The matrices are positive definite. `np.linalg.solve` is slow for so many small ones.
    """
    for pivot, row in permutations(range(len(vector)), 2):
        factor = matrix[row, pivot] / matrix[pivot, pivot]
        matrix[row] -= factor * matrix[pivot]
        vector[row] -= factor * vector[pivot]
    return vector / matrix[np.diag_indices(len(vector))]
