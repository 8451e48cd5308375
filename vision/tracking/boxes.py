"""Bounding boxes, as [[top, left], [bottom, right]] with the second corner just outside."""

import numpy as np


def box_of(place: np.ndarray) -> np.ndarray:
    """Around (cell, 2) places."""
    return np.array([place.min(axis=0), place.max(axis=0) + 1])


def common_part(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of (..., 2, 2) boxes. Along an axis on which they lie apart, its corners are swapped."""
    starts = np.maximum(first[..., 0, :], second[..., 0, :])
    return np.stack([starts, np.minimum(first[..., 1, :], second[..., 1, :])], axis=-2)


def sides(box: np.ndarray) -> np.ndarray:
    """Height and width."""
    return box[..., 1, :] - box[..., 0, :]


def distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between (..., 2, 2) boxes: 0 if they overlap."""
    return np.linalg.norm(np.minimum(sides(common_part(first, second)), 0), axis=-1)


def are_abreast(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two boxes lie side by side, as objects on the ground do, and not one on the other."""
    along_y, along_x = sides(common_part(first, second)) / np.minimum(sides(first), sides(second))
    return bool(along_y > along_x)
