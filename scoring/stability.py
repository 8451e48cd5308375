"""DAVIS's temporal stability T: how much a mask's outline changes shape from frame to frame."""

import cv2
import numpy as np
from numba import njit

STEP = 3.0
"""Pixels: how far the simplified outline may stray, and how far apart its points lie."""
ANGLES = 12
COTANGENTS = (1 / np.tan(np.arange(1, ANGLES // 2) * 2 * np.pi / ANGLES)).astype(np.float32)
RADII = np.geomspace(1 / 8, 2, 5)
"""The outer edges of the shape context's rings, in mean distances between two points."""


def describe_outline(mask: np.ndarray) -> np.ndarray | None:
    """The shape context of each point along the longest contour of a boolean mask.

    Returns (point, bin) histograms that sum to 1, or None where the mask has no outline.
    """
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return None
    corners = cv2.approxPolyDP(max(contours, key=len), STEP, closed=True)[:, 0]
    if len(corners) < 2:
        return None
    return _shape_contexts(*_resample(corners))


def deformation(before: np.ndarray | None, after: np.ndarray | None) -> float | None:
    """The mean χ² cost, 0–1, of matching two described outlines. None where one is missing."""
    if before is None or after is None:
        return None
    costs = _chi_squared(before, after)
    costs = np.roll(costs, np.negative(_surest_pair(costs)), axis=(0, 1))
    pairs = _warp(costs)
    pairs = pairs[np.argsort(costs[*pairs.T], kind="stable")]
    for side in (0, 1):  # Each point keeps its cheapest partner.
        pairs = pairs[np.sort(np.unique(pairs[:, side], return_index=True)[1])]
    return float(costs[*pairs.T].mean())


def _resample(corners: np.ndarray) -> np.ndarray:
    """A closed polygon's corners, with points at most `STEP` apart along each side: (2, point)."""
    closed = np.vstack([corners, corners[:1]])
    counts = np.ceil(np.hypot(*np.diff(closed, axis=0).T) / STEP)
    at_corner = np.concatenate([[0], np.cumsum(counts)])
    points = np.arange(at_corner[-1])
    return np.array([np.interp(points, at_corner, along) for along in closed.T], np.float32)


@njit(cache=True, fastmath=True)
def _shape_contexts(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    count = len(x)
    mean_distance = 0.0
    for i in range(count):
        mean_distance += np.sqrt((x - x[i]) ** 2 + (y - y[i]) ** 2).mean() / count
    limits = ((RADII * mean_distance) ** 2).astype(np.float32)
    contexts = np.zeros((count, (len(RADII) + 1) * ANGLES), np.float32)
    bins = np.empty(count, np.uint32)
    for i in range(count):
        for j in range(count):  # Comparisons in place of arctangents, so that it vectorises.
            dx, dy = x[j] - x[i], y[j] - y[i]
            lower = (dy < 0) | ((dy == 0) & (dx < 0))
            dx, dy = (-dx, -dy) if lower else (dx, dy)
            place = lower * (ANGLES // 2)
            for cotangent in COTANGENTS:
                place += dx < dy * cotangent
            for ring in range(len(RADII)):
                place += ANGLES * (dx * dx + dy * dy >= limits[ring])
            bins[j] = place
        for place in bins:
            contexts[i, place] += 1
    within = contexts[:, :-ANGLES]
    return within / within.sum(axis=1).reshape(-1, 1)


@njit(cache=True, fastmath=True, error_model="numpy")
def _chi_squared(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    by_bin = np.ascontiguousarray(after.T)  # So that the inner loop is long, and vectorised.
    costs = np.zeros((len(before), len(after)), np.float32)
    for i, k in np.ndindex(*before.shape):
        a, others, row = before[i, k], by_bin[k], costs[i]
        if a == 0:
            for j in range(len(row)):
                row[j] += others[j]
        else:
            for j in range(len(row)):
                row[j] += (a - others[j]) ** 2 / (a + others[j])
    return costs / np.float32(2)


def _surest_pair(costs: np.ndarray) -> tuple[int, int]:
    """Where to cut both loops open: the cheapest pair under the best uniform rotation."""
    rows, columns = costs.shape
    some = np.arange(0, rows, max(1, rows // 64))
    partners = (some * columns // rows + np.arange(columns)[:, None]) % columns
    row = some[costs[some, partners[costs[some, partners].sum(axis=1).argmin()]].argmin()]
    return int(row), int(costs[row].argmin())


@njit(cache=True)
def _warp(costs: np.ndarray) -> np.ndarray:
    """Dynamic time warping: the (step, 2) cheapest monotone path from corner to corner."""
    rows, columns = costs.shape
    total = np.full((rows + 1, columns + 1), np.inf, np.float32)
    total[0, 0] = 0
    for i in range(rows):
        above, row, left = total[i], total[i + 1], total[i + 1, 0]
        for j, cost in enumerate(costs[i]):
            left = row[j + 1] = cost + min(above[j], above[j + 1], left)
    path = []
    i, j = rows, columns
    while i > 0:
        path.append((i - 1, j - 1))
        both, up, left = total[i - 1, j - 1], total[i - 1, j], total[i, j - 1]
        if both <= min(up, left):
            i, j = i - 1, j - 1
        elif up <= left:
            i -= 1
        else:
            j -= 1
    return np.array(path)
