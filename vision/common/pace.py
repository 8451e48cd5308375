"""Telling whether frames are too close together for optical flow, or too far apart."""

from collections.abc import Iterable, Sequence
from itertools import islice, pairwise
from math import sqrt

import cv2
import numpy as np

from .flow import pixel_places

SPACING = 8
"""Frames between the samples that `find_gap` takes."""
LEAST_SAMPLES = 7
"""Of a slow stretch in ordinary footage. Masks carry across a shorter one."""
MOST_GAP = 16

_AREA = 320 * 180
"""Speeds are in pixels a frame, in a picture of this many pixels."""
_SLOW, _USUAL = 0.5, 1.5
"""Speeds of the fastest part of a picture: the least of ordinary footage, and a typical one."""
_SAMPLES = 16
_CLEAR_CHANGE = 30
"""Grey levels."""
_SMALLEST_JUMP = 0.001
_SMALLEST_OBJECT = 0.01
"""As a share of the picture. What is smaller and slow is taken to be far away."""


def thumbnail_size(size: tuple[int, ...]) -> tuple[int, int]:
    factor = sqrt(_AREA / (size[0] * size[1]))
    return max(32, round(size[0] * factor)), max(32, round(size[1] * factor))


def find_gap(samples: Iterable[np.ndarray]) -> int | None:
    """Over how many frames motion should be measured: more than 1 if these begin in slow motion.

    `samples` are RGB frames at `thumbnail_size`, `SPACING` frames apart. It is slow motion if
    nothing in them is fast, and something large moves steadily against the background. None if
    something is fast within the first `LEAST_SAMPLES`.
    """
    greys: list[np.ndarray] = []
    speeds, steady = [], []
    for image in islice(samples, _SAMPLES):
        greys.append(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
        if len(greys) >= 2:
            if (speed := _top_speed(*greys[-2:]) / SPACING) > _SLOW:
                if len(greys) <= LEAST_SAMPLES:
                    return None
                break
            speeds.append(speed)
        if len(greys) >= 3:
            steady.append(_moves_steadily(*greys[-3:]))
    if not steady or np.mean(steady) < 0.5:
        return 1
    return min(MOST_GAP, round(_USUAL / max(float(np.median(speeds)), 1e-3)))


def gap_at(flow: np.ndarray, gap: int) -> int:
    """As much of `gap` as suits a frame with this (2, y, x) flow, since videos change speed."""
    speed = np.percentile(np.hypot(*flow[:, ::4, ::4]), 99) * sqrt(_AREA / flow[0].size)
    return int(np.clip(2 * _USUAL / max(speed, 1e-3), 1, gap))


def has_jumps(frames: Sequence[np.ndarray]) -> bool:
    """Whether things jump about in consecutive RGB frames of a fixed camera, as in a time-lapse.

    Flow cannot follow leaves and water either, but those keep changing in the same place.
    """
    size = thumbnail_size(frames[0].shape[1::-1])
    small = (cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames)
    places = []
    for first, second in pairwise(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in small):
        flow = _flow(first, second)
        if np.median(np.linalg.norm(flow, axis=2)) > _SLOW:
            return False
        second = cv2.convertScaleAbs(second, alpha=(first.mean() + 1) / (second.mean() + 1))
        places.append(_error(first, second, flow) > _CLEAR_CHANGE)
    jumps = [
        place.mean() > _SMALLEST_JUMP and later[place].mean() < 0.1
        for place, later in zip(places, places[2:], strict=False)
    ]
    return bool(jumps) and bool(np.mean(jumps) > 0.5)


def _top_speed(first: np.ndarray, second: np.ndarray) -> float:
    """Infinite where the pictures differ by more than the flow can follow."""
    flow = _flow(first, second)
    error = _error(first, second, flow)
    if (error > _CLEAR_CHANGE).mean() > _SMALLEST_OBJECT:
        return np.inf
    moved = _explains(error, _error(first, second, 0 * flow))
    return float(np.percentile(np.hypot(*flow.T).T * moved, 99.7))


def _moves_steadily(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> bool:
    """Leaves, water and noise get no further in twice the time."""
    near, far = _flow(first, second), _flow(first, third)
    near_camera, far_camera = _camera_flow(near), _camera_flow(far)
    moved = _explains(_error(first, third, far), _error(first, third, far_camera))
    half, whole = near - near_camera, far - far_camera
    distance = np.linalg.norm(whole, axis=2)
    straight = np.linalg.norm(whole - 2 * half, axis=2) < 0.6 * distance
    return bool((moved & straight & (distance > 0.7)).mean() > _SMALLEST_OBJECT)


def _flow(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(y, x, 2)."""
    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    matcher.setFinestScale(1)
    return matcher.calc(first, second, None)  # pyright: ignore[reportCallIssue, reportArgumentType]


def _camera_flow(flow: np.ndarray) -> np.ndarray:
    """That of the homography with the least median error."""
    grid = pixel_places(flow.shape[1::-1])
    starts = grid[4::8, 4::8].reshape(-1, 2)
    matrix, _ = cv2.findHomography(starts, starts + flow[4::8, 4::8].reshape(-1, 2), cv2.LMEDS)
    return flow if matrix is None else cv2.perspectiveTransform(grid, matrix) - grid


def _error(first: np.ndarray, second: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Grey levels that the flow leaves unexplained around each pixel."""
    moved = cv2.remap(
        second,
        pixel_places(flow.shape[1::-1]) + flow,
        None,
        cv2.INTER_LINEAR,
        None,
        cv2.BORDER_REPLICATE,
    )
    return cv2.blur(cv2.absdiff(first, moved).astype(np.float32), (5, 5))


def _explains(error: np.ndarray, other_error: np.ndarray) -> np.ndarray:
    return error < 0.7 * other_error - 1
