"""What every kind of image file offers, whether it holds one frame or a whole video."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ..files import File

MAX_SIDE = 8192
DAMAGE = (OSError, SyntaxError, ValueError, TypeError, LookupError, EOFError, RuntimeError)
"""What the libraries raise on a damaged file."""


class UnusableStack(InputError):
    """The file holds a video, in a form that cannot be read."""


class Picture(NamedTuple):
    values: np.ndarray
    """Upright: (y, x) grey or (y, x, 3) RGB. Values of 8 bits are uint8."""
    alpha: np.ndarray | None = None


class Page(NamedTuple):
    """A frame that has not been decoded yet."""

    read: Callable[[], Picture]
    duration: float | None = None
    """In seconds, if the file says."""


class ImageFile(ABC):
    size: tuple[int, int]
    """Width and height, as a viewer shows them."""
    orientation = 1
    """The EXIF tag by which its pictures are turned."""
    is_deep = False
    """Whether its values have more than 8 bits."""
    is_stack = False
    """Whether it is a whole video."""
    streams = 1
    """The videos that it holds, as the series of a TIFF are."""
    taken: datetime | None = None
    """When a camera took it."""
    corrections: tuple[str, ...] = ()
    """How its reading differs from taking each page as a frame. They enter the frames' key."""
    unknown_unit = ""
    """That of its frames' interval, if it cannot be converted to seconds."""

    @abstractmethod
    def picture(self) -> Picture:
        """The first one."""

    def length(self) -> int:
        return 1

    def pages(self) -> Iterator[Page]:
        """Each must be read before the next is asked for."""
        yield Page(self.picture)


def check_size(path: File, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise InputError(
            f"{path}: {width}×{height} is above the limit of 8K ({MAX_SIDE} pixels a side). "
            "Scale it down first."
        )


def check_stream(path: File, index: int, count: int) -> None:
    if index >= count:
        held = "only one video" if count == 1 else f"{count} videos"
        raise InputError(f"{path}: holds {held}, so there is no --stream {index + 1}.")


def turned(values: np.ndarray, orientation: int) -> np.ndarray:
    """Stored (y, x, ...) values as an EXIF orientation shows them."""
    values = values.swapaxes(0, 1) if orientation > 4 else values
    rows, columns = (-1 if orientation in flips else 1 for flips in [(3, 4, 7, 8), (2, 3, 6, 7)])
    return np.ascontiguousarray(values[::rows, ::columns])


def unturned(values: np.ndarray, orientation: int) -> np.ndarray:
    """The inverse of `turned`."""
    return turned(values, {6: 8, 8: 6}.get(orientation, orientation))


@contextmanager
def naming_errors(path: File) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except DAMAGE as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read ({cause}). Replace or remove it.") from error
