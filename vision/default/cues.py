"""The cues for whether a superpixel belongs to a moving object. Each is (frame, superpixel).

Where an object ends is decided between its own level and that of the background. So most cues are
relative to the core: a frame's most salient part.
"""

from functools import cached_property

import numpy as np
from scipy import ndimage, sparse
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
_GUESS_BIAS = 0.75
_GUESS_WEIGHTS = {
    "misfit": 3,
    "noise": -1.3,
    "motion_distance": 0.7,
    "colour_distance": 0.9,
    "core_distance": -1.2,
}


class Saliency:
    """A window's motion as the dense flow shows it. Some of its frames must be active."""

    def __init__(self, graph: SuperpixelGraph, activity: Activity) -> None:
        self._graph, self._activity, self._active = graph, activity, activity.active
        # Slivers along a sharp edge misfit most of all, and must not set the level for the rest.
        self._misfit = activity.misfit * np.minimum(2 * graph.areas, 1)
        self._signal = _smoothed_misfit(graph, self._misfit, activity.active)
        self._motion_steps = _steps(graph, activity.velocity, tolerance=0)
        self._colour_steps = _steps(graph, graph.colours, tolerance=4)

    @cached_property
    def first_guess(self) -> np.ndarray:
        """The log-odds of being an object, before any point track is looked at."""
        return _guess(self._flow_cues(self._graph.on_border)[0])

    def cues(self, points: Cues) -> Cues:
        """All cues. `points` has the share of each kind of point track, from `tracked.spread`."""
        graph, signal = self._graph, self._signal
        moving, still = points["moving"], points["still"]
        tracked = (moving - still) / (moving + still + 0.15)
        # A close-up is cut by the frame's edge, which is then no sample of the background.
        flow, core = self._flow_cues(graph.on_border & ~((tracked > 0.25) & (signal > 0.2)))
        guess = _guess(flow)
        is_sure = np.clip((tracked - 0.2) / 0.4, 0, 1)
        movers = (core > 0) | ((tracked > 0.45) & (signal > 0.25))
        movers = movers / movers.sum(axis=1, keepdims=True)
        tracked_motion = is_sure * np.minimum(3 * signal, 1)
        return {
            "guess": guess,
            "guess_on_path": graph.smooth_in_time(guess.clip(-3, 3), steps=20),
            "texture": np.log1p(graph.looks[..., 6:].sum(axis=-1)),
            "one_sided": self._activity.one_sided,
            "tracked_motion": tracked_motion,
            "tracked_colour_distance": is_sure * flow["colour_distance"],
            "tracked_distance": np.log1p(_distance_from_core(graph, movers, self._active)),
            "parallax": points["parallax"],
            "close_up": _close_up(graph, tracked_motion > 0.4),
        }

    def _flow_cues(self, border: np.ndarray) -> tuple[Cues, np.ndarray]:
        """The logarithms of five cues, and the core.

        An object's misfit is far above the background's noise. It is separated from the `border`
        in motion and in colour, which parallax and water are not, and it lies near the core.
        """
        graph, active = self._graph, self._active
        motion_distance = _geodesic(self._motion_steps, border)
        colour_distance = _geodesic(self._colour_steps, border) + 10
        strength = (self._activity.speed + motion_distance) * self._misfit
        core = _core(strength * np.sqrt(colour_distance))

        def relative(cue: np.ndarray) -> np.ndarray:
            return cue / ((cue * core).sum(axis=1, keepdims=True) + 1e-6)

        signal = relative(self._signal)
        noise = _smooth_over_frames(_background_spread(signal, core), active, sigma=10)[:, None]
        level = _local_maximum(graph, signal).clip(_WEAKEST_LEVEL, 1)
        return {
            "misfit": np.log(signal / level + 0.05),
            "noise": np.log(noise / level + 0.02),
            "motion_distance": np.log(relative(motion_distance) / level + 0.05),
            "colour_distance": np.log(relative(colour_distance) + 0.05),
            "core_distance": np.log1p(_distance_from_core(graph, core, active)),
        }, core


def _guess(cues: Cues) -> np.ndarray:
    return weighted_sum(cues, _GUESS_WEIGHTS, _GUESS_BIAS)


def _close_up(graph: SuperpixelGraph, moving: np.ndarray) -> np.ndarray:
    """1 in frames whose lower edge cuts an object. Its shadow and spray are then out of view."""
    heights = graph.centres[..., 0]
    foot = graph.on_border & (heights > heights.max() - 1)
    share = (moving & foot).sum(axis=1) / np.maximum(foot.sum(axis=1), 1)
    share = ndimage.gaussian_filter1d(share, 15, mode="nearest").astype(np.float32)
    return np.broadcast_to(np.minimum(10 * share, 1)[:, None], moving.shape)


def _smoothed_misfit(graph: SuperpixelGraph, misfit: np.ndarray, active: np.ndarray) -> np.ndarray:
    """The misfit above the frame's floor, as a share of its peak, averaged along the flow."""
    excess = np.maximum(misfit - 0.7 * np.median(misfit, axis=1, keepdims=True), 0)
    share = excess / (peak(excess, _PEAK) + 1e-6) * active[:, None]
    return graph.smooth_in_time(share, steps=_MISFIT_STEPS)


def _steps(graph: SuperpixelGraph, values: np.ndarray, *, tolerance: float) -> sparse.csr_array:
    """The cost of a step between superpixels: its change in `values`, less `tolerance`."""
    return reweigh(
        graph.touching, np.maximum(differences(graph.touching, values) - tolerance, 1e-6)
    )


def _geodesic(steps: sparse.csr_array, starts: np.ndarray) -> np.ndarray:
    """The distance from the nearest start, and 0 in a frame that has none."""
    if not starts.any():
        return np.zeros(starts.shape, np.float32)
    distances = csgraph.dijkstra(steps, indices=np.flatnonzero(starts), min_only=True)
    return np.nan_to_num(distances, posinf=0).astype(np.float32).reshape(starts.shape)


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
