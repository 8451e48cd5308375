"""What the timeline shows of each frame: its objects, and how much its mask is in doubt.

One pass over a result's masks finds these. The store keeps them, so later loads read no pixels.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from operator import attrgetter
from typing import Any

import numpy as np
from scipy.ndimage import median_filter

from ..configs.options import ExportOptions
from ..exports import Numbering
from ..exports.overlay import object_colour
from ..measures.classes import Classes, kept_ids
from ..measures.events import find_events
from ..store.keys import key_of, stage_of
from ..store.result import CorruptChunk, Result
from ..store.schema import Array
from ..store.store import Store
from ..tasks.pipeline.steps import Pipeline, describe
from ..tasks.runs.exports import StoredSegmentation

VERSION = 1
PIECE = 256
MOST_OBJECTS = 256
_Array = partial(Array, frames_per_chunk=PIECE)
ARRAYS = {
    "area": _Array((), "float32", "The share of the frame that is masked"),
    "undecided": _Array((), "float32", "The mean distance of its scores from 0 or 1"),
    "id": _Array(("object",), "uint32", "The largest objects, then zeros"),
    "share": _Array(("object",), "float32", "The share of the frame that each of them covers"),
}

MOST_DOUBTS = 50
_LEAST_DOUBT = 0.01
_DOUBTS_APART = 0.4
"""Seconds between two frames that are listed as in doubt."""
_USUAL_AREA_FRAMES = 25
_SMALL_AREA = 0.005
"""A share of the frame. It is added to every mask's area, or specks would be doubted most."""


class Timeline:
    """It measures the result before its id edits, so that those cost no further pass."""

    def __init__(
        self,
        pipeline: Pipeline,
        store: Store,
        earlier: "Timeline | None" = None,
        numbering: Numbering | None = None,
    ) -> None:
        """`earlier` is that of the same pipeline with other corrections."""
        ids = {name: key for name, key in pipeline.ids.items() if name != "id_edits"}
        self._segmentation = segmentation = StoredSegmentation(store, ids)
        self._numbering = numbering or Numbering()
        self._edits = store.result(key) if (key := pipeline.ids.get("id_edits")) else None
        self._masks, self._step = (
            store.result(ids["masks"]),
            pipeline.steps[stage_of(ids["objects"])],
        )
        self._inputs = {name: ids[name] for name in ("frames", "masks", "objects")}
        key = key_of(VERSION, segmentation.stamp)
        self._stored = store.result(f"{pipeline.video_key}/timeline-{key}")
        self._times, self._shots = segmentation.times(), segmentation.shots()
        self.length = len(segmentation.frames)
        self.filled = 0
        """The frames that are known so far, from the first on."""
        self._area, self._undecided = np.zeros((2, self.length), np.float32)
        self._ids: list[list[int]] = [[]] * self.length
        self._earlier = earlier and (earlier._stored, self._first_difference(earlier))

    def fill(self) -> Iterator[None]:
        """Read or measure the frames that are not known yet. It yields after each piece."""
        while self.filled < self.length:
            piece = range(self.filled, min(self.filled + PIECE, self.length))
            area, undecided, ids, shares = _read(self._stored, piece) or self._make(piece)
            ids = self._edited(ids, piece)
            kept = (area - (shares * (ids == 0)).sum(axis=1)).clip(0)
            self._area[piece] = kept
            self._undecided[piece] = undecided * np.divide(kept, area, area * 0 + 1, where=area > 0)
            for at in np.flatnonzero(ids.any(axis=1)).tolist():
                self._ids[piece[at]] = sorted(set(map(self._numbering.of, ids[at].tolist())) - {0})
            self.filled = piece.stop
            yield

    def doubt(self) -> np.ndarray:
        """From 0 to 1, for the frames that are known.

        It grows with the mask's undecided pixels, and as its area departs from that around it.
        """
        area = self._area[: self.filled]
        shots = np.split(area, np.flatnonzero(np.diff(self._shots[: self.filled])) + 1)
        usual = np.concatenate([median_filter(each, _USUAL_AREA_FRAMES) for each in shots])
        departure = np.abs(area - usual) / (np.maximum(area, usual) + _SMALL_AREA)
        undecided = self._undecided[: self.filled] / (area + _SMALL_AREA)
        return (departure + np.minimum(undecided, 1)) / 2

    def as_json(self, options: ExportOptions, classes: Classes | None = None) -> dict[str, Any]:
        """Frames are counted from the first one taken."""
        ids, doubt = self._ids[: self.filled], self.doubt()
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
            "doubt": np.rint(100 * doubt).astype(int).tolist(),
            "doubts": least_sure(doubt, self._times[: len(doubt)]),
        }

    def _first_difference(self, other: "Timeline") -> int:
        """The shots before the first that is corrected differently are the same in both."""
        steps = self._step, other._step
        if any(step.corrections and step.depends_on == "video" for step in steps):
            return 0
        pairs = zip_longest(*(sorted(s.corrections, key=attrgetter("frame")) for s in steps))
        frames = (each.frame for pair in pairs if pair[0] != pair[1] for each in pair if each)
        return int(np.searchsorted(self._shots, self._shots[min(frames, default=-1)]))

    def _make(self, piece: range) -> list[np.ndarray]:
        earlier, stop = self._earlier or (None, 0)
        arrays = (earlier and piece.stop <= stop and _read(earlier, piece)) or self._measure(piece)
        entries = (dict(zip(ARRAYS, row, strict=True)) for row in zip(*arrays, strict=True))
        self._stored.describe(describe("timeline", VERSION, {}, self._inputs, ARRAYS))
        self._stored.write(piece, entries, ARRAYS, self.length)
        return arrays

    def _measure(self, piece: range) -> list[np.ndarray]:
        area, undecided = np.zeros((2, len(piece)), np.float32)
        ids = np.zeros((len(piece), MOST_OBJECTS), np.uint32)
        shares = np.zeros(ids.shape, np.float32)
        for at, index in enumerate(piece):
            if self._masks.skips(index):
                continue
            frame = self._segmentation.frames[index]
            score = self._segmentation.score(frame)
            area[at] = np.count_nonzero(score > 0.5) / score.size
            undecided[at] = np.minimum(score, 1 - score).mean()
            if area[at]:
                objects = self._segmentation.objects(frame)
                found, sizes = np.unique(objects[objects > 0], return_counts=True)
                largest = np.argsort(-sizes, kind="stable")[:MOST_OBJECTS]
                ids[at, : len(largest)] = found[largest]
                shares[at, : len(largest)] = sizes[largest] / objects.size
        return [area, undecided, ids, shares]

    def _edited(self, ids: np.ndarray, piece: range) -> np.ndarray:
        """Deleted ones become 0."""
        if not (self._edits and ids.any()):
            return ids
        [stored], edited = self._edits.read("stored", piece[:1]), self._edits.read("edited", piece)
        places = np.searchsorted(stored, ids).clip(max=len(stored) - 1)
        return np.where(stored[places] == ids, np.take_along_axis(edited, places, axis=1), ids)


def _read(result: Result, piece: range) -> list[np.ndarray] | None:
    with suppress(CorruptChunk):
        return [result.read(name, piece) for name in ARRAYS] if result.has(piece) else None
    return None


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
