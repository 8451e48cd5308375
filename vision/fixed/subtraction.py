"""What the network of `subtraction` sees of a frame and its background, and what it answers."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import expit

from ..common import blobs
from ..common.boxes import parts_around
from ..default.network import Network
from .comparison import Comparison

MAPS = {"image": 3, "scene": 3, "noise": 2, "distance": 3, "claimed": 1, "lingering": 1}
"""The channels of each, in order."""
STRIDE = 16
"""The network takes multiples of this size."""

_LOG_SCALE = np.rint(255 * np.log1p(np.arange(256) / 2) / np.log1p(255 / 2)).astype(np.uint8)
_SURE = 0.9
"""A region is an object only if it reaches this chance."""
_LEAST_CHANGE, _NOISE_FACTOR = 4, 2
"""Grey levels, and a multiple of the usual difference. The network looks only around more."""


def subtract(
    frames: Sequence[Comparison],
    network: Network,
    claimed: np.ndarray | None = None,
    lingering: np.ndarray | None = None,
    *,
    free: bool = True,
) -> np.ndarray:
    """A (y, x) float32 score in 0–1, for the middle one of three frames.

    `network_inputs` explains `claimed` and `lingering`, which may have any size. Unless `free`, it
    only redraws what motion claims.
    """
    own = frames[1]
    score = np.zeros(own.known.shape, np.float32)
    claimed, lingering = (
        score if each is None else resize(each, score.shape) for each in (claimed, lingering)
    )
    is_claimed = claimed > 0.5
    stirs = cv2.blur(own.distance, (3, 3)) > _LEAST_CHANGE + _NOISE_FACTOR * own.noise[..., 0]
    for part in parts_around(stirs | is_claimed if free else is_claimed, STRIDE):
        maps = difference_maps([each.crop(part) for each in frames])
        log_odds = network(network_inputs(maps, claimed[part], lingering[part]))
        chances = expit(log_odds[: maps.shape[1], : maps.shape[2]])
        score[part] = _sure_regions(chances if free else chances * blobs.grow(is_claimed[part], 2))
    return np.where(own.known, score, claimed)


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


def _sure_regions(chances: np.ndarray) -> np.ndarray:
    regions = blobs.label(chances > 0.5)
    is_object = np.bincount(regions[chances > _SURE], minlength=regions.max() + 1) > 0
    return chances * blobs.grow(is_object.take(regions), 1)


def resize(score: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(score, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)
