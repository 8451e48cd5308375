"""Labels for a window of frames, from motion, appearance and smoothness in space and time.

A belief is a (frame, superpixel) score from −1, surely background, to 1, surely an object.
"""

import numpy as np
from scipy import ndimage, sparse

from ..common.mincut import min_cut
from .evidence import Evidence
from .forest import forest_vote
from .persistence import keep_paused
from .spacetime import SuperpixelGraph, apply
from .tracked import without_scenery

_TEMPORAL_WEIGHT = 3
"""Of links between frames, against those within a frame."""
_FOREST_WEIGHT = 3
"""Of the forest's vote, against the belief."""
_GROWTH = 1.1
"""The weight of lying near the last round's objects."""
_TREES = 16
_SAMPLES_PER_FRAME = 30


def find_consensus(
    graph: SuperpixelGraph,
    evidence: Evidence,
    *,
    bias: float,
    rounds: int,
    smoothness: float,
    pause: int,
) -> np.ndarray:
    """Which superpixels belong to objects, (frame, superpixel) bool.

    Each round trains a random forest on the last round's labels, and combines its vote with the
    motion in a minimum cut over space and time. `bias` is added to the log-odds, and `pause` is
    in frames.
    """
    active, prior = evidence.activity.active[:, None], evidence.belief(bias)
    links = sparse.csr_array(smoothness * (graph.spatial + _TEMPORAL_WEIGHT * graph.temporal))

    labels = prior > 0
    for index in range(rounds):
        if not labels.any():
            break
        near = apply(graph.neighbour_mean, labels, times=3)
        difference, visibility = evidence.background.subtract(graph, labels)
        belief = _favour_near(prior, near) if index else prior.clip(-1, 1)
        belief += _background_cue(belief, difference, visibility, labels, near)
        belief = belief.clip(-1, 1) * active

        targets = _training_targets(belief, labels, active) if index else belief
        features = _features(graph, labels, difference, evidence.activity.change)
        votes = _vote(graph, features, labels, targets)
        scores = (belief + _FOREST_WEIGHT * votes) / (1 + _FOREST_WEIGHT)
        # Where nothing moves, appearance alone must not make an object.
        labels = _cut(graph, links, np.where(active, scores, -1))
    labels = without_scenery(graph, labels, evidence.tracks)
    return keep_paused(graph, labels, evidence.activity.resting, frames=pause)


def _favour_near(belief: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Raise the belief near the objects, and lower it elsewhere. `near` is their blurred labels."""
    return np.clip(belief + _GROWTH * (np.minimum(4 * near, 1) - 0.3), -1, 1)


def _background_cue(
    belief: np.ndarray,
    difference: np.ndarray,
    visibility: np.ndarray,
    labels: np.ndarray,
    near: np.ndarray,
) -> np.ndarray:
    """What background subtraction adds to the belief."""
    # It counts most where motion is uncertain: on blurred limbs, and in the gaps between them.
    uncertainty = 1.2 - belief**2
    return 0.6 * uncertainty * visibility * _contrast(difference, labels, (near > 0) & ~labels)


def _contrast(cue: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """A cue less the midpoint of its means in two regions, scaled down where those are close."""

    def mean_over(region: np.ndarray) -> np.ndarray:
        sums = np.stack([(cue * region).sum(axis=1), region.sum(axis=1) + 1e-6])
        total, count = ndimage.gaussian_filter1d(sums, 3)
        return np.divide(total, count, dtype=np.float32).reshape(-1, 1)

    high, low = mean_over(inside), mean_over(outside)
    return (cue - (high + low) / 2) * np.clip(high - low - 0.3, 0, 1)


def _training_targets(belief: np.ndarray, labels: np.ndarray, active: np.ndarray) -> np.ndarray:
    """The mean of the belief and the labels as ±1.

    Background labels in still frames count as 0, because an object may be resting there.
    """
    return (belief + np.where(labels, 1, -1) * (active | labels)) / 2


def _features(
    graph: SuperpixelGraph, labels: np.ndarray, difference: np.ndarray, change: np.ndarray
) -> np.ndarray:
    """The forest's input, (frame, superpixel, feature).

    It holds appearance, the neighbours' colour, position relative to the objects' centroid, time,
    and the differences from the background and from the neighbouring frames.
    """
    mass = labels * graph.areas + 1e-6
    moments = np.einsum("fs,fsa->fa", mass, np.dstack([graph.centres, np.ones_like(mass)]))
    moments = ndimage.gaussian_filter1d(moments, 1, axis=0, mode="nearest")
    y, x = np.moveaxis(graph.centres - (moments[:, :2] / moments[:, 2:])[:, None], -1, 0)
    place = [y, x, y + x, y - x, np.hypot(y, x), np.indices(labels.shape, np.float32)[0]]
    surroundings = apply(graph.neighbour_mean, graph.colours)
    # The difference is listed twice, so that the trees try it twice as often.
    return np.dstack([graph.looks, surroundings, *place, difference, difference, change])


def _vote(
    graph: SuperpixelGraph, features: np.ndarray, labels: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """A random forest's vote for each superpixel, from −1 to 1.

    It is trained on the sign of `targets`, and their size weighs the samples.
    """
    near = graph.smooth_in_time(apply(graph.neighbour_mean, labels), steps=1)
    # A small object gets as many samples as a large one.
    oversampling = 2 + near / (labels.mean(axis=1, keepdims=True) + 0.003)
    votes = forest_vote(
        features.reshape(labels.size, -1),
        targets.ravel() > 0,
        (np.abs(targets) * (graph.areas > 0)).ravel() + 1e-3,
        oversampling.ravel(),
        trees=_TREES,
        samples=_SAMPLES_PER_FRAME * max(len(labels), 30),
    )
    return 2 * votes.reshape(labels.shape) - 1


def _cut(graph: SuperpixelGraph, links: sparse.csr_array, scores: np.ndarray) -> np.ndarray:
    """The minimum cut. For speed, nodes far from any high score are background and left out."""
    nodes = np.flatnonzero(apply(graph.neighbour_mean, scores > -0.3, times=2) + (scores > 0))
    labels = np.zeros(scores.size, bool)
    if len(nodes):
        rows = links[nodes]
        inner = rows[:, nodes]
        to_background = rows.sum(axis=1) - inner.sum(axis=1)
        gains = (scores * (graph.areas + 1e-6) / 2).ravel()[nodes]
        pairs = sparse.triu(inner, 1).tocoo()
        labels[nodes] = min_cut(to_background - gains, np.column_stack(pairs.coords), pairs.data)
    return labels.reshape(scores.shape)
