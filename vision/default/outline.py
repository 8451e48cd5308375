"""Redrawing the outline of a coarse mask pixel by pixel."""

import cv2
import numpy as np
from numba import njit

from ..common.geometry import detail_scale, padded_box
from ..common.smoothing import Smoother

_SAMPLES = 48
"""Neighbours with which each pixel is compared."""
_REACH = 2.5
"""How far away they lie at most, in widths of the band."""
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def refine_outline(
    mask: np.ndarray, image: np.ndarray, *, band: float, colour_sigma: float
) -> np.ndarray:
    """A (y, x) float32 score in 0–1 for a bool mask on a (y, x, 3) uint8 RGB image.

    Each pixel within `band` of the outline takes the mean label of nearby pixels of similar
    colour, and an edge-aware filter smooths the result. `band` shrinks in frames below 854×480.
    """
    score = mask.astype(np.float32)
    band *= detail_scale(mask.size)
    box = padded_box(mask, round((1 + _REACH) * band))
    if box is None:
        return score
    inside, guide = mask[box].astype(np.uint8), np.ascontiguousarray(image[box])

    depth, distance = (cv2.distanceTransform(side, cv2.DIST_L2, 3) for side in (inside, 1 - inside))
    lab = cv2.transform(cv2.cvtColor(guide, cv2.COLOR_RGB2Lab), np.diag([0.5, 1, 1]))
    in_band = np.maximum(depth, distance) <= band
    averaged = _bilateral_mean(lab, inside, in_band, _spiral(_REACH * band), colour_sigma)
    score[box] = Smoother(guide, smoothness=10, colour_sigma=8)(averaged).clip(0, 1)
    return score


def blend_chances(score: np.ndarray, chances: np.ndarray, *, band: float, share: float) -> None:
    """Near its outline, move a score by a `share` towards the network's smaller map of chances.

    That counts only as far as the network sees an object nearby, so not on one that rests.
    """
    band *= detail_scale(score.size)
    if (box := padded_box(score > 0.5, round(2 * band))) is None:
        return
    own, chances = score[box], cv2.resize(chances, score.shape[::-1])[box]
    near = np.ones((2 * round(band) + 1,) * 2, np.uint8)
    trust = cv2.dilate(chances, near) * cv2.morphologyEx(own, cv2.MORPH_GRADIENT, near)
    own += share * trust * (chances - own)


def _spiral(radius: float) -> np.ndarray:
    """(sample, 2) whole offsets that cover a disc evenly in angle, and more densely within."""
    steps = np.arange(_SAMPLES) + 0.5
    points = radius * (steps / _SAMPLES) ** 0.75 * np.exp(1j * _GOLDEN_ANGLE * steps)
    return np.rint([points.imag, points.real]).T.astype(np.int64)


def _bilateral_mean(
    lab: np.ndarray, inside: np.ndarray, in_band: np.ndarray, offsets: np.ndarray, sigma: float
) -> np.ndarray:
    """`inside` as float32, with each pixel `in_band` set to a joint bilateral mean of it."""
    pad = int(np.abs(offsets).max())
    pixels = cv2.copyMakeBorder(cv2.merge([lab, inside]), pad, pad, pad, pad, cv2.BORDER_REPLICATE)
    places, steps = np.flatnonzero(np.pad(in_band, pad)), offsets @ [pixels.shape[1], 1]
    shares = inside.astype(np.float32)
    shares[in_band] = _weighted_labels(
        pixels.view(np.int32).ravel(), places, steps, np.float32(sigma)
    )
    return shares


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _weighted_labels(
    pixels: np.ndarray, places: np.ndarray, steps: np.ndarray, sigma: np.float32
) -> np.ndarray:
    """Each pixel packs L, a, b and its label into 32 bits, so that the weighting vectorises."""
    shares, samples = np.empty(len(places), np.float32), np.empty(len(steps), np.int32)
    for i, place in enumerate(places):
        for sample in range(len(steps)):
            samples[sample] = pixels[np.uint64(place + steps[sample])]
        own, inside, total = int(pixels[place]), np.float32(0), np.float32(0)
        for sample in range(len(steps)):
            squared = sigma * sigma
            for shift in (0, 8, 16):
                step = _byte(samples[sample], shift) - _byte(own, shift)
                squared += step * step
            weight = np.float32(1) / (squared * squared)
            inside += weight * _byte(samples[sample], 24)
            total += weight
        shares[i] = inside / total
    return shares


@njit(cache=True, nogil=True)
def _byte(packed: int, shift: int) -> np.float32:
    return np.float32(np.uint8(packed >> shift))
