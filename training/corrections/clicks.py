"""A simulated user, who picks an object and then clicks on the largest error of the worst frame."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ...vision.common.regions import means
from ...vision.corrections.judging import Judge
from ...vision.corrections.selection import Kind, Mark, Selection
from .shots import Shot

_FEWEST_SUPERPIXELS = 5


@dataclass(frozen=True)
class Target:
    """What the user wants: one object, or a few."""

    shot: Shot
    ids: tuple[int, ...]

    def mask(self, frame: int) -> np.ndarray:
        return np.isin(self.shot.ids[frame], self.ids)

    @cached_property
    def shares(self) -> Mapping[int, np.ndarray]:
        """Of each superpixel, by labelled frame."""
        count = len(self.shot.nodes[0].areas)
        return {t: means(self.mask(t), each, count) for t, each in self.shot.superpixels.items()}

    @property
    def showing(self) -> list[int]:
        """The frames in which it is large enough to click on."""
        return [t for t, each in self.shares.items() if (each > 0.5).sum() >= _FEWEST_SUPERPIXELS]

    def overlaps(self, selection: Selection) -> dict[int, float]:
        """By frame, unless neither the truth nor the selection has anything there."""
        found = {}
        for frame, shares in self.shares.items():
            labels, areas = selection.labels(frame), self.shot.nodes[frame].areas
            if either := areas @ np.maximum(labels, shares):
                found[frame] = float(areas @ (labels * shares) / either)
        return found


def click_on_errors(target: Target, first: int, judge: Judge) -> Iterator[float]:
    """The mean overlap after each click. The first picks the target in that frame."""
    nodes, superpixels = target.shot.nodes, target.shot.superpixels
    selection = Selection(nodes.__getitem__, range(len(nodes)), judge, picked=True)
    order, tried = [first], set()
    while True:
        for frame in order:
            kind, x, y = largest_error(
                selection.labels(frame)[superpixels[frame]], target.mask(frame)
            )
            if (place := (frame, superpixels[frame][y, x])) not in tried:
                tried.add(place)
                selection.correct([Mark(frame, kind, np.arange(len(nodes[0].areas)) == place[1])])
                break
        overlaps = target.overlaps(selection)
        order = sorted(overlaps, key=overlaps.__getitem__)
        yield float(np.mean(list(overlaps.values())))


def largest_error(mask: np.ndarray, truth: np.ndarray) -> tuple[Kind, int, int]:
    """The click that mends it, with the x and y that lie deepest in it."""
    errors = (np.pad(each, 1).view(np.uint8) for each in (truth & ~mask, mask & ~truth))
    depths = np.array([cv2.distanceTransform(each, cv2.DIST_L2, 3)[1:-1, 1:-1] for each in errors])
    is_surplus, y, x = np.unravel_index(depths.argmax(), depths.shape)
    return "not" if is_surplus else "point", int(x), int(y)
