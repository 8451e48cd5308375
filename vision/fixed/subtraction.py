"""What the network of `subtraction` sees of a frame and its background, and what it answers."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import expit

from ..common import blobs
from .comparison import Comparison

MAPS = {"image": 3, "scene": 3, "noise": 2, "distance": 3, "claimed": 1, "lingering": 1}
"""The channels of each, in order."""
STRIDE = 16
"""The network takes multiples of this size."""

_LOG_SCALE = np.rint(255 * np.log1p(np.arange(256) / 2) / np.log1p(255 / 2)).astype(np.uint8)
_SURE = 0.9
"""A region is an object only if it reaches this chance."""


def difference_maps(frames: Sequence[Comparison]) -> np.ndarray:
    """The `MAPS` up to `distance`, (map, y, x) uint8, for the middle one of three frames."""
    _, own, _ = frames
    levels = [*cv2.split(2 * own.noise), *(each.distance for each in frames)]
    logs = [cv2.LUT(cv2.convertScaleAbs(each), _LOG_SCALE) for each in levels]
    return np.array([*cv2.split(own.image), *cv2.split(own.scene), *logs])


def network_inputs(
    differences: np.ndarray, claimed: np.ndarray, lingering: np.ndarray
) -> dict[str, np.ndarray]:
    """All `MAPS`, padded. The last two are (y, x) in 0–1.

    `claimed` is the mask from motion, and `lingering` its mean over some seconds. Where that is
    high, the background may show the claimed object too. Elsewhere it would only mislead.
    """
    motion = [cv2.convertScaleAbs(each, alpha=255) for each in (claimed, claimed * lingering)]
    padding = [(0, 0), *((0, -side % STRIDE) for side in claimed.shape)]
    return {"maps": np.pad(np.concatenate([differences, motion]), padding, "edge")}


def score_pixels(
    log_odds: np.ndarray, known: np.ndarray, claimed: np.ndarray, *, free: bool
) -> np.ndarray:
    """A (y, x) float32 score in 0–1. Unless `free`, it only redraws what motion claims."""
    chances = expit(log_odds[: known.shape[0], : known.shape[1]])
    if not free:
        chances *= blobs.grow(claimed > 0.5, 2)
    regions = blobs.label(chances > 0.5)
    is_object = blobs.sums(regions, chances > _SURE) > 0
    chances *= blobs.grow(is_object[regions] & (regions > 0), 1)
    return np.where(known, chances, claimed)


def resize(score: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(score, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)
