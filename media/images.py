"""Reading frames and masks from image files, however they were saved."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from ..errors import InputError
from .files import File

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".pbm"}
)
MAX_SIDE = 8192

# Pillow picks the format by content, and some of its other readers start outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM", "GIF")
_DEEP_GREY = ("I", "I;16", "I;16L", "I;16B", "F")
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
    images = [path for path in Path(folder).iterdir() if is_image(path)]
    return sorted(images, key=numeric_order)


def is_image(path: File) -> bool:
    hidden = path.name.startswith(".")
    return path.suffix.lower() in IMAGE_SUFFIXES and not hidden and not path.is_dir()


def numeric_order(path: File) -> tuple[list[str | int], str]:
    """A sort key that puts 2.png before 10.png, whatever the letter case."""
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], path.name


def check_size(path: File, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise InputError(
            f"{path}: {width}×{height} is above the limit of 8K ({MAX_SIDE} pixels a side). "
            "Scale it down first."
        )


def image_size(path: File) -> tuple[int, int]:
    """Width and height as a viewer shows them. Reads only the header."""
    with _opened(path) as image:
        width, height = image.size
        return (height, width) if _orientation(image) in (5, 6, 7, 8) else (width, height)


def read_image(path: File) -> np.ndarray:
    """The upright picture as (y, x, 3) uint8 RGB. An alpha channel is dropped."""
    image = _read_upright(path)
    if image.mode in _DEEP_GREY:
        white = 1 if image.mode == "F" else 65535
        grey = np.rint(np.clip(np.asarray(image) / white, 0, 1) * 255)
        image = Image.fromarray(grey.astype(np.uint8))
    elif image.has_transparency_data:
        image = image.convert("RGBA")
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def as_stored(upright: np.ndarray, path: File) -> np.ndarray:
    """Turn an array to match the file's own pixels, for programs that ignore EXIF orientation."""
    with _opened(path) as image:
        orientation = _orientation(image)
    undo = _EXIF_TURNS.get({6: 8, 8: 6}.get(orientation, orientation))
    return upright if undo is None else np.asarray(Image.fromarray(upright).transpose(undo))


def read_mask(path: File) -> np.ndarray:
    """The upright mask as (y, x) bool: whatever is not black, or else not transparent."""
    image = _read_upright(path)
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
    with _opened(path) as image:
        turn = _EXIF_TURNS.get(_orientation(image))
        image.load()
        return image if turn is None else image.transpose(turn)


@contextmanager
def _opened(path: File) -> Iterator[Image.Image]:
    try:
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                image = Image.open(file, formats=_FORMATS)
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
