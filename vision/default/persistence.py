"""Deciding over time what counts as an object, and keeping it while it rests."""

from itertools import pairwise

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from ..common.graph import BACKWARD, FORWARD, Graph, carry
from .window import Window

_SPAN = 15
"""The frames over which an object's belief is averaged."""
_SPECK = 0.5
"""Superpixels with no belief that are added to each object, since a few prove little."""
_PAUSE_PER_MOVING_FRAME = 3
"""A superpixel is kept for this many still frames for each frame in which it has moved."""
_STOPPED = 0.25
"""The share of an object that must drop out of the labels for it to have paused."""


def without_doubtful(
    window: Window, labels: np.ndarray, belief: np.ndarray, least: float
) -> np.ndarray:
    """Drop each object, followed through the window, whose mean belief never stays at `least`."""
    nodes = np.flatnonzero(labels)
    if not len(nodes):
        return labels
    links = sparse.csr_array(window.touching[nodes] + window.temporal[nodes])[:, nodes]
    count, objects = csgraph.connected_components(links > 0.05, directed=False)
    places, areas = (objects, nodes // labels.shape[1]), window.areas.ravel()[nodes]
    total, area = (
        sparse.coo_array((each, places), (count, len(labels))).toarray()
        for each in (areas * belief.ravel()[nodes], areas)
    )
    lasting = ndimage.uniform_filter1d(total / (area + _SPECK), _SPAN, axis=1, mode="mirror")
    kept = labels.copy()
    kept.ravel()[nodes] = (lasting.max(axis=1) >= least)[objects]
    return kept


def keep_paused(window: Window, moving: np.ndarray, *, frames: int) -> np.ndarray:
    """Add to (frame, superpixel) labels the objects that have just stopped or will soon start."""
    after, before = (
        _extend_through_pauses(window, moving, way, frames) for way in (FORWARD, BACKWARD)
    )
    return after | before


def _extend_through_pauses(
    window: Window, moving: np.ndarray, direction: int, limit: int
) -> np.ndarray:
    """Keep each object that drops out of the labels while it is still in the picture.

    The longer a superpixel has moved, the longer it is kept, up to `limit` frames. So a flicker
    or a rim of background is not kept.
    """
    kept, frames_left = moving.copy(), np.zeros(moving.shape[1], np.float32)
    for before, frame in pairwise(range(len(moving))[:: 1 if direction == FORWARD else -1]):
        raised = np.minimum(frames_left + _PAUSE_PER_MOVING_FRAME, limit)
        frames_left = np.where(moving[before], raised, frames_left - 1) * kept[before]
        if kept[before].any():
            graph = window.frames[before]
            paused = _paused_objects(graph, direction, kept[before], ~moving[frame], frames_left)
            step = window.steps[before] if direction == FORWARD else window.steps[frame].T
            carried, _ = carry(step, np.column_stack([paused, frames_left, kept[before]]))
            kept[frame] |= carried[:, 0] > 0.5
            frames_left = carried[:, 1] / np.maximum(carried[:, 2], 0.5)
    return kept


def _paused_objects(
    graph: Graph, direction: int, labels: np.ndarray, still: np.ndarray, frames_left: np.ndarray
) -> np.ndarray:
    """Those objects in `labels` that flow largely into the following frame's `still` nodes."""
    objects, shares = graph.components(labels), graph.shares[direction]
    stopping = (shares * still[graph.targets[direction]]).sum(axis=1)
    area, visible, stopped, time_left = (
        np.bincount(objects, amounts)
        for amounts in (graph.areas, shares.sum(axis=1), stopping, frames_left * graph.areas)
    )
    has_paused = (visible > area / 2) & (stopped > _STOPPED * visible) & (time_left > area / 2)
    return labels & has_paused[objects]
