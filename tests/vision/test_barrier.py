import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from motionmask.vision.hu.barrier import barrier_distance


def by_trying_every_path(field):
    _, height, width = field.shape
    weights = np.zeros((height * width, height * width))
    for y, x in np.ndindex(height, width):
        for v, u in [(y + 1, x), (y, x + 1)]:
            if v < height and u < width:
                weights[y * width + x, v * width + u] = abs(field[:, y, x] - field[:, v, u]).max()
    tree = minimum_spanning_tree(sparse.csr_array(weights))
    weights += weights.T
    inside = np.pad(np.ones((height - 2, width - 2), bool), 1).ravel()
    lowest = np.where(inside, np.inf, 0)
    for start in np.flatnonzero(~inside):
        order, previous = breadth_first_order(tree, start, directed=False)
        met = {start: []}
        for pixel in order[1:]:
            met[pixel] = [*met[previous[pixel]], weights[previous[pixel], pixel]]
            lowest[pixel] = min(lowest[pixel], np.ptp(met[pixel]))
    return lowest.reshape(height, width)


@pytest.mark.parametrize("seed", range(30))
def test_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    field = rng.normal(size=(2, *rng.integers(3, 13, 2))).astype(np.float32)
    np.testing.assert_allclose(barrier_distance(field), by_trying_every_path(field), atol=1e-6)


def test_an_island_is_as_far_as_its_step_and_a_ramp_is_no_barrier():
    field = np.zeros((2, 20, 31), np.float32)
    field[0] = np.arange(31) / 4 + np.arange(20)[:, None] / 4
    field[1, 6:12, 10:20] = 5
    distance = barrier_distance(field)
    assert np.median(distance[6:12, 10:20]) == 5 - 1 / 4
    distance[6:12, 10:20] = 0
    assert not distance.any()
