"""Which blob each track is in: where it is expected, unless another looks more like it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from math import log

import numpy as np
from scipy.optimize import linear_sum_assignment

from .appearance import colour_distance
from .blobs import Blob, Frame
from .track import COASTING, Track

Homes = dict[int, int]
"""The index of a blob, by track number."""

_STAYING = 0.15
"""Taken off the mismatch of a track with the blob that it was expected in."""
_LEAVING = 0.1
"""Added to that of a track that would have to leave a group."""


def expected_homes(tracks: Mapping[int, Track], frame: Frame) -> Homes:
    """The blob that each track covers most of."""
    moving = {n: t for n, t in tracks.items() if t.frames_unseen <= COASTING and not t.has_left}
    overlaps = frame.overlaps([track.footprint() for track in moving.values()])
    return {
        number: int(overlap.argmax())
        for (number, track), overlap in zip(moving.items(), overlaps, strict=True)
        if overlap.max() > (0.3 * track.area if track.is_hidden else 0)
    }


def recognise(tracks: Mapping[int, Track], frame: Frame, homes: Homes) -> None:
    """Correct `homes` for the blobs that no track expects, or that have just come apart."""
    crowd = Counter(homes.values())
    fresh = [
        index
        for index, blob in enumerate(frame.blobs)
        if not crowd[index]
        or (crowd[index] == 1 and blob.run.start == frame.index and blob.run.lasts)
    ]
    spare = [n for n in tracks if n not in homes or crowd[homes[n]] > 1 or homes[n] in fresh]
    if not (spare and fresh):
        return
    costs = _mismatches([tracks[n] for n in spare], [frame.blobs[index] for index in fresh])
    for row, number in zip(costs, spare, strict=True):
        if number in homes and homes[number] in fresh:
            column = fresh.index(homes[number])
            row[column] = min(row[column] - _STAYING, 0.99)
        elif number in homes:
            row += _LEAVING
    for row, column in zip(*linear_sum_assignment(costs.clip(max=1)), strict=True):
        number, home = spare[row], fresh[column]
        old = homes.get(number, -1)
        is_last_of_group = old not in fresh and list(homes.values()).count(old) == 1
        if costs[row, column] < 1 and old != home and not is_last_of_group:
            for other in [n for n in homes if homes[n] == home]:
                del homes[other]
            homes[number] = home
            tracks[number].centre = frame.blobs[home].centre


def _mismatches(tracks: Sequence[Track], blobs: Sequence[Blob]) -> np.ndarray:
    """(track, blob), below 1 where the blob may be the track's object."""
    described = cache(lambda blob: (blob.run.colours(), blob.run.velocity()))
    centres = np.array([blob.centre for blob in blobs])
    costs = np.array([_detours(track, centres) + 0.002 * track.frames_unseen for track in tracks])
    for row, column in np.argwhere(costs < 1):
        track, blob = tracks[row], blobs[column]
        colours, velocity = described(blob)
        growth = log(blob.run.total_area / blob.run.length / track.area, 8)
        speeds = np.hypot(*velocity) + np.hypot(*track.velocity) + 0.05 * track.size
        turn = np.hypot(*(velocity - track.velocity)) / speeds
        colour = colour_distance(track.colours, colours) / 0.65
        costs[row, column] += growth**2 + 0.3 * turn**2 + colour**2
    return costs


def _detours(track: Track, centres: np.ndarray) -> np.ndarray:
    """The squared distance of each centre from the track's way, in units of what is plausible."""
    way = track.centre - track.last_seen_at
    if track.is_hidden:
        way = track.velocity * min(track.frames_unseen, COASTING)
    offsets, length = centres - track.last_seen_at, np.hypot(*way)
    along = np.clip(offsets @ way / (length**2 + 1e-9), 0, 1)
    aside = np.linalg.norm(offsets - along[:, None] * way, axis=1)
    aside /= 4 + 2 * track.size + 0.5 * along * length
    # It may have stopped on the way, but hardly from full speed.
    short = (1 - along) * length / (10 + 5 * track.size)
    return aside**2 + short**2
