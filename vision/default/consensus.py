"""Labels for a window of frames, from the network, appearance and smoothness in space and time.

A belief is a (frame, superpixel) score from −1, surely background, to 1, surely an object.
"""

import cv2
import numpy as np
from scipy import ndimage, sparse
from scipy.special import logit

from ..common import regions
from ..common.mincut import min_cut
from .forest import forest_vote
from .persistence import keep_paused, without_doubtful
from .spacetime import SuperpixelGraph, apply

_CLEAR_ODDS = 3.5
"""The log-odds that make a belief of 1."""
_PATH_STEPS = 8
"""Steps along the flow over which the network's judgements are averaged."""
_TEMPORAL_WEIGHT = 3
"""Of links between frames, against those within a frame."""
_FOREST_WEIGHT = 1
"""Of the forest's vote, against the belief."""
_TREES = 16
_SAMPLES_PER_FRAME = 30


def superpixel_chances(chances: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """The mean in each superpixel of the network's (y, x) map, which has a size of its own."""
    at_map_size = cv2.resize(labels, chances.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return regions.means(chances, at_map_size, count)


def belief_from(graph: SuperpixelGraph, chances: np.ndarray, bias: float) -> np.ndarray:
    """`bias` is added to the log-odds."""
    chances = (chances + graph.smooth_in_time(chances, steps=_PATH_STEPS)) / 2
    return np.clip((logit(chances.clip(1e-4, 1 - 1e-4)) + bias) / _CLEAR_ODDS, -1, 1)


def find_consensus(
    graph: SuperpixelGraph,
    belief: np.ndarray,
    *,
    least_belief: float,
    rounds: int,
    smoothness: float,
    pause: int,
) -> np.ndarray:
    """Which superpixels belong to objects, (frame, superpixel) bool.

    Each round trains a random forest on the last round's labels, and combines its vote with the
    belief in a minimum cut over space and time. `pause` is in frames.
    """
    links = sparse.csr_array(smoothness * (graph.spatial + _TEMPORAL_WEIGHT * graph.temporal))
    labels = belief > 0
    for _ in range(rounds):
        if not labels.any():
            break
        votes = _vote(graph, labels, (belief + np.where(labels, 1, -1)) / 2)
        labels = _cut(graph, links, (belief + _FOREST_WEIGHT * votes) / (1 + _FOREST_WEIGHT))
    labels = without_doubtful(graph, labels, belief, least_belief)
    return keep_paused(graph, labels, frames=pause)


def _features(graph: SuperpixelGraph, labels: np.ndarray) -> np.ndarray:
    """(frame, superpixel, feature): looks, the colour around, place beside the objects, time."""
    mass = labels * graph.areas + 1e-6
    moments = np.einsum("fs,fsa->fa", mass, np.dstack([graph.centres, np.ones_like(mass)]))
    moments = ndimage.gaussian_filter1d(moments, 1, axis=0, mode="nearest")
    y, x = np.moveaxis(graph.centres - (moments[:, :2] / moments[:, 2:])[:, None], -1, 0)
    place = [y, x, y + x, y - x, np.hypot(y, x), np.indices(labels.shape, np.float32)[0]]
    return np.dstack([graph.looks, apply(graph.neighbour_mean, graph.colours), *place])


def _vote(graph: SuperpixelGraph, labels: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """A random forest's vote for each superpixel, from −1 to 1.

    It is trained on the sign of `targets`, and their size weighs the samples.
    """
    near = graph.smooth_in_time(apply(graph.neighbour_mean, labels), steps=1)
    # A small object gets as many samples as a large one.
    oversampling = 2 + near / (labels.mean(axis=1, keepdims=True) + 0.003)
    votes = forest_vote(
        _features(graph, labels).reshape(labels.size, -1),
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
