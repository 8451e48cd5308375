"""Blobs: the connected components of (y, x) bool masks."""

import cv2
import numpy as np


def label(mask: np.ndarray, connectivity: int = 8) -> np.ndarray:
    """Each pixel's blob, from 1, and 0 outside the mask."""
    return cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)[1]


def sums(labels: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
    """By label, the sum of these values, or else the area."""
    return np.bincount(labels.ravel(), None if values is None else values.ravel())


def means(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    return sums(labels, values) / np.maximum(sums(labels), 1)


def large_blobs(mask: np.ndarray, least: float) -> list[np.ndarray]:
    """The blobs of at least `least` pixels, each as a mask, largest first."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    return [labels == i for i in np.argsort(-areas, kind="stable") if i and areas[i] >= least]


def touched(mask: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The whole of each blob of `mask` that `other` overlaps."""
    count, labels = cv2.connectedComponents(mask.astype(np.uint8))
    return mask & (np.bincount(labels[other], minlength=count) > 0).take(labels.astype(np.intp))


def deep_points(mask: np.ndarray, count: int) -> np.ndarray:
    """(point, 2) pixels, x first, that lie far from the outline and from each other."""
    depth = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    rows, columns = np.indices(mask.shape)
    score, span, points = depth, 1.2 * np.sqrt(mask.sum()), []
    for _ in range(count):
        y, x = np.unravel_index(score.argmax(), mask.shape)
        points.append((x, y))
        score = np.minimum(score, depth * np.hypot(rows - y, columns - x) / span)
    return np.array(points, float)


def grow(mask: np.ndarray, pixels: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * pixels + 1,) * 2)) > 0


def without_threads(mask: np.ndarray) -> np.ndarray:
    """Less the parts that are under three pixels wide, unless those are most of a blob."""
    thick = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3))) > 0
    labels = label(mask)
    return thick | (mask & (means(labels, thick) < 0.5)[labels])


def number_objects(mask: np.ndarray, most: int) -> np.ndarray:
    """(y, x) uint8 from 1. Pieces that lie close are one object, and so are all beyond `most`."""
    numbers = np.zeros(mask.shape, np.uint8)
    groups = large_blobs(grow(mask, round(0.15 * np.sqrt(mask.sum()))), 0)
    for number, group in enumerate(groups, 1):
        numbers[group & mask] = min(number, most)
    return numbers


def fill_holes(mask: np.ndarray) -> np.ndarray:
    """As SciPy's `binary_fill_holes`, and several times as fast."""
    gaps = label(np.pad(~mask, 1, constant_values=True), connectivity=4)
    return gaps[1:-1, 1:-1] != gaps[0, 0]
