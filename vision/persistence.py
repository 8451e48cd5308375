"""Labels that last from frame to frame without motion: the user's masks, and objects at rest."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csgraph

from .spacetime import Graph, averaging


class Q:
    leak = 0.01
    lost = 0.5
    surv = 0.6
    earn = 3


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
                carried[frame] = averaging(links, leak=Q.leak) @ carried[before]
        total += carried
    return total.clip(-1, 1)


def keep_paused(graph: Graph, moving: np.ndarray, *, frames: int) -> np.ndarray:
    """Add to (frame, superpixel) labels the objects that have just stopped or will soon start."""
    times = range(len(moving))
    return _linger(graph, moving, times, frames) | _linger(graph, moving, times[::-1], frames)


def _linger(graph: Graph, moving: np.ndarray, order: range, limit: int) -> np.ndarray:
    """Go on following each object that drops out of the labels while it is still in the picture.

    Superpixels earn that time by moving, so a flicker or a rim of background is not kept.
    """
    kept = moving.copy()
    credit = np.zeros(moving.shape[1], np.float32)
    for before, frame in pairwise(order):
        credit = np.where(moving[before], np.minimum(credit + Q.earn, limit), credit - 1)
        credit *= kept[before]
        nodes = np.flatnonzero(kept[before])
        if not len(nodes):
            continue
        touching = graph.between(graph.touching, before, before)[nodes][:, nodes]
        _, part = csgraph.connected_components(touching, directed=False)
        areas = graph.areas[before, nodes] + 1e-6
        onward = graph.between(graph.temporal, before, frame)[nodes]

        def per_part(amounts: np.ndarray, part=part, areas=areas) -> np.ndarray:
            return (np.bincount(part, amounts) / np.bincount(part, areas))[part]

        visible = per_part(onward.sum(axis=1))
        dropped = per_part(onward @ moving[frame]) < Q.lost * visible
        paused = np.zeros(len(credit), np.float32)
        paused[nodes] = dropped & (visible > Q.surv) & (per_part(credit[nodes] * areas) > 0.5)
        fetch = averaging(graph.between(graph.temporal, frame, before))
        kept[frame] |= fetch @ paused > 0.5
        credit = fetch @ credit / np.maximum(fetch @ kept[before], 0.5)
    return kept
