"""Linking and choosing among candidates, on drawn evidence and with no model."""

from dataclasses import dataclass, field

import numpy as np
import pytest

from motionmask.vision.best.candidates import Keyframe, Proposal, link, propose_moving
from motionmask.vision.best.choosing import (
    choose_detected,
    choose_unnamed,
    is_doubtful,
    is_on_screen,
)
from motionmask.vision.common.boxes import bounding_box

SIDE, COUNT = 112, 8
ALWAYS = range(COUNT)


@dataclass
class Thing:
    """A rectangle. It goes `speed` cells to the right after each keyframe in which it `moves`."""

    name: str
    box: tuple[int, int, int, int]
    speed: int = 0
    moves: range | list = ALWAYS
    found: float = 1
    """The share of it, from the top, that the default preset takes for moving."""
    seen: range | list = ALWAYS
    current: int = 0
    """The speed of what flows within its outline."""
    colour: tuple = field(default=(200, 40, 40))

    def mask(self, index, share=1):
        left, top, width, height = self.box
        left += self.speed * sum(each < index for each in self.moves)
        mask = np.zeros((SIDE, SIDE), bool)
        mask[top : top + round(share * height), left : left + width] = True
        return mask


def walker(left=10, **options):
    return Thing("person", (left, 40, 10, 30), **{"speed": 4} | options)


def parked(**options):
    return Thing("car", (60, 85, 40, 20), **{"moves": []} | options)


def keyframe(things, index):
    moving, colours = np.zeros((SIDE, SIDE), bool), np.zeros((SIDE, SIDE, 3), np.uint8)
    velocity = np.zeros((SIDE, SIDE, 2))
    for thing in things:
        mask, moves = thing.mask(index), index in thing.moves
        colours[mask] = thing.colour
        velocity[mask] = thing.speed * moves + thing.current, 0
        moving |= thing.mask(index, thing.found) & moves
    flows = velocity.transpose(2, 0, 1)[None]
    belief = 2.0 * moving - 1
    return Keyframe(None, [], colours, moving, belief, False, velocity, flows)


def candidates_of(things):
    keyframes = [keyframe(things, index) for index in ALWAYS]
    proposals = [
        [
            Proposal(thing.mask(index), bounding_box(thing.mask(index)), thing.name)
            for thing in things
            if thing.name and index in thing.seen
        ]
        for index in ALWAYS
    ]
    return keyframes, link(keyframes, proposals)


def chosen(*things, only_covered=False):
    """The sorted classes of each object's parts."""
    groups = choose_detected(*candidates_of(things), only_covered=only_covered)
    return sorted(sorted({p.name for parts in g.values() for p in parts}) for g in groups)


def unnamed(*things):
    """The number of objects that only motion proposes."""
    keyframes, _ = candidates_of(things)
    found = [np.any([t.mask(i) & bool(t.name) for t in things], axis=0) for i in ALWAYS]
    blobs = link(keyframes, list(map(propose_moving, keyframes, found)))
    return len(choose_unnamed(keyframes, blobs, found))


def test_two_who_cross_stay_themselves_though_one_goes_undetected():
    red = walker(10, speed=10, seen=[0, 1, 2, 5, 6, 7])
    blue = walker(80, speed=-10, colour=(40, 40, 200))
    _, candidates = candidates_of([red, blue])
    for thing, candidate in zip((red, blue), candidates, strict=True):
        assert list(candidate) == list(thing.seen)
        assert all(np.array_equal(each.mask, thing.mask(i)) for i, each in candidate.items())


def test_what_enters_the_picture_is_not_taken_for_what_left_it_there():
    leaving = Thing("car", (84, 60, 28, 20), speed=7, seen=range(4), moves=range(4))
    entering = Thing("car", (106, 60, 6, 20), seen=range(5, COUNT), moves=[])
    _, candidates = candidates_of([entering, leaving])
    assert list(map(list, candidates)) == [[0, 1, 2, 3], [5, 6, 7]]


def test_a_parked_car_stays_out():
    assert chosen(walker(), parked()) == [["person"]]


def test_one_who_walks_and_then_waits_stays_in():
    [group] = choose_detected(*candidates_of([walker(moves=range(3))]), only_covered=False)
    assert list(group) == list(ALWAYS)


def test_a_flicker_on_something_still_does_not_choose_it():
    assert chosen(walker(), parked(moves=[4])) == [["person"]]


def test_one_who_only_waves_is_chosen_whole_but_not_as_one_of_a_crowd():
    waving = walker(speed=0, found=0.1)
    assert chosen(waving) == [["person"]]
    assert chosen(waving, parked(moves=ALWAYS)) == [["car"]]


def test_after_a_correction_only_what_the_mask_has_is_chosen():
    assert chosen(walker(speed=0, found=0.1), parked(moves=ALWAYS), only_covered=True) == [["car"]]


def test_a_rider_a_bicycle_and_a_bag_are_one_object():
    bicycle = Thing("bicycle", (2, 65, 26, 14), 4, found=0.2, colour=(0, 200, 0))
    bag = Thing("backpack", (5, 44, 5, 10), 4, colour=(0, 0, 200))
    assert chosen(walker(), bicycle, bag) == [["backpack", "bicycle", "person"]]


def test_a_bag_between_two_people_does_not_make_them_one():
    bag = Thing("handbag", (20, 55, 5, 8), 4, colour=(0, 0, 200))
    assert chosen(walker(10), bag, walker(25, colour=(0, 200, 0))) == [
        ["handbag", "person"],
        ["person"],
    ]


def test_what_a_screen_shows_is_no_object():
    screen = Thing("tv", (5, 30, 70, 50), moves=[], colour=(0, 0, 200))
    _, (tv, shown) = candidates_of([screen, walker()])
    assert is_on_screen(shown, [tv, shown])
    assert chosen(screen, walker()) == []
    assert chosen(screen, walker(speed=12)) == [["person"]], "one who passes before it"


@pytest.mark.parametrize(
    ("confidence", "sightings", "expected"),
    [(0.6, 8, True), (0.9, 8, False), (0.9, 1, True), (0.99, 1, False)],
)
def test_a_weak_or_brief_detection_gives_way_to_motion(confidence, sightings, expected):
    part = Proposal(walker().mask(0), np.zeros((2, 2)), "donut", confidence)
    assert is_doubtful({index: [part] for index in range(sightings)}) == expected


def test_a_thing_with_no_class_counts_alone_and_beside_another():
    arm = Thing("", (10, 85, 20, 12), 3)
    assert [unnamed(arm), unnamed(walker(), arm)] == [1, 1]


def test_a_kart_goes_with_its_driver_but_a_wake_does_not():
    kart, wake = Thing("", (2, 70, 26, 14), 4), Thing("", (5, 70, 60, 14), 0)
    assert [unnamed(walker(), kart), unnamed(walker(), wake)] == [1, 0]


def test_water_that_goes_on_beyond_the_picture_is_no_object():
    assert unnamed(walker(), Thing("", (0, 90, SIDE, 22))) == 0


def test_a_river_within_its_banks_is_no_object_but_a_raft_as_fast_is():
    river, raft = Thing("", (20, 85, 50, 12), current=4), Thing("", (20, 85, 50, 12), 4)
    assert [unnamed(walker(), river), unnamed(walker(), raft)] == [0, 1]
