"""Bringing the two roots into the store: a video's frames, and the user's masks."""

import atexit
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

from ..configs.footage import Frames, Shots
from ..errors import InputError
from ..media.sources import Frame
from ..store.store import Store
from ..urls import storage_errors
from .footage import Footage
from .jobs import Work
from .recipe import Recipe, Step, describe
from .stages.footage import FRAMES_ARRAYS, GIVEN_ARRAYS, shot_entries, working_size
from .threads import one_thread
from .units import BLOCK

Block = tuple[range, list[Frame]]

PAUSED_DECODERS = 8

# Seeks are not exact, so a process that will be asked for more of a video keeps its place.
_paused: dict[str, tuple[int, Iterator[Block]]] = {}
_paused_lock = threading.Lock()
atexit.register(_paused.clear)  # Closing a decoder needs modules that go later.


@dataclass(frozen=True)
class Ingest:
    """The part of a recipe that a decoding worker needs."""

    footage: Footage
    settings: Frames
    id: str
    attributes: dict[str, Any]

    @classmethod
    def of(cls, recipe: Recipe) -> "Ingest":
        attributes = recipe.attributes["frames"]
        return cls(recipe.footage, recipe.frames_settings, recipe.ids["frames"], attributes)

    @storage_errors()
    @one_thread()
    def decode(self, store: Store, wanted: Sequence[range] | None = None) -> list[Work]:
        """Decode in order, and publish each missing block as soon as it is there.

        `wanted` limits this to some blocks, of a video whose length is known.
        """
        started, written = time.process_time(), 0
        result = store.result(self.id)
        stored, length = set(result.done()), result.length()
        first = wanted[0].start if wanted else 0
        decoder = _resume(self.id, first) or self._blocks(store)
        position = 0
        for frames, block in decoder:
            position = frames.stop
            if frames not in stored and frames.start >= first:
                entries = ({"image": frame.image, "time": frame.time} for frame in block)
                result.write(frames, entries, FRAMES_ARRAYS, length)
                written += len(frames)
            if wanted and frames == wanted[-1] and position != length:
                _pause(self.id, position, decoder)
                break
        else:
            if length not in (None, position):
                raise InputError(f"{self.footage.name} has {position} frames now, not {length}.")
            result.seal(position)
            result.mark_length(position)
        return [Work("frames", written, time.process_time() - started)]

    @storage_errors()
    @one_thread()
    def scan(self, store: Store, shots: Step) -> list[Work]:
        """Find the video's length and its cuts, and store no frame."""
        started = time.process_time()
        assert isinstance(shots.settings, Shots)
        frames = ((f.image, f.time) for _, block in self._blocks(store) for f in block)
        entries = shot_entries(frames, shots.settings)
        result = store.result(shots.id)
        result.describe(shots.attributes)
        result.write(range(len(entries)), entries, shots.stage.writes, len(entries))
        store.result(self.id).mark_length(len(entries))
        return [Work(shots.name, len(entries), time.process_time() - started)]

    def _blocks(self, store: Store) -> Iterator[Block]:
        with self.footage.fetched() as footage:
            size, first = footage.size(), footage.span[0]
            source = {"name": footage.name, "size": size, "first_frame": first}
            store.result(self.id).describe(self.attributes | {"source": source})
            decoded = footage.decode(working_size(size, self.settings))
            for start in count(step=BLOCK):
                if block := list(islice(decoded, BLOCK)):
                    yield range(start, start + len(block)), block
                elif start:
                    return
                else:
                    raise InputError(f"{footage.name} has no frame {first}. Check --frames.")


def _pause(result_id: str, position: int, decoder: Iterator[Block]) -> None:
    with _paused_lock:
        _paused[result_id] = position, decoder
        for stale in list(_paused)[:-PAUSED_DECODERS]:
            del _paused[stale]


def _resume(result_id: str, start: int) -> Iterator[Block] | None:
    with _paused_lock:
        position, decoder = _paused.pop(result_id, (0, None))
    return decoder if position <= start else None


def store_given(recipe: Recipe, length: int, store: Store) -> None:
    """Put the user's masks where the workers can read them."""
    if not recipe.given:
        return
    if (last := max(recipe.given)) >= length:
        first = recipe.footage.span[0]
        raise InputError(
            f"{recipe.footage.name} ends at frame {first + length - 1}, so it cannot have a mask "
            f"for frame {first + last}. Frames count from 0."
        )
    result = store.result(recipe.ids["given"])
    for frame in recipe.given.keys() - result.done_frames():
        result.describe(describe("given", 1, None, {"frames": recipe.ids["frames"]}, GIVEN_ARRAYS))
        result.write(range(frame, frame + 1), [{"mask": recipe.given[frame]}], GIVEN_ARRAYS, length)
