"""Labels that last from frame to frame without motion: the user's masks, and objects at rest."""

from itertools import pairwise

import numpy as np
from numba import njit

from ..common.union_find import find_root
from .spacetime import Graph, averaging

_LEAK = 0.01
"""The weight of doubt in each step along the flow, where a reliable link weighs about 1."""
_EARNED_PER_FRAME = 3
"""Frames of pause that a superpixel earns by moving for one."""


def follow_known(graph: Graph, known: np.ndarray) -> np.ndarray:
    """Carry known labels along the flow: from −1, surely background, to 1, surely object.

    `known` is (frame, superpixel) in 0–1, and NaN in frames to be solved. What is uncovered
    later, or followed only by unreliable flow, fades to 0.
    """
    is_known = ~np.isnan(known[:, 0])
    frames = range(len(known))
    total = np.zeros(known.shape, np.float32)
    for order in (frames, frames[::-1]):
        carried = np.zeros_like(total)
        carried[is_known] = 2 * known[is_known] - 1
        for before, frame in pairwise(order):
            if not is_known[frame] and carried[before].any():
                links = graph.between(graph.temporal, frame, before)
                carried[frame] = averaging(links, leak=_LEAK) @ carried[before]
        total += carried
    return total.clip(-1, 1)


def keep_paused(
    graph: Graph, moving: np.ndarray, resting: np.ndarray, *, frames: int
) -> np.ndarray:
    """Add to (frame, superpixel) labels the objects that have just stopped or will soon start."""
    times = range(len(moving))
    after, before = (_linger(graph, moving, resting, way, frames) for way in (times, times[::-1]))
    return after | before


def _linger(
    graph: Graph, moving: np.ndarray, resting: np.ndarray, order: range, limit: int
) -> np.ndarray:
    """Go on following each object that drops out of the labels while it is still in the picture.

    Superpixels earn that time by moving, so a flicker or a rim of background is not kept.
    """
    kept = moving.copy()
    credit = np.zeros(moving.shape[1], np.float32)
    for before, frame in pairwise(order):
        earned = np.minimum(credit + _EARNED_PER_FRAME, limit)
        credit = np.where(moving[before], earned, credit - 1) * kept[before]
        if kept[before].any():
            idle = resting[frame] & ~moving[frame]
            paused = _paused(graph, before, frame, kept[before], idle, credit)
            fetch = averaging(graph.between(graph.temporal, frame, before))
            kept[frame] |= fetch @ paused > 0.5
            credit = fetch @ credit / np.maximum(fetch @ kept[before], 0.5)
    return kept


def _paused(
    graph: Graph, before: int, frame: int, was: np.ndarray, idle: np.ndarray, credit: np.ndarray
) -> np.ndarray:
    """The objects among the labels `was` of which a good part flows on into `idle` ones."""
    count, touching = len(was), graph.touching
    objects = _connect(touching.indptr[before * count :], touching.indices, was)
    onward = graph.between(graph.forward if frame > before else graph.backward, before, frame)
    areas = graph.areas[before]
    area, visible, stopped, funds = (
        np.bincount(objects, amounts)
        for amounts in (areas, onward @ np.ones_like(areas), onward @ idle, credit * areas)
    )
    has_paused = (visible > area / 2) & (stopped > 0.4 * visible) & (funds > area / 2)
    return was & has_paused[objects]


@njit(cache=True, nogil=True)
def _connect(starts: np.ndarray, linked: np.ndarray, members: np.ndarray) -> np.ndarray:
    """One number for all `members` of a frame that are linked, by a CSR matrix from its row on.

    SciPy would take far longer to cut out the frame than to search it.
    """
    count = len(members)
    parent = np.arange(count)
    for node in range(count):
        for link in range(starts[node], starts[node + 1]):
            other = linked[link] % count
            if members[node] and members[other]:
                parent[find_root(parent, other)] = find_root(parent, node)
    return np.array([find_root(parent, node) for node in range(count)])
