"""From a window's keyframes to the outlines of the objects that move in them."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..common.blobs import grow, touched
from .candidates import Candidate, Keyframe, link, propose_detected, propose_moving
from .choosing import Group, choose_detected, choose_unnamed, is_doubtful, is_on_screen
from .outlining import outline_object
from .sam import Sam
from .views import Outline, as_square, choose_sides

MOST_NUMBERS = 127
_MOSTLY = 0.5
_LEAST_NEW = 0.3
"""An outline of which less is new shows an object that has one already."""


class Found(NamedTuple):
    """In one keyframe."""

    outlines: list[tuple[int, Outline]]
    """Each with the number of its object, from 1."""
    untracked: np.ndarray
    """(row, column) bool: where motion that has no outline should stay in the mask."""


class Search:
    """`sam` gives the model for a side, and `picture` a keyframe's (y, x, 3) uint8 RGB.

    At most `objects` are outlined in a keyframe. The classes in `always` need not move, and
    have no such limit. The `options` are those of `outline_object`.
    """

    def __init__(
        self,
        sam: Callable[[int], Sam],
        keyframes: Sequence[Keyframe],
        picture: Callable[[int], np.ndarray],
        *,
        objects: int,
        always: Collection[str] = (),
        **options: Any,
    ) -> None:
        self._sam, self._keyframes, self._picture = sam, keyframes, picture
        self._most, self._options, self._count = objects, options, 0
        self._always = always
        self._cells = len(keyframes[0].moving)
        self._numbers = np.zeros((len(keyframes), self._cells, self._cells), np.uint8)
        self._outlines: list[list[tuple[int, Outline]]] = [[] for _ in keyframes]
        self._untracked = np.zeros(self._numbers.shape, bool)

    def run(self, *, only_covered: bool) -> list[Found]:
        """First what the detector is sure of, then what else moves, and last what it doubts."""
        keyframes, whole = self._keyframes, self._sam(4 * self._cells)
        detected = link(
            keyframes, [propose_detected(whole, each, self._always) for each in keyframes]
        )
        chosen = choose_detected(keyframes, detected, self._always, only_covered=only_covered)
        self._outline([group for group in chosen if not is_doubtful(group)])

        found = self._numbers > 0
        blobs = link(keyframes, list(map(propose_moving, keyframes, found)))
        shown = [each for each in blobs if is_on_screen(each, detected) and not only_covered]
        blobs = [blob for blob in blobs if all(blob is not each for each in shown)]
        self._outline(choose_unnamed(keyframes, blobs, list(found)), joins_hosts=True)

        doubtful = [group for group in chosen if is_doubtful(group)]
        self._outline([group for group in doubtful if self._outlined(group).mean() < _MOSTLY])
        return list(map(Found, self._outlines, self._where_motion_stays(shown)))

    def _outline(self, groups: Sequence[Group], *, joins_hosts: bool = False) -> None:
        for group in groups:
            has_room = max(len(self._outlines[index]) for index in group) < self._most
            has_room |= any(part.name in self._always for each in group.values() for part in each)
            outlines = {}
            if has_room and self._count < MOST_NUMBERS:
                sam = self._sam(self._side(group, groups))
                outlines = outline_object(
                    sam, self._keyframes, self._picture, group, **self._options
                )
            if outlines:
                self._add(outlines, self._host(group) if joins_hosts else 0)
            for index in group.keys() - outlines.keys():
                self._untracked[index] |= _mask(group, index)

    def _outlined(self, group: Group) -> np.ndarray:
        """The share of it that has an outline, in each of its keyframes."""
        return np.array([(self._numbers[i][_mask(group, i)] > 0).mean() for i in group])

    def _side(self, group: Group, groups: Sequence[Group]) -> int:
        """By the objects that it shares its middle keyframe with."""
        index = sorted(group)[len(group) // 2]
        areas = [_mask(each, index).sum() for each in groups if index in each and each is not group]
        areas += np.unique(self._numbers[index], return_counts=True)[1][1:].tolist()[len(areas) :]
        return choose_sides([_mask(group, index).sum(), *areas], 4 * self._cells)[0]

    def _host(self, group: Group) -> int:
        """The object that it mostly touches, as a kart does its driver, or else 0."""
        beside = [np.unique(self._numbers[i][grow(_mask(group, i), 2)]) for i in group]
        counts = np.bincount(np.concatenate(beside))
        counts[0] = len(group) // 2
        return int(counts.argmax())

    def _add(self, outlines: dict[int, Outline], host: int) -> None:
        self._count += not host
        for index, outline in outlines.items():
            mask = as_square(outline.score(self._picture(index).shape[:2]), self._cells) > 0.5
            new = mask & (self._numbers[index] == 0)
            if new.sum() >= _LEAST_NEW * mask.sum():
                self._numbers[index][new] = host or self._count
                self._outlines[index].append((host or self._count, outline))

    def _where_motion_stays(self, on_screens: Sequence[Candidate]) -> np.ndarray:
        """What the model could not take on. A background is trusted with all the rest too."""
        blobs = [propose_moving(each, np.zeros_like(each.moving)) for each in self._keyframes]
        for candidate in link(self._keyframes, blobs):
            shares = self._outlined({index: [blob] for index, blob in candidate.items()})
            if shares.mean() >= _MOSTLY:  # An object, which the model may have lost for a while.
                for (index, blob), share in zip(candidate.items(), shares, strict=True):
                    self._untracked[index] |= blob.mask & (share == 0)
        stays = np.array([grow(each, self._cells // 8) for each in self._untracked])
        for index, keyframe in enumerate(self._keyframes):
            is_empty = not (keyframe.moving.any() or self._outlines[index])
            stays[index] |= keyframe.has_background or is_empty or not self._count
        for candidate in on_screens:
            for index, blob in candidate.items():
                stays[index] &= ~grow(blob.mask, self._cells // 16)
        return stays


def with_untracked(score: np.ndarray, motion: np.ndarray, untracked: np.ndarray) -> np.ndarray:
    """The model's (y, x) `score`, and the `untracked` blobs of `motion` apart from it."""
    if not untracked.any():
        return score
    stays = cv2.resize(untracked.astype(np.float32), score.shape[::-1]) > 0.5
    apart = (motion > 0.5) & ~touched(motion > 0.5, score > 0.5)
    return np.maximum(score, motion * grow(touched(apart, stays), 2))


def _mask(group: Group, index: int) -> np.ndarray:
    return np.any([part.mask for part in group[index]], axis=0)
