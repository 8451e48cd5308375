import cv2
import numpy as np
import pytest
from scenes import photograph

from motionmask.vision.common.painting import guided_filter
from motionmask.vision.common.smoothing import Smoother

needs_contrib = pytest.mark.skipif(
    not hasattr(getattr(cv2, "ximgproc", None), "guidedFilter"), reason="compares with contrib"
)


@needs_contrib
@pytest.mark.parametrize(("smoothness", "sigma"), [(6000, 4), (10, 8), (100, 0.5)])
@pytest.mark.parametrize("shape", [(40, 61), (2, 3)])
def test_equals_opencvs_smoother(shape, smoothness, sigma):
    guide = photograph("coffee", 120)[: shape[0], : shape[1]].copy()
    values = np.random.default_rng(0).random(shape, np.float32)
    smooth = Smoother(guide, smoothness=smoothness, colour_sigma=sigma)(values)
    expected = cv2.ximgproc.fastGlobalSmootherFilter(guide, values, smoothness, sigma)
    np.testing.assert_allclose(smooth, expected, atol=1e-3)


@needs_contrib
@pytest.mark.parametrize("channels", [np.s_[..., 0], np.s_[...]], ids=["grey", "colour"])
def test_equals_opencvs_guided_filter(channels):
    guide = photograph("coffee", 120)[channels].copy()
    values = np.random.default_rng(0).random(guide.shape[:2], np.float32)
    expected = cv2.ximgproc.guidedFilter(guide, values, 4, 36)
    np.testing.assert_allclose(guided_filter(guide, values, 4, 36), expected, atol=1e-3)


def test_the_strongest_smoothing_keeps_a_constant():
    smooth = Smoother(np.zeros((50, 70, 3), np.uint8), smoothness=1e6, colour_sigma=4)
    np.testing.assert_allclose(smooth(np.ones((50, 70), np.float32)), 1, atol=1e-4)
