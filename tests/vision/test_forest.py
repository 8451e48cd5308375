import numpy as np
import pytest

from motionmask.vision.default.forest import _add_votes, _grow, forest_vote

ROWS = 20_000
EVEN = np.ones(ROWS)


def test_wrong_labels_are_outvoted_and_the_same_way_each_time():
    random = np.random.default_rng(0)
    features = random.random((ROWS, 3))
    truth = np.hypot(features[:, 0] - 0.5, features[:, 1] - 0.5) < 0.3
    labels = truth ^ (random.random(ROWS) < 0.2)
    votes, again = (forest_vote(features, labels, EVEN, EVEN, trees=16, samples=1000) for _ in "ab")
    assert np.mean((votes > 0.5) == truth) > 0.94
    assert np.array_equal(votes, again)


def test_weights_move_the_vote_and_oversampling_does_not():
    features, labels = np.zeros((ROWS, 1)), np.arange(ROWS) < ROWS // 4
    tripled = np.where(labels, 3.0, 1.0)
    by_weight = forest_vote(features, labels, tripled, EVEN, trees=2, samples=600)
    by_oversampling = forest_vote(features, labels, EVEN, tripled, trees=2, samples=600)
    np.testing.assert_allclose(by_weight, 0.5, atol=0.01)
    np.testing.assert_allclose(by_oversampling, 0.25, atol=0.01)


@pytest.mark.parametrize("share_true", [0, 0.4])
def test_votes_equal_walking_each_row_down_the_tree(share_true):
    random = np.random.default_rng(0)
    features, labels = random.random((700, 3), np.float32), random.random(700) < share_true
    feature, threshold, child, share = tree = _grow(
        features, 1.0 * labels, EVEN[:700], 4, 2, random
    )

    def walk(row, node=0):
        if not child[node]:
            return share[node]
        return walk(row, child[node] + (row[feature[node]] >= threshold[node]))

    votes = np.ones(len(features), np.float32)
    _add_votes(features, *tree, votes)
    np.testing.assert_array_equal(votes, [1 + walk(row) for row in features])
