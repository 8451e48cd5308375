"""From scores of superpixels or pixels to a score map whose outline follows the picture."""

import cv2
import numpy as np


def snap_to_edges(
    score: np.ndarray, image: np.ndarray, *, radius: int, colour_sigma: float = 12
) -> np.ndarray:
    """Smooth a (y, x) score in 0–1 with a guided filter (He et al., 2010), around the object.

    `image` is (y, x, 3) uint8 RGB. The filter averages over `radius` pixels, and keeps changes in
    brightness well above `colour_sigma` grey levels sharp.
    """
    left, top, width, height = cv2.boundingRect((score > 0.5).astype(np.uint8))
    if radius == 0 or width == 0:
        return score
    pad = 3 * radius
    box = np.s_[max(0, top - pad) : top + height + pad, max(0, left - pad) : left + width + pad]
    guide = cv2.cvtColor(image[box], cv2.COLOR_RGB2GRAY)
    snapped = score.astype(np.float32)
    snapped[box] = cv2.ximgproc.guidedFilter(guide, snapped[box], radius, colour_sigma**2).clip(
        0, 1
    )
    return snapped
