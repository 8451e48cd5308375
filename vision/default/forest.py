"""Extremely randomised trees (Geurts et al., 2006), trained on the rows that they then classify."""

import numpy as np
from numba import njit

_LEAF = 4
"""A node with fewer than twice this many rows is not split."""
_TRIES = 2
"""Random splits that are compared at each node."""
_BATCH = 256


def forest_vote(
    features: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    oversampling: np.ndarray,
    *,
    trees: int,
    samples: int,
) -> np.ndarray:
    """For each row of (row, feature), the share of True labels among rows like it, in 0–1.

    Each tree is grown on its own `samples` rows, drawn by `weights` times `oversampling`. The
    latter is importance sampling: it adds detail without bias, as it is divided out again. Since
    a tree sees few of the rows, a wrong label is outvoted by the rows around it.
    """
    features = np.ascontiguousarray(features, np.float32)
    random = np.random.default_rng(0)
    cumulative = np.cumsum(weights * oversampling, dtype=np.float64)
    votes = np.zeros(len(features), np.float32)
    for _ in range(trees):
        strata = (np.arange(samples) + random.random(samples)) / samples
        rows = np.searchsorted(cumulative[:-1], strata * cumulative[-1], side="right")
        unbiased = 1 / oversampling[rows].astype(np.float64)
        tree = _grow(features[rows], unbiased * labels[rows], unbiased, _LEAF, _TRIES, random)
        _add_votes(features, *tree, votes)
    return votes / trees


@njit(cache=True, nogil=True)
def _grow(
    features: np.ndarray,
    positive: np.ndarray,
    weights: np.ndarray,
    leaf: int,
    tries: int,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each node's feature, threshold, first child (0 at a leaf) and share of True labels.

    `positive` is each row's weight if its label is True, and else 0.
    """
    most = 2 * len(features)
    feature, child = np.zeros(most, np.uint32), np.zeros(most, np.uint32)
    threshold, share = np.zeros(most, np.float32), np.zeros(most, np.float32)
    members = [np.arange(len(features))]
    node = 0
    while node < len(members):
        rows = members[node]
        share[node] = positive[rows].sum() / weights[rows].sum()
        if len(rows) >= 2 * leaf and 1e-3 < share[node] < 1 - 1e-3:
            column, value = _best_split(features, positive, weights, rows, leaf, tries, random)
            if column >= 0:
                feature[node], threshold[node], child[node] = column, value, len(members)
                below = features[:, column][rows] < value
                members.append(rows[below])
                members.append(rows[~below])
        node += 1
    return feature[:node], threshold[:node], child[:node], share[:node]


@njit(cache=True, nogil=True)
def _best_split(
    features: np.ndarray,
    positive: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    leaf: int,
    tries: int,
    random: np.random.Generator,
) -> tuple[int, np.float32]:
    """Of a few random splits, the one with the purest sides. Column −1 if none divides the rows."""
    best, best_purity = (-1, np.float32(0)), -1.0
    for _ in range(tries):
        column = int(random.random() * features.shape[1])
        one, other = rows[int(random.random() * len(rows))], rows[int(random.random() * len(rows))]
        value = np.float32((features[one, column] + features[other, column]) / 2)
        sums = np.zeros((2, 3))
        for row in rows:
            side = int(features[row, column] < value)
            sums[side, 0] += positive[row]
            sums[side, 1] += weights[row]
            sums[side, 2] += 1
        if min(sums[0, 2], sums[1, 2]) > leaf // 2:
            purity = sums[0, 0] ** 2 / sums[0, 1] + sums[1, 0] ** 2 / sums[1, 1]
            if purity > best_purity:
                best, best_purity = (column, value), purity
    return best


@njit(cache=True, nogil=True)
def _add_votes(
    features: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    child: np.ndarray,
    share: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Add each row's leaf value. A batch descends a level at a time, to hide memory latency."""
    pending, nodes = np.empty(_BATCH, np.uint32), np.empty(_BATCH, np.uint32)
    for start in range(0, len(features), _BATCH):
        batch = features[start : start + _BATCH]
        for row in range(len(batch)):
            pending[row], nodes[row] = row, 0
        left = len(batch) if child[0] else 0
        while left:
            descending, left = left, 0
            for row in pending[:descending]:
                node = nodes[row]
                nodes[row] = child[node] + (batch[row, feature[node]] >= threshold[node])
                pending[left] = row
                left += child[nodes[row]] != 0
        for row in range(len(batch)):
            votes[start + row] += share[nodes[row]]
