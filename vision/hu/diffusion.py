"""Diffusion of saliency over the graph of superpixels (Hu et al., sections 3 and 4.4).

Scores are (frames, K) float32 in 0–1. `fixed` has that shape too: the scores to keep,
and NaN in the frames to be solved.
"""

import numpy as np
from scipy.special import expit

from .graph import Graph

_FAINTEST_PEAK = 0.3
"""A frame's scores are stretched as if they reached at least this, so noise stays background."""

_STEEPNESS = 12
_FULL_AGREEMENT = 0.6
"""The overlap with the fixed labels from which motion is trusted fully."""


def diffuse(
    graph: Graph,
    seed: np.ndarray,
    fixed: np.ndarray,
    *,
    iterations: int,
    region: np.ndarray | None = None,
) -> np.ndarray:
    """Apply G = T·E·V to the seed v⁰, one factor at a time: the product would be nearly dense.

    With a boolean `region`, nodes outside it become 0 and those inside average only each other.
    """
    fixed_nodes = np.flatnonzero(~np.isnan(fixed))
    fixed_scores = fixed.ravel()[fixed_nodes]
    score = seed.flatten()
    scales = [np.float32(1)] * len(graph)
    if region is not None:
        inside = region.ravel().astype(np.float32)
        inside[fixed_nodes] = 1
        score *= inside
        scales = [inside / np.maximum(links @ inside, 1e-20) for links in graph]
    score[fixed_nodes] = fixed_scores
    for _ in range(iterations):
        for links, scale in zip(graph[::-1], scales[::-1], strict=True):
            score = links @ score * scale
            score[fixed_nodes] = fixed_scores
    return score.reshape(seed.shape)


def stretch(score: np.ndarray) -> np.ndarray:
    """Scale each frame's scores up to a peak of 1, unless they are all faint."""
    return score / np.maximum(score.max(axis=1, keepdims=True), _FAINTEST_PEAK)


def sharpen(score: np.ndarray, *, threshold: float = 0.5) -> np.ndarray:
    """Push scores towards 0 and 1, with `threshold` going to 0.5."""
    return expit(_STEEPNESS * (score - threshold))


def around(found: np.ndarray, centres: np.ndarray, *, padding: float, least: float) -> np.ndarray:
    """The superpixels in each frame's bounding box of the `found` ones. Both are (frames, K) bool.

    `centres` is (frames, K, 2). The box grows by `padding` times its size, plus `least` pixels.
    """
    low = centres.min(axis=1, keepdims=True, where=found[..., None], initial=np.inf)
    high = centres.max(axis=1, keepdims=True, where=found[..., None], initial=-np.inf)
    room = padding * np.maximum(high - low, 0) + least
    return ((centres >= low - room) & (centres <= high + room)).all(axis=2)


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
