"""The ids that an output folder shows for a result's stored ids."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np

from ..measures.classes import Classes
from ..measures.ratings import Rating
from .segmentation import Altered, Segmentation


@dataclass(frozen=True)
class Numbering:
    offset: int = 0
    """Added to each stored id that is not in `moved`."""
    last: int = 0
    """The highest id that this gives."""
    moved: Mapping[int, int] = field(default_factory=dict)
    """The folder's id by stored id, for a kept object and where the usual id is taken."""

    def of(self, stored: int) -> int:
        return self.moved.get(stored, stored + self.offset) if stored else 0

    def uses(self, shown: int) -> bool:
        return self.offset < shown <= self.last or shown in self._moved_to

    @property
    def highest(self) -> int:
        return max([self.last, *self._moved_to])

    def applied_to(self, segmentation: Segmentation) -> Segmentation:
        if not (self.offset or self.moved):
            return segmentation
        return cast(Segmentation, _Renumbered(segmentation, self))

    @cached_property
    def _moved_to(self) -> set[int]:
        return set(self.moved.values())


class _Renumbered(Altered):
    def __init__(self, stored: Segmentation, numbering: Numbering) -> None:
        super().__init__(stored)
        self._numbering = numbering

    @cached_property
    def classes(self) -> Classes | None:
        if not (stored := self._original.classes):
            return None
        objects = {self._numbering.of(each): found for each, found in stored.objects.items()}
        return Classes(stored.names, objects, frozenset(map(self._numbering.of, stored.named)))

    def rating(self, index: int) -> Rating:
        return self._original.rating(index).renumbered(self._numbering.of)

    def objects(self, index: int) -> np.ndarray:
        stored = self._original.objects(index)
        shown, is_object = np.zeros(stored.shape, np.uint32), stored > 0
        ids, places = np.unique(stored[is_object], return_inverse=True)
        shown[is_object] = np.array(list(map(self._numbering.of, ids.tolist())), np.uint32)[places]
        return shown
