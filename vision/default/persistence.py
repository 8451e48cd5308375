"""Deciding over time what counts as an object, and keeping it while it rests."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from ..common.graph import BACKWARD, FORWARD, Graph, carry, length
from .window import Window

_SPAN = 9
"""The frames over which an object's belief is averaged."""
_FLASH = 15
"""A frame that is so much lighter or darker than those around it, of 255, is flashed."""
_SPECK = 0.5
"""Superpixels with no belief that are added to each object, since a few prove little."""
_JUMP_SIZES, _JUMP_GROWTH, _JUMP_COLOUR = 5, 2.5, 12
"""From one frame to the next: how far an object jumps in its own sizes, and how much it changes."""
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
    _, objects = csgraph.connected_components(links > 0.05, directed=False)
    count, joined = csgraph.connected_components(_jumps(window, nodes, objects), directed=False)
    objects = joined[objects]
    places, areas = (objects, nodes // labels.shape[1]), window.areas.ravel()[nodes]
    total, area = (
        sparse.coo_array((each, places), (count, len(labels))).toarray()
        for each in (areas * belief.ravel()[nodes], areas)
    )
    stretches = np.split(total / (area + _SPECK), _flash_borders(window), axis=1)
    lasting = np.hstack([ndimage.uniform_filter1d(s, _SPAN, mode="mirror") for s in stretches])
    kept = labels.copy()
    kept.ravel()[nodes] = (lasting.max(axis=1) >= least)[objects]
    return kept


def _flash_borders(window: Window) -> np.ndarray:
    """The flow follows nothing through a flash, which cuts lives short as a shot's ends do."""
    light = np.array([frame.looks[:, 0] @ frame.areas for frame in window.frames])
    change = np.abs(light - ndimage.median_filter(light, _SPAN, mode="nearest"))
    return np.flatnonzero(np.diff(change > _FLASH * window.areas.sum(axis=1))) + 1


def _jumps(window: Window, nodes: np.ndarray, objects: np.ndarray) -> sparse.coo_array:
    """Links from an object that vanishes to one like it that appears nearby in the next frame.

    The flow cannot follow what moves by more than its own size. `objects` has each node's number.
    """
    frames, areas = nodes // window.areas.shape[1], window.areas.ravel()[nodes] + 1e-6
    traits = np.concatenate([np.hstack([f.centres, f.colours]) for f in window.frames])[nodes]
    numbers = np.arange(objects.max() + 1)

    def at_end(extreme: Callable[..., np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each object's first or last frame, and its area, place and colour there."""
        frame = extreme(frames, objects, numbers)
        weights = areas * (frames == frame[objects])
        sums = sparse.coo_array((weights, (objects, np.arange(len(nodes)))))
        return frame, sums.sum(axis=1), sums @ traits / sums.sum(axis=1)[:, None]

    (last, old_area, old), (first, new_area, new) = at_end(ndimage.maximum), at_end(ndimage.minimum)
    ends, starts = (
        sparse.coo_array(
            (np.ones(len(numbers)), (numbers, at)), (len(numbers), len(window.frames) + 1)
        )
        for at in (last + 1, first)
    )
    before, after = (ends @ starts.T).nonzero()
    smaller, larger = np.sort([old_area[before], new_area[after]], axis=0)
    steps = new[after] - old[before]
    is_same = (larger < _JUMP_GROWTH * smaller) & (length(steps[:, 2:]) < _JUMP_COLOUR)
    is_same &= length(steps[:, :2]) < _JUMP_SIZES * np.sqrt(smaller)
    return sparse.coo_array(
        (is_same[is_same], (before[is_same], after[is_same])), (len(numbers),) * 2
    )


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
