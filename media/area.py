"""The part of the picture that the user wants analysed: `--roi`, less `--ignore`."""

import hashlib
import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from PIL import Image, ImageDraw

from ..errors import InputError, UsageError
from .formats.masks import read_mask

MAX_REGIONS, MAX_CORNERS, MAX_COORDINATE = 100, 1000, 100_000

Region = tuple[int, ...] | str
"""Left, top, width and height; or x and y of each corner of a polygon; or a picture's path."""


class Box(NamedTuple):
    """A rectangle, in source pixels."""

    left: int
    top: int
    width: int
    height: int

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def slices(self) -> tuple[slice, slice]:
        """Its rows and columns."""
        return np.s_[self.top : self.top + self.height, self.left : self.left + self.width]

    def to_working(self, places: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """(..., 2) x and y of the source, in a (y, x) picture of this box."""
        return (places - (self.left, self.top)) * np.divide(shape[1::-1], self.size)


class Bitmap(NamedTuple):
    """A mask in a form that is small enough to send to workers."""

    size: tuple[int, int]
    bits: str

    @classmethod
    def of(cls, mask: np.ndarray) -> Self:
        image = Image.fromarray(mask)
        return cls(image.size, b64encode(zlib.compress(image.tobytes())).decode())

    def image(self) -> Image.Image:
        return Image.frombytes("1", self.size, zlib.decompress(b64decode(self.bits)))

    @property
    def key(self) -> object:
        return self.size, hashlib.sha256(self.image().tobytes()).hexdigest()


Shape = tuple[int, ...] | Bitmap


@dataclass(frozen=True)
class Area:
    roi: tuple[Shape, ...] = ()
    """Empty for the whole picture."""
    ignore: tuple[Shape, ...] = ()

    @classmethod
    def of(cls, roi: Sequence[Region], ignore: Sequence[Region]) -> Self:
        return cls(tuple(map(shape_of, roi)), tuple(map(shape_of, ignore)))

    def __bool__(self) -> bool:
        return bool(self.roi or self.ignore)

    @property
    def key(self) -> list[list[object]]:
        """Plain values that identify it. A picture counts by its pixels, and not by its name."""
        return [list(map(_key, shapes)) for shapes in (self.roi, self.ignore)]

    def ignored(self, size: tuple[int, int]) -> np.ndarray:
        return draw(self.ignore, size)

    @lru_cache(maxsize=2)  # noqa: B019
    def within(self, picture: Box, size: tuple[int, int]) -> tuple[Box, np.ndarray]:
        """Its bounding box within the picture of a frame of `size`, and its mask in that box."""
        mask = np.zeros(size[::-1], bool)
        mask[picture.slices] = draw(self.roi, size)[picture.slices] if self.roi else True
        mask &= ~self.ignored(size)
        if (bounds := Image.fromarray(mask).getbbox()) is None:
            raise InputError(f"--roi and --ignore leave nothing of its {size[0]}×{size[1]} pixels.")
        left, top, right, bottom = bounds
        box = Box(left, top, right - left, bottom - top)
        return box, mask[box.slices]


def check_region(region: Sequence[int] | str) -> Region:
    if isinstance(region, str):
        return region
    if len(region) > 2 * MAX_CORNERS:
        raise ValueError(f"a polygon has at most {MAX_CORNERS} corners")
    if len(region) < 4 or len(region) % 2:
        raise ValueError("give X,Y,W,H, or X,Y of three or more corners, or a mask picture")
    if max(map(abs, region)) > MAX_COORDINATE or (len(region) == 4 and min(region[2:]) < 1):
        raise ValueError(f"sizes must be positive, and no number beyond {MAX_COORDINATE}")
    return tuple(region)


def shape_of(region: Region) -> Shape:
    if not isinstance(region, str):
        return region
    try:
        return Bitmap.of(read_mask(Path(region).expanduser()))
    except InputError as error:
        raise UsageError(str(error)) from None


def _key(shape: Shape) -> object:
    return shape.key if isinstance(shape, Bitmap) else shape


def draw(shapes: Sequence[Shape], size: tuple[int, int]) -> np.ndarray:
    canvas = Image.new("1", size)
    pen = ImageDraw.Draw(canvas)
    for shape in shapes:
        if isinstance(shape, Bitmap):
            if shape.size != size:
                raise InputError(
                    f"a region's picture is {shape.size[0]}×{shape.size[1]}, "
                    f"but its frames are {size[0]}×{size[1]}. Save it at that size."
                )
            canvas.paste(1, mask=shape.image())
        elif len(shape) == 4:
            left, top, width, height = shape
            pen.rectangle((left, top, left + width - 1, top + height - 1), fill=1)
        else:
            pen.polygon(shape, fill=1)
    return np.asarray(canvas)
