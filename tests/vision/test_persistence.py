import numpy as np
import pytest
from scipy.sparse import csgraph

from motionmask.vision.default.persistence import _components, without_doubtful
from motionmask.vision.default.spacetime import SuperpixelGraph, link_matrix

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


def test_an_object_is_judged_whole_by_its_best_stretch():
    """Three superpixels that stay apart: sure for a while, sure for a moment, and never sure."""
    areas = np.full((60, 3), 10, np.float32)
    own = np.broadcast_to(np.arange(3)[:, None], (60, 3, 1))
    links = [link_matrix(own, np.ones(own.shape), ahead=ahead) for ahead in (0, 1, -1)]
    graph = SuperpixelGraph(np.ones((60, 3, 8)), np.ones((60, 3, 2)), areas, *links)
    belief = np.tile(np.float32([0.05, 0.05, 0.3]), (60, 1))
    belief[20:40, 0] = belief[20:23, 1] = 1

    assert (without_doubtful(graph, areas > 0, belief, 0.5) == [True, False, False]).all()
