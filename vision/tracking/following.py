"""Following objects from frame to frame, forward or back in time."""

from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from ..common.boxes import box_of, distance
from .blobs import MINOR, Blob, Frame, members_by_label
from .recognition import expected_homes, recognise
from .sharing import divide, locate
from .track import Track

_FRAMES_TO_RETURN = 3
"""An object that has left the picture for longer is a new one when it comes back."""


class Follower:
    """Takes the frames of one shot in order, or with `direction` -1 in reverse.

    A label is the number of a cell's track, or 0. New tracks are numbered from `last` + 1.
    """

    def __init__(self, *, gap: float, memory: int, direction: int = 1, last: int = 0) -> None:
        self._gap, self._memory, self._direction, self._last = gap, memory, direction, last
        self._tracks: dict[int, Track] = {}
        self._located: set[int] = set()
        """The tracks that share a blob in this frame, and have been placed in it."""

    def label(self, frame: Frame) -> np.ndarray:
        """The labels of the next frame's cells. A steady blob that no track explains starts one."""
        self._advance()
        labels = np.zeros(len(frame.cells), np.uint32)
        if not frame.blobs:
            return labels
        homes = expected_homes(self._tracks, frame)
        recognise(self._tracks, frame, homes)
        touching = _grouped({number: frame.blobs[home].region for number, home in homes.items()})
        homes = {n: homes[n] for each in touching.values() for n in self._without_minor(each)}
        owners, new = _grouped(homes), []
        for home, members in self._gather_parts(frame, owners).items():
            if home in owners:
                labels[members] = self._share(frame, members, owners[home])
            else:
                labels[members] = self._last = self._last + 1
                new.append(home)
        if new:
            self._shrink_groups(frame, new, labels)
        self._learn(frame, labels)
        return labels

    def revise(self, frame: Frame, labels: np.ndarray, later: Collection[int] = ()) -> np.ndarray:
        """Follow the next frame's `labels`, but let the tracks in `later` take their cells."""
        self._advance()
        if not frame.blobs:
            return labels
        homes = expected_homes({n: t for n, t in self._tracks.items() if n in later}, frame)
        revised = labels.copy()
        for home, arriving in _grouped(homes).items():
            members = frame.blobs[home].members
            present = list(members_by_label(labels[members]))
            for number in present:
                if number not in self._tracks:
                    self._see(frame, number, np.flatnonzero(labels == number), alone=True)
            revised[members] = self._share(frame, members, self._without_minor(arriving + present))
        self._learn(frame, revised)
        return revised

    def _advance(self) -> None:
        self._located.clear()
        for number, track in list(self._tracks.items()):
            if track.frames_unseen > (_FRAMES_TO_RETURN if track.has_left else self._memory):
                del self._tracks[number]
            track.advance()

    def _take(self, frame: Frame, members: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        cells = frame.cells
        flow = cells.flow[members].astype(np.float32) * self._direction
        return cells.place[members], cells.colour[members], flow

    def _gather_parts(self, frame: Frame, owners: Mapping[int, list[int]]) -> dict[int, np.ndarray]:
        """The cells of each blob that has a track or starts one, with those of its loose parts."""
        blobs, parts = frame.blobs, {home: [home] for home in owners}
        boxes, areas = np.array([b.box for b in blobs]), np.array([b.area for b in blobs])
        regions = np.array([blob.region for blob in blobs])
        # What shows of a half-hidden object may lie far apart, but within its expected outline.
        expected = [(h, box_of(self._tracks[n].footprint())) for h in owners for n in owners[h]]
        expected_in = np.array([home for home, _ in expected], int)
        outlines = np.array([box for _, box in expected]).reshape(-1, 2, 2)

        def host_of(blob: Blob) -> int | None:
            hosts = np.array(list(parts), int)
            distances = distance(blob.box, boxes[hosts])
            if not (blob.is_steady or blob.is_large):
                hosts = np.append(hosts, expected_in)
                distances = np.append(distances, distance(blob.box, outlines))
            distances[regions[hosts] == blob.region] = -1  # What it was cut from comes first.
            fits = distances <= self._gap * np.sqrt(areas[hosts] + blob.area)
            if blob.is_steady:
                fits &= blob.area < MINOR * areas[hosts]
            return int(hosts[fits][distances[fits].argmin()]) if fits.any() else None

        for index in np.argsort(-areas, kind="stable").tolist():
            if index not in owners:
                if (host := host_of(blob := blobs[index])) is not None:
                    parts[host].append(index)
                elif blob.is_steady or blob.is_large or frame.is_given:
                    parts[index] = [index]
        return {h: np.concatenate([blobs[i].members for i in each]) for h, each in parts.items()}

    def _without_minor(self, numbers: list[int]) -> list[int]:
        """Of tracks that touch. A small template fits somewhere in any far larger object."""
        tracks = {number: self._tracks[number] for number in numbers}
        largest = max(track.area for track in tracks.values())
        return [
            number
            for number, track in tracks.items()
            if track.area >= largest * (0.05 if track.has_travelled else 0.15)
        ]

    def _share(self, frame: Frame, members: np.ndarray, numbers: list[int]) -> np.ndarray:
        """The labels of a blob's cells."""
        if len(numbers) == 1:
            return np.array(numbers)
        place, colour, flow = self._take(frame, members)
        sharing = [self._tracks[number] for number in numbers]
        self._located.update(numbers)
        return np.take(numbers, divide(sharing, locate(sharing, place, colour, flow), place))

    def _shrink_groups(self, frame: Frame, new: list[int], labels: np.ndarray) -> None:
        """A track that expected to cover the blob of a new one has been following a group."""
        halves = [frame.blobs[index].area / 2 for index in new]
        for number, members in members_by_label(labels).items():
            if (track := self._tracks.get(number)) and number not in self._located:
                [overlap] = frame.overlaps([track.footprint()])
                if (overlap[new] > halves).any():
                    track.shrink_to(*self._take(frame, members)[:2])

    def _learn(self, frame: Frame, labels: np.ndarray) -> None:
        together = set()
        for blob in frame.blobs:
            if (own := labels[blob.members]).min() != own.max():
                together.update(np.unique(own).tolist())
        for number, members in members_by_label(labels).items():
            # It may also hold the cells of an object that it hides.
            is_swollen = number in self._located and len(members) >= 1.3 * self._tracks[number].area
            self._see(frame, number, members, alone=number not in together and not is_swollen)

    def _see(self, frame: Frame, number: int, members: np.ndarray, *, alone: bool) -> None:
        seen = self._take(frame, members)
        if not (track := self._tracks.get(number)):
            track, alone = self._tracks.setdefault(number, Track(*seen, frame.cells.shape)), True
        if number not in self._located and not (alone and track.shows_whole(len(members))):
            locate([track], *seen)
            # Whatever the template says, the object is near its cells.
            start, stop = box_of(seen[0])[:, ::-1]
            track.centre = track.centre.clip(start - track.size, stop + track.size)
        track.see(*seen, alone=alone)


def _grouped(places: Mapping[int, int]) -> dict[int, list[int]]:
    """From the place of each track to the tracks in each place."""
    groups = defaultdict(list)
    for number, place in places.items():
        groups[place].append(number)
    return dict(groups)
