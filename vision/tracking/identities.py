"""Which tracks are objects, which are parts of one, and which are noise, by their whole lives."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import sqrt

import numpy as np

from ..common.boxes import box_of, common_part, distance, sides
from .appearance import colour_distance, summed_histogram
from .blobs import MINOR, Frame, is_large, members_by_label

_COMPARABLE = 0.2
"""The least ratio of areas at which two tracks are of a size."""
_BRIEFLY = 0.5
"""Of a track's life. Two that a model tells apart for longer are two objects."""
_SHORTEST_LIFE = 8
_PEEKING, _LEAST_REACH = 40, 4
"""Frames and cells for which something small must reach into the picture, to be an object."""
_LEAST_WAY = 3
"""Cells that even the smallest object must travel."""
_CLEFT_PLACES = 4
"""A pole that cuts one object in two stays in place. The cleft between two moves along."""
_LASTING_CLEFT = 25
"""Frames. Two who come towards the camera keep their places, but no pole parts them wholly."""


@dataclass(frozen=True)
class _Sighting:
    box: np.ndarray
    area: int
    flow: np.ndarray
    blobs: set[int]
    regions: set[int]
    is_instance: bool

    @property
    def is_upright(self) -> bool:
        width, height = sides(self.box)
        return height >= 1.8 * width

    def joined(self, other: "_Sighting") -> "_Sighting":
        box = [np.minimum(self.box[0], other.box[0]), np.maximum(self.box[1], other.box[1])]
        blobs, regions = self.blobs | other.blobs, self.regions | other.regions
        area, is_instance = self.area + other.area, self.is_instance or other.is_instance
        return _Sighting(np.array(box), area, self.flow, blobs, regions, is_instance)


_Life = dict[int, _Sighting]
"""Of one track, by frame."""


def identify(
    frames: Sequence[Frame], labels: Sequence[np.ndarray], known: Collection[int], *, gap: float
) -> dict[int, int]:
    """The object that each track belongs to, named by one of its tracks, or 0 for noise.

    The tracks in `known` are objects already, and keep their names.
    """
    lives = _lives(frames, labels)
    neighbours = _neighbours(lives, gap)
    seen_in = {number: list(life) for number, life in lives.items()}

    @cache
    def colours(number: int) -> np.ndarray:
        views = [(frames[index].cells, labels[index] == number) for index in seen_in[number][::4]]
        return summed_histogram((cells.place[own], cells.colour[own]) for cells, own in views)

    owners = {number: number for number in lives}
    for number in sorted(lives.keys() - known, key=lambda n: (_total_area(lives[n]), n)):
        life = lives[number]
        near = sorted({owners[other] for other in neighbours[number]} - {number})
        together = {other: _frames_as_one(life, lives[other], gap) for other in near}
        host = max(together, key=together.__getitem__, default=0)
        # It is a part for most of its life, or else one track takes the object over from the other.
        if together.get(host) and (
            together[host] > len(life) / 2 or colour_distance(colours(number), colours(host)) < 0.4
        ):
            owners = {n: host if owner == number else owner for n, owner in owners.items()}
            neighbours[host] |= neighbours[number]
            for index, part in lives.pop(number).items():
                main = lives[host].get(index)
                lives[host][index] = main.joined(part) if main else part
    objects = {n for n, life in lives.items() if n in known or _is_object(life, frames)}
    return {number: owner if owner in objects else 0 for number, owner in owners.items()}


def _lives(frames: Sequence[Frame], labels: Sequence[np.ndarray]) -> dict[int, _Life]:
    lives = defaultdict(dict)
    for frame, each in zip(frames, labels, strict=True):
        if not frame.blobs:
            continue
        cells, blob_numbers = frame.cells, frame.blob_numbers()
        for number, own in members_by_label(each).items():
            blobs = set(np.flatnonzero(np.bincount(blob_numbers[own])[1:]).tolist())
            regions = {frame.blobs[index].region for index in blobs}
            box, flow = box_of(cells.place[own]), cells.flow[own].mean(axis=0, dtype=float)
            is_instance = any(frame.blobs[index].instance for index in blobs)
            lives[number][frame.index] = _Sighting(box, len(own), flow, blobs, regions, is_instance)
    return dict(lives)


def _neighbours(lives: Mapping[int, _Life], gap: float) -> dict[int, set[int]]:
    """The tracks that each ever comes close to."""
    by_frame, found = defaultdict(dict), defaultdict(set)
    for number, life in lives.items():
        for index, sighting in life.items():
            by_frame[index][number] = sighting
    for seen in by_frame.values():
        boxes = np.array([each.box for each in seen.values()])
        areas = np.array([each.area for each in seen.values()])
        close = distance(boxes[:, None], boxes) <= 2 * gap * np.sqrt(areas[:, None] + areas)
        for number, other in np.take(list(seen), np.argwhere(close)).tolist():
            found[number].add(other)
    return found


def _total_area(life: _Life) -> int:
    return sum(each.area for each in life.values())


def _frames_as_one(first: _Life, second: _Life, gap: float) -> int:
    """The frames in which two tracks are close, or 0 if they show themselves to be two objects."""
    both = first.keys() & second.keys()
    told_apart = sum(first[index].is_instance and second[index].is_instance for index in both)
    if told_apart > _BRIEFLY * min(len(first), len(second)) or _arrive_apart(first, second, gap):
        return 0
    close = against = detached = touching = 0
    clefts, clefts_between_figures = set(), set()
    usual = [float(np.median([each.area for each in life.values()])) for life in (first, second)]
    for index in both:
        a, b = first[index], second[index]
        # What is half hidden still reaches as far.
        areas = max(a.area, usual[0]), max(b.area, usual[1])
        size, apart = sqrt(sum(areas)), distance(a.box, b.box)
        are_comparable, is_limb = _are_comparable(*areas), min(areas) < MINOR * max(areas)
        if apart <= gap * size * (2 if is_limb else 1):
            close += 1
        else:
            against += 4 if are_comparable or apart > 3 * gap * size else 1
        if are_comparable and a.blobs.isdisjoint(b.blobs):
            cleft = tuple(common_part(a.box, b.box).mean(axis=0) // (size / 4))
            if a.is_upright and b.is_upright and _are_abreast(a.box, b.box):
                clefts_between_figures.add(cleft)
                touching += not a.regions.isdisjoint(b.regions)
            if a.regions.isdisjoint(b.regions):
                clefts.add(cleft)
                detached += 1
    walk_abreast = len(clefts_between_figures) >= _CLEFT_PLACES or touching >= _LASTING_CLEFT
    keep_apart = len(clefts) >= _CLEFT_PLACES and detached > 0.2 * len(both)
    return 0 if walk_abreast or keep_apart or against >= close else close


def _arrive_apart(first: _Life, second: _Life, gap: float) -> bool:
    """Whether two of a size start far from each other. A part comes out of its object."""
    pairs = [(first[index], second[index]) for index in sorted(first.keys() & second.keys())[:3]]
    largest = (max(each.area for each in life.values()) for life in (first, second))
    return _are_comparable(*largest) and all(
        distance(a.box, b.box) > gap * sqrt(a.area + b.area) and _are_abreast(a.box, b.box)
        for a, b in pairs
    )


def _are_abreast(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two boxes lie side by side, as objects on the ground do, and not one on the other."""
    along_x, along_y = sides(common_part(first, second)) / np.minimum(sides(first), sides(second))
    return bool(along_y > along_x)


def _are_comparable(first_area: float, second_area: float) -> bool:
    return min(first_area, second_area) > _COMPARABLE * max(first_area, second_area)


def _is_object(life: _Life, frames: Sequence[Frame]) -> bool:
    """Specks are small and go nowhere. Flickers do not last."""
    indices = sorted(life)
    if any(frames[index].is_given for index in indices):
        return True
    breaks = np.flatnonzero(np.diff(indices) > 2) + 1
    streak = np.diff(breaks, prepend=0, append=len(indices)).max() * frames[0].pace
    if streak >= _SHORTEST_LIFE and all(each.is_instance for each in life.values()):
        return True
    area = float(np.median([each.area for each in life.values()]))
    travel = _travel([life[index] for index in indices]) / max(sqrt(area), _LEAST_WAY)
    half = frames[0].pace * len(frames) / 2
    boxes = np.array([each.box for each in life.values()])
    is_cut = (boxes[:, 0] == 0) | (boxes[:, 1] == frames[indices[0]].cells.shape[::-1])
    if is_large(area, frames[indices[0]].cells):
        # It may be leaving as the shot begins, or arriving as that ends.
        is_passing = is_cut.any() and (indices[0] == 0 or indices[-1] == len(frames) - 1)
        return streak >= min(half, 3 if travel >= 1 or is_passing else 12)
    # What the picture's edge cuts is of unknown size, and only its inner end can move.
    if is_cut.any(axis=1).all() and np.ptp(boxes, axis=0).max() >= _LEAST_REACH:
        travel = max(travel, streak / _PEEKING)
    return travel >= 1 and streak >= min(half, _SHORTEST_LIFE)


def _travel(sightings: Sequence[_Sighting]) -> float:
    """How far it moves. One that only grows and shrinks shifts its centre too, but has no flow."""
    boxes = np.array([each.box for each in sightings])
    by_both_ends = np.hypot(*np.ptp(boxes, axis=0).min(axis=0))
    by_centre = np.hypot(*np.ptp(boxes.mean(axis=1), axis=0))
    by_flow = np.hypot(*np.ptp(np.cumsum([each.flow for each in sightings], axis=0), axis=0))
    return max(by_both_ends / 1.5, min(by_centre, by_flow))
