"""Bringing the two roots into the store: a video's frames, and the user's masks."""

import atexit
import threading
import time
from collections.abc import Iterator, Sequence
from itertools import count, islice

from ..errors import InputError
from ..media.analysed import analysed_area, decode_analysed
from ..media.sources import Frame, Source
from ..store.store import Store
from .jobs import Work
from .pipeline import Pipeline, Span, Step, describe
from .stages.frames import GIVEN_ARRAYS, Frames, Shots, shot_entries, working_size
from .units import BLOCK

Block = tuple[range, list[Frame]]

PAUSED_DECODERS = 8

# Seeks are not exact, so a process that will be asked for more of a video keeps its place.
_paused: dict[tuple[str, int], Iterator[Block]] = {}
_paused_lock = threading.Lock()
atexit.register(_paused.clear)  # Closing a decoder needs modules that go later.


def decode_frames(
    source: Source, span: Span, step: Step, store: Store, wanted: Sequence[range] | None = None
) -> list[Work]:
    """Decode in order, and store each missing block as soon as it is there.

    `wanted` limits this to some blocks, of a video whose length is known.
    """
    started, written = time.process_time(), 0
    result = store.result(step.id)
    stored, length = set(result.done()), result.length()
    first = wanted[0].start if wanted else 0
    decoder = _resume(step.id, first) or _blocks(source, span, step, store)
    position = 0
    for frames, block in decoder:
        position = frames.stop
        if frames not in stored and frames.start >= first:
            area = (
                {"area": analysed_area(source, block[0].image.shape[1::-1])} if source.area else {}
            )
            entries = ({"image": frame.image, "time": frame.time, **area} for frame in block)
            result.write(frames, entries, step.writes, length)
            written += len(frames)
        if wanted and frames == wanted[-1] and position != length:
            _pause(step.id, position, decoder)
            break
    else:
        if length not in (None, position):
            raise InputError(f"{source.name} has {position} frames now, not {length}.")
        result.seal(position)
        result.mark_length(position)
    return [Work(step.name, written, time.process_time() - started)]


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
    if not pipeline.given:
        return
    if (last := max(pipeline.given)) >= length:
        taken = pipeline.taken
        raise InputError(
            f"{pipeline.source.name} ends at frame {taken[length - 1]}, so it cannot have a mask "
            f"for frame {taken[last]}. Frames count from 0."
        )
    result = store.result(pipeline.ids["given"])
    for frame in pipeline.given.keys() - result.done_frames():
        result.describe(describe("given", 1, {}, {"frames": pipeline.ids["frames"]}, GIVEN_ARRAYS))
        result.write(
            range(frame, frame + 1), [{"mask": pipeline.given[frame]}], GIVEN_ARRAYS, length
        )
