import numpy as np
import pytest
from scenes import Sprite, film, line

from motionmask.vision.camera.quadratic import camera_flow, fit_camera, median, stands_still
from motionmask.vision.common.flow import estimate_flow, warp
from motionmask.vision.default.motion import MotionMeter, _pixel_maps


@pytest.mark.parametrize("seed", range(4))
def test_the_fit_ignores_an_object_and_holds_at_another_size(seed):
    random = np.random.default_rng(seed)
    model = random.normal(0, [[0.05], [0.02], [0.02], [0.002], [0.002], [0.002]], (6, 2))
    flow = camera_flow(model, 60, 80) + random.normal(0, 0.05, (2, 60, 80))
    flow[:, 10:50, 20:65] += np.reshape([3, -2], (2, 1, 1))
    fitted = fit_camera(flow, np.ones((60, 80)))
    np.testing.assert_allclose(
        camera_flow(fitted, 120, 160), camera_flow(model, 120, 160), atol=0.2
    )


@pytest.mark.parametrize("pan", [0, 3])
def test_the_pixels_tell_a_fixed_camera_from_a_pan(pan):
    image, other = film(2, pan=(pan, 0))[0].astype(np.float32)
    aligned = warp(other, np.float32([-3, 0])[:, None, None] + np.zeros((120, 160), np.float32))
    assert stands_still(image, other, aligned) == (pan == 0)


def test_only_the_object_misfits_though_the_camera_pans_and_the_exposure_changes():
    (image, other), [[inside, _]] = film(2, Sprite(line((70, 60), (73, 59), 2)), pan=(2, 0))
    other = (other * 0.85).astype(np.uint8)
    flows = estimate_flow(image, other, method="dis"), estimate_flow(other, image, method="dis")
    motion = MotionMeter(image, smoothness=6000, colour_sigma=4).measure(other, *flows)
    np.testing.assert_allclose(np.median(motion.residual[:, inside], axis=1), (5, -1), atol=0.3)
    assert np.median(motion.misfit[inside]) > 0.7
    assert np.median(motion.misfit[~inside]) < 0.1


def test_the_cameras_flow_is_the_quadratic_that_the_store_describes():
    model = np.random.default_rng(0).normal(0, 0.1, (6, 2))
    y, x = (np.indices((30, 41)) - np.reshape([15, 20.5], (2, 1, 1))) / 20.5
    plain = 20.5 * np.tensordot(model.T, [x**0, x, y, x * x, x * y, y * y], 1)
    np.testing.assert_allclose(camera_flow(model, 30, 41), plain, atol=1e-5)


@pytest.mark.parametrize("count", [1, 6, 7])
def test_the_median_is_numpys(count):
    values = np.random.default_rng(0).random((3, count))
    np.testing.assert_allclose(median(values), np.median(values, axis=1))


def test_the_pixel_maps_equal_the_plain_formulas():
    random = np.random.default_rng(0)
    residual, camera = random.normal(0, 3, (2, 2, 9, 13)).astype(np.float32)
    round_trip, texture, camera_error, flow_error = planes = random.random((4, 9, 13), np.float32)
    y, x = np.rint(np.indices((9, 13)) + camera[::-1])
    in_view = np.isin(y, range(9)) & np.isin(x, range(13))
    reliability = 1 / (1 + (round_trip / (0.3 + 0.1 * np.hypot(*residual))) ** 2)
    weight = reliability * texture * in_view + 1e-4
    misfit = (camera_error - flow_error).clip(0) / (camera_error + 1) * in_view
    maps = _pixel_maps(residual, camera, *planes)
    np.testing.assert_allclose(maps, [reliability, weight, misfit], atol=1e-6)
