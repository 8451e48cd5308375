"""How each superpixel moves over several frames, and in which frames anything does.

That is decided on an absolute scale, so that noise is never stretched into an object.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .spacetime import SuperpixelGraph, apply, averaging

_CLEAR_SPEED = 0.35
"""Pixels per frame, at the size measured. Slower motion counts less towards an active frame."""
_PATH_STEPS = 4
"""Frames over which speed is averaged along the flow."""


class Activity(NamedTuple):
    """Arrays are (frame, superpixel) unless they say otherwise."""

    misfit: np.ndarray
    one_sided: np.ndarray
    """From 0 where it misfits alike towards both neighbours, to 1 where towards only one."""
    speed: np.ndarray
    velocity: np.ndarray
    """(frame, superpixel, 2)."""
    active: np.ndarray
    """(frame,): whether anything moves."""
    resting: np.ndarray
    """Whether it shows hardly any motion."""


def measure_activity(
    graph: SuperpixelGraph, residuals: np.ndarray, misfits: np.ndarray, *, least_motion: float
) -> Activity:
    """Sum up what a `MotionMeter` found, averaged over superpixels.

    `residuals` is (frame, direction, superpixel, 2) and `misfits` (frame, direction, superpixel),
    forward first. A frame is active if the misfit somewhere passes `least_motion`.
    """
    if len(misfits) > 1:
        residuals, misfits = _fill_repeated_frames(graph, residuals, misfits)
    else:
        misfits = 0 * misfits
    # Background that is about to be covered, or was just uncovered, misfits in one direction only.
    misfit = np.sqrt(misfits[:, 0] * misfits[:, 1])
    speed = _path_speed(graph, residuals)
    amount = _amount_of_motion(misfit, speed)
    return Activity(
        misfit,
        one_sided=np.abs(misfits[:, 0] - misfits[:, 1]) / (misfits.sum(axis=1) + 0.05),
        speed=speed,
        velocity=(residuals[:, 0] - residuals[:, 1]) / 2,
        active=_active_frames(amount, least_motion),
        resting=amount < least_motion / 2,
    )


def peak(values: np.ndarray, count: int) -> np.ndarray:
    """The mean of the `count` largest values in each frame, (frame, 1)."""
    count = min(count, max(1, values.shape[1] // 20))
    return np.partition(values, -count, axis=1)[:, -count:].mean(axis=1, keepdims=True)


def _amount_of_motion(misfit: np.ndarray, speed: np.ndarray) -> np.ndarray:
    """The misfit above the frame's median, scaled down where the superpixel is slow."""
    excess = misfit - np.median(misfit, axis=1, keepdims=True)
    return excess * np.minimum(speed / _CLEAR_SPEED, 1)


def _find_repeats(residuals: np.ndarray, misfits: np.ndarray) -> np.ndarray:
    """Which steps between frames have far less motion than those around them: (frame − 1,) bool."""
    amount = misfits * np.linalg.norm(residuals, axis=-1)
    peaks = np.minimum(peak(amount[:-1, 0], 10), peak(amount[1:, 1], 10))[:, 0]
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
    strongest = peak(amount, 3)[:, 0]
    return ndimage.binary_propagation(strongest > least, mask=strongest > least / 2)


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
