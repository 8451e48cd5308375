import cv2
import numpy as np

from motionmask.vision.default.looks import link, outer_edge


def test_the_outer_edge_is_the_rim_of_each_part_and_not_that_of_a_logo():
    area = np.ones((40, 60), bool)
    area[:20, 25:35] = False
    rim = np.ones_like(area)
    rim[1:-1, 1:-1] = False
    assert np.array_equal(outer_edge(area), rim & area)

    dishes = np.zeros((40, 90), np.uint8)
    for centre in (20, 70):
        cv2.circle(dishes, (centre, 20), 15, 1, -1)
    edge = outer_edge(dishes > 0)
    assert edge[20, [5, 35, 55, 85]].all()
    assert not edge[12:29, 12:29].any()


def test_only_flow_that_the_flow_back_confirms_links_superpixels():
    labels = np.tile(np.arange(48, dtype=np.uint16) // 8, (16, 1))
    flow = np.zeros((2, 16, 48), np.float32)
    flow[0] = 8
    back = -flow
    back[0, :, 24:32] = 0

    found = link(labels, labels, flow, back, 6)

    assert found["target"][:5, 0].tolist() == [1, 2, 3, 4, 5]
    np.testing.assert_allclose(found["share"][:, 0], [1, 1, 0, 1, 1, 0], atol=0.01)
    np.testing.assert_allclose(found["shift"], [(8, 0)] * 6, atol=0.01)
