import numpy as np
import pytest
from clips import moving_square, texture
from skimage.measure import label as label_parts

from motionmask.vision.common.regions import means
from motionmask.vision.common.slic import connect_labels, seed_grid, slic


@pytest.mark.parametrize("shape", [(32, 32), (33, 47), (32, 301), (211, 35)])
@pytest.mark.parametrize("size", [4, 14, 100])
def test_superpixels_are_connected_and_within_the_count(shape, size):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    for image in (noise, texture(*shape[::-1]), np.zeros_like(noise)):
        labels = slic(image, size=size)
        assert (labels.shape, labels.dtype) == (shape, np.uint16)
        assert labels.max() < np.prod(seed_grid(shape, size=size))
        assert label_parts(labels, background=-1, connectivity=1).max() == len(np.unique(labels))


def test_superpixels_follow_an_outline():
    frames, masks = moving_square(width=131, height=97)
    labels = slic(frames[3], size=20)
    inside = means(masks[3], labels, labels.max() + 1) > 0.5
    assert (inside[labels] != masks[3]).sum() < 0.03 * masks[3].sum()


def test_a_flat_frame_gets_even_superpixels():
    areas = np.bincount(slic(np.zeros((120, 160, 3), np.uint8), size=20).ravel())
    assert areas.max() < 2 * areas.min()


def test_the_count_follows_the_size_and_fits_the_labels():
    assert seed_grid((480, 854), size=14) == (34, 61)
    assert np.prod(seed_grid((4320, 7680), size=4)) < 2**16 - 1


def test_a_stray_part_joins_what_surrounds_it():
    whole = np.repeat([[0, 0, 0, 1, 1, 1]], 5, axis=0).astype(np.int32)
    strayed = whole.copy()
    strayed[2, 4] = 0
    np.testing.assert_array_equal(connect_labels(strayed, 2), whole)
