"""The links of one frame's superpixels, as (superpixel, link) tables of at most `most` links."""

import numpy as np
from scipy import sparse

from ..common.regions import adjacency, flow_overlap, strongest_per_row


def adjacent(labels: np.ndarray, count: int, *, most: int) -> np.ndarray:
    """The higher labels that each one touches along the longest outlines, padded with itself."""
    outlines = sparse.csr_array(sparse.triu(adjacency(labels, count)))
    others, lengths = strongest_per_row(outlines, most)
    return np.where(lengths > 0, others, np.arange(count)[:, None])


def successors(
    labels: np.ndarray,
    next_labels: np.ndarray,
    flow: np.ndarray,
    areas: np.ndarray,
    *,
    most: int,
    least_share: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Where the flow carries each one, and ψ, the share of it that lands there. Padded with 0."""
    found, pixels = strongest_per_row(flow_overlap(labels, next_labels, flow, len(areas)), most)
    shares = pixels / areas.clip(min=1)[:, None]
    linked = shares >= least_share
    return found * linked, shares * linked
