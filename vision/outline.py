"""Redrawing the outline of a coarse mask pixel by pixel."""

import cv2
import numpy as np
from numba import njit

_FULL_SIZE = 854 * 480
_VOTERS = 48
_REACH = 2.5
"""How far away the voters lie at most, in widths of the band."""
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def refine_outline(
    mask: np.ndarray, image: np.ndarray, *, band: float, colour_sigma: float
) -> np.ndarray:
    """A (y, x) float32 score in 0–1 for a bool mask on a (y, x, 3) uint8 RGB image.

    Each pixel within `band` of the outline takes the label of the pixels of like colour around
    it, and an edge-aware filter evens out the result. `band` shrinks with frames below 854×480.
    """
    score = mask.astype(np.float32)
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    if width == 0:
        return score
    band *= min(1, mask.size / _FULL_SIZE) ** 0.25
    pad = round((1 + _REACH) * band)
    box = np.s_[max(0, top - pad) : top + height + pad, max(0, left - pad) : left + width + pad]
    inside, guide = mask[box].astype(np.uint8), np.ascontiguousarray(image[box])

    depth, distance = (cv2.distanceTransform(side, cv2.DIST_L2, 3) for side in (inside, 1 - inside))
    lab = cv2.transform(cv2.cvtColor(guide, cv2.COLOR_RGB2Lab), np.diag([0.5, 1, 1]))
    in_band = np.maximum(depth, distance) <= band
    voted = _poll(lab, inside, in_band, _spiral(_REACH * band), float(colour_sigma))
    score[box] = cv2.ximgproc.fastGlobalSmootherFilter(guide, voted, 10, 8).clip(0, 1)
    return score


def _spiral(radius: float) -> np.ndarray:
    """(voter, 2) whole offsets that cover a disc evenly in angle, and more densely within."""
    steps = np.arange(_VOTERS) + 0.5
    points = radius * (steps / _VOTERS) ** 0.75 * np.exp(1j * _GOLDEN_ANGLE * steps)
    return np.rint([points.imag, points.real]).T.astype(np.int64)


@njit(cache=True, nogil=True)
def _poll(
    lab: np.ndarray, inside: np.ndarray, asked: np.ndarray, offsets: np.ndarray, sigma: float
) -> np.ndarray:
    height, width = inside.shape
    shares = inside.astype(np.float32)
    for y, x in np.ndindex(height, width):
        if not asked[y, x]:
            continue
        ayes = votes = 0.0
        for voter in range(len(offsets)):
            row = min(max(y + offsets[voter, 0], 0), height - 1)
            column = min(max(x + offsets[voter, 1], 0), width - 1)
            squared = sigma * sigma
            for channel in range(3):
                squared += (np.int32(lab[row, column, channel]) - np.int32(lab[y, x, channel])) ** 2
            weight = 1 / (squared * squared)
            ayes += weight * inside[row, column]
            votes += weight
        shares[y, x] = ayes / votes
    return shares
