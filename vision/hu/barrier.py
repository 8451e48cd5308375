"""Barrier distance to the border along a minimum spanning tree (Hu et al., eq. 3 and 4)."""

import numpy as np
from numba import njit

from ..common.union_find import find_root


def barrier_distance(field: np.ndarray) -> np.ndarray:
    """The lowest barrier between each pixel of a (component, y, x) field and the border.

    Neighbouring pixels are joined by an edge that weighs their largest difference in any component.
    The barrier of a path in the minimum spanning tree is its heaviest edge minus its lightest.
    Returns (y, x) float32, zero on the border.
    """
    _, height, width = field.shape
    # Edge 2p leads from pixel p to the right, and 2p + 1 downwards.
    weights = np.full((height, width, 2), np.inf, np.float32)
    weights[:, :-1, 0] = np.abs(np.diff(field, axis=2)).max(axis=0)
    weights[:-1, :, 1] = np.abs(np.diff(field, axis=1)).max(axis=0)
    weights = weights.ravel()
    lightest_first = np.argsort(weights)[: weights.size - height - width]
    inside = np.zeros((height, width), bool)
    inside[1:-1, 1:-1] = True
    in_tree = _spanning_tree(lightest_first, height, width)
    return _lowest_barriers(weights, in_tree, inside.ravel(), width).reshape(height, width)


@njit(cache=True, nogil=True)
def _spanning_tree(lightest_first: np.ndarray, height: int, width: int) -> np.ndarray:
    """Kruskal's algorithm. Returns whether each edge is in the tree."""
    parent = np.arange(height * width)
    in_tree = np.zeros(2 * height * width, np.bool_)
    for edge in lightest_first:
        a = find_root(parent, edge // 2)
        b = find_root(parent, edge // 2 + (width if edge % 2 else 1))
        if a != b:
            parent[max(a, b)] = min(a, b)
            in_tree[edge] = True
    return in_tree


@njit(cache=True, nogil=True)
def _lowest_barriers(
    weights: np.ndarray, in_tree: np.ndarray, inside: np.ndarray, width: int
) -> np.ndarray:
    """Walk the tree from every border pixel, carrying the range of weights met on the way.

    A walk ends at a pixel that an earlier one reached with a range within its own, since it could
    lower no barrier further on. Keeping only the narrowest range per pixel would be faster but
    not exact.
    """
    low = np.full(inside.size, -np.inf, np.float32)
    high = np.full(inside.size, np.inf, np.float32)
    for start in np.flatnonzero(~inside):
        walks = [(start, np.intp(-1), np.float32(np.inf), np.float32(-np.inf))]
        while walks:
            pixel, came_by, lightest, heaviest = walks.pop()
            for edge, step in (
                (2 * pixel, 1),
                (2 * pixel + 1, width),
                (2 * pixel - 2, -1),
                (2 * (pixel - width) + 1, -width),
            ):
                there = pixel + step
                if edge < 0 or edge == came_by or not in_tree[edge] or not inside[there]:
                    continue
                lower, upper = min(lightest, weights[edge]), max(heaviest, weights[edge])
                if lower <= low[there] and high[there] <= upper:
                    continue
                if upper - lower <= high[there] - low[there]:
                    low[there], high[there] = lower, upper
                walks.append((there, edge, lower, upper))
    return np.where(inside, high - low, np.float32(0))
