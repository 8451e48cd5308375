"""The energy over a window of superpixels, and its iterated minimisation (Zhang et al., eq. 4–10).

Tables are (frame, superpixel, …), and node t·K + i of the graph is superpixel i of frame t.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit

from ..common.mincut import MinCut
from .appearance import colour_evidence

_MAX_COLOUR_EVIDENCE = 6
"""The log ratio of the colour models is clipped to plus or minus this."""
_FAINTEST_PEAK = 0.3
"""A frame's location scores are divided by their peak, or by this, so that noise stays faint."""
_LOCATION_FLOOR = 0.02
"""Added to the location score, so that strong colour and neighbours can outweigh it anywhere."""
_FOLLOW_CARRIED, _FOLLOW_COLOUR, _FOLLOW_MOTION, _FOLLOW_BIAS = 6.0, 0.25, 2.8, -4.5
"""The terms of the log odds that a superpixel continues a fixed object."""


@dataclass(frozen=True)
class Scene:
    """The superpixels of successive frames."""

    colours: np.ndarray
    """A after eq. 8: (frame, superpixel, channel)."""
    centres: np.ndarray
    """P, in pixels: (frame, superpixel, 2)."""
    areas: np.ndarray
    """In pixels: (frame, superpixel)."""
    adjacent: np.ndarray
    """Its neighbours, each pair once, padded with itself: (frame, superpixel, link)."""
    successors: np.ndarray
    """Where the flow carries each in the next frame: (frame, superpixel, link)."""
    shares: np.ndarray
    """ψ, the share of its pixels that lands in each of those."""

    def carry(self, values: np.ndarray, source: int, target: int) -> np.ndarray:
        """One frame's (superpixel, …) values, moved by the flow to the frame before or after."""
        return self._transport[source, target] @ values

    @cached_property
    def _transport(self) -> dict[tuple[int, int], sparse.csr_array]:
        frames, count, links = self.successors.shape
        rows = np.arange(count).repeat(links)
        steps = {}
        for t in range(frames - 1):
            pixels = (self.shares[t] * self.areas[t, :, None]).ravel()
            flow = sparse.csr_array((pixels, (rows, self.successors[t].ravel())), (count, count))
            for step, matrix in [((t + 1, t), flow), ((t, t + 1), flow.T.tocsr())]:
                steps[step] = sparse.diags_array(1 / matrix.sum(axis=1).clip(min=1)) @ matrix
        return steps


def smoothness(
    scene: Scene, *, spatial: float, temporal: float, colour_falloff: float
) -> tuple[np.ndarray, np.ndarray]:
    """The (edge, 2) nodes and (edge,) weights of γ₁·V (eq. 9) and γ₂·W (eq. 10).

    `spatial` is γ₁, `temporal` γ₂ and `colour_falloff` α. Distances are in superpixel sides.
    """
    frames, count = scene.areas.shape
    nodes = np.arange(frames * count).reshape(frames, count, 1)

    def edges(partners: np.ndarray, used: np.ndarray) -> np.ndarray:
        return np.column_stack([np.broadcast_to(nodes, used.shape)[used], partners[used]])

    def distances(table: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        rows = table.reshape(frames * count, -1)
        gaps = rows.take(pairs[:, 0], axis=0) - rows.take(pairs[:, 1], axis=0)
        return np.sqrt(np.einsum("ec,ec->e", gaps, gaps))

    adjacent = scene.adjacent + nodes[:, :1]
    within = edges(adjacent, adjacent != nodes)
    closeness = np.sqrt(scene.areas.mean()) / distances(scene.centres, within).clip(min=1)
    lands = scene.shares > 0
    lands[-1] = False
    across = edges(scene.successors + nodes[:, :1] + count, lands)

    pairs = np.vstack([within, across])
    weights = np.concatenate([spatial * closeness, temporal * scene.shares[lands]])
    return pairs, weights * np.exp(-colour_falloff * distances(scene.colours, pairs))


def accumulate(scene: Scene, location: np.ndarray, *, persistence: float) -> np.ndarray:
    """Average (frame, superpixel) scores along the flow, both ways, and rescale each frame to 0–1.

    A frame n steps away weighs `persistence` to the n, so an object that pauses keeps its place.
    """
    own = np.dstack([location, np.ones_like(location)])
    past, future = own.copy(), own.copy()
    for t in range(1, len(own)):
        past[t] += persistence * scene.carry(past[t - 1], t - 1, t)
    for t in reversed(range(len(own) - 1)):
        future[t] += persistence * scene.carry(future[t + 1], t + 1, t)
    total, weight = np.moveaxis(past + future - own, -1, 0)
    average = total / weight
    return average / average.max(axis=1, keepdims=True).clip(min=_FAINTEST_PEAK)


def follow(scene: Scene, fixed: np.ndarray, colour: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Location scores that start from the fixed frames, and move outwards with the flow.

    Colour evidence and motion scores sharpen them at each step. All are (frame, superpixel).
    """
    fixed_frames = np.flatnonzero(~np.isnan(fixed[:, 0]))
    offsets = np.arange(len(fixed))[:, None] - fixed_frames
    nearest = np.take_along_axis(offsets, np.abs(offsets).argmin(axis=1)[:, None], 1).ravel()
    support = _FOLLOW_COLOUR * colour + _FOLLOW_MOTION * motion + _FOLLOW_BIAS
    belief = fixed.copy()
    for t in np.argsort(np.abs(nearest), kind="stable")[len(fixed_frames) :].tolist():
        source = t - int(np.sign(nearest[t]))
        belief[t] = expit(_FOLLOW_CARRIED * scene.carry(belief[source], source, t) + support[t])
    return belief


def label_window(
    scene: Scene,
    location: np.ndarray,
    fixed: np.ndarray,
    *,
    persistence: float,
    location_threshold: float,
    location_weight: float,
    spatial: float,
    temporal: float,
    colour_falloff: float,
    components: int,
    iterations: int,
) -> np.ndarray:
    """Foreground labels, (frame, superpixel) bool: alternate colour models and a minimum cut.

    `location` is each superpixel's score from the inside-outside maps. `fixed` is its share
    of foreground in the frames whose labels are fixed, and NaN in the others.
    """
    pairs, weights = smoothness(
        scene, spatial=spatial, temporal=temporal, colour_falloff=colour_falloff
    )
    cut = MinCut(location.size, pairs, weights)
    exists, has_fixed_object = scene.areas > 0, (fixed > 0.5).any()
    motion = accumulate(scene, location, persistence=persistence)
    foreground, background = _initial_weights(motion, fixed, location_threshold)

    labels = np.zeros(location.shape, bool)
    for _ in range(iterations):
        colour = colour_evidence(
            scene.colours, foreground * exists, background * exists, components=components
        ).clip(-_MAX_COLOUR_EVIDENCE, _MAX_COLOUR_EVIDENCE)
        prior = follow(scene, fixed, colour, motion) if has_fixed_object else motion
        costs = _unary_costs(colour, prior, fixed, location_threshold, location_weight)
        before, labels = labels, cut.solve(costs.ravel()).reshape(costs.shape) & exists
        if np.array_equal(labels, before):
            break
        foreground, background = labels, ~labels
    return labels


def _initial_weights(
    motion: np.ndarray, fixed: np.ndarray, threshold: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each superpixel's weight in the first foreground and background colour models.

    They come from the fixed labels if those mark an object, and else from the motion.
    """
    if (fixed > 0.5).any():
        return np.nan_to_num(fixed), np.nan_to_num(1 - fixed)
    free = np.isnan(fixed)
    return motion * (motion > threshold) * free, 1 - motion * free


def _unary_costs(
    colour: np.ndarray, location: np.ndarray, fixed: np.ndarray, threshold: float, weight: float
) -> np.ndarray:
    """What foreground costs more than background. Infinite costs enforce the fixed labels."""
    odds = (location + _LOCATION_FLOOR) / (threshold + _LOCATION_FLOOR)
    costs = np.where(np.isnan(fixed), -colour - weight * np.log(odds), np.inf)
    costs[fixed > 0.5] = -np.inf
    return costs
