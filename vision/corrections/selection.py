"""A shot's labels after the user's marks.

The marks are taken in the order in which they were made. Each changes its own frame, and only that
change is followed through the shot. So what an earlier mark got right stays as it is.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np

from ..common.graph import BACKWARD, FORWARD
from .following import Follower
from .nodes import Nodes
from .picking import object_at, object_in, part_at, with_scraps

Kind = Literal["point", "box", "mask", "not", "paint", "erase"]


class Mark(NamedTuple):
    frame: int
    kind: Kind
    covered: np.ndarray
    """(superpixel,) bool: those under it."""


def apply_marks(
    nodes: Nodes, labels: np.ndarray, marks: Sequence[Mark], *, picked: bool
) -> np.ndarray:
    """One frame's labels after its marks. `picked` says whether anything in the shot is."""
    kept = np.zeros_like(labels)
    for _, kind, covered in marks:
        if kind == "mask":
            labels = covered
        elif not covered.any():
            continue
        elif kind == "paint":
            labels = labels | covered
        elif kind == "erase":
            labels = labels & ~covered
        elif kind == "box":
            labels = labels | object_in(nodes, covered)
        elif kind == "point":
            # What is selected already is another object, or needs no second guess.
            if not (covered & labels).any():
                labels = labels | nodes.parts_with(object_at(nodes, covered) & ~labels, covered)
        elif (covered & labels).any() and picked:
            labels = labels & ~part_at(nodes, covered, labels, kept)
        elif (covered & labels).any():
            removed = object_at(replace(nodes, moving=labels), covered) & labels
            labels = labels & ~with_scraps(nodes, removed, labels, kept)
        kept = kept | covered if kind in ("point", "paint") else kept
    return labels


def select(
    nodes: Callable[[int], Nodes], shot: Sequence[int], marks: Sequence[Mark], *, picked: bool
) -> "Selection":
    """Masks come first among the `marks`."""
    masks = [mark for mark in marks if mark.kind == "mask"]
    selection, others = Selection(nodes, shot, picked=picked), marks[len(masks) :]

    for mask in masks:
        selection.correct([mask])
    first = others[0] if masks and others else None
    if first and first.kind == "point" and (first.covered & selection.labels(first.frame)).any():
        # The masks then mend that object, and may show little of it.
        selection, others = Selection(nodes, shot, picked=True), others[1:]
        for mark in (first, *masks):
            selection.correct([mark])
    # An object that is removed whole is followed apart from other marks.
    for _, together in groupby(others, lambda m: (m.frame, m.kind == "not" and not picked)):
        selection.correct(list(together))
    return selection


class Selection:
    """Starts empty if anything is `picked`, and else as the automatic result."""

    def __init__(self, nodes: Callable[[int], Nodes], shot: Sequence[int], *, picked: bool) -> None:
        self._nodes, self._shot, self.picked = nodes, shot, picked
        self.changed: dict[int, np.ndarray] = {}
        """The selected superpixels by frame, as indices, so that a long shot fits in memory."""
        self._marks: dict[int, list[Mark]] = {}

    def labels(self, frame: int) -> np.ndarray:
        moving = self._nodes(frame).moving
        if frame not in self.changed:
            return moving & (not self.picked)
        labels = np.zeros_like(moving)
        labels[self.changed[frame]] = True
        return labels

    def correct(self, marks: list[Mark]) -> None:
        """Apply further marks, all of one frame, and follow their change both ways."""
        frame, kinds = marks[0].frame, {mark.kind for mark in marks}
        if self._has_mask(frame):
            return
        before = self.labels(frame)
        after = apply_marks(self._nodes(frame), before, marks, picked=self.picked)
        self._marks.setdefault(frame, []).extend(marks)
        self._store(frame, after)
        added, removed = after & ~before, before & ~after
        for way in (FORWARD, BACKWARD) if (added | removed).any() else ():
            if kinds == {"not"} and not self.picked:
                changes = self._remove(frame, way, removed)
            elif not removed.any() and (kinds & {"point", "box"} or not before.any()):
                changes = self._add(frame, way, added, exact=not kinds & {"point", "box"})
            else:
                changes = self._amend(frame, way, before, is_mask="mask" in kinds)
            for later, labels in changes:
                if not self._may_change(later, labels):
                    break
                self._store(later, labels)

    def _may_change(self, frame: int, labels: np.ndarray) -> bool:
        """Whether a change may pass a frame: not if it undoes most of an earlier mark there."""
        undone = labels != self.labels(frame)
        return not any(
            mark.kind == "mask"
            or (mark.kind != "box" and undone[mark.covered].sum() > mark.covered.sum() / 2)
            for mark in self._marks.get(frame, ())
        )

    def _add(
        self, start: int, way: int, added: np.ndarray, *, exact: bool
    ) -> Iterator[tuple[int, np.ndarray]]:
        for frame, found in self._follow(start, way, self._objects(start, added), exact=exact):
            yield frame, self.labels(frame) | found

    def _remove(
        self, start: int, way: int, removed: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray]]:
        previous = start
        for frame, found in self._follow(start, way, self._objects(start, removed), exact=False):
            nodes, labels = self._nodes(frame), self.labels(frame)
            kept = nodes.carry(self._nodes(previous), way, self.labels(previous))[0][:, 0] > 0.5
            yield frame, labels & ~with_scraps(nodes, found & labels, labels, kept)
            previous = frame

    def _amend(
        self, start: int, way: int, before: np.ndarray, *, is_mask: bool
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Follow the corrected objects anew, and take over the differences that the marks began."""
        nodes, after = self._nodes(start), self.labels(start)
        added, removed = after & ~before, before & ~after
        objects = self._objects(start, after)
        if not removed.any():
            objects = [each for each in objects if (each & added).any()]
        reach = self._reach(start, way) if is_mask else np.inf
        for frame, found in self._follow(start, way, objects, exact=True):
            previous, nodes, labels = nodes, self._nodes(frame), self.labels(frame)
            carried, _ = nodes.carry(previous, way, np.column_stack([added, removed]))
            added = nodes.parts_with(found & ~labels, carried[:, 0] > 0.3, share=0.2)
            removed = nodes.parts_with(labels & ~found, carried[:, 1] > 0.3, share=0.2)
            if abs(frame - start) > reach:  # Only an object that the other mask lacks goes on.
                added &= ~nodes.parts_with(found, labels, share=0.3)
                removed &= ~nodes.parts_with(labels, found, share=0.3)
            if not (added.any() or removed.any()):
                return
            yield frame, (labels | added) & ~removed

    def _reach(self, start: int, way: int) -> float:
        """Frames to halfway to the next mask."""
        sign = 1 if way == FORWARD else -1
        ahead = (sign * (frame - start) for frame in self._marks if self._has_mask(frame))
        return min((distance / 2 for distance in ahead if distance > 0), default=np.inf)

    def _follow(
        self, start: int, way: int, objects: list[np.ndarray], *, exact: bool
    ) -> Iterator[tuple[int, np.ndarray]]:
        followers = [Follower(self._nodes(start), each, way, exact=exact) for each in objects]
        index = self._shot.index(start)
        for frame in self._shot[index + 1 :] if way == FORWARD else self._shot[:index][::-1]:
            nodes = self._nodes(frame)
            followers = [follower for follower in followers if not follower.has_given_up]
            if objects and not followers:
                return
            found = (follower.step(nodes) for follower in followers)
            yield frame, np.any([np.zeros_like(nodes.moving), *found], axis=0)

    def _objects(self, frame: int, labels: np.ndarray) -> list[np.ndarray]:
        """Pieces that lie close together are one object."""
        nodes = self._nodes(frame)
        parts = nodes.components(nodes.grow(labels, 2))
        return [labels & (parts == part) for part in np.unique(parts[labels])]

    def _has_mask(self, frame: int) -> bool:
        return any(mark.kind == "mask" for mark in self._marks.get(frame, ()))

    def _store(self, frame: int, labels: np.ndarray) -> None:
        self.changed[frame] = np.flatnonzero(labels).astype(np.uint16)
