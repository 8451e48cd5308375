"""Following one object from frame to frame with SAM 2, in a view that goes with it."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from ..common.blobs import deep_points, touched
from ..common.boxes import bounding_box
from ..common.geometry import iou
from .carrying import carry
from .sam import Embedding, Memory, Prediction, Sam
from .views import Outline, cut_out, view_around, with_motion

_SHRINKING = 0.97
"""The least share of a view's size that is left after a step. A hidden part may show again."""
_SEARCH_GROWTH = 1.25
"""Of the view in each step in which the object is out of sight."""
_AREA_KEPT = 0.9
"""Of the object's usual area in each step in which less shows. What recedes shrinks slower."""
_FRAGMENT = 0.3
"""An outline with less of the object's area shows only a piece of it."""
_AGREEMENT = 0.6
_POINTS = 4
_MASK_PROMPT_LOGIT = 2
"""The mask prompt is plus or minus this: weak, since the motion's outline is rough."""


def prompt_roughly(sam: Sam, embedding: Embedding, mask: np.ndarray) -> Prediction:
    """The object that a mask from motion shows, on the grid of the logits."""
    rough = np.where(mask, _MASK_PROMPT_LOGIT, -_MASK_PROMPT_LOGIT)
    return sam.prompt(embedding, bounding_box(mask), deep_points(mask, _POINTS), rough)


class Recollection:
    """What the model remembers of an object: the frames that mark it, and its latest sightings.

    The `marks` are by the number of steps from the start.
    """

    def __init__(self, sam: Sam, marks: Mapping[int, Memory]) -> None:
        self._sam, self._marks, self._steps = sam, marks, 0
        self._recent: list[Memory] = []
        self._latest: tuple[Embedding, Prediction] | None = None

    def find(self, embedding: Embedding) -> Prediction:
        """The object in the next frame."""
        # Frames in which the object is hidden are skipped, so that its last view stays in memory.
        if self._latest and self._latest[1].logits.max() > 0:
            self._recent.append(self._sam.remember(*self._latest))
        self._steps += 1
        marks = [(abs(self._steps - step), memory) for step, memory in self._marks.items()]
        found = self._sam.propagate(embedding, marks, self._recent)
        self._latest = embedding, found
        return found

    def amend(self, embedding: Embedding, found: Prediction) -> None:
        """Remember this of the latest frame, in place of what was found there."""
        self._latest = embedding, found


def follow(sam: Sam, frames: Sequence[Embedding], start: int, logits: np.ndarray) -> np.ndarray:
    """(frame, row, column) logits of the object that has these in frame `start`."""
    memory = sam.remember_mask(frames[start], cv2.resize(logits, (sam.side,) * 2) > 0)
    found = {start: logits}
    for path in (range(start - 1, -1, -1), range(start + 1, len(frames))):
        recollection = Recollection(sam, {0: memory})
        found |= {index: recollection.find(frames[index]).logits for index in path}
    return np.array([found[index] for index in range(len(frames))])


class Follower:
    """`marks` has (y, x, 3) uint8 RGB pictures with the object's (y, x) bool mask, by step.

    It starts from that of step 0. With a later one, what only the first has is not built upon.
    """

    def __init__(
        self, sam: Sam, marks: Mapping[int, tuple[np.ndarray, np.ndarray]], *, surround: float
    ) -> None:
        self._sam, self._surround = sam, surround
        self.mask = marks[0][1]
        """In the latest frame."""
        self._box, self._area = bounding_box(self.mask), float(self.mask.sum())
        memories = {step: self._remember(*mark) for step, mark in marks.items()}
        self._recollection = Recollection(sam, memories)

    def step(self, picture: np.ndarray, flows: Sequence[np.ndarray], moving: np.ndarray) -> Outline:
        """The object in another frame, to which the (2, y, x) `flows` lead one after the other."""
        expected = carry(self.mask, flows)
        box = self._box
        if expected.any():
            box = with_motion(bounding_box(expected), touched(moving, expected))
        size = np.ptp(self._box, axis=0) * (_SHRINKING if self.mask.any() else _SEARCH_GROWTH)
        size = np.clip(size, np.ptp(box, axis=0), picture.shape[1::-1] + np.ptp(box, axis=0))
        self._box = box.mean(axis=0) + size * [[-0.5], [0.5]]
        view = self._view(self._box)
        found = self._recollection.find(self._sam.embed(cut_out(picture, view, self._sam.side)))
        outline = Outline(view, found.logits)
        self.mask = outline.score(self.mask.shape) > 0.5
        self._area = max(float(self.mask.sum()), _AREA_KEPT * self._area)
        return outline

    def regain(self, picture: np.ndarray, own: np.ndarray) -> Outline | None:
        """The whole object, if the last step found only a piece and `own` shows the rest.

        When little of an object has been in view, the model goes on following only that little.
        """
        whole, sam = touched(own, self.mask), self._sam
        is_piece = self.mask.sum() < _FRAGMENT * min(self._area, whole.sum())
        if not is_piece or _FRAGMENT * whole.sum() > self._area:
            return None
        view = self._view(box := bounding_box(whole))
        embedding = sam.embed(cut_out(picture, view, sam.side))
        rough = cut_out(whole.astype(np.float32), view, sam.side // 4) > 0.5
        found = prompt_roughly(sam, embedding, rough) if rough.any() else None
        if found is None or iou(found.logits > 0, rough) < _AGREEMENT:
            return None
        self._recollection.amend(embedding, found)
        outline = Outline(view, found.logits)
        self._box, self.mask = box, outline.score(self.mask.shape) > 0.5
        return outline

    def _remember(self, picture: np.ndarray, mask: np.ndarray) -> Memory:
        sam, view = self._sam, self._view(bounding_box(mask))
        shape = cut_out(mask.astype(np.float32), view, sam.side) > 0.5
        return sam.remember_mask(sam.embed(cut_out(picture, view, sam.side)), shape)

    def _view(self, box: np.ndarray) -> np.ndarray:
        return view_around(box, self.mask.shape, side=self._sam.side, surround=self._surround)
