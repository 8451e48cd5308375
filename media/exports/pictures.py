"""What each kind of export shows of a frame."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from ...vision.common.matting import matte
from ..colour import Space, convert
from ..images import read_image
from ..sources import Frame
from .layout import Export
from .segmentation import Segmentation, full_mask, full_objects

_HIGHLIGHT = (255, 40, 110)
_TINT = 0.4
_MATTE_REACH = 3  # Pixels at working size: about as far as outlines are off.


@dataclass
class MaskedFrame:
    """One frame at the source's size. Each view is computed once, if an export asks for it."""

    segmentation: Segmentation
    index: int
    size: tuple[int, int]
    keep: Sequence[int]
    decoded: Frame | None = None

    @property
    def shown(self) -> Frame:
        assert self.decoded is not None, "this export was not declared to need pixels"
        return self.decoded

    @cached_property
    def mask(self) -> np.ndarray:
        return (
            self.objects > 0 if self.keep else full_mask(self.segmentation, self.index, self.size)
        )

    @cached_property
    def objects(self) -> np.ndarray:
        return full_objects(self.segmentation, self.index, self.size, self.keep)

    @cached_property
    def layers(self) -> tuple[np.ndarray, np.ndarray]:
        """Soft alpha, and the object's colours."""
        enlargement = max(
            self.segmentation.box.height / len(self.segmentation.score(self.index)), 1
        )
        return matte(self.shown.image, self.mask, reach=round(_MATTE_REACH * enlargement))


def painter(export: Export, size: tuple[int, int]) -> Callable[[MaskedFrame], np.ndarray]:
    """The function that draws an export's picture: uint8 grey, RGB or RGBA."""
    options, space = export.options, export.source.survey.space
    if export.kind == "composite":
        return _compositor(options.background, size, space, target_space(export))
    if export.is_for_reconstruction:
        margin = round(0.01 * math.hypot(*size)) if options.margin is None else options.margin
        return lambda frame: _still_parts(frame.mask, margin)

    def converted(image: np.ndarray) -> np.ndarray:
        return convert(image, space, target_space(export))

    return {
        "masks": lambda frame: frame.mask.astype(np.uint8) * 255,
        "objects": lambda frame: frame.objects,
        "preview": lambda frame: overlay(converted(frame.shown.image), frame.mask),
        "matte": lambda frame: frame.layers[0],
        "cutout": lambda frame: _cutout(frame.layers[0], converted(frame.layers[1])),
    }[export.kind]


def target_space(export: Export) -> Space | None:
    """Videos for editing keep the source's HDR or wide gamut. Others have ordinary colours."""
    is_for_editing = export.kind in ("cutout", "composite") and not export.has_file_per_frame
    return export.source.survey.space if is_for_editing else None


def overlay(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """An RGB image with the mask's pixels tinted and outlined."""
    solid = mask.astype(np.uint8)
    tint = np.column_stack([np.eye(3) * (1 - _TINT), np.multiply(_HIGHLIGHT, _TINT)])
    picture = cv2.copyTo(cv2.transform(image, tint), solid, image.copy())
    thickness = max(round(min(mask.shape) / 400), 1)
    outline = solid - cv2.erode(solid, np.ones((2 * thickness + 1,) * 2, np.uint8))
    picture[outline > 0] = 255
    return picture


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
    background: tuple[int, int, int] | Path | None,
    size: tuple[int, int],
    source: Space | None,
    target: Space | None,
) -> Callable[[MaskedFrame], np.ndarray]:
    if isinstance(background, Path):
        fixed = np.array(ImageOps.fit(Image.fromarray(read_image(background)), size))
    else:
        fixed = None if background is None else np.array(Image.new("RGB", size, background))
    fixed = None if fixed is None else convert(fixed, None, target)

    def composite(frame: MaskedFrame) -> np.ndarray:
        alpha, colours = frame.layers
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
