"""From a frame and the background behind it to the odds that each pixel shows an object."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ..common.cues import Cues, weighted_sum
from ..common.smoothing import Smoother
from .alignment import coverage, to_view
from .background import Background
from .lighting import relight
from .outlines import outline_votes

BIAS = -6
WEIGHTS = {"change_nearby": 4, "claimed": 1}
"""From `benchmarks/fit.py`."""

_LEAST_NOISE = 1.5
_COARSE_CHANGE = 12
"""Grey levels, in a blurred picture."""
_SEED = 1.5
"""A region is an object only if its log-odds reach this in `_SEED_AREA` pixels."""
_SEED_AREA = 3
_GHOST_VOTE = -0.2
_CLEAR_ODDS = 4
"""The log-odds that make a score of 1."""


@dataclass(frozen=True)
class Comparison:
    """A frame beside the background, which is brought into its view and its light."""

    image: np.ndarray
    """(y, x, 3) uint8 RGB."""
    scene: np.ndarray
    """(y, x, 3) float32. Where the background is not known, it is the frame itself."""
    noise: np.ndarray
    known: np.ndarray
    """(y, x) bool."""
    claimed: np.ndarray
    """(y, x) in 0–1: the mask from motion alone."""

    @classmethod
    def of(
        cls, image: np.ndarray, background: Background, homography: np.ndarray, claimed: np.ndarray
    ) -> "Comparison":
        """`homography` leads from the background's pixels to the frame's."""
        inverse = np.linalg.inv(homography)
        known = coverage(image.shape, inverse)
        colour = np.where(known[..., None], to_view(background.colour, inverse), image)
        scene = np.maximum(relight(colour, image), 0)
        return cls(image, scene, to_view(background.noise, inverse) + _LEAST_NOISE, known, claimed)

    @cached_property
    def difference(self) -> np.ndarray:
        return self.image - self.scene

    @cached_property
    def novelty(self) -> np.ndarray:
        """On each claimed region, whether it changes the picture coarsely, in 0–1. Leaves do not."""
        changed = _largest(np.abs(_blur(self.difference, 3))) > _COARSE_CHANGE + self.noise / 2
        count, regions = cv2.connectedComponents((self.claimed > 0.3).view(np.uint8))
        sums, areas = (np.bincount(regions.ravel(), x, count) for x in (changed.ravel(), None))
        shares = np.interp(sums / np.maximum(areas, 1), (0.04, 0.12), (0, 1)).astype(np.float32)
        return np.where(regions > 0, shares[regions], 0)


@dataclass(frozen=True)
class Occupancy:
    """What motion claims over some seconds. Both arrays are (y, x) in 0–1."""

    hidden: np.ndarray
    """Where it nearly always does, so that the background is likely to show the object too."""
    novelty: np.ndarray
    """The highest that the regions there have had."""

    @classmethod
    def of(cls, samples: Sequence[Comparison]) -> "Occupancy":
        free = 1 - np.mean([sample.claimed for sample in samples], axis=0)
        return cls(1 / (1 + (free / 0.2) ** 2), np.max([s.novelty for s in samples], axis=0))


def pixel_cues(frame: Comparison, occupancy: Occupancy) -> Cues:
    """Each is (y, x) float32."""
    image, noise = frame.image.astype(np.float32), frame.noise
    distance = _largest(np.abs(frame.difference))
    change = np.minimum(np.log1p(distance / noise), 2.5)
    restlessness = np.log(_blur(noise, 3))

    # A shadow dims all channels alike, and leaves the texture as it was.
    logs = np.log(image + 12), np.log(frame.scene + 12)
    ratio = logs[0] - logs[1]
    gain, brightness = _mean(ratio), _mean(image) + 12
    tint = _blur(np.sqrt(3 * _mean((ratio - gain[..., None]) ** 2)) * brightness, 1)
    new_texture = _blur(np.hypot(*_gradients(gain)) * brightness, 1.5)
    is_dimmed = np.clip(-8 * gain, 0, 1) * np.clip(2 * gain + 3, 0, 1) * np.clip(change - 0.5, 0, 1)
    shadow = is_dimmed / (1 + (tint / 7) ** 2)

    claimed = frame.claimed * np.maximum(frame.novelty, occupancy.hidden * occupancy.novelty)
    within_colour = Smoother(frame.image, smoothness=100, colour_sigma=6)
    return {
        "change": change,
        "change_nearby": _blur(change, 1.5),
        "change_around": _blur(change, 4),
        "enclosed": cv2.morphologyEx(_blur(change, 0.8), cv2.MORPH_CLOSE, np.ones((9, 9))),
        "solid": cv2.erode(
            cv2.morphologyEx(change, cv2.MORPH_CLOSE, np.ones((3, 3))), np.ones((3, 3))
        ),
        "half_height": np.log((distance + 4) / (cv2.dilate(distance, np.ones((5, 5))) + 4)),
        "mean_change": np.log1p(
            _largest(np.abs(_blur(frame.difference, 2))) / (2 + _blur(noise, 3) / 4)
        ).clip(max=2.8),
        "change_of_region": within_colour(change),
        "distance": _blur(np.minimum(np.log(distance + 3), 4.2), 1),
        "restlessness": restlessness,
        "tint": within_colour(np.minimum(np.log1p(tint / (1.5 + 0.3 * noise)), 2.2)),
        "same_texture": _correlation(*(_gradients(_mean(each)) for each in logs)),
        "darker": _blur(np.clip(-5 * gain, 0, 1), 1),
        "shadow": within_colour(shadow),
        "flat_shadow": _blur(shadow / (1 + (new_texture / 3) ** 2), 2),
        "claimed": claimed,
        "claimed_around": _blur(claimed, 5),
        "claimed_for_long": claimed * occupancy.hidden,
        "claimed_on_restless": claimed * restlessness,
    }


def score_pixels(frame: Comparison, occupancy: Occupancy, *, bias: float, free: bool) -> np.ndarray:
    """A (y, x) float32 score in 0–1. Unless `free`, each object must touch one that motion claims."""
    cues = pixel_cues(frame, occupancy)
    log_odds = weighted_sum(cues, WEIGHTS, BIAS + bias)
    count, regions = cv2.connectedComponents((log_odds > 0).view(np.uint8))
    seeds = log_odds > _SEED if free else (log_odds > _SEED) & (cues["claimed"] > 0.5)
    is_object = np.bincount(regions[seeds], minlength=count) >= _SEED_AREA
    # What has left, and is still in the background, has its outline there and not in the frame.
    is_ghost = outline_votes(frame.image, frame.scene, regions) < _GHOST_VOTE
    is_claimed = np.bincount(regions[cues["claimed"] > 0.5], minlength=count) > 0
    is_object &= is_claimed | ~is_ghost
    is_object[0] = False
    mask = _fill_small_holes(is_object[regions])
    log_odds = np.where(mask == (log_odds > 0), log_odds, np.where(mask, 1, -1) * _CLEAR_ODDS)
    score = np.clip(0.5 + log_odds / (2 * _CLEAR_ODDS), 0, 1, dtype=np.float32)
    near = cv2.dilate(mask.view(np.uint8), np.ones((5, 5)))
    return np.where(frame.known, score * near, frame.claimed)


def enlarge(score: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(score, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)


def _fill_small_holes(mask: np.ndarray) -> np.ndarray:
    """Parts of an object may have the background's colour."""
    count, gaps = cv2.connectedComponents((~mask).view(np.uint8), connectivity=4)
    is_small = np.bincount(gaps.ravel(), minlength=count) < 0.03 * np.count_nonzero(mask)
    return mask | is_small[gaps]


def _correlation(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> np.ndarray:
    """Of two fields of gradients, around each pixel. It is 0 where either is flat."""

    def product(a: Sequence[np.ndarray], b: Sequence[np.ndarray]) -> np.ndarray:
        return _blur(a[0] * b[0] + a[1] * b[1], 2)

    norms = (product(first, first) + 2e-4) * (product(second, second) + 2e-4)
    return product(first, second) / np.sqrt(norms)


def _gradients(values: np.ndarray) -> list[np.ndarray]:
    return [cv2.Sobel(values, -1, x, 1 - x, scale=1 / 8) for x in (1, 0)]


def _blur(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), sigma)


def _mean(channels: np.ndarray) -> np.ndarray:
    return cv2.transform(channels, np.full((1, 3), 1 / 3, np.float32))


def _largest(channels: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(channels[..., 0], channels[..., 1]), channels[..., 2])
