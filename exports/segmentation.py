"""A result at working size, and how it is enlarged to the source's size."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np

from ..configs.options import ExportOptions
from ..errors import InputError
from ..measures.classes import Classes, kept_ids
from ..measures.events import Event, find_events
from ..measures.ratings import Rating
from ..media.area import Box

if TYPE_CHECKING:
    import xarray as xr

_MOST_IDS_NAMED = 20
_SURE_AREA = 100  # Working pixels. A smaller object may vanish at the source's size.
_NEIGHBOURS = (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)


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

    @property
    def unedited(self) -> str:
        """The same for any two results that differ only by merges, splits and deletions."""
        ...

    @property
    def classes(self) -> Classes | None:
        """None where neither a detector nor the user names the objects."""
        ...

    def rating(self, index: int, /) -> Rating: ...

    def stages(self, names: Collection[str], /) -> "xr.DataTree":
        """Their stored arrays, read lazily."""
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


class Altered:
    """Another segmentation, of which a subclass changes something."""

    def __init__(self, original: Segmentation) -> None:
        self._original = original

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Unpickling asks for such names before `_original` is set.
            raise AttributeError(name)
        return getattr(self._original, name)


class _OfOneClass(Altered):
    def __init__(self, original: Segmentation, name: str) -> None:
        super().__init__(original)
        self._name = name

    @cached_property
    def classes(self) -> Classes:
        original = self._original
        classes = original.classes or Classes({}, {})
        ids = {each for index in original.frames for each in ids_in(original, index)}
        return classes.with_names(dict.fromkeys(ids - classes.named, self._name))


def with_class(segmentation: Segmentation, name: str | None) -> Segmentation:
    """With this class for every object that no correction names."""
    return cast(Segmentation, _OfOneClass(segmentation, name)) if name else segmentation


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
    """The events of the objects in `options.keep`. It reads no picture."""
    keep = set(kept_ids(options.keep, segmentation.classes))

    def shown(index: int) -> list[int]:
        if not segmentation.mask(index).any():
            return []
        objects = segmentation.objects(index)
        ids, areas = np.unique(objects[objects > 0], return_counts=True)
        if (areas < _SURE_AREA).any():
            objects = full_objects(segmentation, index, segmentation.size)
            ids = np.unique(objects[objects > 0])
        return [each for each in ids.tolist() if not keep or each in keep]

    ids = map(shown, segmentation.frames)
    return find_events(segmentation.frames, segmentation.times(), ids, options)


def check_kept(segmentation: Segmentation, keep: Collection[int | str], name: str) -> None:
    """A mistyped id must not pass for an object that never moves. A class need not occur."""
    wanted = {each for each in keep if not isinstance(each, str)}
    found: set[int] = set()
    for index in segmentation.frames:
        if found.issuperset(wanted):
            return
        found.update(ids_in(segmentation, index))
    if absent := sorted(wanted - found):
        ids = list(map(str, sorted(found)))
        if len(ids) > _MOST_IDS_NAMED:
            ids[_MOST_IDS_NAMED - 1 : -1] = ["…"]
        there = f"Its ids are {', '.join(ids)}; --export preview shows which is which."
        raise InputError(
            f"{name}: has no object {absent[0]} for --keep. "
            + (there if ids else "No object moves in it.")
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
        margins = box.top, size[1] - box.top - box.height, box.left, size[0] - box.left - box.width
        if any(margins):
            score = cv2.copyMakeBorder(score, *margins, cv2.BORDER_CONSTANT)
    return score * (objects_on(score > 0, segmentation, index, keep) > 0) if keep else score


def full_mask(
    segmentation: Segmentation, index: int, size: tuple[int, int], keep: Sequence[int] = ()
) -> np.ndarray:
    """The (y, x) bool mask at the source's `size`, of the objects in `keep` if any are named."""
    if keep:
        return full_objects(segmentation, index, size, keep) > 0
    if is_blank(segmentation, index):
        return np.zeros(size[::-1], bool)
    return full_score(segmentation, index, size) >= 0.5


def full_objects(
    segmentation: Segmentation, index: int, size: tuple[int, int], keep: Sequence[int] = ()
) -> np.ndarray:
    """The (y, x) uint32 object ids at `size`. They cover `full_mask`, but for its specks."""
    if is_blank(segmentation, index, keep):
        return np.zeros(size[::-1], np.uint32)
    return objects_on(full_mask(segmentation, index, size), segmentation, index, keep)


def objects_on(
    pixels: np.ndarray, segmentation: Segmentation, index: int, keep: Sequence[int] = ()
) -> np.ndarray:
    """Give each of the (y, x) bool `pixels` of the source the id of the mask's nearest pixel."""
    mask, box, places = segmentation.mask(index), segmentation.box, np.flatnonzero(pixels)
    objects = np.zeros(pixels.shape, np.uint32)
    if places.size and mask.any():
        rows, columns = np.divmod(places, pixels.shape[1])
        rows = _working_places(pixels.shape[0], box.top, box.height, mask.shape[0])[rows]
        columns = _working_places(pixels.shape[1], box.left, box.width, mask.shape[1])[columns]
        ids = segmentation.objects(index).take(_nearest_in(mask, rows, columns))
        objects.ravel()[places] = ids * np.isin(ids, keep) if keep else ids
    return objects


def _working_places(count: int, first: int, length: int, working_length: int) -> np.ndarray:
    """The working pixel under each source pixel, along one axis. A given mask may pass the box."""
    places = (np.arange(count) - first + 0.5) * (working_length / length)
    return places.astype(np.intp).clip(0, working_length - 1)


def _nearest_in(mask: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The flat index of the mask's pixel that is nearest to each of these."""
    import cv2

    nearest = rows * mask.shape[1] + columns
    outside = np.flatnonzero(~mask.take(nearest))
    # An enlarged outline lies at most one pixel further out, which spares the search below.
    for down, across in _NEIGHBOURS:
        beside = rows[outside] + down, columns[outside] + across
        nearest[outside] = np.ravel_multi_index(beside, mask.shape, mode="clip")
        outside = outside[~mask.take(nearest[outside])]
    if outside.size:
        # OpenCV numbers the mask's pixels from 1, row by row.
        _, numbers = cv2.distanceTransformWithLabels(
            (~mask).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        chosen = numbers[rows[outside], columns[outside]].astype(np.intp)
        nearest[outside] = np.flatnonzero(mask)[chosen - 1]
    return nearest
