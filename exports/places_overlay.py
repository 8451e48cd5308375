"""The user's lines and zones drawn over a picture, each with its count."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from ..measures.crossings import Crossing
from ..measures.places import Line, Zone
from ..measures.regions import Region
from ..media.area import Box
from .overlay import draw_tag

LINE_COLOUR, ZONE_COLOUR = (255, 225, 60), (110, 225, 255)


class PlacesOverlay:
    def __init__(
        self,
        lines: Sequence[Line],
        zones: Sequence[Zone],
        size: tuple[int, int],
        view: Box | None = None,
    ) -> None:
        """`size` is the source's, and `view` the part of it that the pictures show."""
        self.view = view or Box(0, 0, *size)
        self._lines, self._zones, self._size = lines, zones, size
        self._outlines = [
            cv2.findContours(
                each.mask(size).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
            )[0]
            for each in zones
        ]
        self._crossed: dict[tuple[str, str], list[int]] = defaultdict(list)

    def count(self, crossings: Sequence[Crossing]) -> None:
        """In order of time."""
        for each in crossings:
            self._crossed[each.line, each.direction].append(each.frame)

    def drawn(
        self, picture: np.ndarray, frame: int, regions: Sequence[Region] | None
    ) -> np.ndarray:
        """A copy of a picture of any size, with the crossings up to that frame.

        Each zone says how many of the `regions` it holds, if those are given.
        """
        if not (self._lines or self._zones):
            return picture
        picture = picture.copy()

        def placed(points: np.ndarray) -> np.ndarray:
            return np.rint(self.view.to_working(points, picture.shape)).astype(np.int32)

        centres = np.rint([each.centre for each in regions or ()]).astype(int).reshape(-1, 2)
        for zone, outlines in zip(self._zones, self._outlines, strict=True):
            corners = [placed(each[:, 0]) for each in outlines]
            count = "" if regions is None else f": {zone.mask(self._size)[*centres.T[::-1]].sum()}"
            _draw(picture, corners, zone.name + count, ZONE_COLOUR)
        for line in self._lines:
            ends = placed(np.reshape(line[1:], (2, 2)))
            counts = (
                f"{bisect_right(self._crossed[line.name, way], frame)} {way}"
                for way in line.directions
            )
            _draw(picture, [ends], f"{line.name}: {', '.join(counts)}", LINE_COLOUR)
        return picture


def _draw(
    picture: np.ndarray, outlines: list[np.ndarray], text: str, colour: tuple[int, int, int]
) -> None:
    """With a dark rim, so that it shows on any footage."""
    thickness = max(round(min(picture.shape[:2]) / 400), 1)
    for ink, width in [((0, 0, 0), 3 * thickness), (colour, thickness)]:
        cv2.polylines(picture, outlines, True, ink, width, cv2.LINE_AA)
    corners = np.concatenate(outlines)
    highest = corners[corners[:, 1] == corners[:, 1].min()]
    draw_tag(picture, text, round(highest[:, 0].mean()), int(highest[0, 1]), colour)
