"""Disjoint sets, for compiled code. `parent` is (node,), and a root is its own parent."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def find_root(parent: np.ndarray, node: int) -> int:
    """The root of a node's set. Halves the path to it on the way."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node
