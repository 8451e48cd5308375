"""How each benchmark writes its true masks. A function that takes a size is a `TruthReader`."""

import re
from pathlib import Path

import cv2
import numpy as np

from ..errors import InputError
from ..media.formats.images import read_image
from ..media.formats.masks import read_mask
from ..media.formats.pillow import opened
from .dataset import VOID

Size = tuple[int, int]


def any_mask(path: Path, size: Size) -> np.ndarray:
    return read_mask(path)


def palette_with_void(path: Path, size: Size) -> np.ndarray:
    ids = object_ids(path)
    return np.where(ids == VOID, VOID, ids > 0)


def object_ids(path: Path) -> np.ndarray:
    """DAVIS 2017: a palette index for each object, and `VOID`. Any other mask is one object."""
    with opened(path) as image:
        return np.asarray(image) if image.mode == "P" else read_mask(path).astype(np.uint8)


def soft_edged(path: Path, size: Size) -> np.ndarray:
    return _grey(path) >= 128


def soft_edged_and_small(path: Path, size: Size) -> np.ndarray:
    return cv2.resize(_grey(path), size, interpolation=cv2.INTER_LINEAR) >= 128


def regions(path: Path, size: Size, *, darkest_object: int) -> np.ndarray:
    """FBMS: colours on white in .ppm files, grey levels on black in the older .pgm files."""
    if path.suffix.lower() == ".ppm":
        return (read_image(path) != 255).any(axis=2)
    return _grey(path) >= darkest_object


def region_values(definition: Path) -> list[int]:
    """FBMS: the grey level or the colour of each region, in the order of `<clip>Def.dat`."""
    values = re.findall(r"Scale of region \d+:\s*(\d+)", definition.read_text(encoding="latin-1"))
    if not values:
        raise InputError(f"{definition}: lists no regions. Download the sequence again.")
    return [int(value) for value in values]


def region_indices(path: Path, values: list[int]) -> np.ndarray:
    """FBMS: each pixel's place in `values`. One that is not listed belongs to the first region."""
    is_coloured = path.suffix.lower() == ".ppm"
    pixels = read_image(path) @ np.array([65536, 256, 1]) if is_coloured else _grey(path)
    return np.select([pixels == value for value in values], list(range(len(values))))


def region_weights(path: Path) -> np.ndarray:
    """FBMS: how much each pixel counts, 0 to 1. A .ppm has a .pgm beside it that says so."""
    weights = path.with_suffix(".pgm")
    return (
        _grey(weights) / 255
        if weights != path and weights.is_file()
        else np.ones(_grey(path).shape)
    )


def change_detection(path: Path, size: Size) -> np.ndarray:
    """CDnet: 255 moves, 0 and 50 (shadow) do not, and 85 and 170 are not scored."""
    grey = _grey(path)
    return np.select([grey == 255, grey <= 50], [1, 0], VOID)


def _grey(path: Path) -> np.ndarray:
    return cv2.cvtColor(read_image(path), cv2.COLOR_RGB2GRAY)
