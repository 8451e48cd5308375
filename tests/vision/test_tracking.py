import numpy as np
import pytest
from figures import BLUE, GREEN, RED, Figure, draw, ids_by_figure, walk
from PIL import Image

from motionmask.media.formats.names import list_images
from motionmask.media.search import find_sources
from motionmask.media.sources import decode
from motionmask.vision.common.flow import estimate_flow
from motionmask.vision.tracking.cells import Cells, paint
from motionmask.vision.tracking.linking import link


def label(footage, **options):
    """The painted ids, from each frame's mask, image and flow."""
    cells = [Cells.of(*frame) for frame in footage]
    ids = link(cells, **{"gap": 0.3, "memory": 100} | options)
    return np.array([paint(f[0], *rest) for f, *rest in zip(footage, cells, ids, strict=True)])


def follow(*figures, hidden=np.s_[:0], size=(200, 80), numbered=None, **options):
    """Each figure's ids. `hidden` is the part of (frame, y, x) that the masks lack.

    `numbered` turns the figures' true numbers into a model's.
    """
    truth, images, flows = map(np.array, zip(*draw(figures, size), strict=True))
    truth[hidden] = 0
    numbers = [np.uint8(numbered(truth) * (truth > 0))] if numbered else []
    ids = label(list(zip(truth, images, flows, *numbers, strict=True)), **options)
    assert not ids[truth == 0].any()
    found = ids_by_figure(ids, truth)
    assert set(np.unique(ids)) - {0} == set().union(*found) - {0}, "an id is on no figure"
    return found


@pytest.mark.parametrize("colour", [BLUE, RED])
def test_objects_keep_their_ids_through_a_crossing(colour):
    first = Figure(walk((5, 20), (40, 4)), (24, 24))
    second = Figure(walk((170, 30), (40, -4)), colour=colour)
    assert follow(first, second) == [{1}, {2}]


def test_two_that_never_part_are_two_if_a_model_tells_them_apart():
    pair = Figure(walk((5, 20), (30, 3))), Figure(walk((25, 20), (30, 3)))
    assert follow(*pair) == [{1}, {1}]
    assert follow(*pair, numbered=lambda truth: truth) == [{1}, {2}]


def test_ids_last_where_a_model_starts_its_numbers_anew():
    pair = Figure(walk((5, 20), (30, 3))), Figure(walk((25, 20), (30, 3)))
    later = (np.arange(30) >= 15)[:, None, None]
    assert follow(*pair, numbered=lambda t: np.where(later, 3 - t, t)) == [{1}, {2}]


def test_objects_that_meet_and_turn_back_keep_their_ids():
    first = Figure(walk((10, 20), (20, 4), (20, -4)))
    second = Figure(walk((175, 22), (20, -4), (20, 4)), colour=BLUE)
    assert follow(first, second) == [{1}, {2}]


def test_an_object_that_passes_behind_a_larger_one_keeps_its_id():
    small = Figure(walk((5, 30), (45, 4)), (14, 14))
    large = Figure(walk((110, 15), (45, -1)), (44, 44), BLUE)
    assert follow(small, large) == [{2}, {1}]


def test_objects_that_arrive_apart_and_then_stay_together_are_two():
    parked = Figure([(60, 20)] * 80, (40, 40))
    driver = Figure(walk((135, 24), (10, -4), (70, 0)), (24, 30), BLUE)
    assert follow(parked, driver) == [{1}, {2}]


def test_an_object_that_is_hidden_for_a_while_keeps_its_id():
    assert follow(Figure(walk((5, 20), (40, 4))), hidden=np.s_[10:25]) == [{1}]


@pytest.mark.parametrize(("memory", "ids"), [(100, {1}), (30, {1, 2})])
def test_an_object_that_stops_and_leaves_the_mask_is_remembered(memory, ids):
    figure = Figure(walk((5, 20), (25, 3), (60, 0), (25, 3)))
    assert follow(figure, hidden=np.s_[26:85], memory=memory) == [ids]


@pytest.mark.parametrize(("colour", "ids"), [(RED, {1}), (BLUE, {2})])
def test_an_object_that_turns_back_under_cover_is_known_by_its_looks(colour, ids):
    going = Figure(walk((80, 30), (20, 4)) + [(-99, 30)] * 50, (10, 10), RED)
    back = Figure([(-99, 30)] * 50 + walk((90, 30), (20, -3)), (10, 10), colour)
    assert follow(going, back) == [{1}, ids]


def test_a_later_object_gets_an_id_of_its_own():
    leaving = Figure(walk((150, 20), (50, 5)))
    coming_back = Figure(walk((300, 20), (50, -5)))
    assert follow(leaving, coming_back) == [{1}, {2}]


@pytest.mark.parametrize("colour", [BLUE, RED])
def test_two_that_go_together_and_then_part_are_two_throughout(colour):
    ahead = Figure(walk((18, 20), (40, 2), (20, 4)), (14, 36))
    behind = Figure(walk((5, 22), (40, 2), (20, -1)), (14, 36), colour)
    assert follow(behind, ahead) in ([{1}, {2}], [{2}, {1}])


def test_upright_figures_that_hold_hands_and_come_closer_are_two():
    left, right = (Figure([(x, 5 + t // 2) for t in range(40)], (16, 44)) for x in (60, 82))
    hands = Figure([(76, 25 + t // 2) for t in range(40)], (6, 4))
    first, second, _ = follow(left, right, hands)
    assert sorted([*first, *second]) == [1, 2]


def test_cars_close_behind_each_other_are_two():
    cars = [Figure([(80, top + t) for t in range(70)], (24, 20)) for top in (0, 24)]
    assert follow(*cars, size=(200, 120)) == [{1}, {2}]


def test_a_small_piece_close_by_belongs_to_the_object():
    body, foot = Figure(walk((5, 10), (20, 4)), (30, 30)), Figure(walk((10, 43), (20, 4)), (9, 9))
    assert follow(body, foot) == [{1}, {1}]


def test_a_pole_does_not_cut_an_object_in_two():
    assert follow(Figure(walk((5, 20), (65, 2)), (60, 24)), hidden=np.s_[:, :, 98:104]) == [{1}]


def test_a_shape_with_two_humps_is_one_object():
    hull = Figure(walk((5, 50), (40, 3)), (70, 10))
    rowers = [Figure(walk((left, 30), (40, 3)), (10, 20), BLUE) for left in (15, 55)]
    assert follow(hull, *rowers) == [{1}] * 3


def test_specks_and_flickers_get_no_id_but_a_small_mover_does():
    speck = Figure([(20, 5)] * 60, (4, 4))
    flicker = Figure([(100, 5) if t % 10 < 2 else None for t in range(60)], (16, 16), GREEN)
    insect = Figure(walk((10, 65), (60, 2)), (3, 3))
    assert follow(speck, flicker, insect) == [{0}, {0}, {1}]


@pytest.mark.parametrize(("frames", "expected"), [(60, {1}), (20, {0})])
def test_what_reaches_in_from_the_edge_for_long_is_no_speck(frames, expected):
    masks = np.zeros((frames, 160, 240), bool)
    for mask, reach in zip(masks, np.linspace(3, 8, frames).astype(int), strict=True):
        mask[60:80, :reach] = True
    image, flow = np.zeros((160, 240, 3), np.uint8), np.zeros((2, 160, 240), np.float32)
    assert set(label([(mask, image, flow) for mask in masks])[masks].tolist()) == expected


def test_nothing_in_a_given_mask_is_a_speck():
    assert follow(Figure([(20, 5)] * 10, (4, 4)), given=[6]) == [{1}]


def test_a_small_object_is_followed_where_the_flow_misses_it():
    scene = draw([Figure(walk((5, 40), (25, 7)), (4, 4))])
    ids = label([(truth, image, 0 * flow) for truth, image, flow in scene])
    assert [np.count_nonzero(frame == 1) for frame in ids] == [16] * 25


def test_an_object_that_jumps_by_more_than_its_size_is_followed_at_a_low_rate():
    scene = draw([Figure(walk((15, 40), (7, 24)), (8, 8))])
    ids = label([(truth, image, 0 * flow) for truth, image, flow in scene], interval=0.2)
    assert [np.count_nonzero(frame == 1) for frame in ids] == [64] * 7


def test_ids_go_on_from_the_last_in_order_of_appearance_and_have_no_small_limit():
    places = [(10 * column, 10 * row) for row in range(15) for column in range(20)]
    swarm = [
        Figure([None] * (number // 100) + walk(place, (10, 1)), (4, 4))
        for number, place in enumerate(places)
    ]
    found = follow(*swarm, size=(210, 150), last_id=70_000)
    assert found == [{70_001 + number} for number in range(300)]


def test_outlines_and_thin_parts_are_painted_at_full_size():
    mask = np.zeros((481, 853), np.uint8)
    mask[100:201, 700:], mask[150, 500:700], mask[400, 10] = 1, 1, 1
    frame = mask, np.zeros((481, 853, 3), np.uint8), np.zeros((2, 481, 853), np.float32)

    [ids] = label([frame])

    assert ids.dtype == np.uint32
    assert np.argwhere(ids != mask).tolist() == [[400, 10]]
    assert (Cells.of(*frame).sample(ids) == 1).all()


def test_three_real_objects_are_told_apart_in_their_true_masks(data):
    [source] = find_sources([data / "videos" / "dogs-jump.mp4"])
    images = [frame.image for frame in decode(source)]
    truth = np.array([Image.open(p) for p in list_images(data / "videos" / "dogs-jump-objects")])
    following = [*images[1:], images[-1]]
    flows = [estimate_flow(*pair, method="dis") for pair in zip(images, following, strict=True)]

    ids = label(list(zip(truth, images, flows, strict=True)))

    counts = [np.bincount(ids[truth == number]) for number in (1, 2, 3)]
    assert {count.argmax() for count in counts} == set(np.unique(ids)[1:]) == {1, 2, 3}
    assert min(count.max() / count.sum() for count in counts) > 0.85
