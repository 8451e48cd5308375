"""A segmentation with a known answer, to feed the exports."""

from dataclasses import dataclass, field

import cv2
import numpy as np
import xarray as xr
from scipy import ndimage

from motionmask.measures.ratings import Rated, Rating
from motionmask.media.area import Box

SPECK = 2**32 - 1
"""The label of mask pixels that have no id."""


@dataclass
class KnownResult:
    """`labels` are masks or object ids, for the frames from `start` on."""

    labels: list
    start: int = 0
    stamp: str = "first"
    rate: float = 25
    shrink: int = 1
    given_masks: dict = field(default_factory=dict)
    cuts: tuple = ()
    classes: object = None
    step: int = 1

    @property
    def frames(self):
        return range(self.start, self.start + len(self.labels) * self.step, self.step)

    @property
    def unedited(self):
        return self.stamp

    @property
    def size(self):
        return self.labels[0].shape[::-1]

    @property
    def box(self):
        return Box(0, 0, *self.size)

    def stages(self, names):
        masks = xr.Dataset({"mask": (("frame", "y", "x"), [self.mask(t) for t in self.frames])})
        return xr.DataTree.from_dict(dict.fromkeys(names, masks))

    def times(self):
        return np.array(self.frames) / self.rate

    def shots(self):
        return np.searchsorted(self.cuts, self.frames, "right")

    def score(self, index):
        mask = (self.labels[self.frames.index(index)] > 0).astype(np.float32)
        size = mask.shape[1] // self.shrink, mask.shape[0] // self.shrink
        return cv2.resize(mask, size, interpolation=cv2.INTER_AREA)

    def mask(self, index):
        return self.score(index) >= 0.5

    def objects(self, index):
        labels, mask = self.labels[self.frames.index(index)], self.mask(index)
        grown = ndimage.maximum_filter(labels * (labels.astype(np.uint32) != SPECK), self.shrink)
        ids = cv2.resize(
            grown.astype(float), mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT
        )
        return ids.astype(np.uint32) * mask

    def rating(self, index):
        objects = self.objects(index)
        ids, areas = np.unique(objects[objects > 0], return_counts=True)
        rated = {i: Rated(n / objects.size, 0.5) for i, n in zip(ids.tolist(), areas, strict=True)}
        return Rating(self.mask(index).mean(), 0.75, rated)

    def given(self, index):
        return self.given_masks.get(index)
