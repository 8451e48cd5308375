"""Reading a method's mask files, `<folder>/<sequence>/<frame stem>.png`."""

from pathlib import Path

import numpy as np

from ..errors import InputError
from ..media.formats.images import image_size, read_pixels
from ..media.formats.masks import read_mask
from ..media.formats.pillow import opened
from .dataset import Sequence, sized_as_frame

WHITE = 255


def predicted_mask(folder: Path, sequence: Sequence, frame: int) -> np.ndarray:
    """(y, x) bool, with all objects merged."""
    path = _file(folder, sequence, frame)
    return sized_as_frame(read_mask(path), path, image_size(sequence.images[frame]))


def predicted_ids(folder: Path, sequence: Sequence, frame: int) -> np.ndarray:
    """(y, x) integers: one for each palette index, grey level or colour, and 0 for none."""
    path = _file(folder, sequence, frame)
    with opened(path) as image:
        indices = np.asarray(image) if image.mode == "P" else None
    ids = _levels(path) if indices is None else indices
    return sized_as_frame(ids, path, image_size(sequence.images[frame]))


def _levels(path: Path) -> np.ndarray:
    pixels = read_pixels(path).astype(np.int64)
    if pixels.ndim == 2:  # 16 bits.
        return pixels
    red, green, blue = pixels.transpose(2, 0, 1)[:3]
    levels = red | (green ^ red) << 8 | (blue ^ red) << 16  # Grey keeps its level.
    mask = read_mask(path)
    # A soft edge or a cut-out's colours would otherwise pass for many objects.
    is_one_object = pixels.max() > WHITE / 2 and not np.array_equal(mask, levels > 0)
    return mask * WHITE if is_one_object else levels


def _file(folder: Path, sequence: Sequence, frame: int) -> Path:
    path = Path(folder, sequence.name, f"{sequence.images[frame].stem}.png")
    if not path.is_file():
        raise InputError(f"{path}: missing. Every scored frame needs a prediction, even if empty.")
    return path
