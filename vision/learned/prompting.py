"""Prompting SAM 2 from motion, and keeping the tracks that motion agrees with.

All masks are on the grid of the model's logits, in keyframes of one shot.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage, special

from ..common.geometry import iou
from .blobs import bounding_box, deep_points, large_blobs, touched
from .following import follow
from .sam import MAX_LOGIT, Embedding, Prediction, Sam

_POINTS = 4
_MASK_PROMPT_LOGIT = 2
"""The mask prompt is plus or minus this: weak, since the motion's outline is rough."""
_CONFIDENCE_WEIGHT = 4
_TEMPERATURE = 0.05
"""These two weigh the tracks of the main object when they are averaged."""
_LEAST_FIRST_CONFIDENCE = 0.7
_LEAST_LATER_CONFIDENCE = 0.8
"""Later tracks need more, because they more often start on water or dust."""
_SMALLEST_OBJECT = 0.0016
"""As a share of the view."""
_SMALLEST_PART = 0.15
"""As a share of the motion around tracked objects. A smaller part is mostly shadow or spray."""
_SPECK = 0.1
"""A blob of less than this share of the largest one."""
_LEAST_NEW = 0.3
"""Where a smaller share of a track's area is new, it duplicates an earlier track."""
_LASTING_KEYFRAMES = 3


class Track(NamedTuple):
    logits: np.ndarray
    """(keyframe, row, column)"""
    confidence: np.ndarray
    """(keyframe,)"""
    start: int
    """The keyframe in which it was prompted."""


class TrackedObjects(NamedTuple):
    logits: np.ndarray
    """(keyframe, row, column): all objects together."""
    untracked: np.ndarray
    """(keyframe,) bool: whether what moves apart from them should stay in the mask."""


def find_tracks(
    sam: Sam,
    keyframes: Sequence[Embedding],
    moving: np.ndarray,
    *,
    starts: int,
    objects: int,
    agreement: float,
) -> TrackedObjects:
    """Track what `moving`, (keyframe, row, column) bool, roughly marks.

    The first track is a weighted mean of `starts` tracks, prompted in different keyframes. Each of
    the others, up to `objects` in all, starts from the largest blob that is still unexplained.
    `agreement` is the least intersection over union of a track with the motion.
    """
    found = np.full(moving.shape, -MAX_LOGIT, np.float32)
    tried = np.zeros_like(moving)
    for index in range(objects):
        unexplained = np.stack([_unexplained(*m) for m in zip(moving, found > 0, strict=True)])
        if not (untried := _largest_untried(unexplained, tried)):
            break
        if index == 0:
            track = _weighted_mean(_try_starts(sam, keyframes, moving, starts), moving)
            _merge_track(found, track, unexplained, agreement, _LEAST_FIRST_CONFIDENCE)
        else:
            start, blob = untried
            track = _track(sam, keyframes, start, _prompt(sam, keyframes[start], blob))
            tried |= _merge_track(found, track, unexplained, agreement, _LEAST_LATER_CONFIDENCE)
            tried[start] |= blob
    return TrackedObjects(found, _untracked(moving, found > 0))


def _merge_track(
    found: np.ndarray, track: Track, unexplained: np.ndarray, agreement: float, confidence: float
) -> np.ndarray:
    """Add a track to the logits `found`, in place, in the keyframes in which it is accepted.

    Returns the mask of what it covers and `found` did not, whether accepted or not.
    """
    new = (track.logits > 0) & (found <= 0)
    accepted = _accepted_keyframes(track, new, unexplained, agreement, confidence)
    found[accepted] = np.maximum(found, track.logits)[accepted]
    return new


def _try_starts(
    sam: Sam, keyframes: Sequence[Embedding], moving: np.ndarray, count: int
) -> list[Track]:
    """Split the shot into `count` sections, and track from the best prompt in each."""
    tracks = []
    seen = np.flatnonzero(moving.any(axis=(1, 2)))
    for turn, section in enumerate(np.array_split(seen, min(count, len(seen)))):
        # A mask prompt keeps an object's parts together. A box alone omits shadows and spray.
        prompt = _prompt_by_box if turn % 2 else _prompt
        predictions = {i: prompt(sam, keyframes[i], moving[i]) for i in section.tolist()}
        scores = {i: iou(p.logits > 0, moving[i]) + p.confidence for i, p in predictions.items()}
        start = max(scores, key=scores.__getitem__)
        tracks.append(_track(sam, keyframes, start, predictions[start]))
    return tracks


def _prompt(sam: Sam, keyframe: Embedding, mask: np.ndarray) -> Prediction:
    blobs = large_blobs(mask, 0)
    main = np.any([blob for blob in blobs if blob.sum() >= _SPECK * blobs[0].sum()], axis=0)
    mask_prompt = np.where(mask, _MASK_PROMPT_LOGIT, -_MASK_PROMPT_LOGIT)
    return sam.prompt(keyframe, bounding_box(main), deep_points(mask, _POINTS), mask_prompt)


def _prompt_by_box(sam: Sam, keyframe: Embedding, mask: np.ndarray) -> Prediction:
    return sam.prompt(keyframe, bounding_box(large_blobs(mask, 0)[0]))


def _track(sam: Sam, keyframes: Sequence[Embedding], start: int, prompted: Prediction) -> Track:
    memory = sam.remember(keyframes[start], prompted, conditioning=True)
    predictions = follow(sam, keyframes, {start: memory}) | {start: prompted}
    logits, confidence, _ = zip(*(predictions[i] for i in range(len(keyframes))), strict=True)
    return Track(np.stack(logits), np.array(confidence), start)


def _weighted_mean(tracks: Sequence[Track], moving: np.ndarray) -> Track:
    """Their mean, weighted by agreement with the motion over the shot and by confidence."""
    scores = [
        np.mean([iou(*masks) for masks in zip(track.logits > 0, moving, strict=True)])
        + _CONFIDENCE_WEIGHT * track.confidence.mean()
        for track in tracks
    ]
    weights = special.softmax(np.divide(scores, _TEMPERATURE))
    # Clipped, so that one track's large logits cannot dominate the mean.
    clipped = [track.logits.clip(-MAX_LOGIT / 2, MAX_LOGIT / 2) for track in tracks]
    logits = 2 * np.average(clipped, 0, weights)
    confidence = np.average([track.confidence for track in tracks], 0, weights)
    return Track(logits, confidence, tracks[weights.argmax()].start)


def _accepted_keyframes(
    track: Track, new: np.ndarray, unexplained: np.ndarray, agreement: float, confidence: float
) -> np.ndarray:
    """The keyframes in which to keep a track, (keyframe,) bool. `new` is what it would add.

    It is rejected if it fits the motion in too few keyframes. If it fits in most, it is kept
    wherever it is present, and else only where it fits.
    """
    areas = np.count_nonzero(track.logits > 0, axis=(1, 2))
    present = np.count_nonzero(new, axis=(1, 2)) > _LEAST_NEW * areas
    overlaps = [
        iou(mask, touched(blobs, mask)) for mask, blobs in zip(new, unexplained, strict=True)
    ]
    fits = present & (np.array(overlaps) >= agreement) & (track.confidence >= confidence)
    # Skip the prompted keyframe: a track always fits there.
    other_fits = np.delete(fits, track.start)[np.delete(present, track.start)]
    seen_elsewhere = np.delete(areas, track.start).any()
    if other_fits.sum() < np.clip(len(other_fits), seen_elsewhere, 2):
        return np.zeros_like(fits)
    return present if 2 * other_fits.sum() > len(other_fits) else fits


def _unexplained(moving: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Moving blobs apart from what was found, and large parts that it does not cover."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    beside = touched(moving, found)
    rest = beside & (cv2.dilate(found.astype(np.uint8), cross) == 0)
    parts = cv2.morphologyEx(rest.astype(np.uint8), cv2.MORPH_OPEN, cross) > 0
    smallest = _SMALLEST_OBJECT * moving.size
    blobs = large_blobs(moving & ~beside, smallest)
    blobs += large_blobs(parts, max(smallest, _SMALLEST_PART * beside.sum()))
    return reduce(np.logical_or, blobs, np.zeros_like(moving))


def _largest_untried(unexplained: np.ndarray, tried: np.ndarray) -> tuple[int, np.ndarray] | None:
    blobs = [
        (index, blob)
        for index, mask in enumerate(unexplained)
        for blob in large_blobs(mask, 0)
        if tried[index][blob].mean() < 0.3
    ]
    return max(blobs, key=lambda each: each[1].sum(), default=None)


def _untracked(moving: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The keyframes in which to keep motion that has no track, (keyframe,) bool.

    It is kept if it lasts and is more than a speck, or if there is no track at all. Empty
    keyframes count too, so that motion in the frames between keyframes is kept.
    """
    if not found.any():
        return np.ones(len(moving), bool)
    apart = [
        _largest(mask & ~touched(mask, hit)) > _SPECK * _largest(hit)
        for mask, hit in zip(moving, found, strict=True)
    ]
    lasting = ndimage.binary_opening(apart, np.ones(_LASTING_KEYFRAMES))
    return np.logical_or(lasting, ~(moving | found).any(axis=(1, 2)))


def _largest(mask: np.ndarray) -> int:
    return max((int(blob.sum()) for blob in large_blobs(mask, 0)), default=0)
