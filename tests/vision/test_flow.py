import cv2
import numpy as np
import pytest
from clips import moving_square, texture
from scenes import Sprite, film

from motionmask.errors import UsageError
from motionmask.vision.common.flow import (
    estimate_flow,
    estimate_flow_within,
    halve,
    halve_flow,
    resize_flow,
)

METHODS = ["smoothed-dis", "dis"]
needs_contrib = pytest.mark.skipif(
    not hasattr(getattr(cv2, "optflow", None), "createOptFlow_DeepFlow"),
    reason="needs OpenCV's contrib build",
)


@pytest.mark.parametrize(
    ("method", "width", "height"),
    [
        *((method, 65, 47) for method in METHODS),
        pytest.param("deepflow", 65, 47, marks=needs_contrib),
        ("smoothed-dis", 32, 32),
        ("dis", 203, 161),
        ("smoothed-dis", 203, 161),
    ],
)
def test_finds_a_shift_in_the_frames_own_pixels(method, width, height):
    scene = texture(width + 2, height + 1)
    flow = estimate_flow(scene[:-1, 2:], scene[1:, :-2], method=method, halve_from=160)
    assert flow.shape == (2, height, width)
    np.testing.assert_allclose(np.median(flow, axis=(1, 2)), [2, -1], atol=0.15)


@pytest.mark.parametrize("method", [*METHODS, pytest.param("deepflow", marks=needs_contrib)])
def test_flat_frames_do_not_move(method):
    flat = np.full((33, 40, 3), 90, np.uint8)
    np.testing.assert_allclose(estimate_flow(flat, flat + 1, method=method), 0, atol=1e-3)


def test_deepflow_says_how_to_get_the_contrib_build(monkeypatch):
    monkeypatch.delattr(cv2, "optflow", raising=False)
    with pytest.raises(UsageError, match=r"pip install .*opencv-contrib"):
        estimate_flow(*moving_square(2)[0], method="deepflow")


def test_smoothing_sharpens_the_outline_of_motion():
    frames, masks = moving_square(count=18)
    truth = masks[0] * (masks[1].argmax() - masks[0].argmax())
    errors = {m: abs(estimate_flow(*frames[:2], method=m)[0] - truth).mean() for m in METHODS}
    assert errors["smoothed-dis"] < errors["dis"]


def test_resizing_scales_each_component_with_its_axis():
    resized = resize_flow(np.ones((2, 10, 20)), (30, 10))
    assert resized.shape == (2, 30, 10)
    np.testing.assert_allclose(resized.mean(axis=(1, 2)), [0.5, 3])


@pytest.mark.parametrize("size", [(96, 64), (97, 65)])
def test_halving_gives_back_the_flow_that_dis_found_at_half_size(size):
    frames, _ = moving_square(8, *size)
    found = estimate_flow(*map(halve, frames[:2]), method="dis")
    enlarged = estimate_flow(*frames[:2], method="dis", halve_from=64)
    assert np.ptp(found) > 1
    np.testing.assert_allclose(halve_flow(enlarged), found, atol=1 / 64)


@pytest.mark.parametrize("halve_from", [64, 1000])
def test_flow_within_a_box_finds_what_moves_there_and_is_zero_far_from_it(halve_from):
    (first, second), [truth] = film(2, Sprite([(51, 41), (55, 43)]), size=(320, 240))
    flow = estimate_flow_within(
        first, second, np.array([[31, 25], [75, 59]]), method="dis", halve_from=halve_from
    )

    assert np.median(flow[:, truth[0]], axis=1) == pytest.approx([4, 2], abs=0.3)
    assert not flow[:, 120:].any()
