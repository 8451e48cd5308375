"""What each kind of export shows of a frame."""

import math
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from ...configs.options import ExportOptions
from ...media.formats.colour import Space, convert
from ...media.formats.images import read_image
from ..frames import MaskedFrame
from ..kind import Export
from ..overlay import draw_objects

_PALETTE_IDS = 254
"""A palette image holds no more, as DAVIS keeps 255 for "unknown"."""


def painter(export: Export, size: tuple[int, int]) -> Callable[[MaskedFrame], np.ndarray]:
    """The function that draws an export's picture: uint8 grey, RGB or RGBA."""
    options, space = export.options, export.source.survey.space
    if export.kind == "composite":
        return _compositor(options, size, space, target_space(export))
    if export.is_for_reconstruction:
        margin = round(0.01 * math.hypot(*size)) if options.margin is None else options.margin
        return lambda frame: _still_parts(frame.mask, margin)

    def converted(image: np.ndarray) -> np.ndarray:
        return convert(image, space, target_space(export))

    def preview(frame: MaskedFrame) -> np.ndarray:
        image = converted(frame.shown.image)
        if frame.is_blank:
            return image
        return draw_objects(image, frame.objects, frame.mask, class_of=frame.class_of)

    def cutout(frame: MaskedFrame) -> np.ndarray:
        alpha, colours = frame.layers(options.choke, options.feather)
        return _cutout(alpha, converted(colours))

    return {
        "masks": lambda frame: frame.mask.astype(np.uint8) * 255,
        "objects": lambda frame: _palette_indices(frame.objects),
        "preview": preview,
        "matte": lambda frame: frame.layers(options.choke, options.feather)[0],
        "cutout": cutout,
    }.get(export.kind, lambda frame: converted(frame.shown.image))


def target_space(export: Export) -> Space | None:
    """Videos for editing keep the source's HDR or wide gamut. Others have ordinary colours."""
    is_for_editing = export.kind in ("cutout", "composite") and not export.has_file_per_frame
    return export.source.survey.space if is_for_editing else None


def _palette_indices(ids: np.ndarray) -> np.ndarray:
    """Beyond the palette's end, the ids count from 1 again."""
    indices, present = np.zeros(ids.shape, np.uint8), ids > 0
    indices[present] = (ids[present] - 1) % _PALETTE_IDS + 1
    return indices


def _still_parts(mask: np.ndarray, margin: int) -> np.ndarray:
    """White where a pixel is more than `margin` pixels from anything that moves."""
    still = (~mask).astype(np.uint8)
    if margin and mask.any():
        still = cv2.distanceTransform(still, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) > margin
    return still.astype(np.uint8) * 255


def _cutout(alpha: np.ndarray, colours: np.ndarray) -> np.ndarray:
    # The removed scene must not travel on unseen. A rim stays, or scaling would darken the edge.
    near = cv2.dilate(alpha, np.ones((7, 7), np.uint8))
    return cv2.merge([cv2.bitwise_and(colours, colours, mask=near), alpha])


def _compositor(
    options: ExportOptions,
    size: tuple[int, int],
    source: Space | None,
    target: Space | None,
) -> Callable[[MaskedFrame], np.ndarray]:
    if isinstance(background := options.background, Path):
        fixed = np.array(ImageOps.fit(Image.fromarray(read_image(background)), size))
    else:
        fixed = None if background is None else np.array(Image.new("RGB", size, background))
    fixed = None if fixed is None else convert(fixed, None, target)

    def composite(frame: MaskedFrame) -> np.ndarray:
        alpha, colours = frame.layers(options.choke, options.feather)
        behind = fixed
        if behind is None:
            behind = convert(_blurred_scene(frame.shown.image, alpha), source, target)
        weight = alpha.astype(np.float32) / 255
        return cv2.blendLinear(convert(colours, source, target), behind, weight, 1 - weight)

    return composite


def _blurred_scene(image: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """The background out of focus. The object is left out of the blur, or it would have a halo."""
    height, width = alpha.shape
    shrink = max(math.hypot(width, height) / 400, 1)
    small = math.ceil(width / shrink), math.ceil(height / shrink)
    touched = cv2.resize(alpha, small, interpolation=cv2.INTER_AREA) > 0
    weight = np.where(touched, 0.001, 1)
    scene = cv2.resize(image, small, interpolation=cv2.INTER_AREA) * weight[..., None]
    blurred = cv2.GaussianBlur(scene, (0, 0), 5) / cv2.GaussianBlur(weight, (0, 0), 5)[..., None]
    return cv2.resize(np.rint(blurred).astype(np.uint8), (width, height))
