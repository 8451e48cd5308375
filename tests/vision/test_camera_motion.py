import numpy as np
import pytest
from scenes import Sprite, film, line

from motionmask.vision.camera import camera_flow, fit_camera, stands_still
from motionmask.vision.flow import estimate_flow
from motionmask.vision.motion import measure_motion, warp


@pytest.mark.parametrize("seed", range(4))
def test_the_fit_ignores_an_object_and_holds_at_another_size(seed):
    random = np.random.default_rng(seed)
    model = random.normal(0, [[0.05], [0.02], [0.02], [0.002], [0.002], [0.002]], (6, 2))
    flow = camera_flow(model, 60, 80) + random.normal(0, 0.05, (60, 80, 2))
    flow[10:50, 20:65] += (3, -2)
    fitted = fit_camera(flow, np.ones((60, 80)))
    np.testing.assert_allclose(
        camera_flow(fitted, 120, 160), camera_flow(model, 120, 160), atol=0.2
    )


@pytest.mark.parametrize("pan", [0, 3])
def test_the_pixels_tell_a_fixed_camera_from_a_pan(pan):
    image, other = film(2, pan=(pan, 0))[0].astype(np.float32)
    aligned = warp(other, np.full((120, 160, 2), (-3, 0), np.float32))
    assert stands_still(image, other, aligned) == (pan == 0)


def test_only_the_object_misfits_though_the_camera_pans_and_the_exposure_changes():
    (image, other), [[inside, _]] = film(2, Sprite(line((70, 60), (73, 59), 2)), pan=(2, 0))
    other = (other * 0.85).astype(np.uint8)
    flows = estimate_flow(image, other, method="dis"), estimate_flow(other, image, method="dis")
    motion = measure_motion(image, other, *flows, smoothness=6000, colour_sigma=4)
    np.testing.assert_allclose(np.median(motion.residual[inside], axis=0), (5, -1), atol=0.3)
    assert np.median(motion.misfit[inside]) > 0.7
    assert np.median(motion.misfit[~inside]) < 0.1
