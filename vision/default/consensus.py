"""Labels for a window of frames on which motion, looks and neighbours agree."""

import numpy as np
from scipy import ndimage, sparse

from ..common.mincut import min_cut
from .backdrop import Backdrop
from .evidence import Evidence
from .forest import forest_vote
from .persistence import follow_known, keep_paused
from .spacetime import Graph, apply

_TEMPORAL_WEIGHT = 3
_KNOWN_WEIGHT = 2
_VOTE_WEIGHT = 3
_GROWTH = 1.1
"""The belief that a superpixel gains from lying near the last round's object."""
_TREES = 16
_SAMPLES_PER_FRAME = 30


def find_consensus(
    graph: Graph,
    evidence: Evidence,
    backdrop: Backdrop,
    known: np.ndarray,
    *,
    rounds: int,
    smoothness: float,
    pause: int,
) -> np.ndarray:
    """Which superpixels belong to objects, (frame, superpixel) bool.

    Each round learns from the last one's labels what the objects look like, and weighs that with
    the motion in a minimum cut over space and time. `known` is (frame, superpixel) in 0–1 for the
    frames that are settled, and NaN elsewhere. `pause` is in frames.
    """
    free, active = np.isnan(known), evidence.active[:, None]
    followed = follow_known(graph, known)

    def with_known(belief: np.ndarray) -> np.ndarray:
        steered = belief.clip(-1, 1) * active + _KNOWN_WEIGHT * followed
        return np.where(free, steered.clip(-1, 1), 2 * known - 1)

    labels = with_known(evidence.belief) > 0
    links = sparse.csr_array(smoothness * (graph.spatial + _TEMPORAL_WEIGHT * graph.temporal))
    for turn in range(rounds):
        if not labels.any():
            break
        near = apply(graph.around, labels, times=3)
        growth = _GROWTH * (np.minimum(4 * near, 1) - 0.3) if turn else 0
        belief = np.clip(evidence.belief + growth, -1, 1)
        novelty, uncovered = backdrop.novelty(graph, labels)
        # Novelty matters where motion is in doubt: on blurred limbs, and in the gaps between them.
        doubt = 1.2 - belief**2
        belief += 0.6 * doubt * uncovered * _contrast(novelty, labels, (near > 0) & ~labels)
        belief = with_known(belief)

        lesson = (belief + np.where(labels, 1, -1) * (active | labels)) / 2 if turn else belief
        votes = _vote(graph, _features(graph, labels, novelty), labels, lesson)
        support = (belief + _VOTE_WEIGHT * votes) / (1 + _VOTE_WEIGHT)
        # Where nothing moves, looks alone must not make an object.
        support = np.where(active | (followed > 0.2), support, -1)
        labels = _cut(graph, links, np.where(free, support, np.where(known > 0.5, np.inf, -np.inf)))
    return np.where(free, keep_paused(graph, labels, evidence.resting, frames=pause), labels)


def _contrast(cue: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """How far a cue lies towards its mean inside, faded out where it hardly tells the two apart."""

    def mean_over(region: np.ndarray) -> np.ndarray:
        sums = np.stack([(cue * region).sum(axis=1), region.sum(axis=1) + 1e-6])
        total, count = ndimage.gaussian_filter1d(sums, 3)
        return np.divide(total, count, dtype=np.float32).reshape(-1, 1)

    high, low = mean_over(inside), mean_over(outside)
    return (cue - (high + low) / 2) * np.clip(high - low - 0.3, 0, 1)


def _features(graph: Graph, labels: np.ndarray, novelty: np.ndarray) -> np.ndarray:
    """Looks, the colour of the surroundings, place relative to the object, time and novelty."""
    mass = labels * graph.areas + 1e-6
    moments = np.einsum("fs,fsa->fa", mass, np.dstack([graph.centres, np.ones_like(mass)]))
    moments = ndimage.gaussian_filter1d(moments, 1, axis=0, mode="nearest")
    y, x = np.moveaxis(graph.centres - (moments[:, :2] / moments[:, 2:])[:, None], -1, 0)
    place = [y, x, y + x, y - x, np.hypot(y, x), np.indices(labels.shape, np.float32)[0]]
    # Novelty stands twice, so that the trees try it twice as often.
    return np.dstack([graph.looks, apply(graph.around, graph.colours), *place, novelty, novelty])


def _vote(graph: Graph, features: np.ndarray, labels: np.ndarray, lesson: np.ndarray) -> np.ndarray:
    """What the lesson says of superpixels with like features, from −1 to 1."""
    near = graph.smooth_in_time(apply(graph.around, labels), steps=1)
    # A small object gets as many samples as a large one.
    interest = 2 + near / (labels.mean(axis=1, keepdims=True) + 0.003)
    votes = forest_vote(
        features.reshape(labels.size, -1),
        lesson.ravel() > 0,
        np.abs(lesson).ravel() + 1e-3,
        interest.ravel(),
        trees=_TREES,
        samples=_SAMPLES_PER_FRAME * max(len(labels), 30),
    )
    return 2 * votes.reshape(labels.shape) - 1


def _cut(graph: Graph, links: sparse.csr_array, support: np.ndarray) -> np.ndarray:
    """The minimum cut, with all that lies far from any support held to the background."""
    nodes = np.flatnonzero(apply(graph.around, support > -0.3, times=2) + (support > 0))
    labels = np.zeros(support.size, bool)
    if len(nodes):
        rows = links[nodes]
        inner = rows[:, nodes]
        to_held = rows.sum(axis=1) - inner.sum(axis=1)
        gains = (support * (graph.areas + 1e-6) / 2).ravel()[nodes]
        pairs = sparse.triu(inner, 1).tocoo()
        labels[nodes] = min_cut(to_held - gains, np.column_stack(pairs.coords), pairs.data)
    return labels.reshape(support.shape)
