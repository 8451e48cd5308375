"""Which detection shows each object, and the class that an object's keyframes agree on."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from .boxes import area

_LEAST_CONFIDENCE = 0.5
"""Of a detection."""
_LEAST_OVERLAP = 0.5
"""Intersection over union, as in the benchmarks of detectors."""
_LEAST_INSIDE = 0.7
"""The share of a detection that lies within an object's box, for it to be a part of that."""
_LEAST_HELD = 0.5
"""The share of the object's pixels that such a part must hold to stand for all of it."""
_LEAST_AGREEMENT = 0.6
"""The share of an object's keyframes, by weight, that must name its class."""


def match_detection(
    pixels: np.ndarray, corner: tuple[int, int], boxes: np.ndarray, confidences: np.ndarray
) -> int | None:
    """The index of the detection that shows an object, if any does.

    `pixels` is the object's (y, x) mask within its bounding box, whose left and top are `corner`.
    `boxes` is (detection, 2, 2), in pixels. A detection may also show just the bulk of an object:
    a player without the stick, or the horse under a rider.
    """
    size = np.array(pixels.shape[::-1])
    boxes = boxes - corner
    within = boxes.clip(0, size)
    common, areas = area(within), area(boxes)
    overlaps = common / (size.prod() + areas - common)
    is_confident = confidences >= _LEAST_CONFIDENCE
    fits = is_confident & (overlaps >= _LEAST_OVERLAP)
    for part in np.flatnonzero(is_confident & ~fits & (common > _LEAST_INSIDE * areas)):
        (left, top), (right, bottom) = within[part].round().astype(int)
        fits[part] = pixels[top:bottom, left:right].sum() >= _LEAST_HELD * pixels.sum()
    return int(np.argmax(fits * overlaps * confidences)) if fits.any() else None


def count_votes(votes: Iterable[tuple[int, str, float, float]]) -> dict[int, tuple[str, float]]:
    """Each object's class and confidence, from an id, class, confidence and weight per keyframe.

    The confidence is the weighted mean over the object's keyframes, with 0 where the detector saw
    something else or nothing.
    """
    totals: dict[int, float] = defaultdict(float)
    support: dict[int, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    agreeing: dict[tuple[int, str], float] = defaultdict(float)
    for object_id, name, confidence, weight in votes:
        totals[object_id] += weight
        support[object_id][name] += confidence * weight
        agreeing[object_id, name] += weight * (confidence > 0)
    found = {}
    for object_id in sorted(totals):
        name, amount = max(support[object_id].items(), key=lambda pair: pair[1])
        if agreeing[object_id, name] >= _LEAST_AGREEMENT * totals[object_id]:
            found[object_id] = name, amount / totals[object_id]
    return found
