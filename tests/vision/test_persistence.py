import numpy as np
import pytest
from scipy.sparse import csgraph

from motionmask.vision.default.persistence import _components
from motionmask.vision.default.spacetime import link_matrix

COUNT = 40


@pytest.mark.parametrize("frame", range(3))
def test_a_frames_objects_are_scipys_connected_components(frame):
    random = np.random.default_rng(0)
    shape = 3, COUNT, 2
    links = link_matrix(random.integers(0, COUNT, shape), np.ones(shape), ahead=0)
    members = random.random(COUNT) < 0.5
    nodes = frame * COUNT + np.flatnonzero(members)
    parts, expected = csgraph.connected_components(links[nodes][:, nodes], directed=False)

    objects = _components(links.indptr[frame * COUNT :], links.indices, members)

    found = objects[members]
    assert 1 < parts < len(nodes)
    np.testing.assert_array_equal(found[:, None] == found, expected[:, None] == expected)
    assert not np.isin(objects[~members], found).any()
