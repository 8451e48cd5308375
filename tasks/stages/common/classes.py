"""Each keyframe's vote on the class of its objects. Readers count the votes, after the id edits."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from ....measures.classes import Classes, ObjectClass
from ....store.result import Result
from ....store.schema import Array
from ....vision import common
from ...stage import Outputs, Stage, StageSettings
from ...stage_inputs import StageInputs
from ...units import BLOCK

_MOST_OBJECTS = 128
_FRAMES_PER_READ = 64 * BLOCK

_Column = partial(Array, ("object",), frames_per_chunk=BLOCK)
_ARRAYS = {
    "id": _Column("uint32", "A keyframe's largest objects, then zeros"),
    "category": _Column("uint16", "The class of the detection that fits it, as in `class_names`"),
    "confidence": _Column("float32", "That detection's, or 0 if none fits"),
    "weight": _Column("float32", "The root of the share of the frame that it covers"),
}


class ClassVotes(StageSettings):
    """The detection that fits each object in each keyframe."""


def cast_votes(inputs: StageInputs, settings: ClassVotes) -> Outputs:
    from ....measures.regions import split_objects

    for frame in inputs.frames:
        entry = {name: np.zeros(_MOST_OBJECTS) for name in _ARRAYS}
        confidences = inputs.read("detections.confidence", frame)
        if confidences.any() and (ids := inputs.read("objects.id", frame)).any():
            boxes = inputs.read("detections.box", frame).reshape(-1, 2, 2) * ids.shape[::-1]
            largest = sorted(split_objects(ids), key=lambda each: -each.area)[:_MOST_OBJECTS]
            for row, each in enumerate(largest):
                # The detector is more often right about what is near.
                entry["id"][row], entry["weight"][row] = each.id, np.sqrt(each.area / ids.size)
                match = common.classes.match_detection(
                    each.pixels, each.box[:2], boxes, confidences
                )
                if match is not None:
                    entry["category"][row] = inputs.read("detections.category", frame)[match]
                    entry["confidence"][row] = confidences[match]
        yield entry


def read_classes(result: Result, length: int, edits: Callable[[int], Mapping[int, int]]) -> Classes:
    """`edits` gives what the user has made of some ids in a frame, with 0 for deleted."""
    stored = result.attributes()["class_names"]
    names = dict(sorted((int(number), name) for number, name in stored.items()))

    def votes() -> Iterator[tuple[int, str, float, float]]:
        active = np.setdiff1d(np.arange(length), result.skipped_frames())
        for start in range(0, len(active), _FRAMES_PER_READ):
            frames = active[start : start + _FRAMES_PER_READ]
            frames = frames[result.read("id", frames).any(axis=1)]
            columns = (result.read(name, frames) for name in _ARRAYS)
            for frame, *table in zip(frames.tolist(), *columns, strict=True):
                edited, rows = edits(frame), (column[table[0] > 0].tolist() for column in table)
                for stored_id, number, confidence, weight in zip(*rows, strict=True):
                    if object_id := edited.get(stored_id, stored_id):
                        name = names.get(number, "")
                        yield object_id, name, confidence if name else 0, weight

    counted = common.classes.count_votes(votes()).items()
    return Classes(names, {i: ObjectClass(name, round(share, 3)) for i, (name, share) in counted})


STAGES = [
    Stage(
        name="class_votes",
        settings=ClassVotes,
        reads=("detections", "objects"),
        writes=_ARRAYS,
        compute=cast_votes,
        product=True,
        within_shot=True,
        bytes_per_pixel=0.002,
        skips_idle=True,
    )
]
