"""The separate objects in a map of ids."""

from math import atan2, cos, degrees, sin
from typing import NamedTuple

import numpy as np

from ..media.area import Box


class Region(NamedTuple):
    """One object in one frame."""

    id: int
    box: Box
    pixels: np.ndarray
    """(y, x) uint8 within the box: 1 on the object, and 0 elsewhere."""

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    @property
    def centre(self) -> tuple[float, float]:
        """x and y of the centre of mass, with (0, 0) in the middle of the top left pixel."""
        import cv2

        sums = cv2.moments(self.pixels)
        return self.box.left + sums["m10"] / sums["m00"], self.box.top + sums["m01"] / sums["m00"]

    @property
    def body(self) -> tuple[float, float]:
        """Its length along its main axis, and that axis in degrees clockwise from the right."""
        import cv2

        sums = cv2.moments(self.pixels)
        angle = atan2(2 * sums["mu11"], sums["mu20"] - sums["mu02"]) / 2
        outlines, _ = cv2.findContours(self.pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        places = np.concatenate(outlines)[:, 0] @ np.array([cos(angle), sin(angle)])
        return float(np.ptp(places)) + 1, degrees(angle) % 180


def split_objects(ids: np.ndarray) -> list[Region]:
    """The objects in (y, x) integer ids, of which 0 is none, in the order of their ids."""
    places = np.flatnonzero(ids != 0)
    places = places[np.argsort(ids.take(places), kind="stable")]
    found, starts = np.unique(ids.take(places), return_index=True)
    regions = []
    for object_id, own in zip(found.tolist(), np.split(places, starts)[1:], strict=True):
        rows, columns = np.divmod(own, ids.shape[1])
        left, top = int(columns.min()), int(rows[0])
        box = Box(left, top, int(columns.max()) - left + 1, int(rows[-1]) - top + 1)
        regions.append(Region(object_id, box, (ids[box.slices] == object_id).view(np.uint8)))
    return regions
