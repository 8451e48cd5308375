"""What the timeline shows of each frame: its objects, and how much its mask is in doubt."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..configs.options import ExportOptions
from ..exports import Segmentation, with_class
from ..exports.overlay import object_colour
from ..measures.classes import kept_ids
from ..measures.events import find_events
from ..measures.ratings import Rating
from ..measures.swaps import likely_swaps

PIECE = 1024
MOST_DOUBTS = 50
_LEAST_DOUBT = 0.05
_DOUBTS_APART = 0.4
"""Seconds between two frames that are listed as in doubt."""


class Timeline:
    """It reads no pixels."""

    def __init__(self, segmentation: Segmentation) -> None:
        self._segmentation, self._times = segmentation, segmentation.times()
        self.length = len(segmentation.frames)
        self.filled = 0
        """The frames that are known so far, from the first on."""
        self._doubt = np.zeros(self.length)
        self._ids: list[list[int]] = [[]] * self.length
        self._encounters: list[tuple[int, Rating]] = []

    def fill(self) -> Iterator[None]:
        """Read the frames that are not known yet. It yields after each piece."""
        while piece := range(self.length)[self.filled :][:PIECE]:
            for index in piece:
                rating = self._segmentation.rating(self._segmentation.frames[index])
                self._doubt[index], self._ids[index] = 1 - rating.quality, sorted(rating.objects)
                if rating.overlapping:
                    self._encounters.append((index, rating._replace(objects={})))
            self.filled = piece.stop
            yield

    def as_json(self, options: ExportOptions) -> dict[str, Any]:
        """Frames are counted from the first one taken. Doubt is 1 less the quality, in percent."""
        ids, doubt = self._ids[: self.filled], self._doubt[: self.filled]
        classes = with_class(self._segmentation, options.class_name).classes
        keep = set(kept_ids(options.keep, classes))
        shown = [keep.intersection(each) for each in ids] if keep else ids
        named = (
            {each: {"class": own.name} for each, own in classes.objects.items()} if classes else {}
        )
        events = find_events(range(self.length), self._times, shown, options)
        return {
            "events": [event[:2] for event in events],
            "objects": [
                {"id": each, "colour": object_colour(each), "spans": spans, **named.get(each, {})}
                for each, spans in _spans(ids).items()
            ],
            "swaps": likely_swaps(list(self._encounters)),
            "doubt": np.rint(100 * doubt).astype(int).tolist(),
            "doubts": least_sure(doubt, self._times[: len(doubt)]),
        }


def least_sure(doubt: np.ndarray, times: np.ndarray) -> list[int]:
    """The frames most in doubt, the worst first, and no two of one moment."""
    left, found = doubt.copy(), []
    while len(found) < MOST_DOUBTS and left.max(initial=0) >= _LEAST_DOUBT:
        found.append(worst := int(left.argmax()))
        left[np.abs(times - times[worst]) <= _DOUBTS_APART] = 0
    return found


def _spans(ids: list[list[int]]) -> dict[int, list[list[int]]]:
    """Each object's stretches, as first and last frames, in the order in which they appear."""
    spans: dict[int, list[list[int]]] = {}
    for index, present in enumerate(ids):
        for each in present:
            own = spans.setdefault(each, [])
            if own and own[-1][1] == index - 1:
                own[-1][1] = index
            else:
                own.append([index, index])
    return spans
