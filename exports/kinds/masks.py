"""The masks and the object ids themselves, as PNGs or as one Zarr array."""

import io
import zlib
from collections.abc import Callable
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

from ..frames import MaskedFrame
from ..kind import Export, ExportKind, Writing
from ..segmentation import Segmentation

_PALETTE_IDS = 254
"""A palette image holds no more, as DAVIS keeps 255 for "unknown"."""


@contextmanager
def _write(
    export: Export,
    path: Path,
    segmentation: Segmentation,
    *,
    array: str,
    dtype: str,
    encode: Callable[[np.ndarray], bytes],
) -> Writing:
    """`array` is the attribute of a `MaskedFrame`, and its name in Zarr."""
    if export.format == "zarr":
        from ..writers.arrays import zarr_writer

        with zarr_writer(path, segmentation, array, np.dtype(dtype)) as write_chunk:
            yield write_chunk
        return
    blank = encode(np.zeros(segmentation.size[::-1], dtype))

    def write(frame: MaskedFrame) -> None:
        file = export.frame_file(path, export.patterns[0], frame.index)
        is_usual = frame.is_blank and not frame.turns
        file.write_bytes(blank if is_usual else encode(frame.upright(getattr(frame, array))))

    yield write


def _encode_mask(mask: np.ndarray) -> bytes:
    import cv2

    # For flat pictures this is smaller, and quicker to write and to read.
    unfiltered = cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE
    return cv2.imencode(".png", mask.astype(np.uint8) * 255, unfiltered)[1].tobytes()


def _encode_objects(ids: np.ndarray) -> bytes:
    """Beyond the palette's end, the ids count from 1 again."""
    indices, present = np.zeros(ids.shape, np.uint8), ids > 0
    indices[present] = (ids[present] - 1) % _PALETTE_IDS + 1
    image, content = Image.fromarray(indices), io.BytesIO()
    image.putpalette(_davis_palette())
    image.save(content, "png", compress_type=zlib.Z_RLE)
    return content.getvalue()


@cache
def _davis_palette() -> bytes:
    """An id's bits are dealt to red, green and blue in turn, from each one's highest bit down."""
    ids, palette = np.arange(256), np.zeros((256, 3), np.uint8)
    for bit in range(8):
        palette[:, bit % 3] |= ((ids >> bit & 1) << (7 - bit // 3)).astype(np.uint8)
    return palette.tobytes()


MASKS = ExportKind(
    name="masks",
    summary="black and white, always written",
    formats=("png", "zarr"),
    write=partial(_write, array="mask", dtype="bool", encode=_encode_mask),
)
KINDS = [
    MASKS,
    ExportKind(
        name="objects",
        summary="an id for each object",
        formats=("png", "zarr"),
        needs=["ids"],
        write=partial(_write, array="objects", dtype="uint32", encode=_encode_objects),
    ),
]
