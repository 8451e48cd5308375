"""Linking and choosing among candidates, on drawn evidence and with no model."""

from dataclasses import dataclass, field, replace

import numpy as np

from motionmask.configs.load import read_fitted
from motionmask.vision.best.candidates import Keyframe, Proposal, link, name_of, propose_moving
from motionmask.vision.best.choosing import choose, choose_covered
from motionmask.vision.best.grouping import by_keyframe
from motionmask.vision.best.records import CUES, make_records
from motionmask.vision.common.boxes import bounding_box

SIDE, COUNT = 112, 8
ALWAYS = range(COUNT)
WEIGHTS = read_fitted("choosing")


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
    return Keyframe(colours, moving, belief, False, velocity, flows)


def candidates_of(things):
    """The detections, and the blobs that the moving ones leave."""
    keyframes, proposals = [keyframe(things, index) for index in ALWAYS], []
    for index, each in enumerate(keyframes):
        seen = [(t.mask(index), t.name) for t in things if t.name and index in t.seen]
        detected = [Proposal(mask, bounding_box(mask), name, 0.97) for mask, name in seen]
        moving = [found for found in detected if each.moving[found.mask].mean() > 0.5]
        blobs = [replace(blob, confidence=0.7) for blob in propose_moving(each.moving, moving)]
        proposals.append(detected + blobs)
    return keyframes, link(keyframes, proposals)


def objects_of(*things):
    return choose(*candidates_of(things), WEIGHTS).objects


def names(objects):
    """The sorted classes of each object's parts, with "" for a blob."""
    return sorted(sorted(set(map(name_of, parts))) for parts in objects)


def chosen(*things):
    return names(objects_of(*things))


def test_the_weights_are_those_of_the_cues_and_records_lie_between_0_and_1():
    records = make_records(*candidates_of([walker(), parked(), Thing("", (0, 90, SIDE, 22))]))
    assert records.shape == (3, len(CUES))
    assert ((records >= 0) & (records <= 1)).all()
    assert all(list(tables["usual"]) == list(CUES) for tables in WEIGHTS.values())


def test_two_who_cross_stay_themselves_though_one_goes_undetected():
    red = walker(10, speed=10, seen=[0, 1, 2, 5, 6, 7])
    blue = walker(80, speed=-10, colour=(40, 40, 200))
    _, candidates = candidates_of([red, blue])
    for thing, candidate in zip((red, blue), filter(name_of, candidates), strict=True):
        assert list(candidate) == list(thing.seen)
        assert all(np.array_equal(each.mask, thing.mask(i)) for i, each in candidate.items())


def test_what_enters_the_picture_is_not_taken_for_what_left_it_there():
    leaving = Thing("car", (84, 60, 28, 20), speed=7, seen=range(4), moves=range(4))
    entering = Thing("car", (106, 60, 6, 20), seen=range(5, COUNT), moves=[])
    _, candidates = candidates_of([entering, leaving])
    assert list(map(list, filter(name_of, candidates))) == [[0, 1, 2, 3], [5, 6, 7]]


def test_a_parked_car_stays_out():
    assert chosen(walker(), parked()) == [["person"]]


def test_one_who_walks_and_then_waits_stays_in():
    [parts] = objects_of(walker(moves=range(3)))
    assert list(by_keyframe(parts)) == list(ALWAYS)


def test_a_flicker_on_something_still_does_not_choose_it():
    assert chosen(walker(), parked(moves=[4])) == [["person"]]


def test_one_who_only_waves_is_chosen_whole_but_not_as_one_of_a_crowd():
    waving = walker(speed=0, found=0.3)
    assert "person" in chosen(waving)[0]
    assert not any("person" in each for each in chosen(waving, parked(moves=ALWAYS)))


def test_after_a_correction_only_what_the_mask_has_is_chosen():
    things = walker(speed=0, found=0.1), parked(moves=ALWAYS), Thing("", (10, 5, 20, 20))
    assert names(choose_covered(*candidates_of(things))) == [[""], ["car"]]


def test_a_rider_a_bicycle_and_a_bag_are_one_object():
    bicycle = Thing("bicycle", (2, 65, 26, 14), 4, found=0.6, colour=(0, 200, 0))
    bag = Thing("backpack", (5, 44, 5, 10), 4, colour=(0, 0, 200))
    assert chosen(walker(), bicycle, bag) == [["backpack", "bicycle", "person"]]


def test_a_bag_between_two_people_does_not_make_them_one():
    bag = Thing("handbag", (20, 55, 5, 8), 4, colour=(0, 0, 200))
    assert chosen(walker(10), bag, walker(25, colour=(0, 200, 0))) == [
        ["handbag", "person"],
        ["person"],
    ]


def test_a_person_and_a_dog_abreast_are_two():
    assert chosen(walker(), Thing("dog", (20, 58, 16, 12), 4)) == [["dog"], ["person"]]


def test_a_thing_with_no_class_counts_alone_and_beside_another():
    arm = Thing("", (10, 85, 20, 12), 3)
    assert [chosen(arm), chosen(walker(), arm)] == [[[""]], [[""], ["person"]]]


def test_a_kart_goes_with_its_driver_but_a_wake_does_not():
    kart, wake = Thing("", (2, 70, 26, 14), 4), Thing("", (5, 70, 60, 14), 0)
    assert [chosen(walker(), kart), chosen(walker(), wake)] == [[["", "person"]], [["person"]]]


def test_water_that_goes_on_beyond_the_picture_is_no_object():
    assert chosen(walker(), Thing("", (0, 90, SIDE, 22))) == [["person"]]
