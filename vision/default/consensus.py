"""Labels for a window of frames, from the network, appearance and smoothness in space and time.

A belief is a (frame, superpixel) score from −1, surely background, to 1, surely an object.
"""

import cv2
import numpy as np
from scipy import ndimage, sparse
from scipy.special import logit

from ..common import regions
from ..common.graph import cut
from .forest import forest_vote
from .persistence import keep_paused, without_doubtful
from .window import Window

_CLEAR_ODDS = 3
"""The log-odds that make a belief of 1."""
_PRIOR_ODDS = 0.5
"""Added to the network's, since the forest and the cut wear away small and thin things."""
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


def belief_from(chances: np.ndarray, bias: float) -> np.ndarray:
    """`bias` is added to the log-odds."""
    return np.clip((logit(chances.clip(1e-4, 1 - 1e-4)) + _PRIOR_ODDS + bias) / _CLEAR_ODDS, -1, 1)


def find_consensus(
    window: Window,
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
    links = sparse.csr_array(smoothness * (window.spatial + _TEMPORAL_WEIGHT * window.temporal))
    labels = belief > 0
    for _ in range(rounds):
        if not labels.any():
            break
        votes = _vote(window, labels, (belief + np.where(labels, 1, -1)) / 2)
        scores = (belief + _FOREST_WEIGHT * votes) / (1 + _FOREST_WEIGHT)
        inside = (window.mean_around(scores > -0.3, steps=2) > 0) | (scores > 0)
        gains = scores * (window.areas + 1e-6) / 2
        labels = cut(links, gains.ravel(), inside.ravel()).reshape(labels.shape)
    labels = without_doubtful(window, labels, belief, least_belief)
    return keep_paused(window, labels, frames=pause)


def _features(window: Window, labels: np.ndarray) -> np.ndarray:
    """(frame, superpixel, feature): looks, the colour around, place beside the objects, time."""
    looks, colours, centres = (
        np.array(each)
        for each in zip(*((f.looks, f.colours, f.centres) for f in window.frames), strict=True)
    )
    mass = labels * window.areas + 1e-6
    moments = np.einsum("fs,fsa->fa", mass, np.dstack([centres, np.ones_like(mass)]))
    moments = ndimage.gaussian_filter1d(moments, 1, axis=0, mode="nearest")
    x, y = np.moveaxis(centres - (moments[:, :2] / moments[:, 2:])[:, None], -1, 0)
    place = [y, x, y + x, y - x, np.hypot(y, x), np.indices(labels.shape, np.float32)[0]]
    return np.dstack([looks, window.mean_around(colours), *place])


def _vote(window: Window, labels: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """A random forest's vote for each superpixel, from −1 to 1.

    It is trained on the sign of `targets`, and their size weighs the samples.
    """
    near = window.mean_along_flow(window.mean_around(labels))
    # A small object gets as many samples as a large one.
    oversampling = 2 + near / (labels.mean(axis=1, keepdims=True) + 0.003)
    # Where less moves than usual, the rest may be the object at rest, and is a poor example.
    areas = (labels * window.areas).sum(axis=1, keepdims=True)
    trust = np.where(targets > 0, 1, 0.02 + np.minimum(areas / (np.quantile(areas, 0.8) + 1e-6), 1))
    votes = forest_vote(
        _features(window, labels).reshape(labels.size, -1),
        targets.ravel() > 0,
        (np.abs(targets) * trust * (window.areas > 0)).ravel() + 1e-3,
        oversampling.ravel(),
        trees=_TREES,
        samples=_SAMPLES_PER_FRAME * max(len(labels), 30),
    )
    return 2 * votes.reshape(labels.shape) - 1
