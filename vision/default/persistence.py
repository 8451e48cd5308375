"""Deciding over time what counts as an object, and keeping it while it rests."""

from functools import partial
from itertools import pairwise

import numpy as np
from numba import njit
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from ..common.union_find import find_root
from .spacetime import SuperpixelGraph

_SPAN = 15
"""The frames over which an object's belief is averaged."""
_SPECK = 0.5
"""Superpixels with no belief that are added to each object, since a few prove little."""
_PAUSE_PER_MOVING_FRAME = 3
"""A superpixel is kept for this many still frames for each frame in which it has moved."""


def without_doubtful(
    graph: SuperpixelGraph, labels: np.ndarray, belief: np.ndarray, least: float
) -> np.ndarray:
    """Drop each object, followed through the window, whose mean belief never stays at `least`."""
    nodes = np.flatnonzero(labels)
    if not len(nodes):
        return labels
    links = sparse.csr_array(graph.touching[nodes] + graph.temporal[nodes])[:, nodes]
    count, objects = csgraph.connected_components(links > 0.05, directed=False)
    places, areas = (objects, nodes // labels.shape[1]), graph.areas.ravel()[nodes]
    total, area = (
        sparse.coo_array((each, places), (count, len(labels))).toarray()
        for each in (areas * belief.ravel()[nodes], areas)
    )
    lasting = ndimage.uniform_filter1d(total / (area + _SPECK), _SPAN, axis=1, mode="mirror")
    kept = labels.copy()
    kept.ravel()[nodes] = (lasting.max(axis=1) >= least)[objects]
    return kept


def keep_paused(graph: SuperpixelGraph, moving: np.ndarray, *, frames: int) -> np.ndarray:
    """Add to (frame, superpixel) labels the objects that have just stopped or will soon start."""
    times = range(len(moving))
    after, before = (
        _extend_through_pauses(graph, moving, way, frames) for way in (times, times[::-1])
    )
    return after | before


def _extend_through_pauses(
    graph: SuperpixelGraph, moving: np.ndarray, order: range, limit: int
) -> np.ndarray:
    """Keep each object that drops out of the labels while it is still in the picture.

    The longer a superpixel has moved, the longer it is kept, up to `limit` frames. So a flicker
    or a rim of background is not kept.
    """
    kept = moving.copy()
    frames_left = np.zeros(moving.shape[1], np.float32)
    for before, frame in pairwise(order):
        raised = np.minimum(frames_left + _PAUSE_PER_MOVING_FRAME, limit)
        frames_left = np.where(moving[before], raised, frames_left - 1) * kept[before]
        if kept[before].any():
            paused = _paused_objects(
                graph, before, frame, kept[before], ~moving[frame], frames_left
            )
            from_before = partial(graph.linked_mean, graph.temporal, frame, before)
            kept[frame] |= from_before(paused) > 0.5
            frames_left = from_before(frames_left) / np.maximum(from_before(kept[before]), 0.5)
    return kept


def _paused_objects(
    graph: SuperpixelGraph,
    before: int,
    frame: int,
    labels: np.ndarray,
    idle: np.ndarray,
    frames_left: np.ndarray,
) -> np.ndarray:
    """Those objects in the `labels` of frame `before` that flow largely into `idle` superpixels."""
    count, touching = len(labels), graph.touching
    objects = _components(touching.indptr[before * count :], touching.indices, labels)
    onward = partial(
        graph.linked_sum, graph.forward if frame > before else graph.backward, before, frame
    )
    areas = graph.areas[before]
    area, visible, stopped, time_left = (
        np.bincount(objects, amounts)
        for amounts in (areas, onward(np.ones_like(areas)), onward(idle), frames_left * areas)
    )
    has_paused = (visible > area / 2) & (stopped > 0.4 * visible) & (time_left > area / 2)
    return labels & has_paused[objects]


@njit(cache=True, nogil=True)
def _components(starts: np.ndarray, linked: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The connected components of one frame's `members`, (superpixel,) bool, as a root for each.

    `starts` is a CSR matrix's `indptr` from the frame's first row on, and `linked` its `indices`.
    SciPy would take far longer to slice out the frame than to search it.
    """
    count = len(members)
    parent = np.arange(count)
    for node in range(count):
        for link in range(starts[node], starts[node + 1]):
            other = linked[link] % count
            if members[node] and members[other]:
                parent[find_root(parent, other)] = find_root(parent, node)
    return np.array([find_root(parent, node) for node in range(count)])
