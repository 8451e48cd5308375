"""The frames that exports are made of: at the source's size, with mask, objects and matte."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby
from operator import itemgetter

import numpy as np

from ..errors import InputError
from ..measures.classes import ObjectClass, kept_ids
from ..measures.ratings import Rating
from ..measures.regions import Region, split_objects
from ..media.formats.colour import Space, convert
from ..media.sources import Frame, Source, decode
from ..vision import common
from .segmentation import Segmentation, full_mask, is_blank, objects_on

_MATTE_REACH = 3  # Pixels at working size: about as far as outlines are off.
_MATTE_NEIGHBOURS = 2  # Frames on each side that steady a matte.
_SAFE_MARGIN = 0.015  # As a share of the frame's diagonal.


@dataclass
class MaskedFrame:
    """Each view is computed once, if an export asks for it."""

    segmentation: Segmentation
    index: int
    keep: Sequence[int] = ()
    decoded: Frame | None = None
    space: Space | None = None
    """That of the decoded frame."""
    turns: int = 0
    """Quarter turns by which its photograph was made to lie as the others do."""
    neighbours: Sequence["MaskedFrame"] = field(default=(), repr=False)

    @property
    def shown(self) -> Frame:
        assert self.decoded is not None, "this export was not declared to need pixels"
        return self.decoded

    @cached_property
    def picture(self) -> np.ndarray:
        """The decoded frame, in ordinary colours."""
        return convert(self.shown.image, self.space)

    @cached_property
    def is_blank(self) -> bool:
        return is_blank(self.segmentation, self.index, self.keep)

    @cached_property
    def mask(self) -> np.ndarray:
        return self.objects > 0 if self.keep else self._whole_mask

    @cached_property
    def objects(self) -> np.ndarray:
        return objects_on(self._whole_mask, self.segmentation, self.index, self.keep)

    @cached_property
    def regions(self) -> list[Region]:
        return [] if self.is_blank else split_objects(self.objects)

    @cached_property
    def upright_regions(self) -> list[Region]:
        return split_objects(self.upright(self.objects)) if self.turns else self.regions

    def covered(self, margin: int | None, *, with_neighbours: bool) -> np.ndarray:
        """(y, x) bool: within `margin` pixels of the mask, or by default a safe way."""
        import cv2

        frames = [self, *self.neighbours] if with_neighbours else [self]
        if not (masks := [each.mask for each in frames if not each.is_blank]):
            return self.mask
        if margin is None:
            margin = round(_SAFE_MARGIN * math.hypot(*self.segmentation.size))
        outside = ~np.any(masks, axis=0)
        return cv2.distanceTransform(outside.view(np.uint8), cv2.DIST_L2, 3) <= margin

    def upright(self, values: np.ndarray) -> np.ndarray:
        """A (y, x, ...) view of the frame, as its own photograph is shown."""
        return np.ascontiguousarray(np.rot90(values, -self.turns)) if self.turns else values

    def class_of(self, object_id: int) -> ObjectClass | None:
        """Of one of `objects`."""
        classes = self.segmentation.classes
        return classes.objects.get(object_id) if classes else None

    @cached_property
    def rating(self) -> Rating:
        return self.segmentation.rating(self.index)

    def layers(self, choke: float, feather: float) -> tuple[np.ndarray, np.ndarray]:
        """Soft alpha, and the object's colours."""
        alpha, colours = self._steady_matte
        return common.matting.adjust(alpha, choke=choke, feather=feather), colours

    @cached_property
    def _whole_mask(self) -> np.ndarray:
        return full_mask(self.segmentation, self.index, self.segmentation.size)

    @cached_property
    def _reach(self) -> int:
        enlargement = self.segmentation.box.height / len(self.segmentation.mask(self.index))
        return round(_MATTE_REACH * max(enlargement, 1))

    @cached_property
    def _own_matte(self) -> tuple[np.ndarray, np.ndarray]:
        return common.matting.matte(self.shown.image, self.mask, reach=self._reach)

    @cached_property
    def _steady_matte(self) -> tuple[np.ndarray, np.ndarray]:
        image, (alpha, colours) = self.shown.image, self._own_matte
        is_given = self.segmentation.given(self.index) is not None
        others = [] if is_given else [(n.shown.image, n._own_matte[0]) for n in self.neighbours]
        alpha = common.matting.steady(image, alpha, others, reach=self._reach)
        alpha = common.matting.solidify(alpha, self.mask, reach=self._reach)
        return alpha, common.matting.restore_opaque(colours, image, alpha)


Paint = Callable[[MaskedFrame], np.ndarray]
"""Draws an export's picture: uint8 grey, RGB or RGBA."""


def masked_frames(
    source: Source,
    segmentation: Segmentation,
    spans: Sequence[range],
    keep: Sequence[int | str] = (),
    *,
    with_pixels: bool,
) -> Generator[MaskedFrame, None, None]:
    """The frames of some ascending `spans`. Without pixels, the source is not opened."""
    ids = kept_ids(keep, segmentation.classes)
    with closing(_decoded(source, spans)) as pictures:
        for index in chain.from_iterable(spans):
            picture = next(pictures) if with_pixels else None
            turns = source.survey.turns.get(index, 0)
            yield MaskedFrame(segmentation, index, ids, picture, source.survey.space, turns)


def with_neighbours(frames: Iterable[MaskedFrame], shots: np.ndarray) -> Iterator[MaskedFrame]:
    """Each frame knows those around it in its shot, until the next one is asked for."""
    ends = [None] * _MATTE_NEIGHBOURS
    for _, shot in groupby(zip(frames, shots, strict=True), key=itemgetter(1)):
        window: deque[MaskedFrame | None] = deque([*ends, *ends], 2 * _MATTE_NEIGHBOURS + 1)
        for latest in chain(map(itemgetter(0), shot), ends):
            window.append(latest)
            if frame := window[_MATTE_NEIGHBOURS]:
                frame.neighbours = [each for each in window if each and each is not frame]
                yield frame
                frame.neighbours = ()  # Or each frame would keep all earlier ones in memory.


def _decoded(source: Source, spans: Sequence[range]) -> Generator[Frame, None, None]:
    # A folder's frames can be read in any order. A file is read once, up to the last one wanted.
    for group in [[span] for span in spans] if source.length else filter(None, [spans]):
        taken = range(group[0].start, group[-1].stop, group[0].step)
        with closing(decode(source, taken.start, taken.stop, step=taken.step)) as frames:
            numbered = zip(taken, frames, strict=False)
            for index in chain.from_iterable(group):
                if (frame := next((f for at, f in numbered if at == index), None)) is None:
                    raise InputError(
                        f"{source.path}: has no frame {index} any more. It changed during the "
                        "run: run the command again."
                    )
                yield frame
