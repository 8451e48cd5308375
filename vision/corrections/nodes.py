"""A frame's graph with what moves in it, and the measures that picking and following use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from scipy.sparse import csgraph

from ..common.graph import Graph, length

_SLOW = 0.15
_SPREADING = 3


@dataclass(frozen=True)
class Nodes(Graph):
    on_border: np.ndarray
    shifts: np.ndarray
    """(direction, superpixel, 2): its mean flow."""
    camera: np.ndarray
    """The part of that which the camera causes."""
    belief: np.ndarray
    """What the network says, from −1 to 1."""
    moving: np.ndarray
    """Whether the automatic result has it."""
    has_background: bool = False
    """Whether that result is from the empty scene, and so hardly misses a part."""

    @cached_property
    def colour_rises(self) -> np.ndarray:
        """What the `colour_steps` have beyond noise and shading."""
        return np.maximum(self.colour_steps - 3, 0)

    @cached_property
    def residual(self) -> np.ndarray:
        """Its own part of the `shifts`. Where flow is a guess, that of like colours nearby."""
        slope = self.looks[:, 6:].sum(axis=1, keepdims=True)
        weights = 10 * self.shares.sum(axis=2, keepdims=True) * slope / (slope + 2)
        own = zip(self.shifts - self.camera, weights, strict=True)
        return np.array([self.blur(*each, times=_SPREADING) for each in own])

    @cached_property
    def velocity(self) -> np.ndarray:
        """(superpixel, 2), against the scene. A shot's first and last frame have one direction."""
        known = np.array([each.any() for each in self.shares])
        return (self.residual[0] * known[0] - self.residual[1] * known[1]) / max(known.sum(), 1)

    @cached_property
    def slowness(self) -> np.ndarray:
        """1 at rest, and near 0 from a walking pace on."""
        return np.exp(-np.hypot(*self.velocity.T) / _SLOW)

    @cached_property
    def border_distance(self) -> np.ndarray:
        """The least sum of the changes in colour on the way from the border."""
        return self.distance(self.on_border, self.colour_rises)

    @cached_property
    def blobs(self) -> np.ndarray:
        """The `components` of what moves."""
        return self.components(self.moving)

    def blob_mean(self, values: np.ndarray) -> np.ndarray:
        return (np.bincount(self.blobs, values) / np.bincount(self.blobs))[self.blobs]

    def distance(self, seeds: np.ndarray, steps: np.ndarray, *, most: float = 1e3) -> np.ndarray:
        """The least sum of (superpixel, side) `steps` on the way from the seeds, up to `most`."""
        if not seeds.any():
            return np.full(len(seeds), most, np.float32)
        found = csgraph.dijkstra(
            self.matrix(self.contacts > 0, steps + 1e-6),
            indices=np.flatnonzero(seeds),
            min_only=True,
            limit=most,
        )
        return np.minimum(found, most).astype(np.float32)

    def bottlenecks(self, values: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """The lowest value on the way from a seed, by the way on which that is highest."""
        return _bottlenecks(self.neighbours, self.contacts, values, seeds)

    def stands_alone(self, contrast: np.ndarray, around: np.ndarray) -> np.ndarray:
        """From 0 to 1: how far a `border_distance` exceeds the clutter that lies `around`."""
        scenery = self.border_distance[around & ~self.moving]
        clutter = np.quantile(scenery, 0.7) if len(scenery) else np.inf
        return np.clip(contrast / np.float32(2 * clutter + 5) - 1, 0, 1)

    def parts_with(self, members: np.ndarray, seeds: np.ndarray, share: float = 0) -> np.ndarray:
        """The connected parts of the members, of which the seeds cover more than `share`."""
        parts = self.components(members)
        covered, whole = (np.bincount(parts, self.areas * each) for each in (seeds, members))
        return members & (covered > share * whole)[parts]

    def blur(self, values: np.ndarray, weights: np.ndarray, *, times: int) -> np.ndarray:
        """The mean of (superpixel, layer) values over like colours nearby, or 0 with no weight."""
        sums = np.hstack([values * weights, np.broadcast_to(weights, (len(values), 1))])
        own = np.float32(0.3)
        total = self.affinities.sum(axis=1)
        for _ in range(times):
            sums = (self.links @ sums + own * sums) / (total[:, None] + own)
        return sums[:, :-1] / (sums[:, -1:] + np.float32(0.02))


def nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The distance from each of (point, axis) to the nearest of the others, or else a long one."""
    if not len(others):
        return np.full(len(points), 30, np.float32)
    middle = others.mean(axis=0)
    points, others = (points - middle).astype(np.float32), (others - middle).astype(np.float32)
    points_and_ones = np.column_stack([points, np.ones(len(points), np.float32)])
    squared = np.column_stack([-2 * others, length(others) ** 2]) @ points_and_ones.T
    return np.sqrt(np.maximum(squared.min(axis=0) + length(points) ** 2, 0))


@njit(cache=True, nogil=True)
def _bottlenecks(
    neighbours: np.ndarray, contacts: np.ndarray, values: np.ndarray, seeds: np.ndarray
) -> np.ndarray:
    best = values * seeds
    waiting = list(np.flatnonzero(seeds))
    done = 0
    while done < len(waiting):
        node, done = waiting[done], done + 1
        for side in range(neighbours.shape[1]):
            other = neighbours[node, side]
            if contacts[node, side] > 0.2 and min(best[node], values[other]) > best[other]:
                best[other] = min(best[node], values[other])
                waiting.append(other)
    return best
