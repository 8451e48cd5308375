"""What the timeline shows of each frame: its objects, and how much its mask is in doubt.

One pass over a result's masks finds these. The store keeps them, so later loads read no pixels.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from ..configs.exports import ExportOptions
from ..media.events import find_events
from ..media.overlay import object_colour
from ..store.keys import key_of
from ..store.result import CorruptChunk
from ..store.schema import Array
from ..store.store import Store
from ..tasks.exports import StoredSegmentation
from ..tasks.pipeline import Pipeline, describe

VERSION = 1
PIECE = 256
MOST_OBJECTS = 256
ARRAYS = {
    "doubt": Array((), "float32", "How unsure the mask is, from 0 to 1", frames_per_chunk=PIECE),
    "id": Array(("object",), "uint32", "The largest objects, then zeros", frames_per_chunk=PIECE),
}

MOST_DOUBTS = 50
_DOUBTS_APART = 0.4
"""Seconds between two frames that are listed as in doubt."""
_SMALL_AREA = 0.005
"""A share of the frame. It is added to every mask's area, or specks would be doubted most."""


class Timeline:
    def __init__(self, pipeline: Pipeline, store: Store) -> None:
        self._segmentation = segmentation = StoredSegmentation(store, pipeline.ids)
        self._masks = store.result(pipeline.ids["masks"])
        self._inputs = {name: pipeline.ids[name] for name in ("frames", "masks", "objects")}
        key = key_of(VERSION, segmentation.stamp)
        self._stored = store.result(f"{pipeline.video_key}/timeline-{key}")
        self._times, self._shots = segmentation.times(), segmentation.shots()
        self.length = len(segmentation.frames)
        self.filled = 0
        """The frames that are known so far, from the first on."""
        self._doubt = np.zeros(self.length, np.float32)
        self._ids: list[list[int]] = [[]] * self.length

    def fill(self) -> Iterator[None]:
        """Read or measure the frames that are not known yet. It yields after each piece."""
        stored = set(self._stored.done())
        while self.filled < self.length:
            piece = range(self.filled, min(self.filled + PIECE, self.length))
            doubt, ids = (piece in stored and self._read(piece)) or self._measure(piece)
            self._doubt[piece.start : piece.stop] = doubt
            for at in np.flatnonzero(ids[:, 0]).tolist():
                self._ids[piece[at]] = ids[at][ids[at] > 0].tolist()
            self.filled = piece.stop
            yield

    def as_json(self, options: ExportOptions) -> dict[str, Any]:
        """Frames are counted from the first one taken."""
        ids = self._ids[: self.filled]
        shown = [set(each) & set(options.keep) for each in ids] if options.keep else ids
        events = find_events(range(self.length), self._times, shown, options)
        return {
            "events": [event[:2] for event in events],
            "objects": [
                {"id": each, "colour": object_colour(each), "spans": spans}
                for each, spans in _spans(ids).items()
            ],
            "doubt": np.rint(100 * self._doubt).astype(int).tolist(),
            "doubts": least_sure(self._doubt, self._times),
        }

    def _read(self, piece: range) -> tuple[np.ndarray, np.ndarray] | None:
        with suppress(CorruptChunk):
            return self._stored.read("doubt", piece), self._stored.read("id", piece)
        return None

    def _measure(self, piece: range) -> tuple[np.ndarray, np.ndarray]:
        segmentation, frames = self._segmentation, self._segmentation.frames
        doubt = np.zeros(len(piece), np.float32)
        ids = np.zeros((len(piece), MOST_OBJECTS), np.uint32)
        mask_of = lru_cache(3)(lambda index: self._masks.read("mask", [index])[0] > 0)
        for at, index in enumerate(piece):
            if self._masks.skips(index):
                continue
            around = (each for each in (index - 1, index + 1) if 0 <= each < self.length)
            others = [mask_of(each) for each in around if self._shots[each] == self._shots[index]]
            if (mask := mask_of(index)).any():
                objects = segmentation.objects(frames[index])
                found, areas = np.unique(objects[objects > 0], return_counts=True)
                largest = found[np.argsort(-areas, kind="stable")[:MOST_OBJECTS]]
                ids[at, : len(largest)] = largest
            doubt[at] = doubt_of(segmentation.score(frames[index]), mask, others)
        self._stored.describe(describe("timeline", VERSION, {}, self._inputs, ARRAYS))
        entries = ({"doubt": one, "id": other} for one, other in zip(doubt, ids, strict=True))
        self._stored.write(piece, entries, ARRAYS, self.length)
        return doubt, ids


def doubt_of(score: np.ndarray, mask: np.ndarray, neighbours: list[np.ndarray]) -> float:
    """The area that is undecided, or that comes or goes between frames, over the mask's own.

    Motion moves a mask but keeps its area, so only a change of area counts.
    """
    areas = [np.count_nonzero(each) for each in (mask, *neighbours)]
    undecided = cv2.sumElems(np.minimum(score, 1 - score))[0]
    jump = max(abs(area - areas[0]) for area in areas)
    return min(1, float(undecided + jump) / float(max(areas) + _SMALL_AREA * mask.size))


def least_sure(doubt: np.ndarray, times: np.ndarray) -> list[int]:
    """The frames most in doubt, the worst first, and no two of one moment."""
    left, found = doubt.copy(), []
    while len(found) < MOST_DOUBTS and left[worst := int(left.argmax())] > 0:
        found.append(worst)
        left[np.abs(times - times[worst]) <= _DOUBTS_APART] = 0
    return found


def _spans(ids: list[list[int]]) -> dict[int, list[list[int]]]:
    """Each object's stretches, as first and last frames, in the order in which they appear."""
    spans: dict[int, list[list[int]]] = {}
    for index, present in enumerate(ids):
        for each in sorted(present):
            own = spans.setdefault(each, [])
            if own and own[-1][1] == index - 1:
                own[-1][1] = index
            else:
                own.append([index, index])
    return spans
