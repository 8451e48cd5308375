"""One frame's superpixels with their links, for working through a shot a frame at a time.

Values on the nodes are (superpixel,) arrays. Lengths are in sides of an average superpixel.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from scipy import sparse
from scipy.sparse import csgraph

from ..common.mincut import min_cut

FORWARD, BACKWARD = 0, 1
_COLOUR_SCALE = 7
"""The difference in colour at which a link keeps a quarter of its weight."""
_SLOW = 0.15
_SPREADING = 3
_TRAIT_WEIGHTS = np.array([0.5, 1, 1, 0.3, 0.6, 0.6, 0.4, 0.4], np.float32)


@dataclass(frozen=True)
class Nodes:
    looks: np.ndarray
    """(superpixel, 8), from `looks.describe`."""
    centres: np.ndarray
    """(superpixel, 2), x and y."""
    areas: np.ndarray
    """1 for an average superpixel, and 0 for one that is left out."""
    on_border: np.ndarray
    neighbours: np.ndarray
    """(superpixel, side)."""
    contacts: np.ndarray
    """(superpixel, side): the outline shared with each neighbour."""
    targets: np.ndarray
    """(direction, superpixel, landing): where it flows to in the next and the previous frame."""
    shares: np.ndarray
    """The area that reliably flows into each of the `targets`."""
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
    def traits(self) -> np.ndarray:
        """The looks, scaled so that a step in any is about as visible. Colour comes first."""
        return self.looks * _TRAIT_WEIGHTS

    @cached_property
    def colour_steps(self) -> np.ndarray:
        return self.steps(self.traits[:, :3])

    @cached_property
    def colour_rises(self) -> np.ndarray:
        """What the `colour_steps` have beyond noise and shading."""
        return np.maximum(self.colour_steps - 3, 0)

    @cached_property
    def affinities(self) -> np.ndarray:
        """The `contacts`, weak across changes of colour."""
        return self.contacts / (1 + (self.colour_steps / _COLOUR_SCALE) ** 2) ** 2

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

    def area(self, members: np.ndarray) -> float:
        return float(self.areas[members].sum())

    def steps(self, values: np.ndarray) -> np.ndarray:
        """(superpixel, side): the distance to each neighbour's (superpixel, channel) values."""
        return _length(values[self.neighbours] - values[:, None])

    def distance(self, seeds: np.ndarray, steps: np.ndarray, *, most: float = 1e3) -> np.ndarray:
        """The least sum of (superpixel, side) `steps` on the way from the seeds, up to `most`."""
        if not seeds.any():
            return np.full(len(seeds), most, np.float32)
        found = csgraph.dijkstra(
            self._matrix(self.contacts > 0, steps + 1e-6),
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

    def components(self, members: np.ndarray) -> np.ndarray:
        """A number for each connected part of the members. Every other node has its own."""
        linked = (self.contacts > 0) & members[:, None] & members[self.neighbours]
        return csgraph.connected_components(self._matrix(linked, self.contacts), directed=False)[1]

    def parts_with(self, members: np.ndarray, seeds: np.ndarray, share: float = 0) -> np.ndarray:
        """The connected parts of the members, of which the seeds cover more than `share`."""
        parts = self.components(members)
        covered, whole = (np.bincount(parts, self.areas * each) for each in (seeds, members))
        return members & (covered > share * whole)[parts]

    def grow(self, members: np.ndarray, times: int = 1) -> np.ndarray:
        for _ in range(times):
            grown = members.copy()
            grown[self.neighbours[members][self.contacts[members] > 0]] = True
            members = grown
        return members

    def blur(self, values: np.ndarray, weights: np.ndarray, *, times: int) -> np.ndarray:
        """The mean of (superpixel, layer) values over like colours nearby, or 0 with no weight."""
        sums = np.hstack([values * weights, np.broadcast_to(weights, (len(values), 1))])
        own = np.float32(0.3)
        links, total = self._matrix(self.contacts > 0, self.affinities), self.affinities.sum(axis=1)
        for _ in range(times):
            sums = (links @ sums + own * sums) / (total[:, None] + own)
        return sums[:, :-1] / (sums[:, -1:] + np.float32(0.02))

    def cut(self, gains: np.ndarray, smoothness: float) -> np.ndarray:
        """The labels that gain most, with a cost for parting neighbours. Gains may be infinite."""
        inside = self.grow(gains > 0) & (self.areas > 0)
        labels, nodes = np.zeros(len(gains), bool), np.flatnonzero(inside)
        if len(nodes):
            others, weights = self.neighbours[nodes], smoothness * self.affinities[nodes]
            costs = (weights * ~inside[others]).sum(axis=1) - gains[nodes] * self.areas[nodes]
            rows, sides = np.nonzero(inside[others])
            edges = np.column_stack([rows, np.searchsorted(nodes, others[rows, sides])])
            labels[nodes] = min_cut(costs, edges, weights[rows, sides] / 2)
        return labels

    def carry(
        self, before: "Nodes", direction: int, values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Move (superpixel, layer) values here along the flow, from the frame before.

        Also returns how certain each superpixel's are, from 0 to 1.
        """
        values = np.column_stack([values, np.ones(len(values))]).astype(np.float32)
        sums = _carry(
            (before.targets[direction], before.shares[direction], before.traits),
            (self.targets[1 - direction], self.shares[1 - direction], self.traits),
            values,
        )
        arrived = sums[:, -1] + np.float32(1e-6)
        return sums[:, :-1] / arrived[:, None], sums[:, -1] / (arrived + 0.15 * self.areas)

    def _matrix(self, linked: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
        starts = np.append(0, linked.sum(axis=1).cumsum()).astype(np.int32)
        columns = self.neighbours[linked].astype(np.int32)
        return sparse.csr_array((weights[linked], columns, starts), (len(linked),) * 2)


def nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The distance from each of (point, axis) to the nearest of the others, or else a long one."""
    if not len(others):
        return np.full(len(points), 30, np.float32)
    middle = others.mean(axis=0)
    points, others = (points - middle).astype(np.float32), (others - middle).astype(np.float32)
    points_and_ones = np.column_stack([points, np.ones(len(points), np.float32)])
    squared = np.column_stack([-2 * others, _length(others) ** 2]) @ points_and_ones.T
    return np.sqrt(np.maximum(squared.min(axis=0) + _length(points) ** 2, 0))


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...c,...c->...", vectors, vectors))


Links = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A frame's targets and shares towards the other frame, and its traits."""


@njit(cache=True, nogil=True)
def _carry(before: Links, here: Links, values: np.ndarray) -> np.ndarray:
    """Sums over the links of both flows, which are weak across changes of colour."""
    sums = np.zeros_like(values)
    for node, landing in np.ndindex(here[0].shape):
        for source, target, share in (
            (node, before[0][node, landing], before[1][node, landing]),
            (here[0][node, landing], node, here[1][node, landing]),
        ):
            squared = 0.0
            for channel in range(3):
                squared += (before[2][source, channel] - here[2][target, channel]) ** 2
            weight = share / 2 / (1 + squared / (2 * _COLOUR_SCALE) ** 2) ** 2
            for layer in range(values.shape[1]):
                sums[target, layer] += weight * values[source, layer]
    return sums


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
