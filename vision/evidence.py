"""From the motion of superpixels to the odds that each belongs to a moving object.

Two questions are kept apart. Whether anything moves in a frame is decided on an absolute scale.
Where the object ends is then decided between its own level and that of the background.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.sparse import csgraph

from .spacetime import Graph, apply, averaging, differences, reweigh


class P:
    chain = 4
    top = 20
    nT = 20
    tf = 0.5
    nsm = 10
    loc = 0.35
    lr = 4
    a_ph = 3
    a_med = 1.3
    a_geo = 0.7
    a_cg = 0.9
    a_d = 1.2
    b = 0.7
    eps = 0.05
    meps = 0.02
    k = 2.5
    an = 0
    wt = 0.25
    rsm = 1
    nall = 0
    cgt = 4
    cg0 = 10
    wp = 1
    leaf = 4
    n = 60
    tries = 3
    trees = 8
    fw = 2
    lt = 3
    base = 0.1
    yw = 0.5
    rel = 1


class Evidence(NamedTuple):
    belief: np.ndarray
    """(frame, superpixel), from −1 for clear background to 1 for a clear object."""
    active: np.ndarray
    """(frame,): whether anything moves. The belief means nothing in the other frames."""


def weigh_motion(
    graph: Graph, residuals: np.ndarray, misfits: np.ndarray, *, least_motion: float, bias: float
) -> Evidence:
    if len(misfits) == 1:
        return Evidence(np.full_like(graph.areas, -1), np.zeros(1, bool))
    residuals, misfits = _bridge_repeats(graph, residuals, misfits)
    misfit = np.sqrt(misfits[:, 0] * misfits[:, 1])
    speed = _steady_speed(graph, residuals)
    active = _peak(misfit * np.minimum(speed / 0.5, 1), 3)[:, 0] > least_motion
    if not active.any():
        return Evidence(np.full_like(misfit, -1), active)

    velocity = (residuals[:, 0] - residuals[:, 1]) / 2
    motion_apart = _distance_from_border(graph, velocity, free=0)
    colour_apart = _distance_from_border(graph, graph.colours, free=P.cgt) + P.cg0
    core = _core((speed + motion_apart) * misfit * np.sqrt(colour_apart))

    def relative(cue: np.ndarray) -> np.ndarray:
        return cue / ((cue * core).sum(axis=1, keepdims=True) + 1e-6)

    peak = _peak(misfit, P.top)
    steady = misfit / np.maximum(peak, P.tf * np.median(peak[active]))
    steady = relative(graph.smooth_in_time(steady, steps=P.nT))
    noise = _over_time(np.median(relative(misfit * speed**P.an), axis=1), active, P.nsm)[:, None]
    if P.nall:
        noise = np.median(noise[active])
    level = _nearby_peak(graph, steady).clip(P.loc, 1)
    log_odds = (
        P.a_ph * np.log(steady / level + P.eps)
        - P.a_med * np.log(noise / level + P.meps)
        + P.a_geo * np.log(relative(motion_apart) / level + P.eps)
        + P.a_cg * np.log(relative(colour_apart) + P.eps)
        - P.a_d * np.log1p(_remoteness(graph, core, active))
        + bias
    )
    return Evidence(np.clip(log_odds / P.k, -1, 1).astype(np.float32), active)


def _bridge_repeats(
    graph: Graph, residuals: np.ndarray, misfits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where a frame is a copy of its neighbour, take the motion from the next one that differs.

    The two ends of the window have no neighbour, and mirror what they see on their other side.
    """
    motion = np.concatenate([residuals, misfits[..., None]], axis=-1)
    amount = misfits * np.linalg.norm(residuals, axis=-1)
    pace = np.minimum(_peak(amount[:-1, 0], 10), _peak(amount[1:, 1], 10))[:, 0]
    repeats = np.flatnonzero(pace < 0.12 * ndimage.grey_closing(pace, size=5, mode="mirror"))
    last = len(motion) - 1
    # From these frames on, and back, there are only copies.
    ends = (
        max(set(range(last)) - set(repeats)) + 1,
        min(set(range(last)) - set(repeats)),
    )
    for t in repeats[repeats < ends[0]][::-1]:
        motion[t, 0] = averaging(graph.between(graph.forward, t, t + 1)) @ motion[t + 1, 0]
    for t in repeats[repeats >= ends[1]] + 1:
        motion[t, 1] = averaging(graph.between(graph.backward, t, t - 1)) @ motion[t - 1, 1]
    mirror = np.float32([-1, -1, 1])
    motion[ends[0] :, 0] = motion[ends[0] :, 1] * mirror
    motion[: ends[1] + 1, 1] = motion[: ends[1] + 1, 0] * mirror
    return motion[..., :2], motion[..., 2]


def _steady_speed(graph: Graph, residuals: np.ndarray) -> np.ndarray:
    """Speed over several frames of each superpixel's path, in which ripples and noise cancel."""
    speeds = []
    for direction, links in enumerate([graph.forward, graph.backward]):
        follow = averaging(links, leak=0.2)
        step = np.dstack([residuals[:, direction], np.ones_like(graph.areas)])
        path = step
        for _ in range(P.chain):
            path = step + apply(follow, path)
        speeds.append(np.hypot(path[..., 0], path[..., 1]) / path[..., 2])
    return np.sqrt(speeds[0] * speeds[1])


def _distance_from_border(graph: Graph, values: np.ndarray, *, free: float) -> np.ndarray:
    """The least sum of changes in `values` on a way in from the border. Steps get `free` off."""
    steps = np.maximum(differences(graph.touching, values) - free, 1e-6)
    starts = np.flatnonzero(graph.on_border)
    distances = csgraph.dijkstra(reweigh(graph.touching, steps), indices=starts, min_only=True)
    return np.nan_to_num(distances, posinf=0).astype(np.float32).reshape(graph.areas.shape)


def _core(strength: np.ndarray) -> np.ndarray:
    """Weights that average over what stands out most in each frame."""
    height = np.sqrt(strength)
    height -= np.median(height, axis=1, keepdims=True)
    core = (height >= P.wt**0.5 * _peak(height, P.top)).astype(np.float32)
    return core / core.sum(axis=1, keepdims=True)


def _nearby_peak(graph: Graph, values: np.ndarray) -> np.ndarray:
    """The largest value within a few superpixels."""
    links, peak = graph.touching, values.ravel().copy()
    linked = np.flatnonzero(np.diff(links.indptr))
    for _ in range(P.lr):
        beside = np.maximum.reduceat(peak[links.indices], links.indptr[linked])
        peak[linked] = np.maximum(peak[linked], beside)
    return peak.reshape(values.shape)


def _remoteness(graph: Graph, core: np.ndarray, active: np.ndarray) -> np.ndarray:
    """Distance from the middle of the core, in its standard deviations."""
    middle = _over_time(np.einsum("fs,fsa->fa", core, graph.centres), active, P.rsm)
    offsets = graph.centres - middle[:, None]
    spread = np.sqrt(_over_time(np.einsum("fs,fsa->fa", core, offsets**2), active, P.rsm))
    return np.linalg.norm(offsets / (spread[:, None] + 0.7), axis=-1)


def _peak(values: np.ndarray, count: int) -> np.ndarray:
    """The mean of the `count` largest values in each frame, (frame, 1)."""
    count = min(count, max(1, values.shape[1] // 20))
    return np.partition(values, -count, axis=1)[:, -count:].mean(axis=1, keepdims=True)


def _over_time(values: np.ndarray, active: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian average of (frame, ...) values over the active frames."""
    weights = active + 1e-6
    total = ndimage.gaussian_filter1d(values.T * weights, sigma, mode="constant")
    return (total / ndimage.gaussian_filter1d(weights, sigma, mode="constant")).T.astype(np.float32)
