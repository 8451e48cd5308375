"""One object in its keyframes, each in a view of its own."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from ..common.blobs import touched
from ..common.geometry import iou
from .candidates import Keyframe, union
from .following import follow, prompt_roughly
from .grouping import Group
from .sam import MAX_LOGIT, Embedding, Prediction, Sam
from .views import Outline, cut_out, view_around, with_motion

_BEYOND = 2
"""Keyframes before its first sighting and after its last in which an object is looked for."""
_UNSEEN_GROWTH = 1.3
"""Of a view whose place is only a guess."""
_KEPT = 0.5
"""The tracks have lost a detected part if they cover less of it."""
_LEAST_MOVING = 0.3
"""The share of an outline that must move, beyond the keyframes in which the object was seen."""


class _View(NamedTuple):
    """A keyframe around the object. The masks are on the grid of the logits."""

    box: np.ndarray
    embedding: Embedding
    moving: np.ndarray
    parts: np.ndarray
    """(part, corner, 2): the boxes of those that are seen here."""
    rough: np.ndarray
    """Their masks from the whole keyframe."""


def outline_object(
    sam: Sam,
    keyframes: Sequence[Keyframe],
    picture: Callable[[int], np.ndarray],
    group: Group,
    *,
    starts: int,
    surround: float,
    agreement: float,
) -> dict[int, Outline]:
    """By keyframe. It is tracked from `starts` of them, and the tracks vote.

    A thing without a class must have an intersection over union of `agreement` with its motion.
    """
    span = range(len(keyframes))[max(0, min(group) - _BEYOND) : max(group) + _BEYOND + 1]
    views = [
        _look(sam, picture(index), keyframes[index], group, index, box, surround)
        for index, box in zip(span, _boxes(keyframes, group, span), strict=True)
    ]
    parts = {at: [sam.prompt(v.embedding, box) for box in v.parts] for at, v in enumerate(views)}
    prompted = {at: _together(each) for at, each in parts.items() if any(map(_area, each))}
    if not prompted:
        return {}
    is_named = any(part.name for each in group.values() for part in each)
    logits = _vote(sam, views, prompted, starts, is_named=is_named)
    if is_named:
        for at, each in parts.items():
            for part in filter(_area, each):
                if (logits[at][part.logits > 0] > 0).mean() < _KEPT:
                    logits[at] = np.maximum(logits[at], part.logits)
    elif np.median([iou(logits[at] > 0, views[at].rough) for at in prompted]) < agreement:
        return {}
    return {
        index: Outline(view.box, own)
        for index, view, own in zip(span, views, logits, strict=True)
        if own.max() > 0
        and (min(group) <= index <= max(group) or view.moving[own > 0].mean() >= _LEAST_MOVING)
    }


def _boxes(keyframes: Sequence[Keyframe], group: Group, span: range) -> np.ndarray:
    """(keyframe, corner, 2) from 0 to 1, around the object, also where it was not seen."""
    seen, boxes = sorted(group), []
    for index in seen:
        corners, moving = np.vstack([part.box for part in group[index]]), keyframes[index].moving
        own = touched(moving, union(group[index], moving.shape))
        boxes.append(with_motion(np.array([corners.min(0), corners.max(0)]), own) / len(moving))
    filled = [np.interp(span, seen, bound) for bound in np.reshape(boxes, (-1, 4)).T]
    boxes = np.transpose(filled).reshape(-1, 2, 2)
    # A box that shrinks for a moment has lost a part, which the model may still find.
    sizes = np.ptp(boxes, axis=1)
    sizes = np.maximum(sizes, ndimage.median_filter(sizes, (5, 1), mode="nearest"))
    sizes[~np.isin(span, seen)] *= _UNSEEN_GROWTH
    return boxes.mean(axis=1, keepdims=True) + sizes[:, None] * [[-0.5], [0.5]]


def _look(
    sam: Sam,
    picture: np.ndarray,
    keyframe: Keyframe,
    group: Group,
    index: int,
    box: np.ndarray,
    surround: float,
) -> _View:
    size, cells, parts = picture.shape[1::-1], sam.side // 4, group.get(index, [])
    view = view_around(box * size, picture.shape, side=sam.side, surround=surround)

    def in_view(mask: np.ndarray) -> np.ndarray:
        return cut_out(cv2.resize(mask.astype(np.float32), size), view, cells) > 0.5

    boxes = np.reshape([part.box for part in parts], (-1, 2, 2)) * size / len(keyframe.moving)
    return _View(
        view,
        sam.embed(cut_out(picture, view, sam.side)),
        in_view(keyframe.moving),
        (boxes - view[0]) * cells / np.ptp(view, axis=0),
        in_view(union(parts, keyframe.moving.shape)),
    )


def _area(part: Prediction) -> int:
    return int(np.count_nonzero(part.logits > 0))


def _together(parts: Sequence[Prediction]) -> tuple[np.ndarray, float]:
    """The logits of them all, and the model's confidence."""
    confidence = np.average([part.confidence for part in parts], weights=list(map(_area, parts)))
    return np.max([part.logits for part in parts], axis=0), float(confidence)


def _prompt_motion(sam: Sam, view: _View, parts: np.ndarray) -> tuple[np.ndarray, float]:
    """Logits and confidence from the mask of the `parts`, and all that moves with them."""
    return prompt_roughly(sam, view.embedding, parts | touched(view.moving, parts))[:2]


def _vote(
    sam: Sam,
    views: Sequence[_View],
    prompted: dict[int, tuple[np.ndarray, float]],
    count: int,
    *,
    is_named: bool,
) -> np.ndarray:
    """The mean logits of tracks from the best prompt in each of `count` sections.

    A bare box sheds shadows and spray. The motion has parts that no detector names. Each has its
    turn, and the boxes come first if they are a detector's.
    """
    tracks = []
    for turn, section in enumerate(np.array_split(list(prompted), min(count, len(prompted)))):
        prompts = {at: prompted[at] for at in section.tolist()}
        if turn % 2 == is_named:
            prompts = {at: _prompt_motion(sam, views[at], prompts[at][0] > 0) for at in prompts}
        merits = {at: iou(own > 0, views[at].moving) + sure for at, (own, sure) in prompts.items()}
        start = max(merits, key=merits.__getitem__)
        own = prompts[start][0] if prompts[start][0].max() > 0 else prompted[start][0]
        tracks.append(follow(sam, [view.embedding for view in views], start, own))
    # Clipped, so that one track's large logits cannot dominate the mean.
    return 2 * np.clip(tracks, -MAX_LOGIT / 2, MAX_LOGIT / 2).mean(axis=0)
