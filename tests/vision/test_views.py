import numpy as np
import pytest

from motionmask.vision.learned.blobs import bounding_box, deep_points, large_blobs, touched
from motionmask.vision.learned.views import choose_views, cut_out, put_back, region

SHAPE = (120, 200)


def square(x, y, side=20):
    mask = np.zeros(SHAPE, bool)
    mask[y : y + side, x : x + side] = True
    return mask


def views_of(masks, **options):
    return choose_views(masks, **{"surround": 0.1, "reach": 2, "whole_when_lost": False} | options)


@pytest.mark.parametrize("seed", range(20))
def test_a_view_lies_in_the_frame_and_holds_the_mask(seed):
    random = np.random.default_rng(seed)
    masks = [square(*random.integers(0, 110, 2), random.integers(1, 90)) for _ in range(seed + 1)]
    for mask, view in zip(masks, views_of(masks), strict=True):
        assert 0 <= view[0] < view[2] <= SHAPE[1]
        assert 0 <= view[1] < view[3] <= SHAPE[0]
        assert mask[region(view)].sum() == mask.sum()


def test_a_small_object_is_seen_from_close():
    views = views_of([square(20 + 2 * t, 50) for t in range(30)])
    assert (views[:, 2:] - views[:, :2]).max() == 48


def test_frames_far_from_any_motion_have_no_view_or_the_whole_frame():
    masks = [square(40, 40) if t == 5 else np.zeros(SHAPE, bool) for t in range(10)]
    assert np.flatnonzero(views_of(masks).any(axis=1)).tolist() == [3, 4, 5, 6, 7]
    assert views_of(masks, whole_when_lost=True)[0].tolist() == [0, 0, 200, 120]
    assert not views_of(masks[:3]).any()


def test_logits_return_to_where_they_were_cut_out():
    mask, view = square(70, 30, 31), np.array([55, 20, 125, 75])
    logits = 8 * cut_out(mask.astype(np.float32), view, 112) - 4
    assert np.array_equal(put_back(logits, view, SHAPE) > 0.5, mask)


def test_a_thin_part_that_the_logits_only_hint_at_comes_out():
    logits = np.full((56, 56), -8, np.float32)
    logits[20:40, 20:40], logits[5:20, 30] = 8, -1
    mask = put_back(logits, np.array([0, 0, 112, 112]), SHAPE) > 0.5
    assert mask[12:28, 60:62].all()
    assert not mask[:38, :58].any()


def test_blobs_come_largest_first_and_are_touched_whole():
    small, large, speck = square(0, 0, 10), square(50, 50, 30), square(150, 5, 2)
    found = large_blobs(small | large | speck, 5)
    assert np.array_equal(found, [large, small])
    assert np.array_equal(touched(small | large, square(75, 75)), large)
    assert bounding_box(large).tolist() == [[50, 50], [80, 80]]


def test_deep_points_reach_every_large_part():
    parts = square(10, 10, 40), square(120, 60, 30)
    x, y = deep_points(parts[0] | parts[1], 4).astype(int).T
    assert (parts[0] | parts[1])[y, x].all()
    assert all(part[y, x].any() for part in parts)
