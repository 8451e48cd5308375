"""A result at working size, and how it is enlarged to the source's size."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ..area import Box


class Segmentation(Protocol):
    """What exports read. An `index` counts the source's frames from 0."""

    @property
    def frames(self) -> range:
        """The frames that were segmented."""
        ...

    @property
    def size(self) -> tuple[int, int]:
        """The source's width and height."""
        ...

    @property
    def box(self) -> Box:
        """The part of the source that `score` and `objects` cover."""
        ...

    @property
    def stamp(self) -> str:
        """Differs between any two results that differ, in their frames too."""
        ...

    def times(self) -> np.ndarray:
        """Seconds since the source's first frame, one for each of `frames`."""
        ...

    def score(self, index: int, /) -> np.ndarray:
        """(y, x) float32 at working size. The outline lies at 0.5."""
        ...

    def objects(self, index: int, /) -> np.ndarray:
        """(y, x) uint8 object ids at working size. The background is 0."""
        ...

    def given(self, index: int, /) -> np.ndarray | None:
        """The user's own (y, x) bool mask at the source's size, if there is one."""
        ...


def full_mask(
    segmentation: Segmentation, index: int, size: tuple[int, int], keep: Sequence[int] = ()
) -> np.ndarray:
    """The (y, x) bool mask at the source's `size`, of the objects in `keep` if any are named."""
    import cv2

    if keep:
        return full_objects(segmentation, index, size, keep) > 0
    if (given := segmentation.given(index)) is not None:
        return given
    score = np.asarray(segmentation.score(index), np.float32)
    mask, box = np.zeros(size[::-1], bool), segmentation.box
    mask[box.slices] = cv2.resize(score, box.size, interpolation=cv2.INTER_LINEAR) >= 0.5
    return mask


def full_objects(
    segmentation: Segmentation, index: int, size: tuple[int, int], keep: Sequence[int] = ()
) -> np.ndarray:
    """The (y, x) uint8 object ids at `size`. They cover exactly the pixels of `full_mask`."""
    import cv2

    ids = _fill_with_nearest(segmentation.objects(index))
    if keep:
        ids = ids * np.isin(ids, keep)
    left, top, width, height = segmentation.box
    enlarged = cv2.resize(ids, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    # A user's own mask may reach beyond the box.
    margins = top, size[1] - top - height, left, size[0] - left - width
    enlarged = cv2.copyMakeBorder(enlarged, *margins, cv2.BORDER_REPLICATE)
    return enlarged * full_mask(segmentation, index, size)


def _fill_with_nearest(ids: np.ndarray) -> np.ndarray:
    """Give every pixel its nearest object's id, since the enlarged outline may lie further out."""
    import cv2

    present = ids[ids > 0]
    if not present.size or present.min() == present.max():
        return np.full(ids.shape, present.max(initial=1), np.uint8)
    # OpenCV numbers the objects' pixels from 1, in the same order as `present`.
    _, nearest = cv2.distanceTransformWithLabels(
        (ids == 0).astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return present[nearest - 1].astype(np.uint8)
