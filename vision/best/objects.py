"""The outlines of a window's chosen objects, in each of its keyframes."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from ..common.geometry import iou
from .candidates import Candidate, Keyframe, union
from .following import Follower
from .grouping import Group
from .outlining import outline_object
from .sam import Sam
from .views import Outline, as_square, choose_sides

MOST_NUMBERS = 127
_MOSTLY = 0.5
_LEAST_NEW = 0.3
"""An outline of which less is new shows an object that has one already."""
_LEAST_MOVING = 0.3
_MOST_HIDDEN = 12
"""Keyframes in a row in which an object is looked for in vain."""


class Outliner:
    """`sam` gives the model for a side, and `picture` a keyframe's (y, x, 3) uint8 RGB.

    At most `objects` are outlined in a keyframe, but for the classes in `always`. The `options`
    are those of `outline_object`.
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
        self._most, self._always, self._options = objects, always, options
        self._cells = len(keyframes[0].moving)
        self.outlines: list[dict[int, Outline]] = [{} for _ in keyframes]
        """In each keyframe, by the number of their object."""
        self.outlined = np.zeros((len(keyframes), self._cells, self._cells), bool)
        self.refused = np.zeros_like(self.outlined)
        """What was chosen, but has no outline."""
        self._models: dict[int, Sam] = {}

    def outline(self, groups: Sequence[Group]) -> None:
        """The largest first. Those that an earlier outline has taken in need none."""
        masks = [{i: union(g[i], self.outlined.shape[1:]) for i in g} for g in groups]
        order = sorted(range(len(groups)), key=lambda n: -sum(m.sum() for m in masks[n].values()))
        for group, own in ((groups[n], masks[n]) for n in order):
            is_wanted = any(part.name in self._always for each in group.values() for part in each)
            shares = [self.outlined[index][mask].mean() for index, mask in own.items()]
            # Whoever is to be blurred must be covered in every keyframe.
            if (min(shares) if is_wanted else np.mean(shares)) >= _MOSTLY:
                continue
            has_room = is_wanted or max(len(self.outlines[index]) for index in group) < self._most
            found = {}
            if has_room and (number := len(self._models) + 1) <= MOST_NUMBERS:
                middle = sorted(group)[len(group) // 2]
                areas = [each[middle].sum() for each in masks if middle in each and each is not own]
                sam = self._sam(choose_sides([own[middle].sum(), *areas], 4 * self._cells)[0])
                found = outline_object(sam, self._keyframes, self._picture, group, **self._options)
                if sum(self._add(number, index, outline) for index, outline in found.items()):
                    self._models[number] = sam
            for index in group.keys() - found.keys():
                self.refused[index] |= own[index]

    def carry_on(self, candidates: Sequence[Candidate]) -> None:
        """Look for each object beyond its first and last outline, since it may have been hidden."""
        for number in self._models:
            seen = [index for index, each in enumerate(self.outlines) if number in each]
            for path in (range(seen[-1], len(self.outlines)), range(seen[0], -1, -1)):
                # What was in view beside it, such as a parked car, is something else.
                later = [each for each in candidates if each.keys() <= set(path[1:])]
                for index, outline in self._sightings(number, path, later):
                    if not self._add(number, index, outline):
                        break

    def _sightings(
        self, number: int, path: range, candidates: Sequence[Candidate]
    ) -> Iterator[tuple[int, Outline]]:
        picture = self._picture(path[0])
        size, mask = picture.shape[1::-1], self.outlines[path[0]][number].score(picture.shape[:2])
        if len(path) < 2 or _is_leaving(mask > 0.5):
            return
        marks, hidden = {0: (picture, mask > 0.5)}, 0
        follower = Follower(self._models[number], marks, surround=self._options["surround"])
        for index in path[1:]:
            keyframe, steps = self._keyframes[index], self._keyframes[min(index, index - path.step)]
            scale = path.step * np.divide(size, self._cells, dtype=np.float32)[:, None, None]
            flows = [scale * [cv2.resize(x, size) for x in f] for f in steps.flows[:: path.step]]
            moving = cv2.resize(keyframe.moving.view(np.uint8), size) > 0
            outline = follower.step(self._picture(index), flows, moving)
            found = self._on_grid(index, outline)
            is_known = any(iou(found, c[index].mask) > _MOSTLY for c in candidates if index in c)
            if found.any() and (is_known or keyframe.moving[found].mean() >= _LEAST_MOVING):
                hidden = 0
                yield index, outline
            elif (hidden := hidden + 1) >= _MOST_HIDDEN or found.any():
                return

    def _on_grid(self, index: int, outline: Outline) -> np.ndarray:
        return as_square(outline.score(self._picture(index).shape[:2]), self._cells) > 0.5

    def _add(self, number: int, index: int, outline: Outline) -> bool:
        mask = self._on_grid(index, outline)
        if is_new := bool((mask & ~self.outlined[index]).sum() >= _LEAST_NEW * mask.sum()):
            self.outlined[index] |= mask
            self.outlines[index][number] = outline
        return is_new


def _is_leaving(mask: np.ndarray) -> bool:
    """Whether nothing is left of it, or the picture's edge cuts it."""
    return not mask.any() or bool(mask.sum() > mask[1:-1, 1:-1].sum())
