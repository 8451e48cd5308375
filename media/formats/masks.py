"""Reading masks from image files, however they were saved."""

import numpy as np
from PIL import Image

from ...errors import InputError
from ..files import File
from .pillow import DEEP_GREY, opened, upright

_AMBIGUOUS_BORDER, _BACKGROUND_BORDER = 0.5, 0.7
"""Shares of a mask's border from which white may be, and is, its background."""


def read_mask(path: File) -> np.ndarray:
    """The upright mask as (y, x) bool: whatever is not black, or else not transparent."""
    return _mask_of(_read_upright(path))


def read_object_mask(path: File) -> np.ndarray:
    """As `read_mask`, for a user's mask of an object, which may also be drawn on white."""
    image = _read_upright(path)
    mask = _mask_of(image)
    on_border = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean()
    if on_border < _AMBIGUOUS_BORDER or _is_cutout(image):
        return mask
    if on_border < _BACKGROUND_BORDER:
        if mask.mean() < 0.5:
            return mask
        raise InputError(
            f"{path}: white covers most of it and {on_border:.0%} of its border, so the object "
            "could be the white part or the black. Save the object on a transparent background."
        )
    level = np.asarray(image if image.mode in DEEP_GREY else image.convert("RGB"))
    darkest = level if level.ndim == 2 else level.min(axis=2)
    if darkest.min() > 0.75 * darkest.max():  # Nothing is drawn, so all of it is the object.
        return mask
    return _cut(darkest.max() - darkest, coloured=level.ndim == 3 and bool(np.ptp(level, 2).any()))


def _is_cutout(image: Image.Image) -> bool:
    if not image.has_transparency_data:
        return False
    rgba = np.asarray(image.convert("RGBA"))
    return _alpha_is_the_mask(rgba[..., 3], rgba[..., :3].max(axis=2))


def _mask_of(image: Image.Image) -> np.ndarray:
    if image.mode in DEEP_GREY or image.mode in ("1", "L"):
        return _cut(np.asarray(image))

    red, green, blue, alpha = (np.asarray(band) for band in image.convert("RGBA").split())
    level = np.maximum(np.maximum(red, green), blue)
    if _alpha_is_the_mask(alpha, level):
        return _cut(alpha)
    if image.mode == "P" and (level.all() or not level.any()):
        # The colours do not tell object from background, but the indices may.
        indices = np.asarray(image)
        if indices.min() < indices.max():
            return indices > 0
    coloured = bool((red != green).any() or (green != blue).any())
    return _cut(level, coloured=coloured)


def _alpha_is_the_mask(alpha: np.ndarray, level: np.ndarray) -> bool:
    if alpha.min() > alpha.max() // 2:
        return False
    # White on opaque black is a mask by itself, even if part of the canvas was left unpainted.
    visible = level[alpha > alpha.max() // 2]
    black, white = np.count_nonzero(visible == 0), np.count_nonzero(visible == 255)
    return not (black and white and black + white > 0.95 * visible.size)


def _cut(level: np.ndarray, *, coloured: bool = False) -> np.ndarray:
    """Separate objects from a dark background, at half height where their edges are soft."""
    lit = level != 0
    if level.dtype.kind in "bu" and np.count_nonzero(lit) == np.count_nonzero(level == level.max()):
        return lit  # Only black and one other level, as in most masks.
    return _cut_levels(level, coloured=coloured) if lit.any() else lit


def _cut_levels(level: np.ndarray, *, coloured: bool) -> np.ndarray:
    from scipy import ndimage

    level = level.astype(np.float32)
    if level.min() < level.max() / 4:
        level -= level.min()
    peak = float(level.max())
    lit = level > peak / 32
    faint = lit & (level <= peak / 2)
    if faint.any():
        # Faint pixels in flat patches are objects with a low id. Soft edges and noise are not flat.
        flat = ndimage.maximum_filter(level, size=2) == ndimage.minimum_filter(level, size=2)
        if flat[faint].mean() > 0.5:
            return lit
        if coloured:
            solid = level[
                (ndimage.morphological_gradient(level, size=5) <= 16) & (level > peak / 5)
            ]
            dimmest = float(np.percentile(solid, 2)) if solid.size else peak
            peak = dimmest if dimmest < 0.8 * peak else peak
    return level > peak / 2


def _read_upright(path: File) -> Image.Image:
    with opened(path) as image:
        return upright(image)
