"""Exact binary labelling by minimum cut."""

import maxflow
import numpy as np


class MinCut:
    """Minimises Σᵢ lᵢ·costᵢ + Σₑ weightₑ·[lₐ ≠ l_b] over labels l in {0, 1}.

    `edges` is (edge, 2) node indices and `weights` is (edge,), not negative. Only the costs
    may change: each `solve` starts from the maximum flow that the last one found.
    """

    def __init__(self, nodes: int, edges: np.ndarray, weights: np.ndarray) -> None:
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError("A minimum cut needs finite weights that are not negative.")
        if edges.size and not 0 <= edges.min() <= edges.max() < nodes:
            raise ValueError(f"An edge names a node outside the {nodes} that exist.")
        used = (weights > 0) & (edges[:, 0] != edges[:, 1])
        edges, weights = edges[used], weights[used].astype(np.float64)
        self._graph = maxflow.GraphFloat(nodes, len(edges))
        self._nodes = self._graph.add_grid_nodes(nodes)
        if len(edges):
            self._graph.add_edges(edges[:, 0], edges[:, 1], weights, weights)
        self._costs = np.zeros(nodes)
        # A cost above the weight of all of a node's edges decides its label, as infinity would.
        self._decisive = 1 + np.bincount(edges.ravel(), weights.repeat(2), nodes)

    def solve(self, costs: np.ndarray) -> np.ndarray:
        """The best boolean labels, (node,). Where several are best, those with the fewest True.

        `costs` is (node,): what True costs more than False. -inf forces True, +inf False.
        """
        if np.isnan(costs).any():
            raise ValueError("A minimum cut needs costs that are numbers.")
        costs = np.clip(costs, -self._decisive, self._decisive)
        change, self._costs = costs - self._costs, costs
        self._graph.add_grid_tedges(self._nodes, change.clip(min=0), (-change).clip(min=0))
        self._graph.maxflow()
        return self._graph.get_grid_segments(self._nodes)


def min_cut(costs: np.ndarray, edges: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`MinCut`, solved once."""
    return MinCut(len(costs), edges, weights).solve(costs)
