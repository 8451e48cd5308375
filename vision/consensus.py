"""Labels for a window of frames on which motion, looks and neighbours agree."""

import numpy as np
from scipy import ndimage, sparse

from .evidence import Evidence, P
from .forest import forest_vote
from .mincut import min_cut
from .persistence import follow_known, keep_paused
from .spacetime import Graph, apply

P.kw = 2


def find_consensus(
    graph: Graph,
    evidence: Evidence,
    known: np.ndarray,
    *,
    rounds: int,
    smoothness: float,
    pause: int,
) -> np.ndarray:
    followed = follow_known(graph, known)
    active = evidence.active[:, None]
    belief = np.clip(evidence.belief * active + P.kw * followed, -1, 1)
    pinned = np.where(known > 0.5, -np.inf, np.inf)
    free = np.isnan(known)
    belief = np.where(free, belief, 2 * known - 1)
    labels, lesson = belief > 0, belief
    if not labels.any():
        return labels
    links = sparse.csr_array(smoothness * (graph.spatial + P.lt * graph.temporal))
    for _ in range(rounds):
        votes = _vote(graph, labels, lesson)
        support = np.where(active, (belief + P.fw * votes) / (1 + P.fw), followed - 0.25)
        labels = _cut(graph, links, np.where(free, -support * graph.areas / 2, pinned), support)
        lesson = ((1 - P.yw) * belief + P.yw * np.where(labels, 1, -1)) * (active | labels | ~free)
    return np.where(free, keep_paused(graph, labels, frames=pause), labels)


def _vote(graph: Graph, labels: np.ndarray, lesson: np.ndarray) -> np.ndarray:
    """What superpixels of like looks and place were taught across the window, from −1 to 1."""
    near = graph.smooth_in_time(apply(graph.around, labels), steps=1)
    interest = P.base + 0.05 * near / (labels.mean(axis=1, keepdims=True) + 0.003)
    votes = forest_vote(
        _features(graph, labels).reshape(labels.size, -1),
        lesson.ravel() > 0,
        np.abs(lesson).ravel() ** P.wp + 1e-3,
        interest.ravel(),
        trees=P.trees,
        samples=P.n * max(len(labels), 30),
        leaf=P.leaf,
        tries=P.tries,
    )
    return 2 * votes.reshape(labels.shape) - 1


def _features(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """Looks, the colour of the surroundings, place relative to the object, and time."""
    mass = labels * graph.areas + 1e-6
    moments = np.einsum("fs,fsa->fa", mass, np.dstack([graph.centres, np.ones_like(mass)]))
    moments = ndimage.gaussian_filter1d(moments, 1, axis=0, mode="nearest")
    y, x = np.moveaxis(graph.centres - (moments[:, :2] / moments[:, 2:])[:, None], -1, 0)
    time = np.indices(labels.shape, np.float32)[0]
    surroundings = apply(graph.around, graph.colours)
    return np.dstack([graph.looks, surroundings, y, x, y + x, y - x, np.hypot(y, x), time])


def _cut(
    graph: Graph, links: sparse.csr_array, costs: np.ndarray, support: np.ndarray
) -> np.ndarray:
    """The minimum cut, with all that lies far from any support held to the background."""
    near = apply(graph.around, (support > -0.3) | (costs < 0), times=2) > 0
    nodes = np.flatnonzero(near | (costs < 0))
    rows = links[nodes]
    inner = rows[:, nodes]
    to_held = rows.sum(axis=1) - inner.sum(axis=1)
    pairs = sparse.triu(inner, 1).tocoo()
    labels = np.zeros(costs.size, bool)
    if len(nodes):
        edges = np.column_stack([pairs.row, pairs.col])
        labels[nodes] = min_cut(costs.ravel()[nodes] + to_held, edges, pairs.data)
    return labels.reshape(costs.shape)
