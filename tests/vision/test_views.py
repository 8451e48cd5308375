import numpy as np
import pytest

from motionmask.vision.best.carrying import carry
from motionmask.vision.best.views import (
    Outline,
    choose_sides,
    cut_out,
    paint,
    region,
    view_around,
)
from motionmask.vision.common.blobs import (
    deep_points,
    large_blobs,
    number_objects,
    touched,
    without_threads,
)
from motionmask.vision.common.boxes import bounding_box

SHAPE = (120, 200)


def square(x, y, side=20):
    mask = np.zeros(SHAPE, bool)
    mask[y : y + side, x : x + side] = True
    return mask


def view_of(mask, surround=0.1):
    return view_around(bounding_box(mask), SHAPE, side=112, surround=surround)


def outline_of(mask, certainty=4):
    view = view_of(mask)
    return Outline(view, certainty * (2 * cut_out(mask.astype(np.float32), view, 112) - 1))


@pytest.mark.parametrize("seed", range(20))
def test_a_view_lies_in_the_frame_and_holds_the_mask(seed):
    random = np.random.default_rng(seed)
    mask = square(*random.integers(0, 110, 2), random.integers(1, 90))
    view = view_of(mask)
    assert ((view >= 0) & (view <= SHAPE[::-1])).all()
    assert mask[region(view)].sum() == mask.sum()


def test_a_small_object_is_seen_from_close_unless_the_surround_is_large():
    assert np.ptp(view_of(square(20, 50)), axis=0).tolist() == [49, 49]
    assert view_of(square(20, 50), surround=100).tolist() == [[0, 0], [200, 120]]


@pytest.mark.parametrize(
    ("areas", "sides"),
    [
        ([], []),
        ([5], [448]),
        ([900, 1000], [448, 448]),
        ([100, 1000], [224, 448]),
        ([900, 1000, 900, 900, 900, 900], [224, 448, 224, 224, 224, 224]),
    ],
)
def test_only_the_largest_objects_get_the_full_side(areas, sides):
    assert choose_sides(areas, 448) == sides


def test_where_outlines_overlap_the_surer_one_has_the_pixel():
    first, second = square(40, 40, 30), square(60, 40, 30)
    score, numbers = paint([(200, outline_of(first)), (7, outline_of(second, 2))], SHAPE)
    assert np.array_equal(score > 0.5, first | second)
    assert numbers[55, [20, 50, 65, 80]].tolist() == [0, 200, 200, 7]


def test_a_mask_moves_as_one_though_the_flow_fails_at_its_outline():
    flow = np.float32([5, -2])[:, None, None] * square(43, 43, 24)
    assert np.array_equal(carry(square(40, 40, 30), [flow]), square(45, 38, 30))


def test_a_rope_is_left_off_its_object_but_kept_by_itself():
    rope, on_its_own = np.zeros((2, *square(10, 10).shape), bool)
    rope[15, 10:100], on_its_own[70, 10:100] = True, True
    kept = square(10, 10) | on_its_own
    assert np.array_equal(without_threads(kept | rope), kept)


def test_close_pieces_of_a_given_mask_are_one_object():
    numbers = number_objects(square(10, 10) | square(33, 10) | square(150, 80), most=12)
    assert numbers[[20, 20, 90], [20, 40, 160]].tolist() == [1, 1, 2]


def test_logits_return_to_where_they_were_cut_out():
    mask, view = square(70, 30, 31), np.array([[55, 20], [125, 75]])
    logits = 8 * cut_out(mask.astype(np.float32), view, 112) - 4
    assert np.array_equal(Outline(view, logits).score(SHAPE) > 0.5, mask)


def test_a_thin_part_that_the_logits_only_hint_at_comes_out():
    logits = np.full((56, 56), -8, np.float32)
    logits[20:40, 20:40], logits[5:20, 30] = 8, -1
    mask = Outline(np.array([[0, 0], [112, 112]]), logits).score(SHAPE) > 0.5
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
