"""Objects as polygons, and YOLO's files."""

import json
from collections.abc import Sequence
from math import sqrt

import numpy as np

from ...measures.classes import UNCLASSED
from ...measures.regions import Region

_TOLERANCE, _SMALL_TOLERANCE = 0.99, 0.03
"""How far a polygon may depart from the outline: in pixels, and as a share of the object's size."""


def yolo_description(names: Sequence[str], train: str, val: str) -> str:
    """data.yaml. With no `path`, readers look beside this file, so the folder can be moved."""
    # A JSON string is a YAML string.
    texts = (name if name == UNCLASSED else json.dumps(name, ensure_ascii=False) for name in names)
    listed = "".join(f"  {number}: {text}\n" for number, text in enumerate(texts))
    return f"train: {train}\nval: {val}\nnames:\n{listed}"


def yolo_line(number: int, region: Region, size: tuple[int, int]) -> str:
    shares = ((polygon(region) + 0.5) / size).ravel().tolist()
    return " ".join([str(number), *(f"{share:.6f}" for share in shares)]) + "\n"


def polygon(region: Region, *, around_pixels: bool = False) -> np.ndarray:
    """(corner, 2) x and y: through the outermost pixels, or else along their outer edges.

    An object has one outline, so parts and holes are joined. Each is reached by its shortest link,
    which is walked there and back and so has no area.
    """
    import cv2
    from scipy.spatial import KDTree

    pixels = region.pixels
    if around_pixels:
        pixels = cv2.dilate(np.pad(pixels, (0, 1)), np.ones((2, 2)))
    contours, _ = cv2.findContours(
        pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=region.box[:2]
    )
    tolerance = min(_TOLERANCE, _SMALL_TOLERANCE * sqrt(region.area))
    outlines = (cv2.approxPolyDP(contour, tolerance, closed=True)[:, 0] for contour in contours)
    joined, *others = sorted(outlines, key=len, reverse=True)
    for other in others:
        distances, nearest = KDTree(other).query(joined)
        at = int(np.argmin(distances))
        loop = np.roll(other, -np.asarray(nearest)[at], axis=0)
        joined = np.concatenate([joined[: at + 1], loop, loop[:1], joined[at:]])
    return np.resize(joined, (max(len(joined), 3), 2))  # Readers take fewer corners for a box.
