"""Matching objects with detections, and the vote over an object's keyframes."""

import numpy as np
import pytest

from motionmask.vision.common.classes import count_votes, match_detection

CORNER = 100, 50


def match(parts, *boxes, confidence=0.9):
    """Of an object that is these boxes. All are counted from its corner."""
    pixels = np.zeros(np.max(parts, axis=0)[:1:-1], np.uint8)
    for left, top, right, bottom in parts:
        pixels[top:bottom, left:right] = 1
    placed = np.array(boxes, float).reshape(-1, 2, 2) + CORNER
    return match_detection(pixels, CORNER, placed, np.full(len(boxes), confidence))


def test_an_object_is_what_fits_its_box_and_not_what_stands_behind_it():
    walker, bus, neighbour = (0, 0, 20, 60), (-80, -30, 150, 70), (12, 0, 32, 60)
    assert match([walker], bus, neighbour, (1, -2, 22, 61)) == 2
    assert match([walker], bus, neighbour, (0, 0, 0, 0)) is None
    assert match([walker], walker, confidence=0.3) is None


def test_a_detection_may_show_only_the_bulk_of_an_object():
    player, stick = (0, 0, 20, 60), (20, 57, 90, 60)
    assert match([player, stick], player) == 0
    rider, horse = (30, 0, 45, 80), (0, 55, 80, 100)
    assert match([rider, horse], rider, horse) == 1
    assert match([rider, horse], rider) is None  # As a driver in a go-kart.


def test_near_keyframes_outvote_far_ones_and_a_rare_detection_names_nothing():
    car = [(1, "truck", 0.9, 0.05)] * 3 + [(1, "car", 1.0, 0.45)]
    kart = [(2, "", 0, 0.1)] * 9 + [(2, "chair", 0.9, 0.1)]
    tractor = [(3, "traffic light", 0.95, 0.1), (3, "", 0, 0.1)] * 5
    assert count_votes(car + kart + tractor) == {1: ("car", pytest.approx(0.75))}
