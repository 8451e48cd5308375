"""How each superpixel moves over several frames, and in which frames anything does.

That is decided on an absolute scale, so that noise is never stretched into an object.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse

from .spacetime import SuperpixelGraph, apply, averaging

_CLEAR_SPEED = 0.35
"""Pixels per frame, at the size measured. Slower motion counts less towards an active frame."""
_PATH_STEPS = 4
"""Frames over which speed is averaged along the flow."""


class Activity(NamedTuple):
    """Arrays are (frame, superpixel) unless they say otherwise."""

    misfit: np.ndarray
    change: np.ndarray
    """The log of the camera's error in colour, less the frame's median."""
    speed: np.ndarray
    velocity: np.ndarray
    """(frame, superpixel, 2)."""
    active: np.ndarray
    """(frame,): whether anything moves."""
    resting: np.ndarray
    """Whether it shows hardly any motion."""


def measure_activity(
    graph: SuperpixelGraph,
    residuals: np.ndarray,
    misfits: np.ndarray,
    changes: np.ndarray,
    *,
    least_motion: float,
) -> Activity:
    """Sum up what a `MotionMeter` found, averaged over superpixels.

    `residuals` is (frame, direction, superpixel, 2), forward first, and the other two lack the
    last axis. A frame is active if the misfit somewhere passes `least_motion`.
    """
    motion = np.concatenate([residuals, misfits[..., None], changes[..., None]], axis=-1)
    if len(motion) > 1:
        _fill_repeated_frames(graph, motion)
    else:
        motion[..., 2] = 0
    residuals, misfits, change = motion[..., :2], motion[..., 2], motion[..., 3].min(axis=1)
    # Background that is about to be covered, or was just uncovered, misfits in one direction only.
    misfit = np.sqrt(misfits[:, 0] * misfits[:, 1])
    speed = _path_speed(graph, residuals)
    amount = _amount_of_motion(misfit, speed)
    return Activity(
        misfit,
        change=change - np.nanmedian(np.where(graph.areas > 0, change, np.nan), 1, keepdims=True),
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


def _fill_repeated_frames(graph: SuperpixelGraph, motion: np.ndarray) -> None:
    """Where a frame is a copy of its neighbour, take the motion to the next one that differs.

    The two ends of the window have no such frame, and take their other direction, reversed.
    """
    repeats = _find_repeats(motion[..., :2], motion[..., 2])
    first, last = np.flatnonzero(~repeats)[[0, -1]]

    def take_over(links: sparse.csr_array, frame: int, other: int, direction: int) -> None:
        layers = motion[other, direction].T
        motion[frame, direction].T[:] = [graph.linked_mean(links, frame, other, x) for x in layers]

    for t in np.flatnonzero(repeats)[::-1].tolist():
        take_over(graph.forward, t, t + 1, direction=0)
    for t in (np.flatnonzero(repeats) + 1).tolist():
        take_over(graph.backward, t, t - 1, direction=1)
    mirror = np.array([-1, -1, 1, 1], np.float32)
    motion[last + 1 :, 0] = motion[last + 1 :, 1] * mirror
    motion[: first + 1, 1] = motion[: first + 1, 0] * mirror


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
