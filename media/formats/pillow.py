"""The image files that Pillow reads: photographs, screenshots, and animated PNG and WebP."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import cached_property
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from ...errors import InputError
from ..files import File
from .image_file import MAX_SIDE, ImageFile, Page, Picture, check_size, naming_errors, turned
from .muting import muted

DEEP_GREY = ("I", "I;16", "I;16L", "I;16B", "F")

# Pillow picks the format by content, and some of its other readers start outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "PPM", "GIF", "TIFF")
_ANIMATED_FORMATS = ("PNG", "WEBP", "GIF")
"""The further pictures of a JPEG or a HEIC are depth maps and the like."""


class PillowFile(ImageFile):
    def __init__(self, file: BinaryIO, path: File, *, deep: bool) -> None:
        """With `deep`, 16-bit colour keeps all its bits."""
        self._file, self._deep = file, deep
        self._image = image = _open(file, path)
        self.orientation = _exif(image).get(ExifTags.Base.Orientation, 1)
        self.orientation = self.orientation if self.orientation in range(1, 9) else 1
        self.size = (image.height, image.width) if self.orientation > 4 else image.size
        self.is_stack = image.format in _ANIMATED_FORMATS and getattr(image, "is_animated", False)
        layouts = " ".join(str(tile.args) for tile in getattr(image, "tile", ()))
        has_deep_layout = image.mode in ("RGB", "RGBA") and bool(re.search(";16|65535", layouts))
        self._is_deep_colour = has_deep_layout and not self.is_stack
        self.is_deep = image.mode in DEEP_GREY or self._is_deep_colour
        # An animated PNG may begin with a still, for viewers that cannot play it.
        self._first_page = int(getattr(image, "default_image", False))

    @cached_property
    def taken(self) -> datetime | None:  # pyright: ignore[reportIncompatibleVariableOverride]
        tags = _exif(self._image).get_ifd(ExifTags.IFD.Exif)
        with suppress(KeyError, ValueError):
            text = str(tags[ExifTags.Base.DateTimeOriginal]).strip("\0 ")
            digits = str(tags.get(ExifTags.Base.SubsecTimeOriginal, "")).strip("\0 ")
            fraction = timedelta(seconds=float(f"0.{digits}") if digits.isdecimal() else 0)
            return datetime.strptime(text, "%Y:%m:%d %H:%M:%S") + fraction
        return None

    def picture(self) -> Picture:
        image, alpha = self._image, None
        if image.mode not in DEEP_GREY and image.has_transparency_data:
            image = image.convert("RGBA")
            alpha = turned(np.asarray(image.getchannel("A")), self.orientation)
        if self._deep and self._is_deep_colour:
            values = self._deep_colours()
        else:
            values = np.array(image if image.mode in ("RGB", *DEEP_GREY) else image.convert("RGB"))
        return Picture(turned(values, self.orientation), alpha)

    def length(self) -> int:
        return getattr(self._image, "n_frames", 1) - self._first_page

    def pages(self) -> Iterator[Page]:
        for index in range(self.length()):
            self._image.seek(self._first_page + index)
            if self._image.format == "WEBP":
                self._image.load()  # Only then is the frame's duration known.
            yield Page(self.picture, self._image.info.get("duration", 0) / 1000 or None)

    def _deep_colours(self) -> np.ndarray:
        """Pillow keeps only the high byte of each."""
        import cv2

        self._file.seek(0)
        content = np.frombuffer(self._file.read(), np.uint8)
        with muted():
            values = cv2.imdecode(content, cv2.IMREAD_UNCHANGED)
        if values is None:
            raise ValueError("its values of more than 8 bits do not decode")
        return values[..., 2::-1]


@contextmanager
def opened(path: File) -> Iterator[Image.Image]:
    with naming_errors(path), path.open("rb") as file:
        yield _open(file, path)


def upright(image: Image.Image) -> Image.Image:
    image.load()  # A TIFF is turned by this already, and loses its tag.
    return ImageOps.exif_transpose(image)


def _open(file: BinaryIO, path: File) -> Image.Image:
    formats: list[str] = [*_FORMATS]
    if file.read(8)[4:] == b"ftyp":
        from pillow_heif import register_heif_opener

        register_heif_opener(decode_threads=1)
        formats.append("HEIF")
    file.seek(0)
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(file, formats=formats)
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{path}: above the limit of 8K ({MAX_SIDE} pixels a side). Scale it down first."
        ) from error
    except Image.UnidentifiedImageError as error:
        raise InputError(
            f"{path}: not a readable image. Save it as PNG, JPEG, BMP, TIFF or WebP."
        ) from error
    check_size(path, *image.size)
    return image


def _exif(image: Image.Image) -> Image.Exif:
    """From the header alone, where PNG's own method would decode the picture."""
    return Image.Image.getexif(image)
