import numpy as np
import pytest
from scipy import sparse

from motionmask.vision.common import regions

COUNT = 7  # The last superpixel is empty.


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def labels(rng):
    return rng.integers(0, COUNT - 1, (9, 6)).repeat(2, axis=1).astype(np.uint16)


def test_sums_equal_plain_ones(labels, rng):
    values = rng.random((*labels.shape, 3))
    members = [labels == label for label in range(COUNT - 1)]
    assert regions.areas(labels, COUNT).tolist() == [*(m.sum() for m in members), 0]
    centres = [*(np.argwhere(m).mean(axis=0) for m in members), [0, 0]]
    np.testing.assert_allclose(regions.centres(labels, COUNT), centres, rtol=1e-6)
    means = np.array([*(values[m].mean(axis=0) for m in members), [0, 0, 0]])
    np.testing.assert_allclose(regions.means(values, labels, COUNT), means, rtol=1e-6)
    np.testing.assert_allclose(regions.means(values[..., 0], labels, COUNT), means[:, 0], rtol=1e-6)


def test_adjacency_measures_shared_outlines():
    lengths = regions.adjacency(np.array([[0, 0, 1], [2, 2, 1]], np.uint16), 3)
    assert lengths.toarray().tolist() == [[0, 1, 2], [1, 0, 1], [2, 1, 0]]


def test_flow_overlap_equals_following_each_pixel(labels, rng):
    other = rng.permutation(labels)
    flow = rng.normal(0, 2, (2, *labels.shape)).astype(np.float32)
    weights = rng.random(labels.shape, np.float32)
    expected = np.zeros((COUNT, COUNT))
    for y, x in np.ndindex(labels.shape):
        v, u = round(y + flow[1, y, x]), round(x + flow[0, y, x])
        if 0 <= v < labels.shape[0] and 0 <= u < labels.shape[1]:
            expected[labels[y, x], other[v, u]] += weights[y, x]
    overlap = regions.flow_overlap(labels, other, flow, COUNT, weights=weights)
    np.testing.assert_allclose(overlap.toarray(), expected, rtol=1e-5)


def test_strongest_per_row_sorts_cuts_and_pads():
    matrix = sparse.csr_array([[1, 3, 2], [0, 0, 0], [0, 0, 4]])
    columns, values = regions.strongest_per_row(matrix, 2)
    assert columns.tolist() == [[1, 2], [0, 0], [2, 0]]
    assert values.tolist() == [[3, 2], [0, 0], [4, 0]]


def test_adjacency_equals_comparing_each_two_pixels(labels):
    expected = np.zeros((COUNT, COUNT))
    for grid in (labels, labels.T):
        np.add.at(expected, (grid[:-1], grid[1:]), grid[:-1] != grid[1:])
    lengths = regions.adjacency(labels, COUNT)
    assert lengths.has_canonical_format
    np.testing.assert_array_equal(lengths.toarray(), expected + expected.T)


def test_strongest_per_row_equals_a_stable_sort(rng):
    dense = rng.integers(0, 4, (30, 8))
    columns, values = regions.strongest_per_row(sparse.csr_array(dense), 5)
    np.testing.assert_array_equal(values, -np.sort(-dense)[:, :5])
    np.testing.assert_array_equal(columns, np.argsort(-dense, stable=True)[:, :5] * (values > 0))
