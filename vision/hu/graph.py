"""Weighted graphs over the superpixels of many frames. Superpixel k of frame i is node i·K + k.

Links come as two (nodes, width) tables: each node's partners, and a number for each link.
In T and E, a node's link to itself is strong, so that many steps do not blur the object away.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

Matrix = sparse.csr_array


class Graph(NamedTuple):
    """Hu's T, E and V, each row-stochastic. One that is switched off is the identity."""

    temporal: Matrix
    spatial: Matrix
    visual: Matrix

    def only(self, *, temporal: bool, spatial: bool, visual: bool) -> "Graph":
        """With the others switched off."""
        unlinked, are_on = identity(len(self.temporal.indptr) - 1), (temporal, spatial, visual)
        return Graph(*(links if on else unlinked for links, on in zip(self, are_on, strict=True)))


def temporal_matrix(
    successors: np.ndarray, strengths: np.ndarray, colours: np.ndarray, *, sigma: float
) -> Matrix:
    """T: the links of eq. 7 in both directions, weakened where (nodes, 3) `colours` differ."""
    forward = _matrix(successors, strengths * _similarity(colours, successors, sigma))
    return _row_stochastic(forward + forward.T, self_weight=4)


def spatial_matrix(
    adjacent: np.ndarray,
    openness: np.ndarray,
    colours: np.ndarray,
    *,
    sigma: float,
    self_weight: float = 8,
) -> Matrix:
    """E: the links of eq. 9 from A(s), (nodes,), weakened where (nodes, 3) `colours` differ."""
    weights = (openness[:, None] + openness[adjacent]) / 2 * _similarity(colours, adjacent, sigma)
    return _row_stochastic(_matrix(adjacent, weights), self_weight=self_weight)


def visual_matrix(neighbours: np.ndarray, distances: np.ndarray, *, sigma: float) -> Matrix:
    """V: the links of eq. 10 in both directions, from squared `distances`.

    σ is a share of their median.
    """
    sample = distances[::7][np.isfinite(distances[::7])]
    links = _matrix(neighbours, decay(distances / max(sigma * float(np.median(sample)), 1e-4)))
    # The self-link matters only for a superpixel that resembles no other.
    return _row_stochastic(links + links.T, self_weight=1e-3)


def identity(nodes: int) -> Matrix:
    return Matrix(sparse.diags_array(np.ones(nodes, np.float32)))


def decay(values: np.ndarray) -> np.ndarray:
    """exp(−x), stopping short of subnormal numbers, which are slow."""
    return np.exp(-np.minimum(values, 30))


def _similarity(colours: np.ndarray, partners: np.ndarray, sigma: float) -> np.ndarray:
    squares = np.zeros(partners.shape, np.float32)
    for channel in np.ascontiguousarray(colours.T):
        squares += np.square(channel[:, None] - channel.take(partners, mode="clip"))
    return decay(squares / sigma**2)


def _matrix(partners: np.ndarray, weights: np.ndarray) -> Matrix:
    """The tables as a matrix, less the links that leave the graph or lead back to their node."""
    nodes, width = partners.shape
    kept = (partners >= 0) & (partners < nodes) & (partners != np.arange(nodes)[:, None])
    starts = np.arange(0, nodes * width + 1, width, dtype=np.int32)
    matrix = Matrix(((weights * kept).ravel(), (partners * kept).ravel(), starts), (nodes, nodes))
    matrix.eliminate_zeros()
    return matrix


def _row_stochastic(links: Matrix, *, self_weight: float) -> Matrix:
    nodes = len(links.indptr) - 1
    matrix = Matrix(links + self_weight * identity(nodes))
    matrix.data /= np.repeat(matrix @ np.ones(nodes, np.float32), np.diff(matrix.indptr))
    return matrix
