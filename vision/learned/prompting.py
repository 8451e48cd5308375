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
from .sam import SURE, Embedding, Guess, Sam

_POINTS = 4
_HINT = 2
"""The logit with which a prompt suggests the moving mask."""
_CONFIDENCE_WEIGHT = 4
_TEMPERATURE = 0.05
_LEAST_CONFIDENCE = 0.7, 0.8
"""For the first track, and for later ones, which more often start on water or dust."""
_SMALLEST_OBJECT = 0.0016
"""As a share of the view."""
_SMALLEST_PART = 0.15
"""As a share of what moves. Less, on a tracked object, is mostly its shadow or spray."""
_SPECK = 0.1
"""A blob of less than this share of the largest one."""
_LEAST_NEW = 0.3
"""Where less of a track is new, it only repeats an earlier one."""
_LASTING_KEYFRAMES = 3


class Track(NamedTuple):
    logits: np.ndarray
    """(keyframe, row, column)"""
    confidence: np.ndarray
    """(keyframe,)"""
    start: int


class Findings(NamedTuple):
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
) -> Findings:
    """Track what `moving`, (keyframe, row, column) bool, roughly marks.

    The first track is a vote among `starts` tries. Each of the others, up to `objects` in all,
    starts from the largest blob that is still unexplained.
    """
    found = np.full(moving.shape, -SURE, np.float32)
    tried = np.zeros_like(moving)
    for turn in range(objects):
        left = np.stack([_unexplained(*masks) for masks in zip(moving, found > 0, strict=True)])
        if not (untried := _largest_untried(left, tried)):
            break
        start, blob = untried
        if turn:
            track = _track(sam, keyframes, start, _prompt(sam, keyframes[start], blob))
        else:
            track = _vote(_try_starts(sam, keyframes, moving, starts), moving)
        new = (track.logits > 0) & (found <= 0)
        agreeing = _agreeing(track, new, left, agreement, _LEAST_CONFIDENCE[turn > 0])
        found[agreeing] = np.maximum(found, track.logits)[agreeing]
        if turn:
            tried |= new
            tried[start] |= blob
    return Findings(found, _untracked(moving, found > 0))


def _try_starts(
    sam: Sam, keyframes: Sequence[Embedding], moving: np.ndarray, count: int
) -> list[Track]:
    """A track from the most promising keyframe of each stretch of the shot."""
    tracks = []
    seen = np.flatnonzero(moving.any(axis=(1, 2)))
    for turn, stretch in enumerate(np.array_split(seen, min(count, len(seen)))):
        # The whole mask holds an object's parts together. A bare box sheds shadows and spray.
        ask = _prompt_by_box if turn % 2 else _prompt
        guesses = {i: ask(sam, keyframes[i], moving[i]) for i in stretch.tolist()}
        promise = {i: iou(g.logits > 0, moving[i]) + g.confidence for i, g in guesses.items()}
        start = max(promise, key=promise.__getitem__)
        tracks.append(_track(sam, keyframes, start, guesses[start]))
    return tracks


def _prompt(sam: Sam, keyframe: Embedding, mask: np.ndarray) -> Guess:
    blobs = large_blobs(mask, 0)
    main = np.any([blob for blob in blobs if blob.sum() >= _SPECK * blobs[0].sum()], axis=0)
    hint = np.where(mask, _HINT, -_HINT)
    return sam.prompt(keyframe, bounding_box(main), deep_points(mask, _POINTS), hint)


def _prompt_by_box(sam: Sam, keyframe: Embedding, mask: np.ndarray) -> Guess:
    return sam.prompt(keyframe, bounding_box(large_blobs(mask, 0)[0]))


def _track(sam: Sam, keyframes: Sequence[Embedding], start: int, prompted: Guess) -> Track:
    anchor = sam.remember(keyframes[start], prompted, anchor=True)
    guesses = follow(sam, keyframes, {start: anchor}) | {start: prompted}
    logits, confidence, _ = zip(*(guesses[i] for i in range(len(keyframes))), strict=True)
    return Track(np.stack(logits), np.array(confidence), start)


def _vote(tracks: Sequence[Track], moving: np.ndarray) -> Track:
    """Their mean, weighted by agreement with the motion over the shot and by confidence."""
    merits = [
        np.mean([iou(*masks) for masks in zip(track.logits > 0, moving, strict=True)])
        + _CONFIDENCE_WEIGHT * track.confidence.mean()
        for track in tracks
    ]
    weights = special.softmax(np.divide(merits, _TEMPERATURE))
    # Clipped, so that no track outvotes the others by being loud.
    logits = 2 * np.average([t.logits.clip(-SURE / 2, SURE / 2) for t in tracks], 0, weights)
    confidence = np.average([track.confidence for track in tracks], 0, weights)
    return Track(logits, confidence, tracks[weights.argmax()].start)


def _agreeing(
    track: Track, new: np.ndarray, left: np.ndarray, agreement: float, confidence: float
) -> np.ndarray:
    """The keyframes in which a track stands, (keyframe,) bool. `new` is what it would add."""
    areas = np.count_nonzero(track.logits > 0, axis=(1, 2))
    present = np.count_nonzero(new, axis=(1, 2)) > _LEAST_NEW * areas
    overlaps = [iou(mask, touched(blobs, mask)) for mask, blobs in zip(new, left, strict=True)]
    fits = present & (np.array(overlaps) >= agreement) & (track.confidence >= confidence)
    # A track fits where it was prompted, whatever it is. Only the other keyframes bear witness.
    witnesses = np.delete(fits, track.start)[np.delete(present, track.start)]
    seen_elsewhere = np.delete(areas, track.start).any()
    if witnesses.sum() < np.clip(len(witnesses), seen_elsewhere, 2):
        return np.zeros_like(fits)
    return present if 2 * witnesses.sum() > len(witnesses) else fits


def _unexplained(moving: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Blobs apart from what was found, and large parts that it has left out."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    beside = touched(moving, found)
    rest = beside & (cv2.dilate(found.astype(np.uint8), cross) == 0)
    parts = cv2.morphologyEx(rest.astype(np.uint8), cv2.MORPH_OPEN, cross) > 0
    smallest = _SMALLEST_OBJECT * moving.size
    blobs = large_blobs(moving & ~beside, smallest)
    blobs += large_blobs(parts, max(smallest, _SMALLEST_PART * beside.sum()))
    return reduce(np.logical_or, blobs, np.zeros_like(moving))


def _largest_untried(left: np.ndarray, tried: np.ndarray) -> tuple[int, np.ndarray] | None:
    blobs = [
        (index, blob)
        for index, mask in enumerate(left)
        for blob in large_blobs(mask, 0)
        if tried[index][blob].mean() < 0.3
    ]
    return max(blobs, key=lambda each: each[1].sum(), default=None)


def _untracked(moving: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Motion with no track stands if it lasts and is no speck, or if the tracks say nothing."""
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
