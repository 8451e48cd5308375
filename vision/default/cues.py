"""The cues for whether a superpixel belongs to a moving object. Each is (frame, superpixel).

Where an object ends is decided between its own level and that of the background. So most cues are
relative to the core: a frame's most salient part.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.sparse import csgraph

from ..common.cues import Cues, weighted_sum
from .activity import Activity, peak
from .spacetime import SuperpixelGraph, differences, reweigh

_MISFIT_STEPS = 20
"""Frames over which the misfit is averaged along the flow."""
_PEAK = 20
"""A frame's peak is the mean of this many of its largest values."""
_WEAKEST_LEVEL = 0.35
"""A second object is judged by its own level, down to this share of the main one's."""
_DARK = 40
"""In 8-bit lightness."""
_GUESS_BIAS = 0.75
_GUESS_WEIGHTS = {
    "misfit": 3,
    "noise": -1.3,
    "motion_distance": 0.7,
    "colour_distance": 0.9,
    "core_distance": -1.2,
}


class Saliency(NamedTuple):
    """What the dense flow says, before any point track is looked at."""

    guess: np.ndarray
    """The log-odds of being an object."""
    signal: np.ndarray
    """The misfit along the flow, as a share of the core's."""
    colour_distance: np.ndarray
    """The log of the change in colour on the way from the border, as a share of the core's."""


def measure_saliency(graph: SuperpixelGraph, activity: Activity) -> Saliency:
    """Some frames must be active.

    An object's misfit is far above the background's noise. It is separated from the border in
    motion and in colour, which parallax and water are not, and it lies near the core.
    """
    active = activity.active
    # Slivers along a sharp edge misfit most of all, and must not set the level for the rest.
    misfit = activity.misfit * np.minimum(2 * graph.areas, 1)
    motion_distance = _distance_from_border(graph, activity.velocity, tolerance=0)
    colour_distance = _distance_from_border(graph, graph.colours, tolerance=4) + 10
    core = _core((activity.speed + motion_distance) * misfit * np.sqrt(colour_distance))

    def relative(cue: np.ndarray) -> np.ndarray:
        return cue / ((cue * core).sum(axis=1, keepdims=True) + 1e-6)

    signal = relative(_smoothed_misfit(graph, misfit, active))
    noise = _smooth_over_frames(_background_spread(signal, core), active, sigma=10)[:, None]
    level = _local_maximum(graph, signal).clip(_WEAKEST_LEVEL, 1)
    cues = {
        "misfit": np.log(signal / level + 0.05),
        "noise": np.log(noise / level + 0.02),
        "motion_distance": np.log(relative(motion_distance) / level + 0.05),
        "colour_distance": np.log(relative(colour_distance) + 0.05),
        "core_distance": np.log1p(_distance_from_core(graph, core, active)),
    }
    guess = weighted_sum(cues, _GUESS_WEIGHTS, _GUESS_BIAS)
    return Saliency(guess, signal.clip(0, 1.3), cues["colour_distance"])


def gather_cues(
    graph: SuperpixelGraph, activity: Activity, saliency: Saliency, points: Cues
) -> Cues:
    """`points` has the share of each kind of point track, from `tracked.spread`."""
    guess, signal, colour_distance = saliency
    moving, still = points["moving"], points["still"]
    is_tracked = (moving - still > 0.36 * (moving + still + 0.15)) & (signal > 0.2)
    return {
        "guess": guess,
        "guess_on_path": graph.smooth_in_time(guess.clip(-3, 3), steps=20),
        "colour_distance": colour_distance,
        "change": activity.change,
        # For the same motion, dark and plain things misfit less.
        "dark_motion": signal * np.exp(-graph.looks[..., 0] / _DARK),
        "texture": np.log1p(graph.looks[..., 6:].sum(axis=-1)),
        "still": still,
        "parallax": points["parallax"],
        # The guess takes the border for background, and so falls short on what the border cuts.
        "close_up": np.minimum(signal, 0.6) * _close_up(graph, is_tracked),
    }


def _close_up(graph: SuperpixelGraph, moving: np.ndarray) -> np.ndarray:
    """In frames whose lower edge cuts an object: from 0 at the top to 1 at that edge."""
    heights = graph.centres[..., 0]
    foot = graph.on_border & (heights > heights.max() - 1)
    share = (moving & foot).sum(axis=1) / np.maximum(foot.sum(axis=1), 1)
    share = ndimage.gaussian_filter1d(share, 15, mode="nearest").astype(np.float32)
    return np.minimum(10 * share, 1)[:, None] * heights / heights.max()


def _smoothed_misfit(graph: SuperpixelGraph, misfit: np.ndarray, active: np.ndarray) -> np.ndarray:
    """The misfit above the frame's floor, as a share of its peak, averaged along the flow."""
    excess = np.maximum(misfit - 0.7 * np.median(misfit, axis=1, keepdims=True), 0)
    share = excess / (peak(excess, _PEAK) + 1e-6) * active[:, None]
    return graph.smooth_in_time(share, steps=_MISFIT_STEPS)


def _distance_from_border(
    graph: SuperpixelGraph, values: np.ndarray, *, tolerance: float
) -> np.ndarray:
    """The least sum of the changes in `values` on the way, each less `tolerance`."""
    steps = np.maximum(differences(graph.touching, values) - tolerance, 1e-6)
    distances = csgraph.dijkstra(
        reweigh(graph.touching, steps), indices=np.flatnonzero(graph.on_border), min_only=True
    )
    return np.nan_to_num(distances, posinf=0).astype(np.float32).reshape(graph.areas.shape)


def _core(strength: np.ndarray) -> np.ndarray:
    """Equal weights, summing to 1, on each frame's superpixels that reach half of its peak."""
    height = np.sqrt(strength)
    height -= np.median(height, axis=1, keepdims=True)
    core = (height >= 0.5 * peak(height, _PEAK)).astype(np.float32)
    return core / core.sum(axis=1, keepdims=True)


def _background_spread(signal: np.ndarray, core: np.ndarray) -> np.ndarray:
    """The range between two low quantiles of each frame. They are lower if the core is large."""
    ranked, count = np.sort(signal, axis=1), signal.shape[1]
    upper = np.minimum(0.6, 0.7 * (core == 0).mean(axis=1))
    ranks = (count * upper[:, None] * [1 / 3, 1]).astype(int)
    low, high = np.take_along_axis(ranked, ranks, axis=1).T
    return 1.5 * (high - low)


def _local_maximum(graph: SuperpixelGraph, values: np.ndarray) -> np.ndarray:
    """The largest value within a few superpixels."""
    links, peak = graph.touching, values.ravel().copy()
    linked = np.flatnonzero(np.diff(links.indptr))
    for _ in range(4):
        beside = np.maximum.reduceat(peak[links.indices], links.indptr[linked])
        peak[linked] = np.maximum(peak[linked], beside)
    return peak.reshape(values.shape)


def _distance_from_core(graph: SuperpixelGraph, core: np.ndarray, active: np.ndarray) -> np.ndarray:
    """Distance from the core's centroid, in its standard deviations."""
    middle = _smooth_over_frames(np.einsum("fs,fsa->fa", core, graph.centres), active, sigma=1)
    offsets = graph.centres - middle[:, None]
    spread = np.sqrt(
        _smooth_over_frames(np.einsum("fs,fsa->fa", core, offsets**2), active, sigma=1)
    )
    return np.linalg.norm(offsets / (spread[:, None] + 0.7), axis=-1)


def _smooth_over_frames(values: np.ndarray, active: np.ndarray, *, sigma: float) -> np.ndarray:
    """A Gaussian average of (frame, ...) values over the active frames."""
    weights = active + 1e-6
    total = ndimage.gaussian_filter1d(values.T * weights, sigma, mode="constant")
    return (total / ndimage.gaussian_filter1d(weights, sigma, mode="constant")).T.astype(np.float32)
