import numpy as np
import pytest
from skimage.measure import label

from motionmask.vision.common import regions
from motionmask.vision.common.slic import seed_grid
from motionmask.vision.common.turbopixels import turbopixels


@pytest.mark.parametrize(("shape", "size"), [((32, 32), 4), ((33, 201), 14), ((97, 35), 100)])
@pytest.mark.parametrize("contrast", [1, 256])
def test_every_seed_grows_into_one_connected_superpixel(shape, size, contrast):
    image = np.random.default_rng(0).integers(contrast, size=(*shape, 3), dtype=np.uint8)
    labels = turbopixels(image, size=size)
    count = np.prod(seed_grid(shape, size=size))
    assert np.array_equal(np.unique(labels), np.arange(count))
    assert label(labels, background=-1, connectivity=1).max() == count


def test_a_flat_image_is_shared_evenly():
    areas = np.bincount(turbopixels(np.zeros((120, 160, 3), np.uint8), size=40).ravel())
    assert areas.max() < 1.3 * areas.min()


def test_fronts_meet_at_an_edge_between_colours_of_one_brightness():
    y, x = np.mgrid[:120, :160]
    disk = np.hypot(y - 57, x - 83) < 37
    image = np.where(disk[..., None], [200, 70, 70], [70, 136, 70]).astype(np.uint8)
    labels = turbopixels(image, size=30)
    painted = (regions.means(disk, labels, labels.max() + 1) > 0.5)[labels]
    assert (painted & disk).sum() / (painted | disk).sum() > 0.96
