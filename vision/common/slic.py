"""SLIC superpixels (Achanta et al., 2012): k-means over colour and position, from a grid."""

from math import sqrt

import cv2
import numpy as np
from numba import njit

from .geometry import detail_scale
from .union_find import find_root

_MOST_SUPERPIXELS = 50_000  # With room for rounding, their labels fit 16 bits.


def seed_grid(shape: tuple[int, ...], *, size: float) -> tuple[int, int]:
    """Rows and columns of superpixels in a frame of this shape. Their product is the count, K.

    `size` is a superpixel's side in an 854×480 frame or a larger one. See `detail_scale`.
    """
    height, width = shape[:2]
    side = size * detail_scale(height * width)
    side = max(side, 3, sqrt(height * width / _MOST_SUPERPIXELS))
    return max(1, round(height / side)), max(1, round(width / side))


def slic(
    image: np.ndarray, *, size: float, compactness: float = 12, iterations: int = 4
) -> np.ndarray:
    """Label a (y, x, 3) uint8 RGB image with superpixels: (y, x) uint16 in [0, K).

    Each is 4-connected, though a few may be empty. `compactness` is the paper's m: the distance
    in CIELAB that counts as much as one grid step.
    """
    rows, columns = seed_grid(image.shape, size=size)
    lab = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2Lab), (3, 3), 0)
    planes = np.stack(cv2.split(lab)).astype(np.float32)
    planes[0] *= 100 / 255
    labels = _cluster(planes, rows, columns, float(compactness), iterations)
    return connect_labels(labels, rows * columns)


@njit(cache=True, nogil=True)
def _cluster(
    lab: np.ndarray, rows: int, columns: int, compactness: float, iterations: int
) -> np.ndarray:
    _, height, width = lab.shape
    labels = np.empty((height, width), np.int32)
    for y in range(height):
        for x in range(width):
            labels[y, x] = y * rows // height * columns + x * columns // width
    step = max(height / rows, width / columns)
    reach = int(step + 0.5)
    weight = np.float32((compactness / step) ** 2)
    nearest = np.empty((height, width), np.float32)
    for _ in range(iterations):
        sums = _sum_clusters(lab, labels, rows * columns)
        nearest[:] = np.inf
        for label in np.flatnonzero(sums[:, 5]):
            centre = sums[label] / sums[label, 5]
            _assign_pixels(lab, centre, np.int32(label), reach, weight, nearest, labels)
    return labels


@njit(cache=True, nogil=True)
def _sum_clusters(lab: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Sums of L, a, b, y, x and 1 over every other pixel, which is accurate enough."""
    sums = np.zeros((count, 6), np.float32)
    for y in range(labels.shape[0]):
        for x in range(y % 2, labels.shape[1], 2):
            label = np.uint32(labels[y, x])
            for channel in range(3):
                sums[label, channel] += lab[channel, y, x]
            sums[label, 3] += np.float32(y)
            sums[label, 4] += np.float32(x)
            sums[label, 5] += np.float32(1)
    return sums


@njit(cache=True, nogil=True, fastmath={"contract"}, inline="always")
def _assign_pixels(
    lab: np.ndarray,
    centre: np.ndarray,
    label: np.int32,
    reach: int,
    weight: np.float32,
    nearest: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Give `label` to the pixels around its centre for which it is the nearest so far."""
    height, width = labels.shape
    light, green_red, blue_yellow, centre_y, centre_x = centre[:5]
    # A whole number of vector registers wide, and indexed without a sign, so that it vectorises.
    span = min(width, (2 * reach + 15) // 16 * 16)
    left = min(max(0, int(centre_x) + 1 - span // 2), width - span)
    across = weight * (np.arange(left, left + span).astype(np.float32) - centre_x) ** 2
    for y in range(max(0, int(centre_y) + 1 - reach), min(height, int(centre_y) + 1 + reach)):
        down = weight * (np.float32(y) - centre_y) ** 2
        for i in range(span):
            x = np.uint64(left + i)
            distance = (
                (lab[0, y, x] - light) ** 2
                + (lab[1, y, x] - green_red) ** 2
                + (lab[2, y, x] - blue_yellow) ** 2
                + (down + across[i])
            )
            labels[y, x] = label if distance < nearest[y, x] else labels[y, x]
            nearest[y, x] = min(distance, nearest[y, x])


@njit(cache=True, nogil=True)
def connect_labels(labels: np.ndarray, count: int) -> np.ndarray:
    """Keep the largest 4-connected part of each label, and give the others to a neighbour."""
    run_at, run_labels, run_areas, touching = _find_runs(labels)
    parts, largest = _join_runs(run_labels, run_areas, touching, count)
    part_labels = _absorb_strays(parts, largest, touching)
    connected = np.empty(labels.shape, np.uint16)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            connected[y, x] = part_labels[parts[run_at[y, x]]]
    return connected


@njit(cache=True, nogil=True)
def _find_runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Number the horizontal runs of equal labels.

    Returns each pixel's run, each run's label and area, and the (pair, 2) runs that touch.
    """
    height, width = labels.shape
    run_at = np.empty((height, width), np.int32)
    run_labels = np.empty(labels.size, np.int32)
    areas = np.empty(labels.size, np.int32)
    touching = np.empty((3 * labels.size, 2), np.int32)
    runs = pairs = 0
    for y in range(height):
        for x in range(width):
            starts = x == 0 or labels[y, x] != labels[y, x - 1]
            if starts:
                run_labels[runs], areas[runs] = labels[y, x], 0
                runs += 1
                if x:
                    touching[pairs, 0], touching[pairs, 1] = runs - 2, runs - 1
                    pairs += 1
            run_at[y, x] = runs - 1
            areas[runs - 1] += 1
            if y and (starts or run_at[y - 1, x] != run_at[y - 1, x - 1]):
                touching[pairs, 0], touching[pairs, 1] = run_at[y - 1, x], runs - 1
                pairs += 1
    return run_at, run_labels[:runs], areas[:runs], touching[:pairs]


@njit(cache=True, nogil=True)
def _join_runs(
    run_labels: np.ndarray, areas: np.ndarray, touching: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each run's connected part, and each label's largest part or −1. Overwrites `areas`."""
    parent = np.arange(len(run_labels))
    for i in range(len(touching)):
        if run_labels[touching[i, 0]] == run_labels[touching[i, 1]]:
            a, b = find_root(parent, touching[i, 0]), find_root(parent, touching[i, 1])
            if a != b:
                parent[b] = a
                areas[a] += areas[b]
    largest = np.full(count, -1)
    for run, label in enumerate(run_labels):
        parent[run] = part = find_root(parent, run)
        if largest[label] < 0 or areas[part] > areas[largest[label]]:
            largest[label] = part
    return parent, largest


@njit(cache=True, nogil=True)
def _absorb_strays(parts: np.ndarray, largest: np.ndarray, touching: np.ndarray) -> np.ndarray:
    """Each part's label: its own if it is the largest with it, and else a neighbour's."""
    labels = np.full(len(parts), -1, np.int32)
    for label in np.flatnonzero(largest >= 0):
        labels[largest[label]] = label
    unlabelled = True
    while unlabelled:
        unlabelled = False
        for i in range(len(touching)):
            a, b = parts[touching[i, 0]], parts[touching[i, 1]]
            if min(labels[a], labels[b]) < 0:
                labels[a] = labels[b] = max(labels[a], labels[b])
                unlabelled |= labels[a] < 0
    return labels
