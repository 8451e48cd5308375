"""Image files that hold a whole video: multi-page TIFF, and animated PNG and WebP."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial

import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import IMAGEDESCRIPTION, TiffImageFile

from ...errors import InputError
from ..files import File
from .images import check_deep_colour_size, file_bytes, opened, pixels

STACK_SUFFIXES = frozenset({".tif", ".tiff", ".png", ".webp"})
MAX_FRAMES = 20_000

_DAMAGE = (OSError, SyntaxError, ValueError, TypeError, LookupError, EOFError, UserWarning)
_SECONDS = {"ms": 0.001, "msec": 0.001, "min": 60, "h": 3600, "hour": 3600}


def is_stack(path: File) -> bool:
    if path.suffix.lower() in STACK_SUFFIXES:
        with suppress(InputError, *_DAMAGE), opened(path) as image:
            return has_more_frames(image)
    return False


def has_more_frames(image: Image.Image) -> bool:
    """A TIFF's second page may be a thumbnail, and a JPEG's a depth map. Neither counts."""
    if image.format == "MPO" or not getattr(image, "is_animated", False):
        return False
    if image.format != "TIFF":
        return True
    size = image.size
    try:
        _seek(image, 1)
    except _DAMAGE:
        return True  # Reading the stack reports it.
    same_size = image.size == size
    image.seek(0)
    return same_size


def stack_length(path: File) -> int:
    """The number of frames. Raises InputError if the file is no video that we can take."""
    with opened(path) as image:
        _check_one_series(image, path)
        check_deep_colour_size(image, path)
        if image.format == "TIFF":
            count = 1
            with suppress(*_DAMAGE):  # Pillow's own count would walk past any limit.
                while count <= MAX_FRAMES:
                    _seek(image, count)
                    count += 1
        else:
            count = getattr(image, "n_frames", 1) - _first_page(image)
    if count > MAX_FRAMES:
        raise InputError(
            f"{path}: above the limit of {MAX_FRAMES:,} frames in one image file. "
            "Split it, or save it as a folder of frames."
        )
    return count


def read_stack(
    path: File, taken: slice, untimed: float, deep: bool
) -> Iterator[tuple[np.ndarray, float, float]]:
    """Each frame's `pixels`, its time and its duration, which is `untimed` if none is stated."""
    content = cache(partial(file_bytes, path))
    with opened(path) as image:
        size, interval, time = image.size, _tiff_interval(image), 0.0
        stated = getattr(image, "n_frames", 1) if image.format != "TIFF" else None
        wanted = range(MAX_FRAMES)[taken]
        for index in range(wanted.stop):
            try:
                try:
                    _seek(image, _first_page(image) + index)
                except EOFError:
                    if stated in (None, _first_page(image) + index):
                        return
                    raise
                if image.size != size:
                    raise InputError(
                        f"{path}: frames differ in size: frame 0 is {size[0]}×{size[1]}, but frame "
                        f"{index} is {image.width}×{image.height}. "
                        f"--frames 0:{index} takes the first part."
                    )
                values = pixels(image, content if deep else None) if index in wanted else None
                if image.format == "WEBP":
                    image.load()  # Only then is the frame's duration known.
            except _DAMAGE as error:
                way_out = f", or take that part with --frames 0:{index}" if index else ""
                raise InputError(
                    f"{path}: truncated or damaged: only the first {index} frames decoded. "
                    f"Copy it again{way_out}."
                ) from error
            duration = interval or image.info.get("duration", 0) / 1000 or untimed
            if values is not None:
                yield values, time, duration
            time += duration


def _seek(image: Image.Image, page: int) -> None:
    # Of a TIFF that is cut short, Pillow only warns, and then takes it to end there.
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Corrupt EXIF|Truncated File")
        image.seek(page)


def _first_page(image: Image.Image) -> int:
    """An animated PNG may begin with a still, for viewers that cannot play it."""
    return int(getattr(image, "default_image", False))


def _tiff_fields(image: Image.Image) -> dict[str, str]:
    """The fields that ImageJ and OME write into a TIFF's description."""
    text = image.tag_v2.get(IMAGEDESCRIPTION, "") if isinstance(image, TiffImageFile) else ""
    return dict(re.findall(r'(\w+)="?([\w.+-]+)', str(text)))


def _tiff_interval(image: Image.Image) -> float | None:
    fields = _tiff_fields(image)
    unit = _SECONDS.get(fields.get("tunit") or fields.get("TimeIncrementUnit", ""), 1)
    with suppress(ValueError, ZeroDivisionError):
        stated = fields.get("finterval") or fields.get("TimeIncrement")
        seconds = float(stated) * unit if stated else 1 / float(fields.get("fps", 0))
        return seconds if 0 < seconds < np.inf else None
    return None


def _check_one_series(image: Image.Image, path: File) -> None:
    fields = _tiff_fields(image)
    axes = ("channels", "slices", "frames", "SizeZ", "SizeT")
    if len(image.getbands()) == 1:  # OME counts red, green and blue as channels too.
        axes += ("SizeC",)
    used = [f"{axis}={fields[axis]}" for axis in axes if fields.get(axis, "1") != "1"]
    if len(used) > 1:
        raise InputError(
            f"{path}: its pages are no single series in time ({', '.join(used)}). "
            "Save one channel of one slice, or a projection."
        )
