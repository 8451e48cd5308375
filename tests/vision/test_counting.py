"""Ids for a known number of animals."""

import cv2
import numpy as np
import pytest

from motionmask.vision.tracking.cells import Cells
from motionmask.vision.tracking.counting import _blobs, count_ids
from motionmask.vision.tracking.encounters import untangle

LENGTH = 40
PATHS = np.rint(
    [
        np.linspace((20, 50), (140, 62), LENGTH),
        np.linspace((84, 10), (76, 110), LENGTH),
        np.linspace((20, 100), (24, 104), LENGTH),
    ]
).astype(int)
"""The first two cross. The third hardly moves."""


def arena(hidden=()):
    frames = []
    for t in range(LENGTH):
        mask = np.zeros((120, 160), np.uint8)
        for path, angle in zip(PATHS[: 2 if t in hidden else 3], (0, 90, 45), strict=False):
            cv2.ellipse(mask, path[t].tolist(), (11, 4), angle, 0, 360, 1, -1)
        mask[5:7, 150:152] = t % 2
        frames.append(
            Cells.of(mask > 0, np.zeros((120, 160, 3), np.uint8), np.zeros((2, 120, 160)))
        )
    return frames


@pytest.mark.parametrize("known", [0, 17])
def test_animals_keep_their_ids_through_a_crossing_and_a_gap_and_specks_get_none(known):
    cells = arena(hidden=range(8, 14))
    inside = [np.ones(len(each), bool) for each in cells]
    ids = count_ids(cells, inside, 3, count_ids(cells, inside, 3, [])[:known])
    pictures = np.array([each.picture(own) for each, own in zip(cells, ids, strict=True)])
    apart = [0, 5, 30, LENGTH - 1]
    found = [set(pictures[apart, path[apart, 1], path[apart, 0]].tolist()) for path in PATHS]
    assert sorted(found, key=min) == [{1}, {2}, {3}]
    assert not pictures[:, 5:7, 150:152].any()
    assert all(len(np.unique(own[own > 0])) == 3 for own in ids[14:])


@pytest.mark.parametrize(("start", "is_mended"), [(0, True), (LENGTH - 2, False)])
def test_a_swap_in_a_crossing_is_undone_unless_it_is_stored_already(start, is_mended):
    cells = arena()
    ids = count_ids(cells, [np.ones(len(each), bool) for each in cells], 3, [])
    blobs = [_blobs(each, own > 0) for each, own in zip(cells, ids, strict=True)]
    parted = 1 + max(t for t in range(LENGTH) if len(blobs[t]) < 3)
    first, second = (cells[0].picture(ids[0])[path[0, 1], path[0, 0]] for path in PATHS[:2])
    swap = np.arange(4)
    swap[[first, second]] = second, first
    swapped = [*ids[:parted], *(swap[each] for each in ids[parted:])]

    found = untangle(cells, swapped, blobs, 3, start)

    assert all(map(np.array_equal, found, ids if is_mended else swapped))
