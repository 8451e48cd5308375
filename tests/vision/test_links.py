import numpy as np

from motionmask.vision.common import regions
from motionmask.vision.hu.links import flow_confidence, openness, spatial_partners, temporal_links

GRID = np.arange(9, dtype=np.uint16).reshape(3, 3).repeat(8, axis=0).repeat(8, axis=1)


def shift(x):
    return np.stack([np.full(GRID.shape, x, np.float32), np.zeros(GRID.shape, np.float32)])


def test_confidence_looks_where_the_pixel_lands():
    back = shift(-8)
    back[0, :, 16:] = -6
    confidence = flow_confidence(shift(8), back, sigma=2)
    np.testing.assert_allclose(confidence[:, :8], 1)
    np.testing.assert_allclose(confidence[:, 8:], np.exp(-4 / 2), rtol=1e-6)


def test_temporal_links_follow_the_flow():
    links = temporal_links(GRID, GRID, shift(4), shift(-4), 9, sigma=1).toarray()
    np.testing.assert_allclose(links, np.kron(np.eye(3), np.eye(3) + np.eye(3, k=1)) / 2)


def test_temporal_links_weaken_as_the_flows_disagree():
    links = temporal_links(GRID, GRID, shift(0), shift(0.5), 9, sigma=0.25).toarray()
    np.testing.assert_allclose(links, np.eye(9) / np.e, rtol=1e-5)


def test_edges_close_a_superpixel():
    edges = np.zeros(GRID.shape, np.float32)
    edges[:4, :8], edges[:8, 8:16] = 1, 1
    free = openness(edges, GRID, 9, steepness=50, threshold=0.5)
    np.testing.assert_allclose(free[:3], [0.5, 0, 1], atol=1e-6)


def test_spatial_partners_are_close_and_not_empty():
    partners = spatial_partners(regions.centres(GRID, 10), regions.areas(GRID, 10), most=8)
    assert set(partners[4]) == {0, 1, 2, 3, 5, 6, 7, 8}
    assert set(partners[0]) == {0, 1, 3, 4}
    assert set(partners[9]) == {9}
