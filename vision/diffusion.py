"""Diffusion of saliency over the graph of superpixels (Hu et al., sections 3 and 4.4)."""

from typing import NamedTuple

import numpy as np
from scipy import sparse


class Graph(NamedTuple):
    """T, E and V, each row-stochastic. Superpixel k of the i-th frame is node i·K + k."""

    temporal: sparse.csr_array
    spatial: sparse.csr_array
    visual: sparse.csr_array


def link_matrix(partners: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """A square matrix from two (nodes, width) tables. Links that leave the graph are dropped."""
    nodes, width = partners.shape
    within = (partners >= 0) & (partners < nodes)
    starts = np.arange(0, nodes * width + 1, width, dtype=np.int32)
    matrix = sparse.csr_array(
        ((weights * within).ravel(), (partners * within).ravel(), starts), shape=(nodes, nodes)
    )
    matrix.eliminate_zeros()
    return matrix


def row_stochastic(links: sparse.csr_array, *, self_weight: float) -> sparse.csr_array:
    """Link each node to itself, and scale its links to sum to 1."""
    nodes = len(links.indptr) - 1
    matrix = (links + self_weight * sparse.eye_array(nodes, dtype=np.float32, format="csr")).tocsr()
    matrix.data /= np.repeat(matrix @ np.ones(nodes, np.float32), np.diff(matrix.indptr))
    return matrix


def diffuse(graph: Graph, seed: np.ndarray, held: np.ndarray, *, iterations: int) -> np.ndarray:
    """Apply G = T·E·V to `seed`, (frames, K). Nodes keep their value in `held` unless it is NaN."""
    fixed = np.flatnonzero(~np.isnan(held))
    score = seed.flatten()
    score[fixed] = held.flat[fixed]
    for _ in range(iterations):
        for links in reversed(graph):
            score = links @ score
            score[fixed] = held.flat[fixed]
    return score.reshape(seed.shape)
