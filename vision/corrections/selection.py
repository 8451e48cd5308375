"""A shot's labels after the user's marks.

The marks are taken in the order in which they were made. Each changes its own frame, and only that
change is followed through the shot. So what an earlier mark got right stays as it is.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np

from ..common.graph import BACKWARD, FORWARD
from .following import Follower
from .judging import Judge
from .mending import Flaw, flaw_at
from .nodes import Nodes
from .picking import object_at, object_in, with_scraps

Kind = Literal["point", "box", "mask", "not", "paint", "erase"]

_GAP = 2
"""Superpixels between two pieces of one object."""
_LOST = 0.3
"""An object is lost in a frame that has less of the area with which it was picked."""


class Mark(NamedTuple):
    frame: int
    kind: Kind
    covered: np.ndarray
    """(superpixel,) bool: those under it."""


def apply_marks(
    nodes: Nodes, labels: np.ndarray, marks: Sequence[Mark], judge: Judge, *, picked: bool
) -> np.ndarray:
    """One frame's labels after its marks. `picked` says whether anything in the shot is."""
    kept, refused = np.zeros((2, len(labels)), bool)
    for _, kind, covered in marks:
        is_selected = (covered & labels).any()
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
        elif kind == "point" and not is_selected:
            labels = labels | covered | (_lacking_at(nodes, covered, labels, judge) & ~refused)
        elif kind == "not" and is_selected and picked:
            labels = labels & ~covered & (kept | ~flaw_at(nodes, covered, labels, judge))
        elif kind == "not" and is_selected:
            removed = object_at(replace(nodes, moving=labels), covered) & labels
            labels = labels & ~with_scraps(nodes, removed, labels, kept)
        kept = kept | covered if kind in ("point", "paint") else kept
        refused = refused | covered if kind in ("not", "erase") else refused
    return labels


def _lacking_at(nodes: Nodes, clicked: np.ndarray, labels: np.ndarray, judge: Judge) -> np.ndarray:
    """A further object, or else a part of one that is selected."""
    found = nodes.parts_with(object_at(nodes, clicked) & ~labels, clicked)
    return flaw_at(nodes, clicked, labels, judge) if _adjoins(nodes, found, labels) else found


def _adjoins(nodes: Nodes, part: np.ndarray, labels: np.ndarray) -> bool:
    return bool((nodes.grow(part, _GAP) & labels).any())


def select(
    nodes: Callable[[int], Nodes],
    shot: Sequence[int],
    marks: Sequence[Mark],
    judge: Judge,
    *,
    picked: bool,
) -> "Selection":
    """Masks come first among the `marks`."""
    masks = [mark for mark in marks if mark.kind == "mask"]
    selection, others = Selection(nodes, shot, judge, picked=picked), marks[len(masks) :]

    for mask in masks:
        selection.correct([mask])
    first = others[0] if masks and others else None
    if first and first.kind == "point" and (first.covered & selection.labels(first.frame)).any():
        # The masks then mend that object, and may show little of it.
        selection, others = Selection(nodes, shot, judge, picked=True), others[1:]
        for mark in (first, *masks):
            selection.correct([mark])
    # An object that is removed whole is followed apart from other marks.
    for _, together in groupby(others, lambda m: (m.frame, m.kind == "not" and not picked)):
        selection.correct(list(together))
    return selection


class Selection:
    """Starts empty if anything is `picked`, and else as the automatic result."""

    def __init__(
        self, nodes: Callable[[int], Nodes], shot: Sequence[int], judge: Judge, *, picked: bool
    ) -> None:
        self._nodes, self._shot, self._judge, self.picked = nodes, shot, judge, picked
        self._first_area = 0.0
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
        after = apply_marks(self._nodes(frame), before, marks, self._judge, picked=self.picked)
        self._marks.setdefault(frame, []).extend(marks)
        self._store(frame, after)
        added, removed = after & ~before, before & ~after
        area, is_mask = self._nodes(frame).area, "mask" in kinds
        self._first_area = self._first_area or area(after)
        is_apart = "box" in kinds or not _adjoins(self._nodes(frame), added, before)
        for way in (FORWARD, BACKWARD) if (added | removed).any() else ():
            if kinds == {"not"} and not self.picked:
                self._spread(self._remove(frame, way, removed))
            elif is_mask and before.any():
                self._spread(self._follow_anew(frame, way, before))
            elif is_apart and not removed.any():
                was_lost = self.picked and area(before) < _LOST * self._first_area
                exact = not kinds & {"point", "box"}
                self._spread(self._add(frame, way, added, exact=exact, was_lost=was_lost))
            else:
                self._mend(frame, way, added, removed, exact=kinds <= {"paint", "erase"})

    def _spread(self, changes: Iterable[tuple[int, np.ndarray]]) -> int | None:
        """Returns the frame of an earlier mark that has stopped them, if any has."""
        for frame, labels in changes:
            if not self._may_change(frame, labels):
                return frame
            self._store(frame, labels)
        return None

    def _may_change(self, frame: int, labels: np.ndarray) -> bool:
        """Whether a change may pass a frame: not if it undoes most of an earlier mark there."""
        undone = labels != self.labels(frame)
        return not any(
            mark.kind == "mask"
            or (mark.kind != "box" and undone[mark.covered].sum() > mark.covered.sum() / 2)
            for mark in self._marks.get(frame, ())
        )

    def _add(
        self, start: int, way: int, added: np.ndarray, *, exact: bool, was_lost: bool
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Where the object is selected already, a second guess would only add its own errors."""
        for frame, found in self._follow(start, way, self._objects(start, added), exact=exact):
            labels, area = self.labels(frame), self._nodes(frame).area
            if area(found & labels) <= min(area(found), area(labels)) / 2:
                yield frame, labels | found
            elif was_lost:
                return

    def _mend(self, start: int, way: int, *changes: np.ndarray, exact: bool) -> None:
        """Follow what was added to an object, and what was taken from it."""
        first, earlier = (self._nodes(start), self.labels(start)), {}
        flaws = [
            Flaw(*first, each, way, self._judge, exact=exact) for each in changes if each.any()
        ]

        def mended() -> Iterator[tuple[int, np.ndarray]]:
            for frame in self._frames_from(start, way):
                if not (followed := [flaw for flaw in flaws if not flaw.has_ended]):
                    return
                earlier[frame] = np.flatnonzero(labels := self.labels(frame))
                for flaw in followed:
                    labels = flaw.step(self._nodes(frame), labels)
                yield frame, labels

        # If it ends up against an earlier mark, it went wrong on the way. The nearer mark holds.
        if (stop := self._spread(mended())) is not None and not self._has_mask(stop):
            self.changed |= {t: e for t, e in earlier.items() if abs(t - stop) < abs(t - start)}

    def _remove(
        self, start: int, way: int, removed: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray]]:
        previous = start
        for frame, found in self._follow(start, way, self._objects(start, removed), exact=False):
            nodes, labels = self._nodes(frame), self.labels(frame)
            kept = nodes.carry(self._nodes(previous), way, self.labels(previous))[0][:, 0] > 0.5
            yield frame, labels & ~with_scraps(nodes, found & labels, labels, kept)
            previous = frame

    def _follow_anew(
        self, start: int, way: int, before: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Follow a true mask's objects, and take over the differences that it began."""
        nodes, after = self._nodes(start), self.labels(start)
        added, removed = after & ~before, before & ~after
        objects = self._objects(start, after)
        if not removed.any():
            objects = [each for each in objects if (each & added).any()]
        reach = self._reach(start, way)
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
        for frame in self._frames_from(start, way):
            nodes = self._nodes(frame)
            followers = [follower for follower in followers if not follower.has_given_up]
            if objects and not followers:
                return
            found = (follower.step(nodes) for follower in followers)
            yield frame, np.any([np.zeros_like(nodes.moving), *found], axis=0)

    def _frames_from(self, start: int, way: int) -> Sequence[int]:
        index = self._shot.index(start)
        return self._shot[index + 1 :] if way == FORWARD else self._shot[:index][::-1]

    def _objects(self, frame: int, labels: np.ndarray) -> list[np.ndarray]:
        """Pieces that lie close together are one object."""
        nodes = self._nodes(frame)
        parts = nodes.components(nodes.grow(labels, _GAP))
        return [labels & (parts == part) for part in np.unique(parts[labels])]

    def _has_mask(self, frame: int) -> bool:
        return any(mark.kind == "mask" for mark in self._marks.get(frame, ()))

    def _store(self, frame: int, labels: np.ndarray) -> None:
        self.changed[frame] = np.flatnonzero(labels).astype(np.uint16)
