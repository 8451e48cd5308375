"""Soft alpha for a hard mask, following the picture's own edge."""

import cv2
import numpy as np

from .geometry import padded_box

_NOISE = 100.0  # Squared RGB distance below which two colours count as the same.
_CONTRAST = 1.3  # Texture must not make the object, or the background, slightly transparent.
_FEATHER = 0.6  # Pixels.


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
