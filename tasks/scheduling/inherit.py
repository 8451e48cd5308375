"""What a joined recording takes over from a run that had only its first files.

A piece is the same in both if it has the same frames and context, and all that it reads is the
same. It is then entered in its result's index, and so is neither computed nor stored again.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...store.keys import stage_of
from ...store.result import CorruptChunk
from ...store.store import Store
from ..pipeline.steps import Pipeline, Step
from ..units import covers, inside, ranges_of, union
from .progress import Progress


def earlier_run(pipeline: Pipeline, store: Store) -> Progress | None:
    """That of the most files, of those that got as far as a timeline."""
    stored = set(store.result_ids(pipeline.video_key)) if len(pipeline.footage) > 1 else set()
    for files in range(len(pipeline.footage) - 1, 0, -1) if stored else ():
        steps = pipeline.steps_of_first(files)
        if steps[pipeline.frames.name].id in stored:
            progress = Progress(replace(pipeline, steps=steps, corrections=(), given={}), store)
            if progress.has_timeline:
                return progress
    return None


def inherit(progress: Progress, earlier: Progress) -> None:
    """Both have their timelines. The frames are decoded again wherever something needs them."""
    pipeline, store = progress.pipeline, progress.store
    same = {pipeline.frames.name: [range(earlier.timeline.length)]}
    for name, step in pipeline.steps_of_first(len(pipeline.footage)).items():
        before = earlier.pipeline.steps[name]
        if step.timeline:
            same[name] = _equal_frames(step, before, earlier.timeline.length, store)
        elif name not in same:
            same[name] = _same_pieces(step, before, same, progress, earlier)
            _add_to_index(step, before, same[name], store)


def _equal_frames(step: Step, before: Step, length: int, store: Store) -> list[range]:
    """The scan sees the whole recording, so only its stored values tell."""
    is_equal = np.ones(length, bool)
    with suppress(CorruptChunk):
        for array in step.writes:
            new, old = (store.result(each.id).read(array, range(length)) for each in (step, before))
            is_equal &= (new == old).reshape(length, -1).all(axis=1)
        return ranges_of(is_equal)
    return []


def _same_pieces(
    step: Step,
    before: Step,
    same: Mapping[str, Sequence[range]],
    progress: Progress,
    earlier: Progress,
) -> list[range]:
    now, then = progress.timeline, earlier.timeline
    pieces, read = set(before.split(then)), [same[stage_of(each)] for each in step.inputs.values()]
    frames: list[range] = []
    for piece in filter(pieces.__contains__, step.split(now)):
        continues_same = not piece.carried or covers(frames, piece.carried)
        if continues_same and all(covers(each, piece.context) for each in read):
            frames[-1:] = union([*frames[-1:], piece.frames])
    return union([*frames, *(inside(now.idle or (), then.idle or ()) if step.skips_idle else ())])


def _add_to_index(step: Step, before: Step, frames: Sequence[range], store: Store) -> None:
    """Each entry names the result that holds the pieces itself, since readers follow only one."""
    result, markers = store.result(step.id), store.result(before.id).markers()
    known = set(result.markers().index)
    for held, holder in [*markers.index, *((each, before.id) for each in union(markers.pieces))]:
        for each in inside([held], frames):
            if (each, holder) not in known:
                result.describe(step.description)
                result.add_to_index(each, holder)
