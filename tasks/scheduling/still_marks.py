"""Whether a correction marks part of the empty scene, which idle frames then show too.

Corrections are first followed through the active frames only. A mover has left by the time the
scene is empty, so that result stands. Otherwise the idle frames are analysed as well.
"""

from ...store.result import CorruptChunk
from ...store.store import Store
from ..pipeline.corrections import adds
from ..pipeline.steps import Pipeline
from ..units import CORRECTED_SHOTS, covers, touches, union, without
from .progress import Progress


def settled(pipeline: Pipeline, store: Store) -> Pipeline:
    """The pipeline, or its `unskipped` one. Until its masks are stored, the answer may change."""
    if not (unskipped := pipeline.unskipped):
        return pipeline
    progress = Progress.look(pipeline, store)
    video, done = range(progress.timeline.length), store.result(unskipped.masks.id).done()
    # The masks that showed the need for it may have been pruned since.
    is_finished = progress.timeline.complete and covers(union(done), video)
    return unskipped if is_finished or _marks_empty_scene(progress) else pipeline


def _marks_empty_scene(progress: Progress) -> bool:
    """Whether a mark lies in an idle frame, or its masks last until an idle stretch begins."""
    pipeline, store = progress.pipeline, progress.store
    timeline, idle = progress.timeline, progress.timeline.idle or ()
    marked = union([range(e.frame, e.frame + 1) for e in pipeline.corrections if adds(e)])
    if any(touches(idle, frames) for frames in marked):
        return True
    solved = [p.frames for p in CORRECTED_SHOTS.split_active(timeline) if touches(marked, p.frames)]
    masks = store.result(pipeline.masks.id)
    done, cuts = union(masks.done()), timeline.cuts or ()
    borders = (
        range(frame, frame + 1)
        for active in without(solved, idle)
        for frame, beyond in [(active[0], active[0] - 1), (active[-1], active[-1] + 1)]
        if touches(idle, range(beyond, beyond + 1)) and max(frame, beyond) not in cuts
    )
    try:
        return any(masks.read("mask", frame).any() for frame in borders if touches(done, frame))
    except CorruptChunk as damage:
        if store.writable:
            store.result(damage.result_id).unmark(damage)  # The run then asks again.
        return False
