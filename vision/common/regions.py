"""Sums over superpixels, and which of them touch in space and in time.

`labels` is always a (y, x) integer map with values in [0, count). Empty superpixels get zeros.
"""

import numpy as np
from numba import njit
from scipy import sparse


def areas(labels: np.ndarray, count: int) -> np.ndarray:
    """Pixels in each superpixel, (count,) int64."""
    return _moments(labels, count)[:, 0]


def centres(labels: np.ndarray, count: int) -> np.ndarray:
    """Mean y and x of each superpixel, (count, 2) float32."""
    moments = _moments(labels, count)
    return (moments[:, 1:] / np.maximum(moments[:, :1], 1)).astype(np.float32)


def means(values: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Average (y, x) values into (count,) float32, or (y, x, channel) into (count, channel)."""
    channels = np.ascontiguousarray(values, np.float32).reshape(labels.size, -1)
    averages = _means(channels, labels.ravel(), count).astype(np.float32)
    return averages.reshape(count, *values.shape[2:])


def adjacency(labels: np.ndarray, count: int) -> sparse.csr_array:
    """Length of the outline that each two superpixels share: symmetric, (count, count) float32."""
    return _sparse_matrix(*_outlines(labels), count)


def flow_overlap(
    labels: np.ndarray,
    next_labels: np.ndarray,
    flow: np.ndarray,
    count: int,
    *,
    weights: np.ndarray | None = None,
) -> sparse.csr_array:
    """How many pixels of each superpixel (row) the flow carries into each of the other frame's.

    `flow` is (2, y, x), x first. Pixels count by their `weights`, (y, x), or else as 1; those that
    leave the frame do not count. Returns (count, count) float32.
    """
    if weights is None:
        weights = np.ones(labels.shape, np.float32)
    return _sparse_matrix(*_flow_runs(labels, next_labels, flow, weights), count)


def strongest_per_row(matrix: sparse.csr_array, width: int) -> tuple[np.ndarray, np.ndarray]:
    """A sparse matrix as two (rows, width) tables of fixed shape: columns and values.

    Each row keeps its largest values, in descending order, and is padded with zeros in both tables.
    """
    return _strongest(matrix.indptr, matrix.indices, matrix.data.astype(np.float32), width)


def _sparse_matrix(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, count: int
) -> sparse.csr_array:
    return sparse.csr_array(_sum_entries(rows, columns, values, count), shape=(count, count))


@njit(cache=True, nogil=True)
def _sum_entries(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A CSR matrix's data, indices and indptr, summing duplicates. Fast for short rows."""
    row_sizes = np.zeros(count + 1, np.int32)
    for row in rows:
        row_sizes[row + 1] += 1
    starts = np.cumsum(row_sizes)
    ends = starts.copy()
    indices, sums = np.empty(len(rows), np.int32), np.empty(len(rows), np.float32)
    for row, column, value in zip(rows, columns, values):  # noqa: B905
        at = starts[row]
        while at < ends[row] and indices[at] < column:
            at += 1
        if at == ends[row] or indices[at] != column:
            for later in range(ends[row], at, -1):
                indices[later], sums[later] = indices[later - 1], sums[later - 1]
            indices[at], sums[at] = column, 0
            ends[row] += 1
        sums[at] += value

    packed = np.zeros(count + 1, np.int32)
    used = 0
    for row in range(count):
        for at in range(starts[row], ends[row]):
            indices[used], sums[used] = indices[at], sums[at]
            used += 1
        packed[row + 1] = used
    return sums[:used], indices[:used], packed


@njit(cache=True, nogil=True)
def _strongest(
    starts: np.ndarray, indices: np.ndarray, weights: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray]:
    columns = np.zeros((len(starts) - 1, width), np.int32)
    values = np.zeros(columns.shape, np.float32)
    for row in range(len(columns)):
        for at in range(starts[row], starts[row + 1]):
            rank = 0
            for other in range(starts[row], starts[row + 1]):
                rank += (
                    weights[other] >= weights[at] if other < at else weights[other] > weights[at]
                )
            if rank < width:
                columns[row, rank], values[row, rank] = indices[at], weights[at]
    return columns, values


@njit(cache=True, nogil=True)
def _outlines(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """COO entries of 1 for each two adjacent pixels with different labels, in both orders."""
    height, width = labels.shape
    own, other = np.empty(4 * labels.size, np.int32), np.empty(4 * labels.size, np.int32)
    found = 0
    for y in range(height):
        for x in range(width):
            here = labels[y, x]
            for there in (labels[y, min(x + 1, width - 1)], labels[min(y + 1, height - 1), x]):
                own[found] = other[found + 1] = here
                other[found] = own[found + 1] = there
                found += 2 * (here != there)
    return own[:found], other[:found], np.ones(found, np.float32)


@njit(cache=True, nogil=True)
def _moments(labels: np.ndarray, count: int) -> np.ndarray:
    """Sums of 1, y and x, taken a run of equal labels at a time."""
    height, width = labels.shape
    moments = np.zeros((count, 3), np.int64)
    for y in range(height):
        start = 0
        for x in range(1, width + 1):
            if x == width or labels[y, x] != labels[y, x - 1]:
                label, length = labels[y, x - 1], x - start
                moments[label, 0] += length
                moments[label, 1] += length * y
                moments[label, 2] += length * (start + x - 1) // 2
                start = x
    return moments


@njit(cache=True, nogil=True)
def _means(values: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((count, values.shape[1]))
    pixels = np.zeros((count, 1))
    for pixel, label in enumerate(labels):
        pixels[label, 0] += 1
        for channel in range(values.shape[1]):
            sums[label, channel] += values[pixel, channel]
    return sums / np.maximum(pixels, 1)


@njit(cache=True, nogil=True)
def _flow_runs(
    labels: np.ndarray, next_labels: np.ndarray, flow: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Source, target and summed weight of each run of pixels with the same source and target."""
    height, width = labels.shape
    sources = np.empty(labels.size, np.int32)
    targets = np.empty(labels.size, np.int32)
    sums = np.empty(labels.size, np.float32)
    runs = 0
    for y in range(height):
        for x in range(width):
            to_x, to_y = x + flow[0, y, x] + 0.5, y + flow[1, y, x] + 0.5
            if not (0 <= to_x < width and 0 <= to_y < height):
                continue
            source, target = labels[y, x], next_labels[int(to_y), int(to_x)]
            if runs == 0 or sources[runs - 1] != source or targets[runs - 1] != target:
                sources[runs], targets[runs], sums[runs] = source, target, 0
                runs += 1
            sums[runs - 1] += weights[y, x]
    return sources[:runs], targets[:runs], sums[:runs]
