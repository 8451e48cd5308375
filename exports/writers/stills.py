"""Exports that are a picture for each frame."""

import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ...media.formats.colour import convert
from ...media.formats.images import as_stored
from ..frames import MaskedFrame
from ..kind import Export
from ..kinds.pictures import painter

_UNFILTERED = (cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE)
"""For flat pictures this is smaller, and quicker to write and to read."""


@cache
def _davis_palette() -> bytes:
    """An id's bits are dealt to red, green and blue in turn, from each one's highest bit down."""
    ids, palette = np.arange(256), np.zeros((256, 3), np.uint8)
    for bit in range(8):
        palette[:, bit % 3] |= ((ids >> bit & 1) << (7 - bit // 3)).astype(np.uint8)
    return palette.tobytes()


@contextmanager
def stills_writer(
    export: Export, folder: Path, size: tuple[int, int]
) -> Iterator[Callable[[MaskedFrame], None]]:
    paint = painter(export, size)
    encode = {"masks": _encode_mask, "objects": _encode_objects}.get(export.kind)
    blank = encode(np.zeros(size[::-1], np.uint8)) if encode else b""
    folder.mkdir(exist_ok=True)

    def write(frame: MaskedFrame) -> None:
        path = folder / export.frame_file(frame.index)
        if encode:
            path.write_bytes(blank if frame.is_blank else encode(paint(frame)))
        elif export.is_for_reconstruction:
            save_for_reconstruction(paint(frame), path, frame)
        else:
            _save(path, paint(frame))

    def save_for_reconstruction(mask: np.ndarray, path: Path, frame: MaskedFrame) -> None:
        if export.source.images:
            # Both programs lay the mask over the pixels as stored, whatever the EXIF tag says.
            mask = as_stored(mask, export.source.images[frame.index])
        else:
            image = convert(frame.shown.image, export.source.survey.space)
            _save(folder / "images" / export.image_name(frame.index), image)
        _save(path, mask)
        for scale, name in export.scaled_folders.items():
            _save(folder / name / path.name, _scaled_down(mask, scale))

    yield write


def _encode_mask(picture: np.ndarray) -> bytes:
    return cv2.imencode(".png", picture, _UNFILTERED)[1].tobytes()


def _encode_objects(indices: np.ndarray) -> bytes:
    image, content = Image.fromarray(indices), io.BytesIO()
    image.putpalette(_davis_palette())
    image.save(content, "png", compress_type=zlib.Z_RLE)
    return content.getvalue()


def _scaled_down(mask: np.ndarray, scale: int) -> np.ndarray:
    """Sizes round down, as nerfstudio's do. A pixel is black if any part of it moves."""
    size = max(mask.shape[1] // scale, 1), max(mask.shape[0] // scale, 1)
    moving = cv2.resize((mask == 0).astype(np.float32), size, interpolation=cv2.INTER_AREA)
    return (moving == 0).astype(np.uint8) * 255


def _save(path: Path, picture: np.ndarray) -> None:
    path.parent.mkdir(exist_ok=True)
    if path.suffix != ".png":
        Image.fromarray(picture).save(path, quality=95)
        return
    if picture.ndim == 3:
        order = cv2.COLOR_RGB2BGR if picture.shape[2] == 3 else cv2.COLOR_RGBA2BGRA
        picture = cv2.cvtColor(picture, order)
    # OpenCV's defaults are its fastest settings. Python does the writing, to take any file name.
    path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())
