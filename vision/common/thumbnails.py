"""Comparing small copies of frames, to tell one shot from another."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from .flow import pixel_places

SIZE = (96, 64)

CONTRAST_FLOOR = 8
"""Grey levels. In a flatter picture than this, noise would pass for change."""

UNLIKE = 0.5
"""Frames between which the change is larger are of different shots, or far apart."""

_CELLS, _CELL_SIDE = (13, 9), 6
_LEAST_DETAIL, _SAME_DETAIL = 0.7, 0.6
"""In a cell: grey levels, and the correlation between two pictures."""
_CHANCE_CELLS = 5
"""So many may agree by chance."""

_MOST_SHIFT = 16
"""Pixels. Pictures that the camera has moved further apart overlap too little to be compared."""
_DETAIL_DIP = 0.95
"""A mean of two unrelated pictures has less detail than they have."""
_BLENDED_CELLS = 0.38
"""The share of the cells that lie midway between the two, in spite of their own motion."""
_MOST_UNBLENDED = 0.4
"""What the mean leaves unexplained overall, as a share of the difference between the two."""


@dataclass
class Thumbnail:
    frame: int
    colours: np.ndarray
    place: np.ndarray = field(default_factory=lambda: np.zeros(2))
    """How far the picture as a whole has moved by then, as x and y."""

    @classmethod
    def of(cls, frame: int, image: np.ndarray) -> "Thumbnail":
        return cls(frame, cv2.resize(image, SIZE, interpolation=cv2.INTER_AREA))

    @cached_property
    def grey(self) -> np.ndarray:
        return cv2.cvtColor(self.colours, cv2.COLOR_RGB2GRAY)

    @cached_property
    def brightness(self) -> float:
        return cv2.mean(self.grey)[0]

    @cached_property
    def contrast(self) -> float:
        return cv2.meanStdDev(self.grey)[1].item()

    @cached_property
    def detail(self) -> np.ndarray:
        return self.grey - cv2.blur(self.grey.astype(np.float32), (5, 5))

    @cached_property
    def sharpness(self) -> float:
        return cv2.norm(self.detail, cv2.NORM_L1)

    def cells(self, place: np.ndarray) -> np.ndarray:
        """(cell, 3): its inner part as seen from that place, less each channel's mean."""
        centre = np.divide(SIZE, 2) - 0.5 + self.place - place
        size = _CELL_SIDE * _CELLS[0], _CELL_SIDE * _CELLS[1]
        part = cv2.getRectSubPix(self.colours, size, centre.tolist())
        return _centred(cv2.resize(part, _CELLS, interpolation=cv2.INTER_AREA)).reshape(-1, 3)


class Matcher:
    def __init__(self) -> None:
        self._dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._dis.setFinestScale(1)

    def compare(self, before: Thumbnail, after: Thumbnail) -> tuple[float, np.ndarray]:
        """The change that motion does not explain, and the median motion as x and y.

        The unit is the pictures' own contrast: about 0.1 within a shot, and about 1 at a cut.
        Brightness is left out, so that a change of exposure is no cut.
        """
        grid = pixel_places(SIZE)
        flow = self._dis.calc(after.grey, before.grey, np.zeros_like(grid))
        x, y = cv2.split(grid + flow)
        moved = cv2.remap(before.colours, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        change = float(np.abs(_standardised(moved) - _standardised(after.colours)).mean())
        # In a plain scene, a large object or a jump in exposure changes as much as a cut does.
        kept = _shared_detail(before, after) if change > UNLIKE else 0
        return change * (1 - kept), -np.median(flow[4::8, 4::8], axis=(0, 1))


def is_blend(before: Thumbnail, middle: Thumbnail, after: Thumbnail) -> bool:
    """Whether a picture is about the mean of two others, as in the middle of a dissolve."""
    if middle.sharpness >= _DETAIL_DIP * np.sqrt(before.sharpness * after.sharpness):
        return False
    if np.abs([before.place - middle.place, after.place - middle.place]).max() > _MOST_SHIFT:
        return False
    first, mixed, last = (each.cells(middle.place) for each in (before, middle, after))
    apart, rest = np.linalg.norm([first - last, mixed - (first + last) / 2], axis=2)
    is_midway = (rest < apart / 4) & (apart > 2 * CONTRAST_FLOOR)
    is_explained = np.linalg.norm(rest) < _MOST_UNBLENDED * np.linalg.norm(apart)
    return bool(is_explained and is_midway.mean() > _BLENDED_CELLS)


def _shared_detail(first: Thumbnail, second: Thumbnail) -> float:
    """Of the cells with detail in both pictures, the share that has the same."""
    products = first.detail * second.detail, first.detail**2, second.detail**2
    both, one, other = (cv2.resize(x, _CELLS, interpolation=cv2.INTER_AREA) for x in products)
    has_detail = np.minimum(one, other) > _LEAST_DETAIL**2
    is_same = has_detail & (both > _SAME_DETAIL * np.sqrt(one * other))
    return float(is_same.sum() / (has_detail.sum() + _CHANCE_CELLS))


def _centred(image: np.ndarray) -> np.ndarray:
    return image.astype(np.float32) - np.array(cv2.mean(image)[:3], np.float32)


def _standardised(image: np.ndarray) -> np.ndarray:
    centred = _centred(image)
    return centred / max(float(centred.std()), CONTRAST_FLOOR)
