"""Diffusion of saliency over the graph of superpixels (Hu et al., sections 3 and 4.4).

Scores are (frames, K) float32 in 0–1. `fixed` has that shape too: the scores to keep,
and NaN in the frames to be solved.
"""

import numpy as np
from scipy.special import expit

from .graph import Graph

_FAINTEST_PEAK = 0.1
"""A frame's scores are stretched as if they reached at least this, so noise stays background."""

_FULL_AGREEMENT = 0.6
"""The overlap with the fixed labels from which motion is trusted fully."""


def foreground_scores(
    graph: Graph,
    saliency: np.ndarray,
    areas: np.ndarray,
    fixed: np.ndarray,
    *,
    iterations: int,
    threshold: float,
    motion_weight: float,
) -> np.ndarray:
    """Follow the fixed labels where they mark anything, and else find what moves."""

    def moving(held: np.ndarray) -> np.ndarray:
        spread = diffuse(graph, saliency, held, iterations=iterations)
        # Gently, so that focused diffusion can still tell a doubtful part from a sure one.
        return sharpen(stretch(spread, areas), threshold=threshold, steepness=7)

    if np.any(fixed > 0):
        followed = follow(graph, fixed, moving(np.full_like(fixed, np.nan)), weight=motion_weight)
        score = diffuse(graph, followed, fixed, iterations=1)
    else:  # Empty masks leave nothing to follow, and an object may yet come into view.
        score = moving(fixed)
    return np.where(np.isnan(fixed), score.clip(0, 1), fixed)


def diffuse(graph: Graph, seed: np.ndarray, fixed: np.ndarray, *, iterations: int) -> np.ndarray:
    """Apply G = T·E·V to the seed v⁰, one factor at a time: the product would be nearly dense."""
    fixed_nodes = np.flatnonzero(~np.isnan(fixed))
    fixed_scores = fixed.ravel()[fixed_nodes]
    score = seed.flatten()
    score[fixed_nodes] = fixed_scores
    for _ in range(iterations):
        for links in graph[::-1]:
            score = links @ score
            score[fixed_nodes] = fixed_scores
    return score.reshape(seed.shape)


def stretch(score: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Scale each frame's scores from its median to its peak, unless they are all faint.

    The peak is a mean of the highest scores, so that one superpixel does not set it.
    """
    above = np.maximum(score - np.median(score, axis=1, keepdims=True), 0)
    weights = areas * above.astype(np.float64) ** 5 + 1e-30
    peak = np.average(above, axis=1, weights=weights, keepdims=True)
    return (above / np.maximum(peak, _FAINTEST_PEAK)).astype(np.float32)


def sharpen(score: np.ndarray, *, threshold: float = 0.5, steepness: float = 12) -> np.ndarray:
    """Push scores towards 0 and 1, with `threshold` going to 0.5."""
    return expit(steepness * (score - threshold))


def follow(graph: Graph, fixed: np.ndarray, moving: np.ndarray, *, weight: float) -> np.ndarray:
    """Propagate the fixed labels to every frame, nearest first, over links to labelled frames.

    `moving` is the score found without them. It counts by up to `weight`, and by less the worse it
    agrees with them: the user may mean something else than what moves most.
    """
    frames, count = fixed.shape
    fixed_frames = np.flatnonzero(~np.isnan(fixed[:, 0]))
    weight *= min(1, _soft_iou(fixed[fixed_frames], moving[fixed_frames]) / _FULL_AGREEMENT)

    score, labelled = np.nan_to_num(fixed), np.isfinite(fixed).astype(np.float32)
    distance = np.abs(np.arange(frames)[:, None] - fixed_frames).min(axis=1)
    for frame in np.argsort(distance, kind="stable")[len(fixed_frames) :]:
        nodes = slice(frame * count, (frame + 1) * count)
        links = graph.temporal[nodes], graph.visual[nodes]
        # A superpixel with no labelled link has just come into view, so motion decides there.
        total = sum(part @ score.ravel() for part in links) + 0.003 * moving[frame]
        link_weight = sum(part @ labelled.ravel() for part in links) + 0.003
        score[frame] = sharpen((1 - weight) * total / link_weight + weight * moving[frame])
        labelled[frame] = 1
    return score


def _soft_iou(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.minimum(first, second).sum() / max(np.maximum(first, second).sum(), 1e-6))
