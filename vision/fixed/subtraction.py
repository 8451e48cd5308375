"""From a frame and the background behind it to the odds that each pixel shows an object."""

import cv2
import numpy as np

from ..common import blobs
from ..common.cues import Cues, weighted_sum
from .comparison import Comparison, Occupancy
from .outlines import outline_votes

BIAS = -26.95
WEIGHTS = {"change_around": 8.22, "solid": 2.87, "distance": 2.44, "claimed_around": 8.64}
"""From `benchmarks/fit.py`."""

_USUAL_CHANGE = 0.7
"""The cue `change` where there is only noise."""
_CALM = 12
"""Under more noise, in grey levels, the ground has no texture that a shadow could keep."""
_SEED = 6
"""A region is an object only if its log-odds reach this in `_SEED_AREA` pixels."""
_SEED_AREA = 3
_SPECK = 1.9
"""The cue `solid` of three pixels square that differ by six times the noise."""
_LARGEST_SPECK = 20
"""Pixels across."""
_SWAY = 21
"""Pixels across which a twig swings."""
_GHOST_VOTE = -0.2
_CLEAR_ODDS = 10
"""The log-odds that make a score of 1."""


def pixel_cues(frame: Comparison, occupancy: Occupancy) -> Cues:
    """Each is (y, x) float32."""
    noise = np.maximum(frame.noise[..., 0], _blur(frame.noise[..., 0], 2))
    change = np.minimum(np.log1p(frame.distance / noise), 2.5)
    shadow = _blur(occupancy.shadows.find(*frame.logs, changed=change > 1.2), 0.7)
    shadow *= noise < _CALM
    change = change - shadow * np.maximum(change - _USUAL_CHANGE, 0)
    claimed = occupancy.confirm(frame)
    square = np.ones((3, 3))
    return {
        "change_around": _blur(change, 4),
        "solid": cv2.erode(cv2.morphologyEx(change, cv2.MORPH_CLOSE, square), square),
        "distance": _blur(np.minimum(np.log(frame.distance + 3), 4.2), 1) - 1.5 * shadow,
        "claimed_around": _blur(claimed, 5) * (1 - shadow),
    }


def score_pixels(frame: Comparison, occupancy: Occupancy, *, bias: float, free: bool) -> np.ndarray:
    """A (y, x) float32 score in 0–1. Unless `free`, it only redraws what motion claims."""
    claimed = occupancy.confirm(frame)
    cues = pixel_cues(frame, occupancy)
    log_odds = weighted_sum(cues, WEIGHTS, BIAS + bias)
    log_odds[_specks(frame, cues["solid"])] = _CLEAR_ODDS
    if not free:
        log_odds[~blobs.grow(claimed > 0.5, 2)] = -_CLEAR_ODDS
    mask = _tighten(_fill_small_holes(_objects(frame, log_odds, claimed > 0.5)), frame.distance)
    log_odds = np.where(mask == (log_odds > 0), log_odds, np.where(mask, 1, -1) * _CLEAR_ODDS)
    score = np.clip(0.5 + log_odds / (2 * _CLEAR_ODDS), 0, 1, dtype=np.float32)
    score *= blobs.grow(mask, 2)
    return np.where(frame.known, np.maximum(score, occupancy.lingering(claimed)), claimed)


def _specks(frame: Comparison, solid: np.ndarray) -> np.ndarray:
    """Objects too small for the cues, which look at a pixel's surroundings, on a calm ground."""
    is_core = (solid > _SPECK) & (cv2.blur(frame.noise[..., 0], (21, 21)) < _CALM / 2)
    if is_core.any():
        is_core &= ~_is_swaying(frame)
    changed = blobs.grow(solid > 1.2, 2).view(np.uint8)
    _, regions, stats, _ = cv2.connectedComponentsWithStats(changed)
    corners, sides = stats[:, :2], stats[:, 2:4]
    is_narrow = sides <= _LARGEST_SPECK
    # What comes into view begins as a strip along the picture's edge.
    is_cut = (corners == 0) | (corners + sides == solid.shape[::-1])
    is_small = is_narrow.all(axis=1) | (is_narrow & is_cut).any(axis=1)
    return blobs.grow(is_core & np.take(is_small, np.asarray(regions, int)), 1)


def _is_swaying(frame: Comparison) -> np.ndarray:
    """Where the frame shows only the colours of something restless nearby, such as a twig."""
    near, scene = np.ones((_SWAY, _SWAY)), cv2.convertScaleAbs(frame.scene)
    darkest, brightest = cv2.erode(scene, near), cv2.dilate(scene, near)
    slack = np.full_like(scene, _CALM)
    is_known = cv2.inRange(frame.image, cv2.subtract(darkest, slack), cv2.add(brightest, slack)) > 0
    return is_known & (cv2.dilate(frame.noise[..., 0], near) > _CALM / 2)


def _objects(frame: Comparison, log_odds: np.ndarray, claimed: np.ndarray) -> np.ndarray:
    """Hysteresis. What has left, but is still in the background, has its outline only there."""
    regions = blobs.label(log_odds > 0)
    is_ghost = outline_votes(frame.image, frame.scene, regions) < _GHOST_VOTE
    is_object = (blobs.sums(regions, log_odds > _SEED) >= _SEED_AREA) & ~is_ghost
    is_object |= blobs.sums(regions, claimed) > 0
    return is_object[regions] & (regions > 0)


def enlarge(score: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(score, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)


def _fill_small_holes(mask: np.ndarray) -> np.ndarray:
    """Parts of an object may have the background's colour."""
    gaps = blobs.label(~mask, connectivity=4)
    return mask | (blobs.sums(gaps) < 0.03 * np.count_nonzero(mask))[gaps]


def _tighten(mask: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """A blurred edge lies at half of its height, however far that is above the noise."""
    is_faint = 2 * distance < cv2.dilate(distance, np.ones((5, 5)))
    return mask & ~(is_faint & blobs.grow(~mask, 1))


def _blur(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), sigma)
