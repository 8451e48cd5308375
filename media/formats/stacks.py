"""Image files that hold a whole video: multi-page TIFF, animated PNG and WebP, and NorPix."""

from collections.abc import Iterator
from itertools import count

from ...errors import InputError
from ..files import File
from .image_file import DAMAGE, Picture, UnusableStack
from .images import open_image

STACK_SUFFIXES = frozenset({".tif", ".tiff", ".png", ".webp", ".seq"})


def is_stack(path: File) -> bool:
    if path.suffix.lower() in STACK_SUFFIXES:
        try:
            with open_image(path) as image:
                return image.is_stack
        except InputError as error:
            return isinstance(error, UnusableStack)  # Reading it says why.
    return False


def read_stack(
    path: File, taken: slice, untimed: float, *, stream: int, deep: bool
) -> Iterator[tuple[Picture, float, float]]:
    """Each frame's picture, its time and its duration, which is `untimed` if none is stated."""
    with open_image(path, stream=stream, deep=deep) as image:
        pages, wanted, time = image.pages(), range(image.length() + 1)[taken], 0.0
        for index in count() if taken.stop is None else range(taken.stop):
            try:
                if (page := next(pages, None)) is None:
                    return
                picture = page.read() if index in wanted else None
            except DAMAGE as error:
                way_out = f", or take that part with --frames 0:{index}" if index else ""
                raise InputError(
                    f"{path}: truncated or damaged: only the first {index} frames decoded. "
                    f"Copy it again{way_out}."
                ) from error
            if picture:
                yield picture, time, page.duration or untimed
            time += page.duration or untimed
