"""The exports with a soft edge: the cut-out, its alpha alone, and the object over a background."""

import math
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from ...media.formats.colour import Space, convert
from ...media.formats.images import read_image
from ..frames import MaskedFrame, Paint
from ..kind import Export, ExportKind, Writing
from ..segmentation import Segmentation
from ..writers.pictures import picture_writer


@contextmanager
def _write_cutout(export: Export, path: Path, segmentation: Segmentation) -> Writing:
    import cv2

    def paint(frame: MaskedFrame) -> np.ndarray:
        alpha, colours = frame.layers(export.options.choke, export.options.feather)
        colours = convert(colours, frame.space, _space(export))
        # The removed scene must not travel on unseen. A rim stays, or scaling darkens the edge.
        near = cv2.dilate(alpha, np.ones((7, 7), np.uint8))
        return cv2.merge([cv2.bitwise_and(colours, colours, mask=near), alpha])

    yield from _writing(export, path, segmentation, paint, has_alpha=True)


@contextmanager
def _write_matte(export: Export, path: Path, segmentation: Segmentation) -> Writing:
    def paint(frame: MaskedFrame) -> np.ndarray:
        return frame.layers(export.options.choke, export.options.feather)[0]

    yield from _writing(export, path, segmentation, paint, quality=10, is_opacity=True)


@contextmanager
def _write_composite(export: Export, path: Path, segmentation: Segmentation) -> Writing:
    import cv2

    options, size, space = export.options, segmentation.size, _space(export)
    if isinstance(background := options.background, Path):
        fixed = np.array(ImageOps.fit(Image.fromarray(read_image(background)), size))
    else:
        fixed = None if background is None else np.array(Image.new("RGB", size, background))
    fixed = None if fixed is None else convert(fixed, None, space)

    def paint(frame: MaskedFrame) -> np.ndarray:
        alpha, colours = frame.layers(options.choke, options.feather)
        behind = fixed
        if behind is None:
            behind = convert(_blurred_scene(frame.shown.image, alpha), frame.space, space)
        weight = alpha.astype(np.float32) / 255
        return cv2.blendLinear(convert(colours, frame.space, space), behind, weight, 1 - weight)

    yield from _writing(export, path, segmentation, paint, quality=16)


def _space(export: Export) -> Space | None:
    """Videos for editing keep the source's HDR or wide gamut. Pictures have ordinary colours."""
    return None if export.has_file_per_frame else export.source.survey.space


def _writing(
    export: Export, path: Path, segmentation: Segmentation, paint: Paint, **encoding: Any
) -> Writing:
    return picture_writer(export, path, segmentation, paint, space=_space(export), **encoding)


def _blurred_scene(image: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """The background out of focus. The object is left out of the blur, or it would have a halo."""
    import cv2

    height, width = alpha.shape
    shrink = max(math.hypot(width, height) / 400, 1)
    small = math.ceil(width / shrink), math.ceil(height / shrink)
    touched = cv2.resize(alpha, small, interpolation=cv2.INTER_AREA) > 0
    weight = np.where(touched, 0.001, 1)
    scene = cv2.resize(image, small, interpolation=cv2.INTER_AREA) * weight[..., None]
    blurred = cv2.GaussianBlur(scene, (0, 0), 5) / cv2.GaussianBlur(weight, (0, 0), 5)[..., None]
    return cv2.resize(np.rint(blurred).astype(np.uint8), (width, height))


_EDGE = ("choke", "feather")
KINDS = [
    ExportKind(
        name="cutout",
        summary="the objects, with alpha",
        formats=("mov", "webm", "png"),
        refusals=dict.fromkeys(
            ("mp4", "h264", "m4v", "avi", "jpg", "jpeg", "gif"),
            "has no alpha channel to hold a cutout (composite gives an opaque video)",
        ),
        options=_EDGE,
        needs=["matte"],
        version=2,
        write=_write_cutout,
    ),
    ExportKind(
        name="matte",
        summary="the cutout's alpha alone",
        formats=("mp4", "mov", "webm", "png"),
        options=_EDGE,
        needs=["matte"],
        version=2,
        write=_write_matte,
    ),
    ExportKind(
        name="composite",
        summary="over another background",
        formats=("mp4", "mov", "webm", "png"),
        options=("background", *_EDGE),
        needs=["matte"],
        version=2,
        write=_write_composite,
    ),
]
