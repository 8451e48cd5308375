"""The jobs that decode a video, in order. They store its frames, or feed stages with them."""

import atexit
import threading
import time
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from typing import NamedTuple, Self

import numpy as np

from ...errors import InputError
from ...media.analysed import AnalysedFrame, analysed_area, decode_analysed
from ...media.sources import OPEN_END, Size, Source
from ...store.chunks import Layout
from ...store.result import Result
from ...store.store import Store
from ..pipeline.steps import Pipeline, Span, Step
from ..stage_inputs import Reader
from ..units import BLOCK, Piece, Scan, Timeline
from .jobs import Job, Target, Work

Block = tuple[range, list[AnalysedFrame]]

PAUSED_DECODERS = 16

# Seeks are not exact, so a process that will be asked for more of a video keeps its place. It keeps
# one for each stage that it feeds, since those may be thousands of frames apart.
_paused: dict[tuple[str, int], Iterator[Block]] = {}
_paused_lock = threading.Lock()


@atexit.register  # Closing a decoder needs modules that go later.
def close_paused() -> None:
    _paused.clear()


class Feed(NamedTuple):
    """A `decoded` stage that a scan computes in those blocks whose frames it does not store."""

    step: Step
    target: Target
    stop: int
    """The frame at which it ends."""
    idle_stride: int
    """One in so many idle blocks is computed too, or none."""


@dataclass(frozen=True)
class Decoder:
    source: Source
    span: Span
    step: Step
    """That of the frames."""
    size: Size
    store: Store
    temporary: bool = False
    """Whether the frames that it stores are."""

    @classmethod
    def of(cls, pipeline: Pipeline, store: Store, *, temporary: bool = False) -> Self:
        size = pipeline.working_size
        return cls(pipeline.source, pipeline.span, pipeline.frames, size, store, temporary)

    def scan(
        self, scanning: Step | None = None, stop: int = OPEN_END, feeds: Sequence[Feed] = ()
    ) -> list[Work]:
        """Find the length, compute the `scanning` stage, and store the active frames before `stop`.

        Frames that turn out to be active only much later are left to `store_blocks`.
        """
        started, done, result = time.process_time(), [], self.store.result(self.step.id)
        unit = scanning.unit if scanning and isinstance(scanning.unit, Scan) else None
        scanner, reach = (unit.start(self.source.box.size), unit.reach) if unit else (None, 0)
        markers, seconds, position, written = result.markers(), 0.0, 0, 0
        stored, length = set(markers.pieces), markers.length
        # The newest block can make the one before it active, which needs the frames in its reach.
        held: deque[Block] = deque(maxlen=reach // BLOCK + 2)

        def feed(block: Block, due: Sequence[Feed]) -> None:
            frames, timeline = block[0], Timeline(length or position, complete=length is not None)
            for each in (each for each in due if frames.start < each.stop):
                pieces = ((each.step, Piece(frames, frames)),)
                done.extend(self._run(Job(pieces, timeline, {each.step.name: each.target}), block))

        for block in self._blocks():
            position, before = block[0].stop, time.process_time()
            if scanner:
                scanner.add(block[1])
            seconds += time.process_time() - before
            index = block[0].start // BLOCK
            feed(block, [f for f in feeds if f.idle_stride and index % f.idle_stride == 0])
            held.append(block)
            for each in list(held):
                frames = each[0]
                if not scanner or scanner.is_active(
                    range(frames.start - reach, frames.stop + reach)
                ):
                    held.remove(each)
                    if frames.start >= stop:
                        feed(each, feeds)
                    elif frames not in stored:
                        written += self._store(result, each, length)
        self._mark_length(result, position)
        # A worker may die just after it wrote them.
        if scanning and scanner and not (found := self.store.result(scanning.id)).done():
            found.describe(scanning.description)
            seconds += found.write(range(position), scanner.entries(), scanning.writes, position)
            done.append(Work(scanning.name, position, seconds))
        return self._with_decoding(done, written, started)

    def store_blocks(self, blocks: Collection[range]) -> list[Work]:
        """Store those that are missing, each as soon as it is decoded."""
        started, result = time.process_time(), self.store.result(self.step.id)
        markers = result.markers()
        wanted = self._some_blocks(set(blocks) - set(markers.pieces), self.step.id)
        written = sum(self._store(result, block, markers.length) for block in wanted)
        return self._with_decoding([], written, started)

    def feed(self, jobs: Sequence[Job]) -> list[Work]:
        """Run the jobs of one `decoded` stage, and store no frame."""
        started, by_block = time.process_time(), {job.frames: job for job in jobs}
        blocks = self._some_blocks(by_block, jobs[0].pieces[0][0].id)
        done = [work for block in blocks for work in self._run(by_block[block[0]], block)]
        return self._with_decoding(done, 0, started)

    def _some_blocks(self, wanted: Collection[range], result_id: str) -> Iterator[Block]:
        """Of a video whose length is known. It goes on from its last call for the same result."""
        if not wanted:
            return
        starts, result = {frames.start for frames in wanted}, self.store.result(self.step.id)
        last, length, position = max(starts), result.length(), 0
        decoder = _resume(result_id, min(starts)) or self._blocks(min(starts))
        for block in decoder:
            position = block[0].stop
            if block[0].start in starts:
                yield block
            if block[0].start == last and position != length:
                _pause(result_id, position, decoder)
                return
        self._mark_length(result, position)

    def _blocks(self, skipped: int = 0) -> Iterator[Block]:
        source, (first, stop), step = self.source, self.span, self.step.settings["step"]
        source.check_unchanged()  # Or another video's size would go under this one's key.
        origin = {"name": source.name, "size": source.survey.size, "first_frame": first}
        if source.box.size != source.survey.size:
            origin["box"] = source.box
        self.store.result(self.step.id).describe(self.step.description | {"source": origin})
        decoded = decode_analysed(source, first + skipped * step, stop, self.size, step=step)
        for start in count(skipped, BLOCK):
            if block := list(islice(decoded, BLOCK)):
                yield range(start, start + len(block)), block
            elif start:
                source.check_unchanged()  # Likewise its length.
                return
            else:
                raise InputError(f"{source.name} has no frame {first}. Check --frames.")

    def _store(self, result: Result, block: Block, length: int | None) -> int:
        """Returns the number of its frames."""
        frames, unstored = block[0], _Unstored(self, block)
        entries = ({name: unstored.value(name, t) for name in self.step.writes} for t in frames)
        result.write(frames, entries, self.step.writes, length, temporary=self.temporary)
        return len(frames)

    def _run(self, job: Job, block: Block) -> list[Work]:
        return job.run(self.store, Reader(self.store, _Unstored(self, block)))

    def _mark_length(self, result: Result, length: int) -> None:
        if (before := result.length()) not in (None, length):
            raise InputError(f"{self.source.name} has {length} frames now, not {before}.")
        result.group.seal(length)
        result.mark_length(length)

    def _with_decoding(self, done: list[Work], frames: int, started: float) -> list[Work]:
        """The work that is `done`, and all other time since the start as that of the frames."""
        rest = time.process_time() - started - sum(work.seconds for work in done)
        return [*done, Work(self.step.name, frames, rest)]


class _Unstored(Result):
    """One block of the frames, read from the decoder and not from the store."""

    def __init__(self, decoder: Decoder, block: Block) -> None:
        super().__init__(decoder.store.objects, decoder.step.id)
        self._decoder, (self._frames, self._decoded) = decoder, block

    @cached_property
    def _area(self) -> np.ndarray:
        return analysed_area(self._decoder.source, self._decoder.size)

    def value(self, name: str, frame: int) -> np.ndarray | float:
        decoded = self._decoded[self._frames.index(frame)]
        return self._area if name == "area" else getattr(decoded, name)

    def read(self, name: str, frames: Sequence[int] | np.ndarray) -> np.ndarray:
        if name not in (arrays := self._decoder.step.writes):
            raise self._unreadable(name)
        return np.array([self.value(name, int(frame)) for frame in frames], arrays[name].dtype)

    def layout(self, name: str) -> Layout:
        shape = self.read(name, self._frames[:1]).shape
        return Layout.of(self._decoder.step.writes[name].metadata(shape))


def _pause(result_id: str, position: int, decoder: Iterator[Block]) -> None:
    with _paused_lock:
        _paused[result_id, position] = decoder
        for stale in list(_paused)[:-PAUSED_DECODERS]:
            del _paused[stale]


def _resume(result_id: str, start: int) -> Iterator[Block] | None:
    with _paused_lock:
        behind = [key for key in _paused if key[0] == result_id and key[1] <= start]
        return _paused.pop(max(behind)) if behind else None
