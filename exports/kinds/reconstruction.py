"""Masks for COLMAP and nerfstudio, in which what moves is black. A video's frames come too."""

import math
from collections.abc import Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from ...media.formats.images import as_stored
from ..frames import MaskedFrame
from ..kind import Export, ExportKind, Need, Writing
from ..segmentation import Segmentation

_IMAGE = "/images/{image}"


@contextmanager
def _write(
    export: Export, folder: Path, segmentation: Segmentation, *, scales: Mapping[str, int]
) -> Writing:
    from ..writers.stills import save_picture

    margin = export.options.margin
    margin = round(0.01 * math.hypot(*segmentation.size)) if margin is None else margin

    def write(frame: MaskedFrame) -> None:
        mask = _still_parts(frame.upright(frame.mask), margin)
        if _has_own_images(export):
            # Both programs lay the mask over the pixels as stored, whatever the EXIF tag says.
            mask = as_stored(mask, export.source.images[frame.index])
        else:
            save_picture(
                export.frame_file(folder, _IMAGE, frame.index), frame.upright(frame.picture)
            )
        for pattern, scale in scales.items():
            scaled = mask if scale == 1 else _scaled_down(mask, scale)
            save_picture(export.frame_file(folder, pattern, frame.index), scaled)

    yield write


def _still_parts(mask: np.ndarray, margin: int) -> np.ndarray:
    """White where a pixel is more than `margin` pixels from anything that moves."""
    import cv2

    still = (~mask).astype(np.uint8)
    if margin and mask.any():
        still = cv2.distanceTransform(still, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) > margin
    return still.astype(np.uint8) * 255


def _scaled_down(mask: np.ndarray, scale: int) -> np.ndarray:
    """Sizes round down, as nerfstudio's do. A pixel is black if any part of it moves."""
    import cv2

    size = max(mask.shape[1] // scale, 1), max(mask.shape[0] // scale, 1)
    moving = cv2.resize((mask == 0).astype(np.float32), size, interpolation=cv2.INTER_AREA)
    return (moving == 0).astype(np.uint8) * 255


def _has_own_images(export: Export) -> bool:
    """Whether the source has pictures that these programs read."""
    images = export.source.images
    return bool(images) and export.image_name(0) == images[0].name


def _needs(export: Export) -> list[Need]:
    return ["files"] if _has_own_images(export) else ["pixels"]


def _kind(name: str, summary: str, scales: Mapping[str, int]) -> ExportKind:
    """`scales` has the files of the masks, each with the factor by which it is scaled down."""
    return ExportKind(
        name=name,
        summary=summary,
        formats=("png",),
        options=["margin"],
        needs=_needs,
        files=lambda export: [*scales, *([] if _has_own_images(export) else [_IMAGE])],
        write=partial(_write, scales=scales),
    )


KINDS = [
    _kind("colmap", "frames and masks for COLMAP", {"/masks/{image}.png": 1}),
    _kind(
        "nerfstudio",
        "the same for nerfstudio",
        # It scales large images down by one of these, and then reads `masks_2/` and so on.
        {"/masks/{frame}.png": 1} | {f"/masks_{n}/{{frame}}.png": n for n in (2, 4, 8)},
    ),
]
