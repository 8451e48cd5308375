"""Links between superpixels of one frame and of successive frames (Hu et al., eq. 5–9)."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import expit

from ..common.flow import forward_backward_error
from ..common.regions import areas, flow_overlap, means
from .graph import decay


def flow_confidence(flow: np.ndarray, flow_back: np.ndarray, *, sigma: float) -> np.ndarray:
    """Forward-backward consistency with `flow_back`, the other frame's flow (eq. 5, 6).

    Flows are (2, y, x), and `sigma` is σ₂ in square pixels. Returns (y, x) float32 in 0–1.
    """
    error_x, error_y = forward_backward_error(flow, flow_back)
    return decay((error_x * error_x + error_y * error_y) / sigma)


def temporal_links(
    labels: np.ndarray,
    next_labels: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
    count: int,
    *,
    sigma: float,
) -> sparse.csr_array:
    """T between the superpixels of a frame (rows) and the next (columns), in 0–1 (eq. 7).

    `forward` is the frame's flow, and `backward` the next frame's.
    """
    # Every other row and column is accurate enough.
    labels, next_labels = (np.ascontiguousarray(grid[::2, ::2]) for grid in (labels, next_labels))
    forward, backward = (flow[:, ::2, ::2] / 2 for flow in (forward, backward))
    confidence = flow_confidence(forward, backward, sigma=sigma / 4)
    there = flow_overlap(labels, next_labels, forward, count, weights=confidence)
    confidence = flow_confidence(backward, forward, sigma=sigma / 4)
    back = flow_overlap(next_labels, labels, backward, count, weights=confidence)
    links = (there + back.T).tocoo()
    links.data /= areas(labels, count)[links.row] + areas(next_labels, count)[links.col]
    return links.tocsr()


def openness(
    edges: np.ndarray, labels: np.ndarray, count: int, *, steepness: float, threshold: float
) -> np.ndarray:
    """A(s), the share of each superpixel that is free of edges, (count,) in 0–1 (eq. 8).

    `edges` is (y, x) in 0–1. `steepness` is σ_w and `threshold` is ε.
    """
    return means(expit(np.float32(steepness) * (np.float32(threshold) - edges)), labels, count)


def spatial_partners(centres: np.ndarray, areas: np.ndarray, *, most: int) -> np.ndarray:
    """The superpixels whose centres lie within 1.5 sides of each one's, nearest first (eq. 9).

    `centres` is (count, 2). Returns (count, most) labels, padded with the superpixel's own.
    """
    own = np.arange(len(centres))[:, None]
    filled = np.flatnonzero(areas)
    _, found = KDTree(centres[filled]).query(
        centres, k=most + 1, distance_upper_bound=1.5 * np.sqrt(areas.mean())
    )
    found = np.asarray(found)[:, 1:]  # The nearest is the superpixel itself.
    near = (found < len(filled)) & (areas[own] > 0)
    return np.where(near, filled.take(found, mode="clip"), own)
