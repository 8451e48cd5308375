"""From the motion of superpixels to the odds that each belongs to a moving object.

Two questions are kept apart. Whether anything moves in a frame is decided on an absolute scale.
Where the object ends is then decided between its own level and that of the background.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.sparse import csgraph

from .spacetime import SuperpixelGraph, apply, averaging, differences, reweigh

_CLEAR_SPEED = 0.35
"""Pixels per frame, at the size measured. Slower motion counts less towards an active frame."""
_PATH_STEPS = 4
"""Frames over which speed is averaged along the flow."""
_MISFIT_STEPS = 20
"""Likewise for the misfit."""
_PEAK = 20
"""A frame's peak is the mean of this many of its largest values."""
_WEAKEST_LEVEL = 0.35
"""A second object is judged by its own level, down to this share of the main one's."""
_PRIOR = 0.75
_CUE_WEIGHTS = {
    "misfit": 3,
    "noise": -1.3,
    "motion_distance": 0.7,
    "colour_distance": 0.9,
    "core_distance": -1.2,
}
"""The log-odds are the prior plus the weighted sum of the cues from `_log_cues`."""
_CLEAR_ODDS = 2.5
"""The log-odds that make a belief of 1."""


class Evidence(NamedTuple):
    belief: np.ndarray
    """(frame, superpixel): −1 or less for clear background, 1 or more for a clear object."""
    active: np.ndarray
    """(frame,): whether anything moves. The other frames have a belief of 0."""
    resting: np.ndarray
    """(frame, superpixel): whether it shows hardly any motion."""


def weigh_motion(
    graph: SuperpixelGraph,
    residuals: np.ndarray,
    misfits: np.ndarray,
    *,
    least_motion: float,
    bias: float,
) -> Evidence:
    """Weigh what a `MotionMeter` found, averaged over superpixels.

    `residuals` is (frame, direction, superpixel, 2) and `misfits` (frame, direction, superpixel),
    forward first. A frame is active if the misfit somewhere passes `least_motion`. `bias` is added
    to the log-odds.
    """
    nothing = np.zeros_like(graph.areas)
    still = Evidence(nothing, active=np.zeros(len(nothing), bool), resting=nothing == 0)
    if len(misfits) == 1:
        return still
    residuals, misfits = _fill_repeated_frames(graph, residuals, misfits)
    # Background that is about to be covered, or was just uncovered, misfits in one direction only.
    misfit = np.sqrt(misfits[:, 0] * misfits[:, 1])
    speed = _path_speed(graph, residuals)
    amount = _amount_of_motion(misfit, speed)
    active = _active_frames(amount, least_motion)
    if not active.any():
        return still
    velocity = (residuals[:, 0] - residuals[:, 1]) / 2
    log_odds = _log_odds(_log_cues(graph, misfit, speed, velocity, active))
    belief = (log_odds + bias) / _CLEAR_ODDS
    return Evidence(belief * active[:, None], active, resting=amount < least_motion / 2)


def _amount_of_motion(misfit: np.ndarray, speed: np.ndarray) -> np.ndarray:
    """The misfit above the frame's median, scaled down where the superpixel is slow."""
    excess = misfit - np.median(misfit, axis=1, keepdims=True)
    return excess * np.minimum(speed / _CLEAR_SPEED, 1)


def _log_odds(cues: dict[str, np.ndarray]) -> np.ndarray:
    total = _PRIOR
    for name, weight in _CUE_WEIGHTS.items():
        total = total + weight * cues[name]
    return np.asarray(total, np.float32)


def _log_cues(
    graph: SuperpixelGraph,
    misfit: np.ndarray,
    speed: np.ndarray,
    velocity: np.ndarray,
    active: np.ndarray,
) -> dict[str, np.ndarray]:
    """The logarithm of each cue, relative to its mean in the core: a frame's most salient part.

    An object's misfit is far above the background's noise. It is separated from the border in
    motion and in colour, which parallax and water are not, and it lies near the core.
    """
    # Slivers along a sharp edge misfit most of all, and must not set the level for the rest.
    misfit = misfit * np.minimum(2 * graph.areas, 1)
    motion_distance = _distance_from_border(graph, velocity, tolerance=0)
    colour_distance = _distance_from_border(graph, graph.colours, tolerance=4) + 10
    core = _core((speed + motion_distance) * misfit * np.sqrt(colour_distance))

    def relative(cue: np.ndarray) -> np.ndarray:
        return cue / ((cue * core).sum(axis=1, keepdims=True) + 1e-6)

    signal = relative(_smoothed_misfit(graph, misfit, active))
    noise = _smooth_over_frames(_background_spread(signal, core), active, sigma=10)[:, None]
    level = _local_maximum(graph, signal).clip(_WEAKEST_LEVEL, 1)
    return {
        "misfit": np.log(signal / level + 0.05),
        "noise": np.log(noise / level + 0.02),
        "motion_distance": np.log(relative(motion_distance) / level + 0.05),
        "colour_distance": np.log(relative(colour_distance) + 0.05),
        "core_distance": np.log1p(_distance_from_core(graph, core, active)),
    }


def _find_repeats(residuals: np.ndarray, misfits: np.ndarray) -> np.ndarray:
    """Which steps between frames have far less motion than those around them: (frame − 1,) bool."""
    amount = misfits * np.linalg.norm(residuals, axis=-1)
    peaks = np.minimum(_peak(amount[:-1, 0], 10), _peak(amount[1:, 1], 10))[:, 0]
    return peaks < 0.12 * ndimage.grey_closing(peaks, size=5, mode="mirror")


def _fill_repeated_frames(
    graph: SuperpixelGraph, residuals: np.ndarray, misfits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where a frame is a copy of its neighbour, take the motion to the next one that differs.

    The two ends of the window have no such frame, and take their other direction, reversed.
    """
    repeats = _find_repeats(residuals, misfits)
    first, last = np.flatnonzero(~repeats)[[0, -1]]

    motion = np.concatenate([residuals, misfits[..., None]], axis=-1)
    for t in np.flatnonzero(repeats)[::-1].tolist():
        motion[t, 0] = averaging(graph.between(graph.forward, t, t + 1)) @ motion[t + 1, 0]
    for t in (np.flatnonzero(repeats) + 1).tolist():
        motion[t, 1] = averaging(graph.between(graph.backward, t, t - 1)) @ motion[t - 1, 1]
    mirror = np.array([-1, -1, 1], np.float32)
    motion[last + 1 :, 0] = motion[last + 1 :, 1] * mirror
    motion[: first + 1, 1] = motion[: first + 1, 0] * mirror
    return motion[..., :2], motion[..., 2]


def _active_frames(amount: np.ndarray, least: float) -> np.ndarray:
    """Hysteresis: runs of frames whose peak passes `least` once, and half of it throughout."""
    strongest = _peak(amount, 3)[:, 0]
    return ndimage.binary_propagation(strongest > least, mask=strongest > least / 2)


def _smoothed_misfit(graph: SuperpixelGraph, misfit: np.ndarray, active: np.ndarray) -> np.ndarray:
    """The misfit above the frame's floor, as a share of its peak, averaged along the flow."""
    excess = np.maximum(misfit - 0.7 * np.median(misfit, axis=1, keepdims=True), 0)
    share = excess / (_peak(excess, _PEAK) + 1e-6) * active[:, None]
    return graph.smooth_in_time(share, steps=_MISFIT_STEPS)


def _path_speed(graph: SuperpixelGraph, residuals: np.ndarray) -> np.ndarray:
    """Speed over several frames of each superpixel's path, in which ripples and noise cancel."""
    speeds = []
    for direction, links in enumerate([graph.forward, graph.backward]):
        follow = averaging(links, leak=0.2)
        step = np.dstack([residuals[:, direction], np.ones_like(graph.areas)])
        path = step
        for _ in range(_PATH_STEPS):
            path = step + apply(follow, path)
        speeds.append(np.hypot(path[..., 0], path[..., 1]) / path[..., 2])
    return np.sqrt(speeds[0] * speeds[1])


def _distance_from_border(
    graph: SuperpixelGraph, values: np.ndarray, *, tolerance: float
) -> np.ndarray:
    """Geodesic distance from the border. A step costs its change in `values`, less `tolerance`."""
    steps = np.maximum(differences(graph.touching, values) - tolerance, 1e-6)
    starts = np.flatnonzero(graph.on_border)
    distances = csgraph.dijkstra(reweigh(graph.touching, steps), indices=starts, min_only=True)
    return np.nan_to_num(distances, posinf=0).astype(np.float32).reshape(graph.areas.shape)


def _core(strength: np.ndarray) -> np.ndarray:
    """Equal weights, summing to 1, on each frame's superpixels that reach half of its peak."""
    height = np.sqrt(strength)
    height -= np.median(height, axis=1, keepdims=True)
    core = (height >= 0.5 * _peak(height, _PEAK)).astype(np.float32)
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


def _peak(values: np.ndarray, count: int) -> np.ndarray:
    """The mean of the `count` largest values in each frame, (frame, 1)."""
    count = min(count, max(1, values.shape[1] // 20))
    return np.partition(values, -count, axis=1)[:, -count:].mean(axis=1, keepdims=True)


def _smooth_over_frames(values: np.ndarray, active: np.ndarray, *, sigma: float) -> np.ndarray:
    """A Gaussian average of (frame, ...) values over the active frames."""
    weights = active + 1e-6
    total = ndimage.gaussian_filter1d(values.T * weights, sigma, mode="constant")
    return (total / ndimage.gaussian_filter1d(weights, sigma, mode="constant")).T.astype(np.float32)
