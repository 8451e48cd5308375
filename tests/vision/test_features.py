import numpy as np

from motionmask.vision.common.painting import snap_to_edges
from motionmask.vision.hu.edges import edge_strength
from motionmask.vision.hu.features import describe_superpixels, mean_colours

HALVES = np.repeat([[0, 1]], 32, axis=0).repeat(20, axis=1).astype(np.uint16)


def painted(left, right):
    return np.array([left, right], np.uint8)[HALVES]


def test_colour_histograms_and_place():
    image = painted((255, 0, 51), (0, 0, 0))
    descriptors = describe_superpixels(image, HALVES, 3, bins=2, position=40)
    np.testing.assert_allclose(descriptors[0, :6], [0, 1, 1, 0, 0.8, 0.2], atol=1e-4)
    np.testing.assert_allclose(descriptors[:2, :12].sum(axis=1), 6, atol=1e-4)
    np.testing.assert_allclose(descriptors[:2, -2:], [[15.5, 9.5], [15.5, 29.5]], atol=1e-4)
    assert not descriptors[2, :12].any(), "a superpixel with no pixels has no colours"


def test_gradient_histograms_tell_stripes_apart():
    y, x = np.indices(HALVES.shape)
    stripes = (np.where(HALVES, y // 16, x // 10) % 2 * 255).astype(np.uint8)
    descriptors = describe_superpixels(np.dstack([stripes] * 3), HALVES, 2)
    assert descriptors[:, -8:-2].argmax(axis=1).tolist() == [0, 3]


def test_mean_colours_are_cielab():
    colours = mean_colours(painted((255, 255, 255), (255, 0, 0)), HALVES, 2)
    np.testing.assert_allclose(colours, [[100, 0, 0], [53, 80, 67]], atol=1)


def test_edges_lie_where_any_channel_changes():
    edges = edge_strength(painted((0, 90, 0), (0, 90, 200)))
    assert np.all(edges[:, 19:21] == 1)
    assert not edges[:, :15].any()


def test_an_outline_is_drawn_to_the_nearest_edge():
    score = HALVES.astype(np.float32)
    score[12:16, 18:20], score[20:24, 20:22] = 1, 0
    snapped = snap_to_edges(score, painted((0, 0, 0), (200, 200, 200)), radius=4)
    np.testing.assert_array_equal(snapped > 0.5, HALVES)
