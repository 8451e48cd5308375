"""Hiding the parts of a frame that are left out of the analysis."""

import cv2
import numpy as np


def resize_area(area: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A (y, x) bool area at another width and height, with a pixel's margin to what is left out.

    So nothing that is left out bleeds into it, and no mask within it grows out when enlarged.
    """
    touched = cv2.resize((~area).astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0
    return cv2.dilate(touched.astype(np.uint8), np.ones((3, 3), np.uint8)) == 0


def hide_outside(image: np.ndarray, area: np.ndarray) -> np.ndarray:
    """`fill_outside`, from a little further in, as compression spreads a logo's colour."""
    inner = cv2.erode(area.astype(np.uint8), np.ones((7, 7), np.uint8)) > 0
    return fill_outside(image, inner if inner.any() else area)


def nearest_inside(area: np.ndarray) -> np.ndarray:
    """For each pixel, the flat index of the nearest one in a (y, x) bool area, if that has any."""
    if not area.any():
        return np.arange(area.size).reshape(area.shape)
    _, nearest = cv2.distanceTransformWithLabels(
        (~area).astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.flatnonzero(area)[nearest.astype(int) - 1]


def fill_outside(values: np.ndarray, area: np.ndarray) -> np.ndarray:
    """Continue (y, x) or (y, x, channel) values smoothly beyond a (y, x) bool area.

    One colour would leave an edge that stands still while the camera pans. This is push-pull
    interpolation (Gortler et al., 1996), which leaves no edge and no texture.
    """
    if area.all():
        return values
    layers = np.atleast_3d(values).astype(np.float32)
    weight = area[..., None].astype(np.float32)
    filled = _push_pull(np.dstack([layers * weight, weight]))
    filled = (filled[..., :-1] / np.maximum(filled[..., -1:], 1e-12)).reshape(values.shape)
    filled = np.rint(filled) if values.dtype.kind == "u" else filled
    filled[area] = values[area]
    return filled.astype(values.dtype)


def fill_flow_outside(flow: np.ndarray, area: np.ndarray) -> np.ndarray:
    """Likewise for a (2, y, x) flow, so that what is left out moves with its surroundings."""
    return flow if area.all() else fill_outside(flow.transpose(1, 2, 0), area).transpose(2, 0, 1)


def _push_pull(weighted: np.ndarray) -> np.ndarray:
    """The last channel is the weight, by which the others are multiplied already."""
    height, width = weighted.shape[:2]
    if max(height, width) <= 2:
        return weighted + weighted.mean(axis=(0, 1))
    coarse = cv2.pyrDown(weighted)
    coarse /= np.maximum(coarse[..., -1:], 0.25)
    below = cv2.pyrUp(_push_pull(coarse), dstsize=(width, height))
    return weighted + (1 - weighted[..., -1:]) * below
