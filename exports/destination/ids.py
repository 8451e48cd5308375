"""Object ids that stay valid in an output folder, through further ranges, corrections and settings.

A range's ids go on from the highest in the folder. The stored ids count from 1 in each result, so
objects are found again by their boxes: after a correction all of them, and after any other change
those that were exported with `--keep`. If such an object is gone, no other object gets its id.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from ...configs.options import MAX_OBJECT_ID
from ...errors import UsageError
from ...measures.regions import split_objects
from ...media.area import Box
from ..kind import Export
from ..numbering import Numbering
from ..segmentation import Segmentation, ids_in
from .manifest import Provenance, Sightings
from .records import Records

_MOST_SIGHTINGS = 8
_LEAST_OVERLAP = 0.4
"""Of two boxes, as intersection over union, to be the same object's."""
_LEAST_AGREEMENT = 0.75
"""The share of an object's sightings in which the new result must have one and the same id."""


class _Match(NamedTuple):
    likeness: float
    stored: int


class FolderIds:
    """Of one new result. It reads the result only as far as it is asked."""

    def __init__(self, records: Records, stored: Segmentation) -> None:
        self._records, self._stored = records, stored
        self._boxes: dict[int, dict[int, Box]] = {}

    @cached_property
    def numbering(self) -> Numbering:
        replaced, staying = self._records.numbered()
        for made, numbering in replaced:
            if made.stamp == self._stored.stamp:
                return numbering
        others = [numbering for _, numbering in staying]
        highest = max((each.highest for each in others), default=0)
        offsets = [each.offset for made, each in replaced if others or self._is_corrected(made)]
        offset = min(offsets, default=highest)
        shown_of, reserved = self._found_again([made for made, _ in replaced])

        fresh = count(max(highest, offset + max(self._seen_in, default=0), *reserved) + 1)
        for stored in sorted(self._seen_in.keys() - shown_of.keys()):
            usual = stored + offset
            is_taken = usual in reserved or any(each.uses(usual) for each in others)
            shown_of[stored] = next(fresh) if is_taken else usual
        moved = {stored: shown for stored, shown in shown_of.items() if shown != stored + offset}
        last = offset + max(shown_of.keys() - moved.keys(), default=0)
        numbering = Numbering(offset, last, moved)
        if numbering.highest > MAX_OBJECT_ID:
            raise UsageError("The output folder has used up all object ids. Choose another one.")
        return numbering

    def followed(self, export: Export) -> Export | None:
        """An earlier export with the ids that its kept objects have now. None if one is gone."""
        ids: set[int] = set()
        for made in self._records.made_earlier(export) if export.options.keep else ():
            for shown in made.kept_ids:
                match = self._match(made, shown)
                now = self.numbering.of(match.stored) if match else None
                if made.stamp == self._stored.stamp:
                    now = shown
                if now is None or (now != shown and self._is_corrected(made)):
                    return None
                ids.add(now)
        classes = sorted(each for each in export.options.keep if isinstance(each, str))
        return replace(export, options=replace(export.options, keep=(*sorted(ids), *classes)))

    @cached_property
    def sightings(self) -> dict[int, Sightings]:
        """By the folder's id."""
        return {
            self.numbering.of(stored): {frame: self._boxes_in(frame)[stored] for frame in frames}
            for stored, frames in self._seen_in.items()
        }

    def _found_again(self, earlier: Sequence[Provenance]) -> tuple[dict[int, int], set[int]]:
        """The folder's id by stored id, and all ids that were searched for."""
        wanted = [(made, shown) for made in earlier for shown in made.kept_ids]
        wanted += [(m, shown) for m in earlier if self._is_corrected(m) for shown in m.sightings]
        matches = [(match, shown) for made, shown in wanted if (match := self._match(made, shown))]
        shown_of, placed = {}, set()
        for (_, stored), shown in sorted(matches, key=lambda each: -each[0].likeness):
            if stored not in shown_of and shown not in placed:
                shown_of[stored] = shown
                placed.add(shown)
        return shown_of, {shown for _, shown in wanted}

    def _is_corrected(self, made: Provenance) -> bool:
        """Whether the new result differs from that one only by corrections."""
        is_same = made.settings and made.settings == self._records.origin.settings
        return bool(is_same) and made.frames == self._stored.frames

    def _match(self, made: Provenance, shown: int) -> _Match | None:
        """The object of the new result that an earlier export showed under this id."""
        if not self._records.origin.has_footage(made):
            return None
        boxes = {f: b for f, b in made.sightings.get(shown, {}).items() if f in self._stored.frames}
        overlaps = [_overlaps(box, self._boxes_in(frame)) for frame, box in boxes.items()]
        if made.numbering and made.unedited == self._stored.unedited:
            # A merge or a split changes an object's boxes, but not its stored id.
            for stored in (stored for each in overlaps for stored in each):
                if made.numbering.of(stored) == shown:
                    return _Match(np.inf, stored)
        best = (max(each, key=each.__getitem__) for each in overlaps if each)
        for stored, _ in Counter(best).most_common(1):
            own = np.array([each.get(stored, 0) for each in overlaps])
            if np.mean(own >= _LEAST_OVERLAP) >= _LEAST_AGREEMENT:
                return _Match(own.mean(), stored)
        return None

    def _boxes_in(self, frame: int) -> dict[int, Box]:
        """In source pixels, since other settings may have another working size."""
        if frame not in self._boxes:
            ids, area = self._stored.objects(frame), self._stored.box
            scale = np.tile(np.divide(area.size, ids.shape[::-1]), 2)
            corner = area.left, area.top, 0, 0
            self._boxes[frame] = {
                each: Box(*np.ceil(box * scale + corner).astype(int).tolist())
                for each, box, _ in split_objects(ids)
            }
        return self._boxes[frame]

    @cached_property
    def _seen_in(self) -> dict[int, list[int]]:
        """For each stored id, a few frames that are spread evenly over those that show it."""
        frames: dict[int, list[int]] = {}
        times: Counter[int] = Counter()
        strides: dict[int, int] = {}
        for index in self._stored.frames:
            for each in ids_in(self._stored, index):
                if times[each] % strides.setdefault(each, 1) == 0:
                    frames.setdefault(each, []).append(index)
                times[each] += 1
                if len(frames[each]) > _MOST_SIGHTINGS:
                    frames[each], strides[each] = frames[each][::2], 2 * strides[each]
        return frames


def _overlaps(box: Box, boxes: Mapping[int, Box]) -> dict[int, float]:
    """Intersection over union, with those of the boxes that it meets."""
    found = {}
    for each, other in boxes.items():
        width = min(box.left + box.width, other.left + other.width) - max(box.left, other.left)
        height = min(box.top + box.height, other.top + other.height) - max(box.top, other.top)
        if shared := max(width, 0) * max(height, 0):
            found[each] = shared / (box.width * box.height + other.width * other.height - shared)
    return found
