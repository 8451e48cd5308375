"""Reading image files, whose kind is told by their content."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
from PIL.TiffImagePlugin import PREFIXES

from ..files import File
from .depth import to_rgb
from .image_file import ImageFile, check_size, check_stream, naming_errors, unturned
from .pillow import PillowFile

_EXR, _NORPIX = b"v/1\x01", b"\xed\xfe\x00\x00"


@contextmanager
def open_image(path: File, *, stream: int = 0, deep: bool = False) -> Iterator[ImageFile]:
    """With `deep`, 16-bit colour keeps all its bits. `stream` chooses among several videos."""
    with naming_errors(path), path.open("rb") as file:
        image = _open(file, path, stream, deep)
        check_size(path, *image.size)
        check_stream(path, stream, image.streams)
        yield image


def image_size(path: File) -> tuple[int, int]:
    """Width and height as a viewer shows them. Reads only the header."""
    with open_image(path) as image:
        return image.size


def read_image(path: File) -> np.ndarray:
    """The upright picture as (y, x, 3) uint8 RGB. An alpha channel is dropped."""
    return to_rgb(read_pixels(path))


def read_pixels(path: File, *, deep: bool = False) -> np.ndarray:
    """The `values` of its `Picture`."""
    with open_image(path, deep=deep) as image:
        return image.picture().values


def as_stored(upright: np.ndarray, path: File) -> np.ndarray:
    """Turn an array to match the file's own pixels, for programs that ignore EXIF orientation."""
    with open_image(path) as image:
        return unturned(upright, image.orientation)


def _open(file: BinaryIO, path: File, stream: int, deep: bool) -> ImageFile:
    signature = file.read(4)
    file.seek(0)
    if signature in PREFIXES:
        from .tiff import TiffFile

        return TiffFile(file, path, stream)
    if signature == _EXR:
        from .exr import ExrFile

        return ExrFile(file)
    if signature == _NORPIX:
        from .norpix import NorpixFile

        return NorpixFile(file, path)
    return PillowFile(file, path, deep=deep)
