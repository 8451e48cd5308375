import numpy as np

from motionmask.vision.forest import forest_vote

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


def test_weights_move_the_vote_and_interest_does_not():
    features, labels = np.zeros((ROWS, 1)), np.arange(ROWS) < ROWS // 4
    tripled = np.where(labels, 3.0, 1.0)
    by_weight = forest_vote(features, labels, tripled, EVEN, trees=2, samples=600)
    by_interest = forest_vote(features, labels, EVEN, tripled, trees=2, samples=600)
    np.testing.assert_allclose(by_weight, 0.5, atol=0.01)
    np.testing.assert_allclose(by_interest, 0.25, atol=0.01)
