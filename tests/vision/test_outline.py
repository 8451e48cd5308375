import numpy as np
import pytest
from clips import moving_square
from scenes import overlaps

from motionmask.vision.common.steadying import Neighbour
from motionmask.vision.corrections.redrawing import steady_outline
from motionmask.vision.default.outline import _bilateral_mean, _spiral, refine_outline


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


def test_the_bilateral_mean_equals_the_plain_formula():
    random = np.random.default_rng(0)
    lab = random.integers(0, 256, (9, 12, 3), np.uint8)
    inside, in_band = random.integers(0, 2, (9, 12), np.uint8), random.random((9, 12)) < 0.7
    offsets, expected = _spiral(6), inside.astype(float)
    for y, x in np.argwhere(in_band):
        samples = tuple((offsets + np.array([y, x])).clip(0, [8, 11]).T)
        squares = ((lab[samples].astype(float) - lab[y, x]) ** 2).sum(axis=1)
        expected[y, x] = np.average(inside[samples], weights=(squares + 40**2) ** -2)
    np.testing.assert_allclose(
        _bilateral_mean(lab, inside, in_band, offsets, 40), expected, atol=1e-5
    )


def test_steadying_removes_what_only_one_frame_has_and_ignores_frames_that_differ():
    image = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
    truth = np.zeros((60, 80), np.float32)
    truth[20:40, 30:50] = 1
    flawed = truth.copy()
    flawed[16:20, 30:40], flawed[36:40, 45:50] = 1, 0

    def path(step, picture):
        flow = np.float32([step, 0])[:, None, None] * np.ones_like(truth)
        moved = ((np.roll(each, n * step, axis=1) for each in (picture, truth)) for n in (1, 2))
        return [Neighbour(flow, *each) for each in moved]

    for shown, expected in (image, truth), (~image, flawed):
        steadied = steady_outline(flawed, image, [path(3, shown), path(-3, shown)])
        assert np.array_equal(steadied > 0.5, expected)
