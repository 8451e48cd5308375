"""NorPix sequences, as StreamPix and the Caltech data sets have them. Each frame has its time."""

import struct
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from itertools import chain, pairwise
from typing import BinaryIO

import numpy as np
from PIL import Image

from ..files import File
from .image_file import ImageFile, Page, Picture, UnusableStack

_HEADER = struct.Struct("<28xi516x9Id")
_STAMP = struct.Struct("<IHH")
"""Seconds, milliseconds and microseconds. It follows each picture."""
_RAW_CHANNELS = {100: 1, 101: 1, 200: 3}
_ENCODED = (1, 2, 102, 103, 201)
_SIGNATURES = (b"\xff\xd8", b"\x89P")
"""Of JPEG and PNG."""


class NorpixFile(ImageFile):
    is_stack = True

    def __init__(self, file: BinaryIO, path: File) -> None:
        self._file = file
        version, width, height, bits, _, self._bytes, self._format, *rest = self._read(_HEADER, 0)
        self._length, _, self._stride, rate = rest
        self.size, self._interval = (width, height), 1 / rate if rate > 0 else None
        self._channels = _RAW_CHANNELS.get(self._format)
        if not (self._channels or self._format in _ENCODED):
            raise UnusableStack(
                f"{path}: a NorPix sequence in format {self._format}, which cannot be read. "
                "Export it uncompressed, or as JPEG or AVI."
            )
        self.is_deep = bool(self._channels and bits > 8 * self._channels)
        self._start = 8192 if self._channels and version >= 5 else 1024

    def picture(self) -> Picture:
        return next(self.pages()).read()

    def length(self) -> int:
        return self._length

    def pages(self) -> Iterator[Page]:
        for (start, count, time), (*_, later) in pairwise(chain(self._places(), [(0, 0, 0)])):
            duration = (later - time) / 10**6 if later > time else self._interval
            yield Page(partial(self._decode, start, count), duration)

    def _places(self) -> Iterator[tuple[int, int, int]]:
        """Where each picture starts, its bytes, and its time in microseconds."""
        start = self._start
        for _ in range(self._length):
            if self._channels:
                place, start = (start, self._bytes), start + self._stride
            else:
                [count] = self._read(struct.Struct("<I"), start)
                place, start = (start + 4, count - 4), start + count + _STAMP.size
                self._file.seek(start + 4)
                start += 8 * (self._file.read(2) not in _SIGNATURES)  # Some leave that much free.
            seconds, milliseconds, microseconds = self._read(_STAMP, sum(place))
            yield *place, (seconds * 1000 + milliseconds) * 1000 + microseconds

    def _decode(self, start: int, count: int) -> Picture:
        self._file.seek(start)
        content = np.frombuffer(self._file.read(count), "<u2" if self.is_deep else np.uint8)
        if self._channels:
            values = content.reshape(self.size[1], -1, self._channels)[:, : self.size[0], ::-1]
            return Picture(np.array(values if self._channels == 3 else values[..., 0]))
        return Picture(
            np.array(Image.open(BytesIO(content.tobytes()), formats=["JPEG", "PNG"]).convert("RGB"))
        )

    def _read(self, layout: struct.Struct, start: int) -> tuple:
        self._file.seek(start)
        if len(content := self._file.read(layout.size)) < layout.size:
            raise EOFError("it is cut short")
        return layout.unpack(content)
