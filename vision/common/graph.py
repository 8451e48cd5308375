"""The graph of one frame's superpixels, with its links to the frames before and after.

Values on the nodes are (superpixel, ...) arrays. Lengths are in sides of an average superpixel.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from .mincut import min_cut

FORWARD, BACKWARD = 0, 1
_COLOUR_SCALE = 7
"""The difference in colour at which a link keeps a quarter of its weight. Twice that in time."""
_TRAIT_WEIGHTS = np.array([0.5, 1, 1, 0.3, 0.6, 0.6, 0.4, 0.4], np.float32)


@dataclass(frozen=True)
class Graph:
    looks: np.ndarray
    """(superpixel, 8), from `looks.describe`."""
    centres: np.ndarray
    """(superpixel, 2), x and y."""
    areas: np.ndarray
    """1 for an average superpixel, and 0 for one that is left out."""
    neighbours: np.ndarray
    """(superpixel, side)."""
    contacts: np.ndarray
    """(superpixel, side): the outline shared with each neighbour."""
    targets: np.ndarray
    """(direction, superpixel, landing): where it flows to in the next and the previous frame."""
    shares: np.ndarray
    """The area that reliably flows into each of the `targets`."""

    @cached_property
    def traits(self) -> np.ndarray:
        """The looks, scaled so that a step in any is about as visible. Colour comes first."""
        return self.looks * _TRAIT_WEIGHTS

    @cached_property
    def colours(self) -> np.ndarray:
        return np.ascontiguousarray(self.traits[:, :3])

    @cached_property
    def colour_steps(self) -> np.ndarray:
        return self.steps(self.colours)

    @cached_property
    def affinities(self) -> np.ndarray:
        """The `contacts`, weak across changes of colour."""
        return self.contacts * _likeness(self.colour_steps)

    @cached_property
    def links(self) -> sparse.csr_array:
        """The `affinities` as a matrix."""
        return self.matrix(self.contacts > 0, self.affinities)

    def matrix(self, linked: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
        """From (superpixel, side) tables."""
        starts = np.append(0, linked.sum(axis=1).cumsum()).astype(np.int32)
        columns = self.neighbours[linked].astype(np.int32)
        return sparse.csr_array((weights[linked], columns, starts), (len(linked),) * 2)

    def links_from(self, before: "Graph", direction: int) -> sparse.coo_array:
        """(here, before): the mean area that both flows carry, weak across changes of colour."""
        back = 1 - direction
        onward, returning = before.shares[direction] > 0, self.shares[back] > 0
        here = np.append(before.targets[direction][onward], returning.nonzero()[0])
        there = np.append(onward.nonzero()[0], self.targets[back][returning])
        shares = np.append(before.shares[direction][onward], self.shares[back][returning]) / 2
        steps = length(self.colours.take(here, axis=0) - before.colours.take(there, axis=0))
        places = here.astype(np.int32), there.astype(np.int32)
        return sparse.coo_array((shares * _likeness(steps / 2), places), (len(self.areas),) * 2)

    def area(self, members: np.ndarray) -> float:
        return float(self.areas[members].sum())

    def steps(self, values: np.ndarray) -> np.ndarray:
        """(superpixel, side): the distance to each neighbour's (superpixel, channel) values."""
        return length(values.take(self.neighbours, axis=0) - values[:, None])

    def components(self, members: np.ndarray) -> np.ndarray:
        """A number for each connected part of the members. Every other node has its own."""
        linked = (self.contacts > 0) & members[:, None] & members[self.neighbours]
        return csgraph.connected_components(self.matrix(linked, self.contacts), directed=False)[1]

    def grow(self, members: np.ndarray, times: int = 1) -> np.ndarray:
        for _ in range(times):
            grown = members.copy()
            grown[self.neighbours[members][self.contacts[members] > 0]] = True
            members = grown
        return members

    def cut(self, gains: np.ndarray, smoothness: float) -> np.ndarray:
        """The labels that gain most, by area. Gains may be infinite."""
        inside = self.grow(gains > 0) & (self.areas > 0)
        return cut(smoothness * self.links, np.where(inside, gains, 0) * self.areas, inside)

    def carry(
        self, before: "Graph", direction: int, values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Move (superpixel, layer) values here along the flow, from the frame before.

        Also returns how certain each superpixel's are, from 0 to 1.
        """
        means, arrived = carry(self.links_from(before, direction), values)
        return means, arrived / (arrived + 0.15 * self.areas + np.float32(1e-6))


def carry(links: sparse.coo_array, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the (node, layer) values that each node is linked to, and its links' weight."""
    sums = links @ np.column_stack([values, np.ones(len(values))]).astype(np.float32)
    return sums[:, :-1] / (sums[:, -1:] + np.float32(1e-6)), sums[:, -1]


def cut(links: sparse.csr_array, gains: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The labels that gain most, less the mean of both `links` between each pair that they part.

    For speed, only the nodes `inside` take part, and the others are background.
    """
    labels, nodes = np.zeros(len(gains), bool), np.flatnonzero(inside)
    if len(nodes):
        rows = links[nodes]
        inner = rows[:, nodes]
        costs = rows.sum(axis=1) - inner.sum(axis=1) - gains[nodes]
        pairs = sparse.triu(inner + inner.T, 1).tocoo()
        labels[nodes] = min_cut(costs, np.column_stack(pairs.coords), pairs.data / 2)
    return labels


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...c,...c->...", vectors, vectors))


def _likeness(colour_steps: np.ndarray) -> np.ndarray:
    return 1 / (1 + (colour_steps / _COLOUR_SCALE) ** 2) ** 2
