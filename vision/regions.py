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
    first = np.concatenate([labels[:, :-1].ravel(), labels[:-1].ravel()])
    second = np.concatenate([labels[:, 1:].ravel(), labels[1:].ravel()])
    differ = np.flatnonzero(first != second)
    lengths = _table(first[differ], second[differ], np.ones(len(differ), np.float32), count)
    return (lengths + lengths.T).tocsr()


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
    return _table(*_landings(labels, next_labels, flow, weights), count)


def strongest_per_row(matrix: sparse.csr_array, width: int) -> tuple[np.ndarray, np.ndarray]:
    """A sparse matrix as two (rows, width) tables of fixed shape: columns and values.

    Each row keeps its largest values, in falling order, and is padded with zeros in both tables.
    """
    rows = np.repeat(np.arange(len(matrix.indptr) - 1), np.diff(matrix.indptr))
    order = np.lexsort((np.negative(matrix.data), rows))
    rank = np.arange(len(rows)) - matrix.indptr[rows]
    kept = rank < width
    columns = np.zeros((len(matrix.indptr) - 1, width), np.int32)
    values = np.zeros(columns.shape, np.float32)
    columns[rows[kept], rank[kept]] = matrix.indices[order[kept]]
    values[rows[kept], rank[kept]] = matrix.data[order[kept]]
    return columns, values


def _table(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, count: int
) -> sparse.csr_array:
    return sparse.csr_array((values, (rows, columns)), shape=(count, count))


@njit(cache=True, nogil=True)
def _moments(labels: np.ndarray, count: int) -> np.ndarray:
    moments = np.zeros((count, 3), np.int64)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            moments[labels[y, x], 0] += 1
            moments[labels[y, x], 1] += y
            moments[labels[y, x], 2] += x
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
def _landings(
    labels: np.ndarray, next_labels: np.ndarray, flow: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Source, target and summed weight of each run of pixels that start and land alike."""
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
