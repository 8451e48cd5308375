"""Motion boundaries and what they enclose (Zhang et al., eq. 1–3; Papazoglou and Ferrari, 2013)."""

from collections.abc import Sequence
from math import log, sqrt

import cv2
import numpy as np
from numba import njit

from ..common.flow import resize_flow
from ..common.regions import means

RAYS = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]
"""The step of each of the 8 rays, along y and x."""

_PIXELS = 40_000
"""Rays are cast in a frame of about this area, where boundaries have few gaps."""
_LEVELS = (0.35, 0.5, 0.7, 1.0)
"""One map for each: the flow gradient at which Bᵐ is ½, as a share of its 99th percentile."""
_STRONG_BOUNDARY = 0.5
"""ρ in eq. 1."""


def coarse_flow(flow: np.ndarray) -> np.ndarray:
    """A (2, y, x) flow at the size at which rays are cast."""
    _, height, width = flow.shape
    shrink = min(1, sqrt(_PIXELS / (height * width)))
    return resize_flow(flow, (round(height * shrink), round(width * shrink)))


def location_map(
    flows: Sequence[np.ndarray],
    *,
    least_gradient: float,
    direction_steepness: float,
    threshold: float,
    border: float,
    reach: float,
) -> np.ndarray:
    """How likely each pixel is to belong to a moving object: (y, x) float32 in 0–1.

    `flows` are one frame's `coarse_flow`, forward or backward or both. Half of the result is the
    mean of their inside-outside maps M, and half falls off with the distance from those maps'
    majority. `border` and `reach`, the length of that fall, are shares of the frame's mean side.
    """
    _, height, width = flows[0].shape
    side = sqrt(height * width)
    margin = min(round(border * side), min(height, width) // 4)
    inner = np.s_[margin : height - margin, margin : width - margin]

    maps = []
    for flow in flows:
        smooth = np.array([cv2.GaussianBlur(plane, (0, 0), 1) for plane in flow])
        gradient = np.pad(flow_gradient(smooth)[inner], margin)
        turn = direction_change(smooth, steepness=direction_steepness)
        steep = max(float(np.percentile(gradient, 99)), least_gradient)
        for level in _LEVELS:
            boundary = boundary_probability(gradient, turn, steepness=log(2) / (level * steep))
            maps.append(inside_votes(boundary > threshold) > len(RAYS) // 2)

    inside = np.mean(maps, axis=0, dtype=np.float32)
    distance = cv2.distanceTransform(
        np.where(inside < 0.5, np.uint8(1), np.uint8(0)), cv2.DIST_L2, 5
    )
    near = np.exp(-distance.clip(max=20 * reach * side) / np.float32(reach * side))
    return (inside + near) / 2


def superpixel_means(coarse: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """A `location_map` as (count,) scores of the frame's (y, x) superpixels."""
    return means(cv2.resize(coarse, labels.shape[::-1]), labels, count)


def flow_gradient(flow: np.ndarray) -> np.ndarray:
    """‖∇F‖ of a (2, y, x) flow: (y, x), in pixels of motion per pixel."""
    return np.sqrt(np.square(np.gradient(flow, axis=(1, 2))).sum(axis=(0, 1)))


def direction_change(flow: np.ndarray, *, steepness: float) -> np.ndarray:
    """Bᶿ (eq. 3): how far any of the 4 neighbours' motion turns from a pixel's. `steepness`: λᶿ."""
    angle = np.arctan2(flow[1], flow[0])
    padded = np.pad(angle, 1, mode="edge")
    turns = np.abs(
        angle - [padded[2:, 1:-1], padded[:-2, 1:-1], padded[1:-1, 2:], padded[1:-1, :-2]]
    )
    widest = np.minimum(turns, 2 * np.pi - turns).max(axis=0)
    return 1 - np.exp(-steepness * widest**2)


def boundary_probability(gradient: np.ndarray, turn: np.ndarray, *, steepness: float) -> np.ndarray:
    """P (eq. 1, 2) from ‖∇F‖ and Bᶿ: a weak gradient needs a turn as well. `steepness`: λᵐ."""
    strength = 1 - np.exp(-steepness * gradient)
    return np.where(strength > _STRONG_BOUNDARY, strength, strength * turn)


def inside_votes(boundary: np.ndarray) -> np.ndarray:
    """How many of each pixel's 8 rays enter a (y, x) boolean boundary an odd number of times."""
    padded = np.pad(boundary, 1).view(np.uint8)
    votes = np.zeros_like(padded)
    for step_y, step_x in RAYS:
        votes += _odd_crossings(padded, step_y, step_x)
    return votes[1:-1, 1:-1]


@njit(cache=True, nogil=True)
def _odd_crossings(boundary: np.ndarray, step_y: int, step_x: int) -> np.ndarray:
    """The integral image, modulo 2, of the crossings in one direction. Built from the far end."""
    height, width = boundary.shape
    odd = np.zeros_like(boundary)
    for row in range(1, height - 1):
        y = height - 1 - row if step_y > 0 else row
        here, ahead = boundary[y], boundary[y + step_y]
        odd_here, odd_ahead = odd[y], odd[y + step_y]
        for column in range(1, width - 1):
            x = width - 1 - column if step_x > 0 else column
            odd_here[x] = odd_ahead[x + step_x] ^ (ahead[x + step_x] > here[x])
    return odd
