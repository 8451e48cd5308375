"""A result at working size, and how it is enlarged to the source's size."""

from collections.abc import Collection, Sequence
from typing import Protocol

import numpy as np

from ...configs.exports import IDS_PER_RANGE, ExportOptions
from ...errors import InputError
from ..area import Box
from ..events import Event, find_events

_MOST_IDS_NAMED = 20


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
        """The part of the source that `score`, `mask` and `objects` cover."""
        ...

    @property
    def stamp(self) -> str:
        """Differs between any two results that differ, in their frames too."""
        ...

    def times(self) -> np.ndarray:
        """Seconds since the source's first frame, one for each of `frames`."""
        ...

    def shots(self) -> np.ndarray:
        """The number of its shot, for each of `frames`."""
        ...

    def score(self, index: int, /) -> np.ndarray:
        """(y, x) float32 at working size. The outline lies at 0.5."""
        ...

    def mask(self, index: int, /) -> np.ndarray:
        """(y, x) bool at working size. It is the cheapest of these to read."""
        ...

    def objects(self, index: int, /) -> np.ndarray:
        """(y, x) unsigned ids at working size. 0 is the background, or a speck in the mask."""
        ...

    def given(self, index: int, /) -> np.ndarray | None:
        """The user's own (y, x) bool mask at the source's size, if there is one."""
        ...


def ids_in(segmentation: Segmentation, index: int, keep: Collection[int] = ()) -> list[int]:
    """The objects that a frame shows, of those in `keep` if any are named."""
    if not segmentation.mask(index).any():
        return []
    ids = segmentation.objects(index)
    return [each for each in np.unique(ids[ids > 0]).tolist() if not keep or each in keep]


def is_blank(segmentation: Segmentation, index: int, keep: Collection[int] = ()) -> bool:
    """Whether `full_mask` is sure to be empty. Most frames of a long recording are."""
    if keep:
        return not ids_in(segmentation, index, keep)
    return not segmentation.mask(index).any() and segmentation.given(index) is None


def events_of(segmentation: Segmentation, options: ExportOptions) -> list[Event]:
    ids = (ids_in(segmentation, index, options.keep) for index in segmentation.frames)
    return find_events(segmentation.frames, segmentation.times(), ids, options)


def check_kept(
    segmentation: Segmentation, keep: Collection[int], name: str, advice: str = "", offset: int = 0
) -> None:
    """A mistyped id must not pass for an object that never moves."""
    found: set[int] = set()
    for index in segmentation.frames:
        if found.issuperset(keep):
            return
        found.update(ids_in(segmentation, index))
    if absent := sorted(set(keep) - found):
        missing = absent[0] + offset if absent[0] <= IDS_PER_RANGE else absent[0]
        ids = [str(each + offset) for each in sorted(found)]
        if len(ids) > _MOST_IDS_NAMED:
            ids[_MOST_IDS_NAMED - 1 : -1] = ["…"]
        there = f"Its ids are {', '.join(ids)}; --export preview shows which is which."
        raise InputError(
            f"{name}: has no object {missing} for --keep. "
            + (there if ids else "No object moves in it.")
            + advice
        )


def full_score(
    segmentation: Segmentation, index: int, size: tuple[int, int], keep: Sequence[int] = ()
) -> np.ndarray:
    """The (y, x) float32 score at the source's `size`. `full_mask` is where it reaches 0.5."""
    import cv2

    if (given := segmentation.given(index)) is not None:
        score = given.astype(np.float32)
    else:
        small, box = np.asarray(segmentation.score(index), np.float32), segmentation.box
        score = cv2.resize(small, box.size, interpolation=cv2.INTER_LINEAR)
        score = _in_frame(score, box, size, cv2.BORDER_CONSTANT)
    return score * (_nearest_ids(segmentation, index, size, keep) > 0) if keep else score


def full_mask(
    segmentation: Segmentation, index: int, size: tuple[int, int], keep: Sequence[int] = ()
) -> np.ndarray:
    """The (y, x) bool mask at the source's `size`, of the objects in `keep` if any are named."""
    if is_blank(segmentation, index, keep):
        return np.zeros(size[::-1], bool)
    return full_score(segmentation, index, size, keep) >= 0.5


def full_objects(
    segmentation: Segmentation, index: int, size: tuple[int, int], keep: Sequence[int] = ()
) -> np.ndarray:
    """The (y, x) uint32 object ids at `size`. They cover `full_mask`, but for its specks."""
    if not ids_in(segmentation, index, keep):
        return np.zeros(size[::-1], np.uint32)
    return _nearest_ids(segmentation, index, size, keep) * full_mask(segmentation, index, size)


def _nearest_ids(
    segmentation: Segmentation, index: int, size: tuple[int, int], keep: Sequence[int]
) -> np.ndarray:
    """The id of the mask's nearest pixel, everywhere: the enlarged outline may lie further out."""
    import cv2

    ids, mask = segmentation.objects(index), segmentation.mask(index)
    present = ids[mask].astype(np.uint32)
    if keep:
        present *= np.isin(present, keep)
    if not present.size or present.min() == present.max():
        return np.full(size[::-1], present.max(initial=0), np.uint32)
    # OpenCV numbers the mask's pixels from 1, in the same order as `present`.
    _, nearest = cv2.distanceTransformWithLabels(
        (~mask).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    filled = present.take(nearest - 1).view(np.int32)  # The same bits, in a type that OpenCV has.
    enlarged = cv2.resize(filled, segmentation.box.size, interpolation=cv2.INTER_NEAREST_EXACT)
    # A user's own mask may reach beyond the box.
    return _in_frame(enlarged, segmentation.box, size, cv2.BORDER_REPLICATE).view(np.uint32)


def _in_frame(values: np.ndarray, box: Box, size: tuple[int, int], border: int) -> np.ndarray:
    import cv2

    left, top, width, height = box
    margins = top, size[1] - top - height, left, size[0] - left - width
    return cv2.copyMakeBorder(values, *margins, border) if any(margins) else values
