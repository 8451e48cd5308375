"""Bringing the two roots into the store: a video's frames, and the user's masks."""

import atexit
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import Literal

from ...errors import InputError
from ...media.analysed import AnalysedFrame, analysed_area, decode_analysed
from ...media.sources import Source
from ...store.result import Result
from ...store.store import Store
from ..pipeline.corrections import places_of
from ..pipeline.steps import Pipeline, Span, Step, describe
from ..stage_inputs import DecodedReader
from ..stages.common.frames import GIVEN_ARRAYS, Frames, Shots, shot_entries, working_size
from ..stages.common.idle import REACH, Idle, IdleFinder
from ..units import BLOCK, Piece, Timeline, touches
from .jobs import Job, Work

Block = tuple[range, list[AnalysedFrame]]

PAUSED_DECODERS = 8

# Seeks are not exact, so a process that will be asked for more of a video keeps its place.
_paused: dict[tuple[str, int], Iterator[Block]] = {}
_paused_lock = threading.Lock()
atexit.register(_paused.clear)  # Closing a decoder needs modules that go later.


def decode_frames(
    source: Source,
    span: Span,
    step: Step,
    store: Store,
    wanted: Sequence[range] | None = None,
    samples: Sequence[Job] = (),
) -> list[Work]:
    """Decode in order, and store each missing block as soon as it is there.

    `wanted` limits this to some blocks, of a video whose length is known. `samples` are the jobs
    of further blocks, which run on the decoded frames.
    """
    started, written, done = time.process_time(), 0, []
    result = store.result(step.id)
    stored, length = set(result.done()), result.length()
    chosen, jobs = set(wanted or ()), {job.frames: job for job in samples}
    starts = sorted(frames.start for frames in (*chosen, *jobs))
    decoder = _resume(step.id, starts[0] if starts else 0) or _blocks(source, span, step, store)
    position = 0
    for frames, block in decoder:
        position = frames.stop
        if frames not in stored and (wanted is None or frames in chosen):
            written += _store_block(source, step, result, (frames, block), length)
        if frames in jobs:
            done += _run_on_block(jobs[frames], step, store, block)
        if starts and frames.start == starts[-1] and position != length:
            _pause(step.id, position, decoder)
            break
    else:
        _mark_length(source, result, position)
    return _with_rest(done, step.name, written, started)


def scan_idle(
    source: Source,
    span: Span,
    step: Step,
    store: Store,
    idle: Step,
    keep: Literal["all", "active", "none"],
    samplers: Sequence[tuple[Step, int]] = (),
) -> list[Work]:
    """Find the video's length and its idle stretches, and meanwhile store the frames to `keep`.

    Frames that turn out to be active only much later are left to `decode_frames`. Each of the
    `samplers` is computed in one of so many blocks.
    """
    started, done = time.process_time(), []
    result, finder = store.result(step.id), IdleFinder(Idle(**idle.settings), source.box.size)
    stored, length, position = set(result.done()), result.length(), 0
    # The newest block can make the one before it active, and that needs the frames in its reach.
    held: deque[Block] = deque(maxlen=REACH // BLOCK + 2)

    def is_kept(frames: range) -> bool:
        return keep == "all" or touches(
            finder.active, range(frames.start - REACH, frames.stop + REACH)
        )

    for frames, block in _blocks(source, span, step, store):
        position = frames.stop
        finder.add([f.thumbnail(finder.size) for f in block], [f.time for f in block])
        if keep != "none" and frames not in stored:
            held.append((frames, block))
        for each in [each for each in held if is_kept(each[0])]:
            held.remove(each)
            before = time.process_time()
            written = _store_block(source, step, result, each, length)
            done.append(Work(step.name, written, time.process_time() - before))
        due = [sampler for sampler, stride in samplers if frames.start % (stride * BLOCK) == 0]
        if due:
            pieces = tuple((sampler, Piece(frames, frames)) for sampler in due)
            timeline = Timeline(length or position, complete=length is not None)
            done += _run_on_block(Job(pieces, timeline), step, store, block)
    _mark_length(source, result, position)
    if not (found := store.result(idle.id)).done():  # A worker may die just after it wrote them.
        found.describe(idle.description)
        found.write(range(position), finder.entries(), idle.writes, position)
    return _with_rest(done, idle.name, position, started)


def scan_shots(source: Source, span: Span, frames: Step, store: Store, shots: Step) -> list[Work]:
    """Find the video's length and its cuts, and store no frame."""
    started = time.process_time()
    decoded = (frame for _, block in _blocks(source, span, frames, store) for frame in block)
    entries = shot_entries(((f.image, f.time) for f in decoded), Shots(**shots.settings))
    result = store.result(shots.id)
    result.describe(shots.description)
    result.write(range(len(entries)), entries, shots.writes, len(entries))
    store.result(frames.id).mark_length(len(entries))
    return [Work(shots.name, len(entries), time.process_time() - started)]


def _store_block(
    source: Source, step: Step, result: Result, block: Block, length: int | None
) -> int:
    """Returns the number of its frames."""
    frames, decoded = block
    area = {"area": analysed_area(source, decoded[0].image.shape[1::-1])} if source.area else {}
    entries = ({"image": frame.image, "time": frame.time, **area} for frame in decoded)
    result.write(frames, entries, step.writes, length)
    return len(frames)


def _run_on_block(job: Job, step: Step, store: Store, block: list[AnalysedFrame]) -> list[Work]:
    return job.run(store, DecodedReader(store, step.id, lambda at: block[at % BLOCK].image))


def _mark_length(source: Source, result: Result, length: int) -> None:
    if (before := result.length()) not in (None, length):
        raise InputError(f"{source.name} has {length} frames now, not {before}.")
    result.seal(length)
    result.mark_length(length)


def _with_rest(done: list[Work], stage: str, frames: int, started: float) -> list[Work]:
    """The work that is `done`, and all other time since the start as that of one stage."""
    rest = time.process_time() - started - sum(work.seconds for work in done)
    return [*done, Work(stage, frames, rest)]


def _blocks(source: Source, span: Span, step: Step, store: Store) -> Iterator[Block]:
    source.check_unchanged()  # Or another video's size would go under this one's key.
    first, settings = span[0], Frames(**step.settings)
    origin = {"name": source.name, "size": source.survey.size, "first_frame": first}
    if source.box.size != source.survey.size:
        origin["box"] = source.box
    store.result(step.id).describe(step.description | {"source": origin})
    size = working_size(source.box.size, settings)
    decoded = decode_analysed(source, *span, size, step=settings.step)
    for start in count(step=BLOCK):
        if block := list(islice(decoded, BLOCK)):
            yield range(start, start + len(block)), block
        elif start:
            source.check_unchanged()  # Likewise its length.
            return
        else:
            raise InputError(f"{source.name} has no frame {first}. Check --frames.")


def _pause(result_id: str, position: int, decoder: Iterator[Block]) -> None:
    with _paused_lock:
        _paused[result_id, position] = decoder
        for stale in list(_paused)[:-PAUSED_DECODERS]:
            del _paused[stale]


def _resume(result_id: str, start: int) -> Iterator[Block] | None:
    with _paused_lock:
        behind = [key for key in _paused if key[0] == result_id and key[1] <= start]
        return _paused.pop(max(behind)) if behind else None


def store_given(pipeline: Pipeline, length: int, store: Store) -> None:
    """Put the user's masks where the workers can read them."""
    last = max(places_of(pipeline.corrections), key=lambda each: each.frame, default=None)
    if last and last.frame >= length:
        taken, what = pipeline.taken, "mask" if last.frame in pipeline.given else "correction"
        raise InputError(
            f"{pipeline.source.name} ends at frame {taken[length - 1]}, so it cannot have a {what} "
            f"for frame {taken[last.frame]}. Frames count from 0."
        )
    if not pipeline.given:
        return
    result = store.result(pipeline.ids["given"])
    for frame in pipeline.given.keys() - result.done_frames():
        result.describe(describe("given", 1, {}, {"frames": pipeline.ids["frames"]}, GIVEN_ARRAYS))
        result.write(
            range(frame, frame + 1), [{"mask": pipeline.given[frame]}], GIVEN_ARRAYS, length
        )
