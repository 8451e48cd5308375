"""TIFFs as scientific programs write them. Pillow reads their headers, but not all their values."""

import re
import zlib
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import ExifTags
from PIL.TiffImagePlugin import (
    BITSPERSAMPLE,
    COMPRESSION,
    IMAGEDESCRIPTION,
    IMAGELENGTH,
    IMAGEWIDTH,
    PLANAR_CONFIGURATION,
    PREDICTOR,
    SAMPLEFORMAT,
    SAMPLESPERPIXEL,
    TiffImageFile,
)

if TYPE_CHECKING:
    from tifffile import TiffFile

_UNSIGNED, _SIGNED, _FLOAT = 1, 2, 3
_UNCOMPRESSED, _DEFLATE, _FLOAT_PREDICTOR = 1, (8, 32946), 3


class Tiff(TiffImageFile):
    """An image that also opens where Pillow has no mode for a page, or would misread it."""

    is_beyond_pillow = False
    """Whether only `values` gives the current page's pixels."""
    _contiguous = 0
    """Frames behind a single header, as ImageJ saves more than 4 GB."""
    _frame = 0

    def seek(self, frame: int) -> None:
        if not self._contiguous:
            super().seek(frame)
        elif frame >= self._contiguous:
            raise EOFError
        self._frame = frame

    @property
    def needs_whole_file(self) -> bool:
        """tifffile alone has few codecs. OpenCV has them all, but decodes from memory."""
        is_plain = self._tag(COMPRESSION) in (_UNCOMPRESSED, *_DEFLATE)
        return not is_plain or self._tag(PREDICTOR) == _FLOAT_PREDICTOR

    def values(self) -> np.ndarray:
        """The current page as it is stored, upright: (y, x) grey or (y, x, 3) RGB."""
        is_planar = self._tag(PLANAR_CONFIGURATION) == 2 and self._tag(SAMPLESPERPIXEL) > 1
        if self.needs_whole_file:
            if is_planar:
                raise ValueError("its planes of more than 8 bits need Deflate or no compression")
            return decode_page(self._content, self._frame)
        page: Any = self._file.pages[0 if self._contiguous else self._frame]
        if self._contiguous:
            self._file.filehandle.seek(page.dataoffsets[0] + self._frame * page.nbytes)
            kind = self._file.byteorder + page.dtype.char
            values = self._file.filehandle.read_array(kind, page.size).reshape(page.shape)
        else:
            try:
                values = page.asarray(maxworkers=1)
            except zlib.error as error:
                raise ValueError("its values are cut short or damaged") from error
        if values.ndim == 3:
            values = np.moveaxis(values, 0, 2) if is_planar else values
            values = values[..., :3] if values.shape[2] >= 3 else values[..., 0]
        turn = self._tag(ExifTags.Base.Orientation)
        values = values.swapaxes(0, 1) if turn > 4 else values
        rows, columns = (-1 if turn in flips else 1 for flips in [(3, 4, 7, 8), (2, 3, 6, 7)])
        return np.ascontiguousarray(values[::rows, ::columns])

    def _setup(self) -> None:
        """Pillow calls this when it has read a page's tags."""
        stated = re.match(r"ImageJ=.*\nimages=(\d+)", str(self._tag(IMAGEDESCRIPTION)), re.DOTALL)
        if stated and not self.is_animated and self._tag(COMPRESSION) == _UNCOMPRESSED:
            self._contiguous = int(stated[1])
            self.is_animated = self._contiguous > 1
        self.is_beyond_pillow = self._contiguous > 1 or not self._suits_pillow()
        if not self.is_beyond_pillow:
            super()._setup()
            return
        size = int(self.tag_v2[IMAGEWIDTH]), int(self.tag_v2[IMAGELENGTH])
        self._size = size[::-1] if self._tag(ExifTags.Base.Orientation) > 4 else size
        self._mode, self.tile = "RGB" if self._tag(SAMPLESPERPIXEL) >= 3 else "F", []

    def _suits_pillow(self) -> bool:
        kind, bits = self._tag(SAMPLEFORMAT), self._tag(BITSPERSAMPLE)
        if kind == _UNSIGNED and bits <= 8:
            return True
        if self._tag(SAMPLESPERPIXEL) > 1:
            is_rgb = self._tag(SAMPLESPERPIXEL) >= 3 and self._tag(PLANAR_CONFIGURATION) == 1
            return is_rgb and (kind, bits) == (_UNSIGNED, 16)
        if kind == _UNSIGNED and bits <= 16:
            return True
        # It swaps the bytes of these twice if they are big-endian and compressed.
        is_swapped = self.tag_v2.prefix == b"MM" and self._tag(COMPRESSION) != _UNCOMPRESSED
        return not is_swapped and (kind, bits) in [(_SIGNED, 16), (_SIGNED, 32), (_FLOAT, 32)]

    def _tag(self, number: int) -> Any:
        """Its first value. The default of each tag that is read here is 1."""
        value = self.tag_v2.get(number, 1)
        return value[0] if isinstance(value, tuple) else value

    @cached_property
    def _content(self) -> bytes:
        assert self.fp
        self.fp.seek(0)
        return self.fp.read()

    @cached_property
    def _file(self) -> "TiffFile":
        from tifffile import TiffFile

        assert self.fp
        return TiffFile(self.fp, name="stack", offset=0)


def decode_page(content: bytes, page: int) -> np.ndarray:
    """A page of an image file with all its bits, by OpenCV: (y, x) grey or (y, x, 3) RGB."""
    import cv2

    buffer = np.frombuffer(content, np.uint8)
    decoded, pages = cv2.imdecodemulti(buffer, cv2.IMREAD_UNCHANGED, range=(page, page + 1))
    if not decoded:
        raise ValueError("its values of more than 8 bits do not decode")
    return pages[0] if pages[0].ndim == 2 else np.ascontiguousarray(pages[0][..., 2::-1])
