"""Soft alpha for a hard mask: following the picture's own edge, and steady over time."""

from collections.abc import Sequence
from math import ceil

import cv2
import numpy as np

from . import steadying
from .flow import estimate_flow, resize_flow
from .geometry import padded_box

_NOISE = 100.0  # Squared RGB distance below which two colours count as the same.
_CONTRAST = 1.3  # Texture must not make the object, or the background, slightly transparent.
_FEATHER = 0.6  # Pixels.
_SMALLEST_FLOW = 32  # Pixels on a side.
_EDGE_CONTRAST = 1.5
_SOFT_SHARE = 2 / 3  # Of the reach: how far to each side of the edge alpha may be partial.


def matte(image: np.ndarray, mask: np.ndarray, *, reach: int = 3) -> tuple[np.ndarray, np.ndarray]:
    """Alpha (y, x) and the object's own colours (y, x, 3), both uint8.

    `image` is (y, x, 3) uint8 and `mask` is (y, x) bool. A pixel within `reach` pixels of the
    outline is taken as a blend I = αF + (1 − α)B of the mean object and background colours nearby.
    Where those cannot be told apart, the outline is only feathered.
    """
    alpha, colours = np.zeros(mask.shape, np.uint8), image.copy()
    if box := padded_box(mask, 4 * reach + 2):
        alpha[box] = _unmix(colours[box], mask[box], reach)
    return alpha, colours


def steady(
    image: np.ndarray,
    alpha: np.ndarray,
    neighbours: Sequence[tuple[np.ndarray, np.ndarray]],
    *,
    reach: int = 3,
) -> np.ndarray:
    """The mean of uint8 `alpha` and that of nearby frames, each an (image, alpha)."""
    box = padded_box(np.maximum.reduce([alpha, *(other for _, other in neighbours)]), 8 * reach)
    if box is None:
        return alpha
    here, shrink = image[box], 2 * reach / 3
    others = (
        steadying.Neighbour(_coarse_flow(here, other[box], shrink=shrink), other[box], its[box])
        for other, its in neighbours
    )
    steadied = alpha.copy()
    steadied[box] = np.rint(steadying.steady(alpha[box], here, others, reach=reach))
    return steadied


def solidify(alpha: np.ndarray, mask: np.ndarray, *, reach: int = 3) -> np.ndarray:
    """Confine the partial values of uint8 `alpha` to the edge, and close its pinholes.

    The result is opaque from `reach` pixels inside the bool `mask`.
    """
    box = padded_box(np.maximum(alpha, mask), 2 * reach)
    if box is None:
        return alpha
    width = _SOFT_SHARE * reach
    core = ((_depth(mask[box]) - width) / (reach - width)).clip(0, 1)
    part = np.maximum(alpha[box] / np.float32(255), core)
    # Where the frames disagree, alpha is near one half. The blur gives that a smooth outline.
    part = np.clip((cv2.GaussianBlur(part, (0, 0), reach / 4) - 0.5) * _EDGE_CONTRAST + 0.5, 0, 1)
    inside = _without_pinholes(part >= 0.5, largest=(2 * reach) ** 2)
    least, most = (_depth(inside) / width).clip(max=1), (1 - _depth(~inside) / width).clip(min=0)
    part = cv2.GaussianBlur(np.clip(part, least, most), (reach | 1, reach | 1), reach / 5)
    solid = alpha.copy()
    solid[box] = np.rint(255 * np.maximum(part, core))
    return solid


def restore_opaque(colours: np.ndarray, image: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """`colours`, but the image's own where `alpha` is opaque: no background shows through there."""
    return cv2.copyTo(image, (alpha == 255).view(np.uint8), colours.copy())


def adjust(alpha: np.ndarray, *, choke: float = 0, feather: float = 0) -> np.ndarray:
    """Move the edge of uint8 `alpha` `choke` pixels inwards, and blur it `feather` to each side."""
    box = padded_box(alpha, ceil(abs(choke) + feather) + 1) if choke or feather else None
    if box is None:
        return alpha
    part = alpha[box]
    if choke:
        whole, share = divmod(abs(choke), 1)
        move = cv2.erode if choke > 0 else cv2.dilate
        less, more = (move(part, _disc(int(whole) + extra)) for extra in (0, 1))
        part = cv2.addWeighted(less, 1 - share, more, share, 0)
    if feather:
        part = cv2.GaussianBlur(part, (2 * ceil(feather) + 1,) * 2, feather / 2)
    adjusted = alpha.copy()
    adjusted[box] = part
    return adjusted


def _disc(radius: int) -> np.ndarray:
    steps = np.arange(-radius, radius + 1)
    return (np.hypot(steps, steps[:, None]) <= radius + 0.25).view(np.uint8)


def _without_pinholes(mask: np.ndarray, *, largest: int) -> np.ndarray:
    _, holes, stats, _ = cv2.connectedComponentsWithStats((~mask).view(np.uint8), connectivity=4)
    return mask | (stats[:, cv2.CC_STAT_AREA] <= largest)[holes.astype(np.intp)]


def _depth(mask: np.ndarray) -> np.ndarray:
    """Pixels to the nearest one outside the mask. The frame's border is no edge."""
    return cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 5).clip(max=mask.size + 1e3)


def _coarse_flow(image: np.ndarray, other: np.ndarray, *, shrink: float) -> np.ndarray:
    """(2, y, x), measured at a smaller size."""
    size = [max(round(side / shrink), _SMALLEST_FLOW) for side in image.shape[1::-1]]
    first, second = (
        cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (image, other)
    )
    return resize_flow(estimate_flow(first, second, method="dis", refinements=2), image.shape)


def _unmix(colours: np.ndarray, mask: np.ndarray, reach: int) -> np.ndarray:
    """Alpha as uint8. Removes the background's spill from `colours`, in place."""
    solid = mask.astype(np.uint8) * 255
    share = cv2.blur(solid, (2 * reach + 1, 2 * reach + 1))
    band = np.nonzero((share > 0) & (share < 255))

    # The means vary slowly, so a coarse grid keeps their cost the same at any resolution.
    step = max(reach // 3, 1)
    coarse, cells = np.s_[::step, ::step], (band[0] // step, band[1] // step)
    samples, window = colours[coarse].astype(np.float32), 6 * reach // step + 1
    # Unsure pixels count a little, for the sake of parts too thin to have a sure one.
    inside = (share[coarse] == 255) + 0.02 * mask[coarse]
    outside = (share[coarse] == 0) + 0.02 * ~mask[coarse]
    front, front_variance = _local_colour(samples, inside, window, cells)
    back, back_variance = _local_colour(samples, outside, window, cells)

    observed, axis = colours[band].astype(np.float32), front - back
    separation = (axis**2).sum(axis=1)
    blend = ((observed - back) * axis).sum(axis=1) / (separation + 1)
    blend = np.clip((blend - 0.5) * _CONTRAST + 0.5, 0, 1)
    confidence = separation / (separation + (front_variance + back_variance) / 2 + _NOISE)
    # Fade out towards the edge of the band, so that it leaves no seam.
    confidence *= np.minimum(np.minimum(share[band], 255 - share[band]) / 40, 1)

    alpha = cv2.GaussianBlur(solid, (0, 0), reach / 4)
    feathered = alpha[band] / 255
    opacity = feathered + confidence * (blend - feathered)
    alpha[band] = np.rint(255 * opacity)
    spill = (1 - np.maximum(opacity, blend)) * confidence
    colours[band] = np.clip(np.rint(observed + spill[:, None] * axis), 0, 255)
    return cv2.GaussianBlur(alpha, (3, 3), _FEATHER)


def _local_colour(
    samples: np.ndarray, weight: np.ndarray, window: int, cells: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean colour (n, 3) and its variance (n,) in the windows around `cells`."""
    weight = weight.astype(np.float32)
    total = cv2.blur(weight, (window, window))[cells] + 1e-9
    mean = cv2.blur(samples * weight[..., None], (window, window))[cells] / total[:, None]
    power = np.einsum("yxc,yxc->yx", samples, samples) * weight
    variance = cv2.blur(power, (window, window))[cells] / total - (mean**2).sum(axis=1)
    return mean, np.maximum(variance, 0)
