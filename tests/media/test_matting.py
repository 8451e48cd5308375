import cv2
import numpy as np
import pytest
from clips import texture

from motionmask.vision.common.matting import matte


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
