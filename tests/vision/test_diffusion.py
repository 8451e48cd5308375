import numpy as np
import pytest

from motionmask.vision.hu.diffusion import diffuse, follow, stretch
from motionmask.vision.hu.graph import (
    Graph,
    identity,
    spatial_matrix,
    temporal_matrix,
    visual_matrix,
)

FRAMES, COUNT = 5, 4
NODES = FRAMES * COUNT
FREE = np.full((FRAMES, COUNT), np.nan, np.float32)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def graph(rng):
    partners = rng.integers(0, NODES, (3, NODES, 3))
    weights, colours = rng.random((2, NODES, 3), np.float32)
    return Graph(
        temporal_matrix(partners[0], weights, colours, sigma=1),
        spatial_matrix(partners[1], weights[:, 0], colours, sigma=1),
        visual_matrix(partners[2], weights, sigma=1),
    )


def test_diffusion_is_a_power_of_the_row_stochastic_product(graph, rng):
    product = (graph.temporal @ graph.spatial @ graph.visual).toarray()
    np.testing.assert_allclose(product.sum(axis=1), 1, rtol=1e-5)
    seed = rng.random(FREE.shape, np.float32)
    expected = np.linalg.matrix_power(product, 3) @ seed.ravel()
    np.testing.assert_allclose(diffuse(graph, seed, FREE, iterations=3).ravel(), expected, 1e-5)


def test_long_range_weights_fall_with_distance_and_stay_in_the_graph():
    neighbours = np.array([[1, 2, 3], [-1, 3, 1], [2, 2, 2]])
    visual = visual_matrix(neighbours, np.float32([[1, 2, 3]] * 3), sigma=0.5).toarray()
    assert visual[0, 1] / visual[0, 2] == pytest.approx(np.e)
    assert visual[1] == pytest.approx([1, 0, 0], abs=0.01)


def test_fixed_frames_keep_their_labels_and_spread_them(graph):
    fixed = FREE.copy()
    fixed[2] = 1
    score = diffuse(graph, np.zeros_like(fixed), fixed, iterations=100)
    assert np.all(score[2] == 1)
    assert score.min() > 0.9


def test_faint_scores_are_not_stretched_into_an_object():
    scores = np.float32([[0.2, 0, 0], [0.02, 0, 0], [0, 0, 0], [0.6, 0.6, 0.6]])
    assert stretch(scores, np.ones(scores.shape))[:, 0] == pytest.approx([1, 0.2, 0, 0])


def test_one_bright_superpixel_does_not_dim_the_object():
    scores = np.float32([[0.7] + [0.4] * 100 + [0] * 200])
    assert stretch(scores, np.ones(scores.shape))[0, 1] > 0.85


def test_a_given_mask_is_followed_both_ways_against_the_motion():
    successors = np.arange(NODES)[:, None] + COUNT
    colours = np.zeros((NODES, 3), np.float32)
    temporal = temporal_matrix(successors, np.ones((NODES, 1), np.float32), colours, sigma=1)
    fixed, moving = FREE.copy(), np.zeros_like(FREE)
    fixed[2], moving[:, 3] = [1, 0, 0, 0], 1
    score = follow(Graph(temporal, identity(NODES), identity(NODES)), fixed, moving, weight=0.9)
    np.testing.assert_allclose(score, [fixed[2]] * FRAMES, atol=0.01)
