"""What an object looks like: a histogram to recognise it by, and a template to find it in a blob.

The template holds the share of recent views that cover each cell around the object's centre, and
their mean colour there.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import sqrt

import cv2
import numpy as np
from scipy import ndimage

_BANDS = 3
"""From top to bottom, so that a dark coat over light trousers differs from the reverse."""
_LEVELS = 8
_LOWEST, _LEVEL = np.array([0, 100, 100]), np.array([32, 8, 8])
"""Of L, a and b in histograms. Grey lies in the middle of a bin."""
_COLOUR_NOISE = np.array([20, 5, 5], np.float32)
"""How much a cell's L, a and b vary from one view to the next."""


@dataclass(frozen=True)
class View:
    """An object's cells in one frame."""

    offset: np.ndarray
    """(cell, 2), from its centre."""
    colour: np.ndarray


def histogram(place: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """Of an object's (cell, 3) Lab colours at (cell, 2) places: (band, bin), with a sum of 1."""
    rows = place[:, 0].astype(int) - place[:, 0].min()
    index = rows * _BANDS // (rows.max() + 1) * _LEVELS**3 + _bins(colour)
    return np.bincount(index, minlength=_BANDS * _LEVELS**3).reshape(_BANDS, -1) / len(colour)


def summed_histogram(views: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Of several views' places and colours. Each counts by its area."""
    return np.sum([len(place) * histogram(place, colour) for place, colour in views], axis=0)


def colour_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Hellinger's, between histograms of any sum: 0 if they are alike, 1 if they share nothing."""
    return sqrt(max(0, 1 - np.sqrt(_smoothed(first) * _smoothed(second)).sum()))


class Template:
    def __init__(self, views: Sequence[View], colours: np.ndarray) -> None:
        offsets = np.rint(np.concatenate([view.offset for view in views])).astype(int)
        colour = np.concatenate([view.colour for view in views])
        size = sqrt(len(offsets) / len(views))
        border = round(size) + 2
        self._corner = offsets.min(axis=0) - border
        self._shape = shape = offsets.max(axis=0) + border + 1 - self._corner
        index = (offsets - self._corner) @ [shape[1], 1]

        def total(values: np.ndarray | None) -> np.ndarray:
            sums = np.bincount(index, values, shape.prod()).reshape(shape).astype(np.float32)
            return cv2.GaussianBlur(sums, (0, 0), max(0.5, 0.04 * size))

        count = total(None)
        self._cover = (count / len(views)).ravel()
        mean = np.stack([total(plane) / (count + 1e-6) for plane in colour.T], axis=-1)
        self._colour = mean.reshape(-1, 3) / _COLOUR_NOISE
        # Limbs swing beyond the shape. There only the histogram speaks for the object.
        distance = cv2.distanceTransform((count < count.max() / 2).view(np.uint8), cv2.DIST_L2, 3)
        self._fringe = (0.1 * np.exp(-8 * distance / size)).ravel()
        self._usual = (3 * _smoothed(colours).sum(axis=0) + 0.02).astype(np.float32)

    def likelihood(self, offset: np.ndarray, colour: np.ndarray) -> np.ndarray:
        """Of cells with these (cell, 3) colours at these (..., cell, 2) offsets from the centre."""
        place = (np.rint(offset).astype(int) - self._corner).clip(0, self._shape - 1)
        index = place[..., 0] * self._shape[1] + place[..., 1]
        difference = self._colour[index] - colour / _COLOUR_NOISE
        alike = 1 / (1 + np.einsum("...i,...i", difference, difference) / 3) ** 3
        usual = self._usual[_bins(colour)]
        return self._cover[index] * (alike + usual) + self._fringe[index] * usual


def _bins(colour: np.ndarray) -> np.ndarray:
    return ((colour - _LOWEST) // _LEVEL).clip(0, _LEVELS - 1) @ _LEVELS ** np.arange(3)


def _smoothed(colours: np.ndarray) -> np.ndarray:
    cubes = colours.reshape(_BANDS, _LEVELS, _LEVELS, _LEVELS) / colours.sum()
    return ndimage.gaussian_filter(cubes, (0.4, 0.5, 0.5, 0.5)).reshape(_BANDS, -1)
