"""The nearest neighbours of descriptors, exactly or through an index."""

from collections.abc import Mapping

import numpy as np
from numba import njit

_TILE = 128, 1024
"""Queries and candidates compared at once, so that their distances stay in the CPU's cache."""


def exact_neighbours(
    queries: np.ndarray, candidates: np.ndarray, *, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The `count` nearest rows of `candidates`, (m, d), to each row of `queries`, (n, d).

    Returns their indices and squared distances, both (n, count), nearest first. Where candidates
    run out, the index is 0 and the distance infinite.
    """
    # One product gives |c|² − 2 q·c, which ranks the candidates of a query as the distance does.
    left = np.hstack([-2 * queries, np.ones((len(queries), 1))], dtype=np.float32)
    right = np.vstack([candidates.T, np.square(candidates).sum(axis=1)], dtype=np.float32)
    indices = np.zeros((len(queries), count), np.int32)
    distances = np.full((len(queries), count), np.inf, np.float32)
    for first in range(0, len(candidates), _TILE[1]):
        tile = np.ascontiguousarray(right[:, first : first + _TILE[1]])
        for top in range(0, len(queries), _TILE[0]):
            rows = slice(top, top + _TILE[0])
            _keep_nearest(left[rows] @ tile, first, indices[rows], distances[rows])
    return indices, np.maximum(distances + np.square(queries).sum(axis=1, keepdims=True), 0)


def neighbours_in_frames(
    descriptors: Mapping[int, np.ndarray], *, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """As `exact_neighbours`, for frame 0 among (K, d) descriptors by the number of frames ahead.

    A neighbour's index is its frames ahead times K, plus its row.
    """
    # Near frames first: the sooner good candidates are met, the fewer must be sorted in.
    steps, rows = sorted(sorted(descriptors), key=abs), len(descriptors[0])
    candidates = np.concatenate([descriptors[step] for step in steps])
    found, distances = exact_neighbours(descriptors[0], candidates, count=count)
    return np.take(steps, found // rows) * rows + found % rows, distances


@njit(cache=True, nogil=True)
def _keep_nearest(tile: np.ndarray, first: int, indices: np.ndarray, distances: np.ndarray) -> None:
    """Merge a tile of distances, to the candidates from `first` on, into the sorted lists."""
    last = indices.shape[1] - 1
    for row in range(len(tile)):
        for start in range(0, tile.shape[1], 64):
            run = tile[row, start : start + 64]
            # Most runs hold nothing nearer, and this count vectorises.
            worst, nearer = distances[row, last], np.int32(0)
            for i in range(len(run)):
                nearer = np.int32(nearer + (run[i] < worst))
            if not nearer:
                continue
            for i in range(len(run)):
                if run[i] < distances[row, last]:
                    slot = last
                    while slot and distances[row, slot - 1] > run[i]:
                        distances[row, slot] = distances[row, slot - 1]
                        indices[row, slot] = indices[row, slot - 1]
                        slot -= 1
                    distances[row, slot], indices[row, slot] = run[i], first + start + i


def indexed_neighbours(points: np.ndarray, *, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Nearly the same as `exact_neighbours(points, points)`, by one pynndescent index."""
    if len(points) <= _TILE[1]:
        return exact_neighbours(points, points, count=count)
    from pynndescent import NNDescent  # Slow to import, and slower to compile.

    index = NNDescent(points, n_neighbors=count, random_state=0, n_jobs=1)
    indices, distances = index.neighbor_graph  # pyright: ignore[reportGeneralTypeIssues]
    found = indices >= 0
    return np.where(found, indices, 0), np.where(found, np.square(distances), np.inf)
