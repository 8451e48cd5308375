"""What is known of a frame without its pixels: its objects, their areas and their quality."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple


class Rated(NamedTuple):
    area: float
    """As a share of the analysed picture."""
    quality: float
    """The overlap with the truth that is expected, from 0 to 1."""


class Rating(NamedTuple):
    area: float
    quality: float
    objects: Mapping[int, Rated]
    """By id, the largest."""
    overlapping: Sequence[tuple[int, int]] = ()
    """The pairs of ids that share a long border, each with the lower first."""

    def quality_of(self, object_id: int) -> float:
        """One that is too small to be rated has the frame's."""
        return self.objects.get(object_id, self).quality

    def renumbered(self, new_id: Callable[[int], int]) -> "Rating":
        """Objects that get the same id merge, and those that get 0 leave the mask."""
        objects: dict[int, Rated] = {}
        for old, own in self.objects.items():
            other = objects.get(new := new_id(old), Rated(0, 0))
            area = own.area + other.area
            quality = (own.area * own.quality + other.area * other.quality) / area
            objects[new] = Rated(area, round(quality, 3))
        deleted = objects.pop(0, Rated(0, 0))
        pairs = (sorted(map(new_id, pair)) for pair in self.overlapping)
        overlapping = sorted({(first, second) for first, second in pairs if 0 < first < second})
        return Rating(max(self.area - deleted.area, 0), self.quality, objects, overlapping)
