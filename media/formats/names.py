"""Which files of a folder are frames, and their order."""

import re
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..files import File

RARE_SUFFIXES = frozenset({".heic", ".heif", ".exr"})
IMAGE_SUFFIXES = RARE_SUFFIXES | frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".pbm"}
)

F = TypeVar("F", bound=File)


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
