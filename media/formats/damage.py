"""Decoding that notices lost and broken frames, most of which FFmpeg passes over in silence."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import dropwhile, islice
from typing import BinaryIO

import av
import av.logging
from av.container import InputContainer
from av.error import FFmpegError

from ..files import File
from .container import read_packets

# The Matroska reader reports damage in its log alone, and PyAV keeps no log by default.
av.logging.set_level(av.logging.get_level() or av.logging.ERROR)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").addHandler(logging.NullHandler())  # Its lines name no file, and ours do.

_BROADCASTS = ("mpegts", "mpeg", "mpegvideo", "dhav")
"""These may begin anywhere, with packets that refer to earlier ones."""
_TS_SYNC = 0x47
_TS_JOIN_PACKETS = 2


class CorruptVideo(Exception):
    """The frames that follow are missing or wrong."""


class Inspector:
    """Watches the reading of one file for signs of damage."""

    def __init__(self, path: File) -> None:
        self._path = path
        self._lost_data = False
        self._marked = False

    @property
    def suspicious(self) -> bool:
        """Whether a gap in time means lost frames. Otherwise it is a variable frame rate."""
        return self._lost_data or self._marked

    @contextmanager
    def listening(self) -> Iterator[None]:
        with av.logging.Capture() as log:
            yield
        self._lost_data |= any(
            level <= av.logging.ERROR and name.startswith("matroska") for level, name, _ in log
        )

    def frames(
        self, container: InputContainer, stream: av.VideoStream, key_stamp: int | None = None
    ) -> Iterator[av.VideoFrame]:
        """The stream's frames in the order shown, up to a CorruptVideo if there is damage.

        With a `key_stamp`, only the first is decoded of those before that key frame.
        """
        packets = self._packets(container, stream)
        frames = self._decoded(stream, packets, tuning_in=container.format.name in _BROADCASTS)
        if key_stamp is not None:
            yield from islice(frames, 1)
            stream.codec_context.flush_buffers()
            later = dropwhile(lambda each: each is not None and each.pts != key_stamp, packets)
            frames = self._decoded(stream, later, tuning_in=True)
            frames = dropwhile(lambda each: each.pts != key_stamp, frames)
        yield from frames

    def _decoded(
        self, stream: av.VideoStream, packets: Iterator[av.Packet | None], *, tuning_in: bool
    ) -> Iterator[av.VideoFrame]:
        for packet in packets:
            try:
                with self.listening():
                    frames = stream.decode(packet)
            except FFmpegError as error:
                if tuning_in:
                    continue
                raise CorruptVideo from error
            for frame in frames:
                if not frame.is_corrupt:
                    tuning_in = False
                    yield frame
                elif not tuning_in:
                    raise CorruptVideo
        if self._lost_data:
            raise CorruptVideo

    def _packets(
        self, container: InputContainer, stream: av.VideoStream
    ) -> Iterator[av.Packet | None]:
        """The stream's whole packets, then the None that drains the decoder."""
        format_ = container.format.name
        count, end, held, key_due = 0, 0.0, None, None
        for packet in self._demux(container):
            if packet.pts is not None:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream_index != stream.index:
                continue
            if packet.is_keyframe:
                key_due = None
            if packet.is_corrupt:
                # A join of two transport streams is marked too, but a key frame follows it.
                key_due = count + (_TS_JOIN_PACKETS if format_ == "mpegts" else 0)
                self._marked = True
            if count == key_due:
                self._lost_data = True
                break
            if held is not None:
                yield held
            count, held = count + 1, packet
        broken = _is_broken(self._path, format_)
        if held is not None and not broken:
            yield held
        self._lost_data |= broken or key_due is not None
        self._lost_data |= _promises_more(container, stream, count, end)
        # Draining may skip over lost B-frames, which only display times would show. AVI has none.
        if not (self._lost_data and format_ == "avi"):
            yield None

    def _demux(self, container: InputContainer) -> Iterator[av.Packet]:
        packets = read_packets(container)
        while True:
            try:
                with self.listening():
                    packet = next(packets, None)
            except FFmpegError:
                self._lost_data = True
                return
            if packet is None:
                return
            yield packet


def _promises_more(
    container: InputContainer, stream: av.VideoStream, packets: int, end: float
) -> bool:
    """Whether the file's index or header lists more than was read. Frame counts often lie."""
    if container.format.name.startswith(("mov", "avi")):
        return packets < sum(entry.size > 0 for entry in stream.index_entries)
    if container.format.name in ("flv", "asf", "mxf") and container.duration:
        return end < container.duration / av.time_base - 0.5
    return False


def _is_broken(path: File, format_: str) -> bool:
    """Whether the file's own structure shows a hole or an early end."""
    check = {"mpegts": _ts_is_whole, "gif": _gif_is_whole, "avi": _avi_is_whole}.get(format_)
    if check is None:
        return False
    with path.open("rb") as file:
        return not check(file)


def _ts_is_whole(file: BinaryIO) -> bool:
    """A transport stream is a run of equal packets, each with a sync byte in the same place."""
    head = file.read(4096)
    for length, after_sync in ((188, 188), (192, 188), (204, 204)):
        starts = (at for at in range(length) if set(head[at::length]) == {_TS_SYNC})
        if (start := next(starts, None)) is None:
            continue
        file.seek(start)
        size = 0
        while block := file.read(4096 * length):
            if set(block[::length]) != {_TS_SYNC}:
                return False
            size += len(block)
        return (size - after_sync) % length == 0
    return False


def _gif_is_whole(file: BinaryIO) -> bool:
    """A GIF is a run of extensions and images, each a chain of short blocks, and then a trailer."""

    def skip_header_and_palette(length: int, flags_at: int) -> None:
        flags = int.from_bytes(file.read(length)[flags_at : flags_at + 1])
        file.read(6 << (flags & 7) if flags & 128 else 0)

    skip_header_and_palette(13, flags_at=10)
    while (introducer := file.read(1)) in (b"!", b","):
        if introducer == b",":
            skip_header_and_palette(9, flags_at=8)
        file.read(1)
        while length := int.from_bytes(file.read(1)):
            file.read(length)
    return introducer == b";"


def _avi_is_whole(file: BinaryIO) -> bool:
    """An AVI is one or more RIFF chunks, which state their lengths."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    while len(header := file.read(8)) == 8 and header.startswith(b"RIFF"):
        length = int.from_bytes(header[4:], "little")
        if length == 0xFFFFFFFF:  # Written to a pipe, so the length was never filled in.
            return True
        if file.seek(length, os.SEEK_CUR) > size:
            return False
    return True
