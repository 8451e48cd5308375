"""Boxes, as (..., 2, 2) arrays [[left, top], [right, bottom]] along the pixels' outer edges."""

import cv2
import numpy as np

_MOST_IN_PARTS = 0.7


def bounding_box(mask: np.ndarray) -> np.ndarray:
    """Of a (y, x) mask, as floats. All zeros if it is empty."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array([[left, top], [left + width, top + height]], float)


def box_of(places: np.ndarray) -> np.ndarray:
    """Around some pixels, given as (pixel, 2) rows and columns."""
    return np.array([places.min(axis=0), places.max(axis=0) + 1])[:, ::-1]


def common_part(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Along an axis on which the boxes lie apart, its corners are swapped."""
    starts = np.maximum(first[..., 0, :], second[..., 0, :])
    return np.stack([starts, np.minimum(first[..., 1, :], second[..., 1, :])], axis=-2)


def sides(box: np.ndarray) -> np.ndarray:
    """Width and height."""
    return box[..., 1, :] - box[..., 0, :]


def area(box: np.ndarray) -> np.ndarray:
    """0 if its corners are swapped."""
    return sides(box).clip(0).prod(axis=-1)


def distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """0 if the boxes overlap."""
    return np.linalg.norm(np.minimum(sides(common_part(first, second)), 0), axis=-1)


def parts_around(mask: np.ndarray, cell: int) -> list[tuple[slice, slice]]:
    """Separate rectangles that hold all of a (y, x) mask, with a cell of room around it.

    They are whole cells of a grid. If they would fill most of the picture, one takes all of it.
    """
    height, width = mask.shape
    whole = np.pad(mask, [(0, -height % cell), (0, -width % cell)]).view(np.uint8)
    cells = cv2.dilate(whole, np.ones((cell, cell)), anchor=(0, 0))[::cell, ::cell]
    cells = cv2.dilate(cells, np.ones((3, 3)))
    while True:
        stats = cv2.connectedComponentsWithStats(cells, connectivity=4)[2][1:].tolist()
        if all(w * h == covered for _, _, w, h, covered in stats):
            break
        for x, y, w, h, _ in stats:
            cells[y : y + h, x : x + w] = 1
    if cells.mean() > _MOST_IN_PARTS:
        return [np.s_[:, :]]
    return [np.s_[y * cell : (y + h) * cell, x * cell : (x + w) * cell] for x, y, w, h, _ in stats]
