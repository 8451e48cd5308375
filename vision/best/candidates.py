"""Candidates: things outlined in whole keyframes, and linked from one keyframe to the next.

All masks are on the square grid of the model's logits, over the whole frame.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from ..common.blobs import grow, large_blobs
from ..common.boxes import bounding_box
from ..common.geometry import iou
from .carrying import pixels_of, shift_along

if TYPE_CHECKING:
    from .sam import Embedding, Sam

_MOST_DETECTED, _MOST_BLOBS = 48, 24
"""In a keyframe. The stage has a slot for each."""
_LEAST_CONFIDENCE = 0.5
_SURE, _COVERED = 0.8, 0.5
"""A confidence, and a share that moves."""
_DUPLICATE = 0.7
"""The intersection over union from which two outlines show the same thing."""
_SMALLEST = 6
"""Cells in a moving blob."""
_MOST_MISSED = 4
"""Keyframes in a row in which a candidate may go unseen."""
_LEAST_IN_VIEW = 0.5
_LEAST_AFFINITY = 0.35


class Detection(NamedTuple):
    box: np.ndarray
    """(corner, 2), x first, from 0 to 1."""
    name: str
    confidence: float


@dataclass(frozen=True)
class Keyframe:
    colours: np.ndarray
    """(row, column, 3) uint8 RGB."""
    moving: np.ndarray
    """(row, column) bool: the mask from motion."""
    belief: np.ndarray
    """(row, column) from −1 to 1: what the network says, before that."""
    has_background: bool
    velocity: np.ndarray
    """(row, column, 2): the flow less the camera's."""
    flows: np.ndarray
    """(step, 2, row, column) in cells, from frame to frame up to the next keyframe."""


@dataclass(frozen=True, eq=False)
class Proposal:
    """One thing in one keyframe."""

    mask: np.ndarray
    box: np.ndarray
    """(corner, 2) in cells, x first."""
    name: str
    """Its class, or "" if it comes from motion."""
    confidence: float = 1
    """The detector's. Of a blob, how well SAM's outline agrees with it."""

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    def explains(self, moving: np.ndarray) -> bool:
        """Whether it is a sure detection that moves. In unknown things, weak ones are mere bits."""
        return bool(self.name and self.confidence >= _SURE and moving[self.mask].mean() >= _COVERED)


Candidate = dict[int, Proposal]
"""One thing, by the index of each keyframe in which it is seen."""


def name_of(candidate: Candidate) -> str:
    return Counter(proposal.name for proposal in candidate.values()).most_common(1)[0][0]


def propose_detected(
    sam: "Sam", embedding: "Embedding", detections: Sequence[Detection]
) -> list[Proposal]:
    sure = (each for each in detections if each.confidence >= _LEAST_CONFIDENCE)
    proposals: list[Proposal] = []
    for box, name, confidence in sorted(sure, key=lambda each: -each.confidence)[:_MOST_DETECTED]:
        mask = sam.prompt(embedding, corners := box * (sam.side // 4)).logits > 0
        if mask.any() and all(iou(mask, other.mask) < _DUPLICATE for other in proposals):
            proposals.append(Proposal(mask, corners, name, confidence))
    return proposals


def propose_unexplained(
    sam: "Sam", embedding: "Embedding", moving: np.ndarray, detected: Sequence[Proposal]
) -> list[Proposal]:
    """The moving blobs, each with its overlap with what SAM outlines in its box."""
    sure = [each for each in detected if each.explains(moving)]
    return [
        replace(blob, confidence=iou(sam.prompt(embedding, blob.box).logits > 0, blob.mask))
        for blob in propose_moving(moving, sure)
    ]


def propose_moving(moving: np.ndarray, known: Sequence[Proposal] = ()) -> list[Proposal]:
    """The blobs that move, less what is `known` and the slivers along its outline."""
    found = union(known, moving.shape)
    rest = moving & ~grow(found, 1)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    rest &= ~grow(found, 4) | (cv2.morphologyEx(rest.view(np.uint8), cv2.MORPH_OPEN, cross) > 0)
    blobs = large_blobs(rest, _SMALLEST)[:_MOST_BLOBS]
    return [Proposal(blob, bounding_box(blob), "") for blob in blobs]


def union(proposals: Iterable[Proposal], shape: tuple[int, ...]) -> np.ndarray:
    return np.any([np.zeros(shape, bool), *(each.mask for each in proposals)], axis=0)


def link(keyframes: Sequence[Keyframe], proposals: Sequence[Sequence[Proposal]]) -> list[Candidate]:
    """Follow each keyframe's detections, and then its blobs, by flow, class and colour.

    A blob that is seen only once has no life to be judged by, and is no candidate.
    """
    detected, blobs = (
        _link(keyframes, [[p for p in each if bool(p.name) == is_named] for each in proposals])
        for is_named in (True, False)
    )
    return detected + [each for each in blobs if len(each) >= min(2, len(keyframes))]


def _link(
    keyframes: Sequence[Keyframe], proposals: Sequence[Sequence[Proposal]]
) -> list[Candidate]:
    candidates: list[Candidate] = []
    expected: dict[int, np.ndarray] = {}
    """Where each candidate that is still followed should be, as (cell, 2) x and y."""
    for index, (keyframe, found) in enumerate(zip(keyframes, proposals, strict=True)):
        numbers = dict(_matches(keyframes, candidates, expected, index, found))
        for position, proposal in enumerate(found):
            if position not in numbers:
                numbers[position] = len(candidates)
                candidates.append({})
            candidates[numbers[position]][index] = proposal
            expected[numbers[position]] = pixels_of(proposal.mask)
        expected = {
            number: cells + shift_along(cells, keyframe.flows)
            for number, cells in expected.items()
            if _is_awaited(index - max(candidates[number]), cells, len(keyframe.moving))
        }
    return candidates


def _is_awaited(missed: int, cells: np.ndarray, side: int) -> bool:
    """What has left the picture is gone, or whatever enters there next would be taken for it."""
    in_view = ((cells >= 0) & (cells < side)).all(axis=1).mean()
    return missed == 0 or (missed <= _MOST_MISSED and bool(in_view >= _LEAST_IN_VIEW))


def _matches(
    keyframes: Sequence[Keyframe],
    candidates: Sequence[Candidate],
    expected: Mapping[int, np.ndarray],
    index: int,
    found: Sequence[Proposal],
) -> Iterator[tuple[int, int]]:
    """The position among those `found` of each candidate that goes on, with its number."""
    affinities = np.zeros((len(found), len(expected)))
    looks = [_histogram(keyframes[index], proposal) for proposal in found]
    boxes = [bounding_box(proposal.mask) for proposal in found]
    for column, (number, cells) in enumerate(expected.items()):
        seen = max(candidates[number])
        last, box = candidates[number][seen], np.array([cells.min(0) - 0.5, cells.max(0) + 0.5])
        colours = _histogram(keyframes[seen], last)
        for row, proposal in enumerate(found):
            nearness = _nearness(box, boxes[row])
            likeness = np.sqrt(colours * looks[row]).sum() ** 2
            kinship = 1 if last.name == proposal.name else 0.75
            affinities[row, column] = np.sqrt(nearness) * likeness * kinship
            affinities[row, column] *= 0.95 ** (index - seen - 1)
    affinities[affinities < _LEAST_AFFINITY] = 0
    for row, column in zip(*linear_sum_assignment(affinities, maximize=True), strict=True):
        if affinities[row, column]:
            yield int(row), list(expected)[column]


def _nearness(first: np.ndarray, second: np.ndarray) -> float:
    """The intersection over union of two boxes, each grown by half its mean side all round."""
    margins = [0.5 * np.sqrt(np.ptp(box, axis=0).prod()) for box in (first, second)]
    a, b = (np.add(box, [[-m], [m]]) for box, m in zip((first, second), margins, strict=True))
    common = (np.minimum(a[1], b[1]) - np.maximum(a[0], b[0])).clip(0).prod()
    return float(common / (np.ptp(a, axis=0).prod() + np.ptp(b, axis=0).prod() - common))


def _histogram(keyframe: Keyframe, proposal: Proposal) -> np.ndarray:
    bins = keyframe.colours[proposal.mask] // 64 @ np.array([16, 4, 1])
    return np.bincount(bins, minlength=64) / len(bins)
