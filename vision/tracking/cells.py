"""A frame's mask on the coarse grid on which objects are followed, and the way back to pixels."""

from dataclasses import dataclass
from math import sqrt
from typing import Self

import cv2
import numpy as np

from ..common import blobs

GRID = 240
"""The grid has about this many cells squared."""
_FEW_CELLS = 6
_STRAY = 0.3
"""A detached piece with less of the area of its object's largest one belongs to a neighbour."""


@dataclass(frozen=True)
class Cells:
    """The cells that the mask covers. Lengths are in cells, and y comes first."""

    shape: tuple[int, ...]
    """Of the grid."""
    place: np.ndarray
    """(cell, 2) int16."""
    colour: np.ndarray
    """(cell, 3) uint8 Lab."""
    flow: np.ndarray
    """(cell, 2) float16, to the next frame."""
    instance: np.ndarray
    """(cell,) uint8: tells apart the objects that a model has outlined in this frame, or 0."""

    @classmethod
    def of(
        cls,
        mask: np.ndarray,
        image: np.ndarray,
        flow: np.ndarray,
        instances: np.ndarray | None = None,
    ) -> Self:
        """From a (y, x) mask, its (y, x, 3) uint8 RGB frame and (2, y, x) flow, x first.

        `instances` are a model's (y, x) numbers for its objects.
        """
        step, covered = _step(mask), _covered(mask)
        place = np.argwhere(covered)
        colour = cv2.cvtColor(_shrink(image, step), cv2.COLOR_RGB2Lab)[covered]
        middles = np.minimum(place * step + step // 2, np.subtract(mask.shape, 1))
        shifts = flow[::-1, *middles.T].T / step
        instance = np.zeros(len(place), np.uint8)
        if instances is not None and (sampled := instances[*middles.T]).any():
            grid = np.zeros(covered.shape, np.uint8)
            grid[covered] = sampled
            instance = (without_strays(grid) * (_coverage(instances) > 0))[covered]
        return cls(
            covered.shape, place.astype(np.int16), colour, shifts.astype(np.float16), instance
        )

    @classmethod
    def none(cls) -> Self:
        """Those of an empty mask."""
        place, colour = np.empty((0, 2), np.int16), np.empty((0, 3), np.uint8)
        return cls((1, 1), place, colour, np.empty((0, 2)), np.empty(0, np.uint8))

    def __len__(self) -> int:
        return len(self.place)

    def picture(self, values: np.ndarray) -> np.ndarray:
        """A value for each cell, laid out on the grid, with 0 elsewhere."""
        grid = np.zeros(self.shape, values.dtype)
        grid[*self.place.T] = values
        return grid

    def within(self, area: np.ndarray) -> np.ndarray:
        """Whether each cell lies in a (y, x) bool area of any size."""
        return area[*((self.place + 0.5) / self.shape * area.shape).astype(int).T]

    def sample(self, ids: np.ndarray) -> np.ndarray:
        """Each cell's value in what `paint` gave."""
        step = _step(ids)
        inside = self.place[:, None] * step + np.argwhere(np.ones((step, step)))
        return ids[*np.minimum(inside, np.subtract(ids.shape, 1)).T].max(axis=0)


def fill_with_nearest(labels: np.ndarray) -> np.ndarray:
    """Replace each 0 in a (y, x) array by the nearest other value."""
    # OpenCV numbers the labelled places from 1, in reading order.
    _, nearest = cv2.distanceTransformWithLabels(
        (labels == 0).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return labels[labels > 0][nearest - 1]


def without_strays(owners: np.ndarray) -> np.ndarray:
    """The nearest owner of each place in a (y, x) array, once their stray pieces are removed."""
    owners = owners.copy()
    for owner in np.unique(owners[owners > 0]):
        _, pieces, stats, _ = cv2.connectedComponentsWithStats((owners == owner).view(np.uint8))
        areas = stats[:, cv2.CC_STAT_AREA]
        owners[(pieces > 0) & (areas < _STRAY * areas[1:].max())[pieces]] = 0
    return fill_with_nearest(owners)


def paint(mask: np.ndarray, cells: Cells, ids: np.ndarray) -> np.ndarray:
    """The (y, x) uint32 id of each mask pixel, from those of its cells.

    Outlines and thin parts, which fill no cell, get the nearest id if they are joined to one.
    """
    if not ids.any():
        return np.zeros(mask.shape, np.uint32)
    grid = cells.picture(ids.astype(np.uint32))
    count, regions = cv2.connectedComponents(_coverage(mask))
    is_labelled = np.bincount(regions[grid > 0], minlength=count) > 0
    filled = fill_with_nearest(grid) * is_labelled[regions.astype(int)]
    step, (height, width) = _step(mask), mask.shape
    return filled.repeat(step, axis=1).repeat(step, axis=0)[:height, :width] * (mask > 0)


def _step(mask: np.ndarray) -> int:
    return max(1, round(sqrt(mask.size) / GRID))


def _covered(mask: np.ndarray) -> np.ndarray:
    """A tiny or thin object may fill no cell, and takes all that it reaches into."""
    coverage = _coverage(mask)
    regions = blobs.label(coverage > 0)
    is_small = blobs.sums(regions, coverage > 127) < _FEW_CELLS
    return coverage > np.where(is_small, np.uint8(40), np.uint8(127))[regions]


def _coverage(mask: np.ndarray) -> np.ndarray:
    return _shrink((mask > 0) * np.uint8(255), _step(mask))


def _shrink(image: np.ndarray, step: int) -> np.ndarray:
    height, width = image.shape[:2]
    whole = cv2.copyMakeBorder(image, 0, -height % step, 0, -width % step, cv2.BORDER_REPLICATE)
    size = whole.shape[1] // step, whole.shape[0] // step
    return cv2.resize(whole, size, interpolation=cv2.INTER_AREA)
