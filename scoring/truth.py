"""How each benchmark writes its true masks. Every function here is a `TruthReader`."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ..media.images import read_image, read_mask
from .dataset import VOID

Size = tuple[int, int]


def any_mask(path: Path, size: Size) -> np.ndarray:
    return read_mask(path)


def palette_with_void(path: Path, size: Size) -> np.ndarray:
    """DAVIS 2017: a palette index for each object."""
    mask = read_mask(path)
    with Image.open(path) as image:
        if image.mode != "P":
            return mask
        indices = np.asarray(image)
    return np.where(indices == VOID, VOID, indices > 0)


def soft_edged(path: Path, size: Size) -> np.ndarray:
    return _grey(path) >= 128


def soft_edged_and_small(path: Path, size: Size) -> np.ndarray:
    return cv2.resize(_grey(path), size, interpolation=cv2.INTER_LINEAR) >= 128


def regions(path: Path, size: Size, *, darkest_object: int) -> np.ndarray:
    """FBMS: colours on white in .ppm files, grey levels on black in the older .pgm files."""
    if path.suffix.lower() == ".ppm":
        return (read_image(path) != 255).any(axis=2)
    return _grey(path) >= darkest_object


def change_detection(path: Path, size: Size) -> np.ndarray:
    """CDnet: 255 moves, 0 and 50 (shadow) do not, and 85 and 170 are not scored."""
    grey = _grey(path)
    return np.select([grey == 255, grey <= 50], [1, 0], VOID)


def _grey(path: Path) -> np.ndarray:
    return cv2.cvtColor(read_image(path), cv2.COLOR_RGB2GRAY)
