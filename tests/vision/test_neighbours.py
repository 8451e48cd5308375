import numpy as np
import pytest
from scipy.spatial.distance import cdist

from motionmask.vision.hu.neighbours import exact_neighbours, indexed_neighbours


def points(count, seed=0):
    return np.random.default_rng(seed).random((count, 6), np.float32)


@pytest.mark.parametrize(("queries", "candidates"), [(1, 7), (130, 65), (300, 2500)])
def test_exact_search_equals_sorting_all_distances(queries, candidates):
    queries, candidates = points(queries), points(candidates, seed=1)
    indices, distances = exact_neighbours(queries, candidates, count=7)
    table = cdist(queries, candidates, "sqeuclidean")
    np.testing.assert_allclose(distances, np.sort(table)[:, :7], atol=1e-5)
    np.testing.assert_allclose(distances, np.take_along_axis(table, indices, 1), atol=1e-5)


def test_missing_candidates_are_infinitely_far():
    _, distances = exact_neighbours(points(4), points(2), count=3)
    assert np.isinf(distances).tolist() == [[False, False, True]] * 4


@pytest.mark.slow
def test_the_index_is_nearly_exact_and_always_the_same():
    cloud = points(1500)
    indices, distances = indexed_neighbours(cloud, count=10)
    exact_indices, exact_distances = exact_neighbours(cloud, cloud, count=10)
    assert np.mean(indices == exact_indices) > 0.95
    assert np.mean(np.isclose(distances, exact_distances, atol=1e-5)) > 0.95
    np.testing.assert_array_equal(indexed_neighbours(cloud, count=10)[0], indices)
