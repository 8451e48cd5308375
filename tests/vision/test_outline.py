import numpy as np
import pytest
from clips import moving_square
from scenes import overlaps

from motionmask.vision.outline import refine_outline


def test_a_misplaced_outline_moves_to_the_edge():
    [image], [truth] = moving_square(1, 160, 120)
    coarse = np.roll(truth, (2, -2), axis=(0, 1))
    refined = refine_outline(coarse, image, band=8, colour_sigma=4) > 0.5
    before, after = overlaps(np.stack([coarse, refined]), truth[None])
    assert before < 0.85 < 0.95 < after


@pytest.mark.parametrize("label", [False, True])
def test_a_mask_without_an_outline_stays(label):
    [image], _ = moving_square(1, 33, 32)
    score = refine_outline(np.full((32, 33), label), image, band=8, colour_sigma=4)
    np.testing.assert_allclose(score, label, atol=1e-3)
