"""What new marks make of their own frame, at once and from stored stages."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..configs.corrections import Correction, Mark, Stroke, picks
from ..exports import full_mask
from ..store.keys import stage_of
from ..store.result import CorruptChunk
from ..store.store import Store
from ..tasks.pipeline.corrections import by_index
from ..tasks.pipeline.steps import Pipeline
from ..tasks.runs.exports import StoredSegmentation
from ..tasks.scheduling.loop import Loop
from ..tasks.stage_inputs import Reader, StageInputs
from ..tasks.stages.corrections.selection import STAGES, ShotReader, load_judge
from ..tasks.stages.default.consensus import Outline
from ..tasks.units import Piece, Timeline
from ..vision import corrections as correcting


def answer_frame(
    pipeline: Pipeline, store: Store, frame: int, corrections: Sequence[Correction]
) -> np.ndarray:
    """A source frame's (y, x) bool mask at the source's size, with further corrections applied.

    `pipeline` is finished, and `corrections` are those made since. Only points, boxes and strokes
    on this frame are drawn. With `best`, a click's outline is `semantic`'s until the shot has run.
    """
    result = StoredSegmentation(store, pipeline.ids)
    index = result.frames.index(frame)
    new = [by_index(each, pipeline.taken) for each in corrections if isinstance(each, Mark)]
    is_marked = any(each.frame == index for each in new)
    if not is_marked or index in pipeline.given or "subtraction" not in pipeline.steps:
        return full_mask(result, frame, result.size)

    shots = result.shots()
    timeline = Timeline(len(shots), cuts=(np.flatnonzero(np.diff(shots)) + 1).tolist())
    ids = {n: pipeline.ids[n] for stage in STAGES for n in stage.reads if n in pipeline.steps}
    here, marked = range(index, index + 1), pipeline.steps.get("selection")
    is_touch_up = "infill" in pipeline.steps and all(isinstance(each, Stroke) for each in new)

    def draw() -> np.ndarray:
        corrections = new if is_touch_up or not marked else [*marked.corrections, *new]
        readable = ids | {"scores": pipeline.ids["scores"]}
        inputs = StageInputs(
            Reader(store), readable, Piece(here, here), timeline, None, corrections
        )
        if is_touch_up:
            return _touch_up(inputs)
        return _draw(inputs, new=sum(shots[each.frame] == shots[index] for each in new))

    try:
        score = draw()
    except CorruptChunk:  # The frame is idle, or its stages were dropped.
        Loop(pipeline, store).complete_frames(
            [*ids, *[stage_of(pipeline.ids["scores"])] * is_touch_up], here
        )
        score = draw()
    return full_mask(_Redrawn(store, pipeline.ids, score), frame, result.size)


def _draw(inputs: StageInputs, *, new: int) -> np.ndarray:
    """The score of the one frame, of whose shot the last corrections are `new`."""
    frame, reader = inputs.frames.start, ShotReader(inputs)
    corrections = inputs.corrections(frame)
    solved, picked = corrections[:-new], any(map(picks, corrections))
    labels = inputs.read("selection.score", frame) > 0.5 if solved else reader.moving(frame)
    if picked and not any(map(picks, solved)):  # The first pick starts from an empty frame.
        labels, new = np.zeros_like(labels), len(corrections)
    marks = reader.marks(corrections[-new:])
    labels = correcting.selection.apply_marks(
        reader.nodes(frame), labels, marks, load_judge(), picked=picked
    )
    return reader.redraw(frame, labels, corrections, Outline(**inputs.settings_of("outline")))


def _touch_up(inputs: StageInputs) -> np.ndarray:
    """The frame's latest score, with the strokes on it."""
    frame, reader = inputs.frames.start, ShotReader(inputs, is_outlined=True)
    strokes, labels = inputs.corrections(frame), reader.moving(frame)
    labels = correcting.selection.apply_marks(
        reader.nodes(frame), labels, reader.marks(strokes), load_judge(), picked=False
    )
    return reader.redraw(frame, labels, strokes, Outline(**inputs.settings_of("outline")))


class _Redrawn(StoredSegmentation):
    """With one score for any frame, less the objects that are deleted."""

    def __init__(self, store: Store, ids: Mapping[str, str], score: np.ndarray) -> None:
        super().__init__(store, ids)
        self._drawn = {"score": score, "mask": score > 0.5}

    def _read(self, stage: str, array: str, index: int) -> np.ndarray:
        return self._drawn[array].copy() if stage == "masks" else super()._read(stage, array, index)
