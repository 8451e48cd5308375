"""The separate objects in a map of ids."""

from typing import NamedTuple

import cv2
import numpy as np

from .area import Box


class Region(NamedTuple):
    """One object in one frame."""

    id: int
    box: Box
    pixels: np.ndarray
    """(y, x) uint8 within the box: 1 on the object, and 0 elsewhere."""

    @property
    def area(self) -> int:
        return cv2.countNonZero(self.pixels)

    @property
    def centre(self) -> tuple[float, float]:
        """x and y of the centre of mass, with (0, 0) in the middle of the top left pixel."""
        sums = cv2.moments(self.pixels)
        return self.box.left + sums["m10"] / sums["m00"], self.box.top + sums["m01"] / sums["m00"]


def split_objects(ids: np.ndarray) -> list[Region]:
    """The objects in (y, x) integer ids, of which 0 is none, in the order of their ids."""
    if not ids.any():
        return []
    present = ids != 0
    around = Box(*cv2.boundingRect(present.view(np.uint8)))
    part, regions = ids[around.slices], []
    for object_id in np.unique(ids[present]).tolist():
        pixels = (part == object_id).view(np.uint8)
        box = Box(*cv2.boundingRect(pixels))
        place = box._replace(left=around.left + box.left, top=around.top + box.top)
        regions.append(Region(object_id, place, pixels[box.slices].copy()))
    return regions
