from itertools import product

import numpy as np
import pytest

from motionmask.vision.common.mincut import MinCut, min_cut

NODES = 9
LABELLINGS = np.array(list(product([False, True], repeat=NODES)))
CHAIN = np.array([[0, 1], [1, 2], [2, 3]])


def energy(labels, costs, edges, weights):
    return labels @ costs + (labels[..., edges[:, 0]] != labels[..., edges[:, 1]]) @ weights


@pytest.mark.parametrize("seed", range(20))
def test_every_solve_equals_exhaustive_search(seed):
    random = np.random.default_rng(seed)
    edges = random.integers(NODES, size=(20, 2))  # With loops and repeats.
    weights = random.exponential(0.4, len(edges))
    cut = MinCut(NODES, edges, weights)
    for costs in random.normal(0, 2, (4, NODES)):
        best = energy(LABELLINGS, costs, edges, weights).min()
        assert energy(cut.solve(costs), costs, edges, weights) == pytest.approx(best)


def test_infinite_costs_hold_their_nodes_and_the_weakest_edge_gives():
    labels = min_cut(np.array([-np.inf, 0, 0, np.inf]), CHAIN, np.array([9e9, 8e9, 9e9]))
    assert labels.tolist() == [True, True, False, False]


def test_without_evidence_nothing_is_chosen():
    assert not min_cut(np.zeros(4), CHAIN, np.ones(3)).any()


def test_without_edges_each_node_decides_alone():
    labels = min_cut(np.array([1.0, -1.0, 0.0]), np.empty((0, 2), int), np.empty(0))
    assert labels.tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("costs", "weights"),
    [([0, 0, 0, 0], [1, -1, 1]), ([0, 0, 0], [1, 1, 1]), ([0, np.nan, 0, 0], [1, 1, 1])],
)
def test_a_graph_without_a_defined_cut_is_refused(costs, weights):
    with pytest.raises(ValueError, match=r"minimum cut|outside"):
        min_cut(np.array(costs, float), CHAIN, np.array(weights, float))
