"""Reading frames and masks from image files, however they were saved."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import TypeGuard, TypeVar

import numpy as np
from PIL import ExifTags, Image, ImageFile
from PIL.TiffImagePlugin import BITSPERSAMPLE, PREFIXES

from ...errors import InputError
from ..files import File
from .depth import to_rgb
from .tiff import Tiff, decode_page

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".pbm"}
)
MAX_SIDE = 8192
MAX_DEEP_COLOUR_BYTES = 2**30
"""A file of 16-bit colour, or of compressed floats, is decoded from memory."""

F = TypeVar("F", bound=File)

# Pillow picks the format by content, and some of its other readers start outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "PPM", "GIF")
_DEEP_GREY = ("I", "I;16", "I;16L", "I;16B", "F")
_AMBIGUOUS_BORDER, _BACKGROUND_BORDER = 0.5, 0.7
"""Shares of a mask's border from which white may be, and is, its background."""
_EXIF_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def list_images(folder: Path) -> list[Path]:
    """The images directly in a folder, in numeric order, without hidden files."""
    return in_order(path for path in Path(folder).iterdir() if is_image(path))


def is_image(path: File) -> bool:
    hidden = path.name.startswith(".")
    return path.suffix.lower() in IMAGE_SUFFIXES and not hidden and not path.is_dir()


def numeric_order(path: File) -> tuple[list[str | int], str]:
    """A sort key that puts 2.png before 10.png, whatever the letter case."""
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], path.name


def in_order(frames: Iterable[F]) -> list[F]:
    """Frames in numeric order. Where their names are times, 7.16.png comes before 7.2.png."""
    frames = sorted(frames, key=numeric_order)
    return sorted(frames, key=_decimal_order) if _are_times([f.stem for f in frames]) else frames


def _decimal_order(path: File) -> list[str | Decimal]:
    parts = re.split(r"(\d+(?:\.\d+)?)", path.stem.casefold())
    return [Decimal(part) if i % 2 else part for i, part in enumerate(parts)]


def _are_times(stems: list[str]) -> bool:
    """Whether the digits after a point are decimals, and no counter as in take1.2 and take1.16."""
    numbers = [(n, stem) for stem in stems for n in re.findall(r"\d+(?:\.\d+)+", stem)]
    if not numbers or any(number.count(".") > 1 for number, _ in numbers):
        return False
    wholes, fractions = zip(*(number.split(".") for number, _ in numbers), strict=True)
    # The two orders differ only where trailing zeros were left off, which a counter cannot do.
    if any(len(digits) > 1 and digits.endswith("0") for digits in fractions):
        return False
    if all(number == stem for number, stem in numbers) or len(wholes[0]) >= 9:  # Since 1970.
        return True
    if any(len(digits) > 1 and digits.startswith("0") for digits in fractions):
        return True
    counts = [int(digits) for digits in fractions]
    if len(set(wholes)) > 1:
        return max(counts) > len(set(counts))
    return _unevenness(float(f"0.{digits}") for digits in fractions) < _unevenness(counts)


def _unevenness(numbers: Iterable[float]) -> float:
    """The longest step between them over the shortest."""
    steps = np.diff(sorted(set(numbers)))
    return steps.max() / steps.min() if steps.size else 1


def check_size(path: File, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise InputError(
            f"{path}: {width}×{height} is above the limit of 8K ({MAX_SIDE} pixels a side). "
            "Scale it down first."
        )


def image_size(path: File) -> tuple[int, int]:
    """Width and height as a viewer shows them. Reads only the header."""
    with opened(path) as image:
        width, height = image.size
        return (height, width) if _orientation(image) in (5, 6, 7, 8) else (width, height)


def read_image(path: File) -> np.ndarray:
    """The upright picture as (y, x, 3) uint8 RGB. An alpha channel is dropped."""
    return to_rgb(read_pixels(path))


def read_pixels(path: File, *, deep: bool = False) -> np.ndarray:
    """A file's `pixels`. With `deep`, 16-bit colour keeps all its bits."""
    with opened(path) as image:
        return pixels(image, partial(file_bytes, path) if deep else None)


def pixels(image: Image.Image, content: Callable[[], bytes] | None = None) -> np.ndarray:
    """The current frame, upright: uint8 RGB, or grey or RGB of more bits.

    Pillow keeps only the high byte of 16-bit colour. Given the file's `content`, OpenCV reads it.
    """
    if _is_beyond_pillow(image):
        return image.values()
    if content and _is_deep_colour(image):
        return _read_deep_colour(image, content())
    image = _upright(image)
    if image.mode in _DEEP_GREY:
        return np.array(image)
    if image.has_transparency_data:
        image = image.convert("RGBA")
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def is_deep(path: File) -> bool:
    """Whether it has more than 8 bits a channel. Reads only the header."""
    with opened(path) as image:
        return image.mode in _DEEP_GREY or _is_beyond_pillow(image) or _is_deep_colour(image)


def file_bytes(path: File) -> bytes:
    with path.open("rb") as file:
        return file.read()


def check_deep_colour_size(image: Image.Image, path: File) -> None:
    size = path.stat().st_size if isinstance(path, Path) else path.size
    is_held = image.needs_whole_file if _is_beyond_pillow(image) else _is_deep_colour(image)
    if size > MAX_DEEP_COLOUR_BYTES and is_held:
        raise InputError(
            f"{path}: above the limit of 1 GiB for a stack in 16-bit colour or compressed floats. "
            "Split it, or save it as a folder of frames."
        )


def _is_beyond_pillow(image: Image.Image) -> TypeGuard[Tiff]:
    return isinstance(image, Tiff) and image.is_beyond_pillow


def _is_deep_colour(image: Image.Image) -> bool:
    if image.mode not in ("RGB", "RGBA") or not isinstance(image, ImageFile.ImageFile):
        return False
    if isinstance(image, Tiff):
        return 16 in image.tag_v2.get(BITSPERSAMPLE, ())
    is_animated = getattr(image, "is_animated", False)
    return not is_animated and any(re.search(";16|65535", str(tile.args)) for tile in image.tile)


def _read_deep_colour(image: Image.Image, content: bytes) -> np.ndarray:
    turn = _EXIF_TURNS.get(_orientation(image))
    bands = [
        Image.fromarray(band) for band in np.moveaxis(decode_page(content, image.tell()), 2, 0)
    ]
    return np.dstack([np.asarray(b if turn is None else b.transpose(turn)) for b in bands])


def as_stored(upright: np.ndarray, path: File) -> np.ndarray:
    """Turn an array to match the file's own pixels, for programs that ignore EXIF orientation."""
    with opened(path) as image:
        orientation = _orientation(image)
    undo = _EXIF_TURNS.get({6: 8, 8: 6}.get(orientation, orientation))
    return upright if undo is None else np.asarray(Image.fromarray(upright).transpose(undo))


def read_mask(path: File) -> np.ndarray:
    """The upright mask as (y, x) bool: whatever is not black, or else not transparent."""
    return _mask_of(_read_upright(path))


def read_object_mask(path: File) -> np.ndarray:
    """As `read_mask`, for a user's mask of an object, which may also be drawn on white."""
    image = _read_upright(path)
    mask = _mask_of(image)
    on_border = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean()
    if on_border < _AMBIGUOUS_BORDER or _is_cutout(image):
        return mask
    if on_border < _BACKGROUND_BORDER:
        if mask.mean() < 0.5:
            return mask
        raise InputError(
            f"{path}: white covers most of it and {on_border:.0%} of its border, so the object "
            "could be the white part or the black. Save the object on a transparent background."
        )
    level = np.asarray(image if image.mode in _DEEP_GREY else image.convert("RGB"))
    darkest = level if level.ndim == 2 else level.min(axis=2)
    if darkest.min() > 0.75 * darkest.max():  # Nothing is drawn, so all of it is the object.
        return mask
    return _cut(darkest.max() - darkest, coloured=level.ndim == 3 and bool(np.ptp(level, 2).any()))


def _is_cutout(image: Image.Image) -> bool:
    if not image.has_transparency_data:
        return False
    rgba = np.asarray(image.convert("RGBA"))
    return _alpha_is_the_mask(rgba[..., 3], rgba[..., :3].max(axis=2))


def _mask_of(image: Image.Image) -> np.ndarray:
    if image.mode in _DEEP_GREY or image.mode in ("1", "L"):
        return _cut(np.asarray(image))

    red, green, blue, alpha = (np.asarray(band) for band in image.convert("RGBA").split())
    level = np.maximum(np.maximum(red, green), blue)
    if _alpha_is_the_mask(alpha, level):
        return _cut(alpha)
    if image.mode == "P" and (level.all() or not level.any()):
        # The colours do not tell object from background, but the indices may.
        indices = np.asarray(image)
        if indices.min() < indices.max():
            return indices > 0
    coloured = bool((red != green).any() or (green != blue).any())
    return _cut(level, coloured=coloured)


def _alpha_is_the_mask(alpha: np.ndarray, level: np.ndarray) -> bool:
    if alpha.min() > alpha.max() // 2:
        return False
    # White on opaque black is a mask by itself, even if part of the canvas was left unpainted.
    visible = level[alpha > alpha.max() // 2]
    black, white = np.count_nonzero(visible == 0), np.count_nonzero(visible == 255)
    return not (black and white and black + white > 0.95 * visible.size)


def _cut(level: np.ndarray, *, coloured: bool = False) -> np.ndarray:
    """Separate objects from a dark background, at half height where their edges are soft."""
    lit = level != 0
    if level.dtype.kind in "bu" and np.count_nonzero(lit) == np.count_nonzero(level == level.max()):
        return lit  # Only black and one other level, as in most masks.
    return _cut_levels(level, coloured=coloured) if lit.any() else lit


def _cut_levels(level: np.ndarray, *, coloured: bool) -> np.ndarray:
    from scipy import ndimage

    level = level.astype(np.float32)
    if level.min() < level.max() / 4:
        level -= level.min()
    peak = float(level.max())
    lit = level > peak / 32
    faint = lit & (level <= peak / 2)
    if faint.any():
        # Faint pixels in flat patches are objects with a low id. Soft edges and noise are not flat.
        flat = ndimage.maximum_filter(level, size=2) == ndimage.minimum_filter(level, size=2)
        if flat[faint].mean() > 0.5:
            return lit
        if coloured:
            solid = level[
                (ndimage.morphological_gradient(level, size=5) <= 16) & (level > peak / 5)
            ]
            dimmest = float(np.percentile(solid, 2)) if solid.size else peak
            peak = dimmest if dimmest < 0.8 * peak else peak
    return level > peak / 2


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns these by itself.
        return 1
    # The base method looks at the header alone, where PNG's own would decode the picture.
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)


def _read_upright(path: File) -> Image.Image:
    with opened(path) as image:
        return _upright(image)


def _upright(image: Image.Image) -> Image.Image:
    turn = _EXIF_TURNS.get(_orientation(image))
    image.load()
    return image if turn is None else image.transpose(turn)


@contextmanager
def opened(path: File) -> Iterator[Image.Image]:
    try:
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                is_tiff = file.read(4) in PREFIXES
                file.seek(0)
                image = Tiff(file) if is_tiff else Image.open(file, formats=_FORMATS)
            check_size(path, *image.size)
            yield image
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{path}: above the limit of 8K ({MAX_SIDE} pixels a side). Scale it down first."
        ) from error
    except Image.UnidentifiedImageError as error:
        raise InputError(
            f"{path}: not a readable image. Save it as PNG, JPEG, BMP, TIFF or WebP."
        ) from error
    except (OSError, SyntaxError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read ({cause}). Replace or remove it.") from error
