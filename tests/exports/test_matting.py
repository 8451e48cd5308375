import cv2
import numpy as np
import pytest
from clips import texture
from scipy import ndimage

from motionmask.vision.common.matting import adjust, matte, solidify, steady


def scene(scale):
    """A disc with a soft rim, and a mask of it that is two working pixels off."""
    y, x = np.mgrid[: 80 * scale, : 100 * scale] / scale
    alpha = np.clip((25 - np.hypot(y - 40, x - 50)) / 2 + 0.5, 0, 1)
    size = alpha.shape[::-1]
    front = texture(*size, low=(200, 60, 20), high=(240, 100, 60))
    back = texture(*size, seed=1, low=(10, 130, 150), high=(50, 170, 190))
    image = (alpha[..., None] * front + (1 - alpha[..., None]) * back).astype(np.uint8)
    return image, np.hypot(y - 40, x - 52) < 25, alpha, front


@pytest.mark.parametrize("scale", [1, 4])
def test_alpha_follows_the_pictures_edge(scale):
    image, mask, truth, _ = scene(scale)
    alpha, _ = matte(image, mask, reach=3 * scale)
    feathered = cv2.GaussianBlur(mask.astype(float), (0, 0), scale)
    assert np.abs(alpha / 255 - truth).sum() < 0.4 * np.abs(feathered - truth).sum()


def test_the_rim_loses_the_backgrounds_tint():
    image, _, truth, front = scene(1)
    _, colours = matte(image, truth > 0.5)
    rim = (truth > 0.2) & (truth < 0.8)
    before, after = (
        np.abs(picture - front.astype(int))[rim].mean() for picture in (image, colours)
    )
    assert after < before / 3


def test_without_an_edge_the_mask_is_only_feathered():
    mask = scene(1)[1]
    alpha, _ = matte(np.full((*mask.shape, 3), 90, np.uint8), mask)
    assert ((alpha > 127) != mask).sum() < 8
    assert len(np.unique(alpha)) > 10


def test_thin_parts_survive():
    mask = np.zeros((40, 40), bool)
    mask[:, 20:22] = True
    alpha, _ = matte(np.where(mask[..., None], (250, 20, 20), (20, 20, 200)).astype(np.uint8), mask)
    assert np.array_equal(alpha > 127, mask)


@pytest.mark.parametrize("value", [False, True])
@pytest.mark.parametrize("size", [(1, 1), (31, 17)])
def test_empty_and_full_masks_stay_so(value, size):
    image = texture(*size)
    alpha, colours = matte(image, np.full(size[::-1], value))
    assert (alpha == 255 * value).all()
    assert np.array_equal(colours, image)


def test_the_inside_is_opaque_though_it_has_the_backgrounds_colour_and_a_pinhole():
    image, _, truth, _ = scene(1)
    mask = truth > 0.5
    image[16:30, 49:51] = image[0, 0]
    leaky = mask.copy()
    leaky[40:43, 50:53] = False
    alpha, _ = matte(image, leaky)
    inside = ndimage.distance_transform_edt(mask) >= 3

    assert alpha[inside & leaky].min() < 200
    assert solidify(alpha, leaky)[inside].min() == 255


def test_steadying_follows_the_motion():
    image, _, truth, _ = scene(1)
    alpha = np.rint(truth * 255).astype(np.uint8)
    others = [(np.roll(image, by, 1), np.roll(alpha, by, 1)) for by in (-8, -4, 4, 8)]
    dented = alpha.copy()
    dented[30:50, 70:] = 0

    steadied = steady(image, dented, others)

    assert ((steadied > 127) != (alpha > 127)).sum() < 0.2 * (dented != alpha).sum()


def test_a_small_fast_object_is_not_averaged_away():
    frames = []
    for left in range(10, 110, 20):
        image, alpha = texture(120, 40, low=80, high=120), np.zeros((40, 120), np.uint8)
        image[18:22, left : left + 4] += 50
        alpha[18:22, left : left + 4] = 255
        frames.append((image, alpha))
    image, alpha = frames.pop(2)

    found = solidify(steady(image, alpha, frames), alpha > 0)
    assert found[19:21, 51:53].min() > 230
    assert found.sum() == pytest.approx(alpha.sum(), rel=0.2)


@pytest.mark.parametrize("choke", [-4, -0.5, 1.5, 6])
def test_choke_moves_the_edge_by_so_many_pixels(choke):
    alpha = np.rint(scene(1)[2] * 255).astype(np.uint8)
    radius = np.sqrt(adjust(alpha, choke=choke).sum() / 255 / np.pi)
    assert radius == pytest.approx(25 - choke, abs=0.3)


def test_feather_softens_so_many_pixels_to_each_side():
    alpha = np.zeros((9, 40), np.uint8)
    alpha[:, 20:] = 255
    row = adjust(alpha, feather=5)[4]
    assert np.flatnonzero((row > 0) & (row < 255)).tolist() == list(range(15, 25))
