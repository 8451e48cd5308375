"""A source's frames in any order, for a player."""

import threading
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from math import prod
from operator import attrgetter
from typing import cast

import av
import av.logging
import numpy as np
from av.container import InputContainer
from av.error import FFmpegError

from ..errors import InputError
from .formats.container import Seek, open_container, read_packets, video_stream
from .formats.video import read_frames
from .sources import Frame, Source, decode

_HELD_FRAMES, _HELD_PIXELS = 32, 64_000_000
"""The latest frames stay decoded, so that a step back seldom starts from a key frame again."""
_NEAR = 100
"""Frames ahead that are decoded rather than sought."""
_LEADS = (0, 1, 4, 16, 64)
"""Seconds before a frame at which a seek aims, in turn. Without an index, seeks overshoot."""
_INDEXED = ("mov", "matroska", "avi")


class FrameReader:
    """Gives the same pictures as `decode`. `times` are those of `frames`, in seconds.

    A seek counts only if it finds the frame's very timestamp. Otherwise the file is read in order.
    """

    def __init__(self, source: Source, frames: range, times: np.ndarray) -> None:
        self._source, self._frames, self._times = source, frames, times
        self._most_held = min(_HELD_FRAMES, max(2, _HELD_PIXELS // prod(source.survey.size)))
        self._held: dict[int, Frame] = {}
        self._decoder: Generator[Frame, None, None] | None = None
        self._next = 0
        self._lock = threading.Lock()

    def read(self, index: int, size: tuple[int, int] | None = None) -> np.ndarray:
        """The RGB picture of `frames[index]`, at a size or at its own."""
        with self._lock:
            if not self._source.is_unchanged(self._frames[index] if self._source.images else 0):
                raise InputError(f"{self._source.path} has changed. Run the command again.")
            if index not in self._held:
                with av.logging.Capture():  # A decoder complains of what a seek has passed over.
                    self._decode_up_to(index)
            return self._held[index].render(size)

    def _decode_up_to(self, index: int) -> None:
        decoder, self._decoder = self._decoder, None  # One that fails is of no further use.
        gap = (index - self._next) * self._frames.step
        if not (decoder and gap >= 0 and self._reads_on(gap)):
            if decoder:
                decoder.close()
            self._next = max(0, index - self._lead(index))
            decoder = self._from(self._next)
            if 0 < self._next < index:  # A deinterlacer lacks the frame before this one.
                next(decoder, None)
                self._next += 1
        for at in range(self._next, index + 1):
            if (frame := next(decoder, None)) is None:
                raise InputError(f"{self._source.path} has no frame {self._frames[at]} any more.")
            self._held.pop(at, None)
            self._held[at] = frame
            if len(self._held) > self._most_held:
                del self._held[next(iter(self._held))]
        self._decoder, self._next = decoder, index + 1

    def _reads_on(self, gap: int) -> bool:
        if not self._source.is_video:
            return gap == 0
        return gap <= _NEAR or not self._can_seek

    def _lead(self, index: int) -> int:
        """Frames to decode first: many for a step back, and else one."""
        if not self._source.is_video:
            return 0
        return max(1, (self._most_held - 1) // self._frames.step * (index + 1 in self._held))

    def _from(self, index: int) -> Generator[Frame, None, None]:
        source, frames = self._source, self._frames
        if source.is_video and frames[index] > _NEAR and self._can_seek:
            start, taken = self._times[index], slice(None, None, frames.step)
            seek = cast(Seek, _ExactSeek(source, start))
            with suppress(InputError, FFmpegError):
                found = read_frames(source.path, source.stream, taken, source.survey.levels, seek)
                for render, _, time, _ in found:
                    if abs(start + float(time) - self._times[index]) > 1e-6:
                        break
                    yield Frame(render, self._times[index])
                    index += 1
        yield from decode(source, frames[index], frames.stop, step=frames.step)

    @cached_property
    def _can_seek(self) -> bool:
        """Whether a timestamp names one frame. In joined recordings they start again."""
        if self._source.rate:  # The stored times are not the file's.
            return False
        with open_container(self._source.path) as container:
            if container.format.name.startswith(_INDEXED):
                return True
            video = video_stream(container, self._source.path, self._source.stream).index
            packets = (each for each in read_packets(container) if each.stream_index == video)
            stamps = [each.dts for each in packets if each.dts is not None]
        return bool(stamps) and all(early < late for early, late in pairwise(stamps))


@dataclass(frozen=True)
class _ExactSeek:
    source: Source
    time: float
    """Seconds since the first frame."""

    def apply(
        self, container: InputContainer, frames: Iterator[av.VideoFrame]
    ) -> Iterator[av.VideoFrame]:
        """The frames from the one at that very time, or none."""
        stream = video_stream(container, self.source.path, self.source.stream)
        stamp_of = attrgetter("dts" if container.format.name == "avi" else "pts")
        if (first := stamp_of(next(frames))) is None or not stream.time_base:
            return iter(())
        wanted = first + round(self.time / stream.time_base)
        for lead in _LEADS:
            container.seek(max(first, wanted - round(lead / stream.time_base)), stream=stream)
            decoded, is_whole = container.decode(stream), False
            for frame in decoded:
                is_whole |= frame.key_frame
                if is_whole and stamp_of(frame) == wanted:
                    return chain([frame], decoded)
                if (stamp_of(frame) or 0) > wanted:
                    break
        return iter(())
