import cv2
import numpy as np
import pytest
from scenes import photograph

from motionmask.vision.fixed.background import Background
from motionmask.vision.fixed.comparison import Comparison, Occupancy
from motionmask.vision.fixed.subtraction import score_pixels


@pytest.mark.parametrize(("twig_noise", "found"), [(1, True), (14, False)])
def test_a_speck_beside_a_restless_twig_of_its_colour_is_that_twig(twig_noise, found):
    scene = cv2.GaussianBlur(photograph("rocket", 160), (0, 0), 6) // 4 + 150
    scene[40:60, 60:63] = 30
    noise = np.ones((*scene.shape[:2], 2), np.float32)
    noise[40:60, 58:64] = twig_noise
    image = scene.copy()
    image[48:52, 68:72] = 30
    frame = Comparison.of(image, Background(scene, noise), np.eye(3), 0 * noise[..., 0])

    score = score_pixels(frame, Occupancy.of([frame]), bias=0, free=True)

    assert (score > 0.5).any() == found
