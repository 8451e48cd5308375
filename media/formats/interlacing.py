"""Whole pictures from an interlaced video."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import av
from av.error import BlockingIOError, EOFError
from av.filter import Graph

from ...errors import InputError
from .decoding import Decoded


def deinterlaced(frames: Iterator[Decoded]) -> Iterator[Decoded]:
    """One whole picture for each frame. A broadcast may turn interlaced at any frame."""
    for first in frames:
        if first.frame.interlaced_frame:
            break
        yield first
    else:
        return
    deinterlacer = _Deinterlacer(first)
    try:
        for decoded in frames:
            if not deinterlacer.fits(decoded.frame):
                yield from deinterlacer.push(None)
                deinterlacer = _Deinterlacer(decoded)
            else:
                yield from deinterlacer.push(decoded)
    except InputError:
        yield from deinterlacer.push(None)  # The frame that it holds back is sound.
        raise
    yield from deinterlacer.push(None)


class _Deinterlacer:
    """FFmpeg's bwdif, for frames of one kind. It holds each back until it has seen the next."""

    def __init__(self, first: Decoded) -> None:
        self._kind, self._count = self._kind_of(first.frame), 0
        self._waiting: deque[Decoded] = deque()
        self._graph = graph = Graph()
        graph.threads = 1
        graph.link_nodes(
            graph.add("buffer", f"{self._kind}:time_base=1/25"),
            graph.add("bwdif", "mode=send_frame:deint=interlaced"),
            graph.add("buffersink"),
        ).configure()
        self.push(first)

    def fits(self, frame: av.VideoFrame) -> bool:
        return self._kind_of(frame) == self._kind

    def push(self, decoded: Decoded | None) -> list[Decoded]:
        """The frames that are ready after this one. None is the end."""
        if decoded:
            decoded.frame.pts, self._count = self._count, self._count + 1
            self._waiting.append(decoded)
        self._graph.vpush(decoded.frame if decoded else None)
        ready = []
        with suppress(BlockingIOError, EOFError):
            while frame := self._graph.vpull():
                ready.append(replace(self._waiting.popleft(), frame=frame))
        return ready

    @staticmethod
    def _kind_of(frame: av.VideoFrame) -> str:
        return (
            f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:"
            f"colorspace={frame.colorspace}:range={frame.color_range}"
        )
