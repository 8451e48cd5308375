"""MOTChallenge's text files of boxes, and its measures HOTA, IDF1 and MOTA."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from typing import Any

import motrics
import numpy as np
import scipy

from ..errors import InputError
from .dataset import Sequence

LEAST_OVERLAP = 0.5
PEDESTRIAN = 1
COLUMNS_WITH_CLASS = (8, 9)
"""MOT15 has ten columns, and a position in the world where later years have the class."""

Corners = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels counted from 1."""


@dataclass(frozen=True)
class FrameBoxes:
    """The boxes that count in one frame, by id."""

    true: dict[int, Corners]
    predicted: dict[int, Corners]
    matches: dict[int, int]
    """The predicted id of each true one that is found."""


@dataclass(frozen=True)
class FrameMatches:
    frame: int
    image: str
    found: int
    missed: int
    extra: int
    switches: int


@dataclass(frozen=True)
class TrackScores:
    """One sequence, as counts that add up over several."""

    name: str
    frames: list[FrameMatches]
    true_ids: int
    ids: int
    true_boxes: int
    boxes: int
    errors: int
    """MOTA's: misses, false positives and switches."""
    switches: int
    identified: int
    """IDF1's: boxes on the one true track that their id is matched with."""
    detected: np.ndarray
    """HOTA's true positives, at each of its thresholds of overlap."""
    associated: np.ndarray
    """The same, each weighted by how well its two tracks agree."""


def score_tracks(sequence: Sequence, predictions: Path) -> TrackScores:
    """Score `predictions/<name>.txt`."""
    frames = read_boxes(sequence, predictions)
    true, predicted = [each.true for each in frames], [each.predicted for each in frames]
    ids_and_boxes: list[Any] = [
        [list(view(boxes)) for boxes in side]
        for side in (true, predicted)
        for view in (dict.keys, dict.values)
    ]
    hota = motrics.compute_hota(*ids_and_boxes)
    detected, counts = np.array(hota.hota_tp_alphas), list(_count_matches(sequence, frames))
    return TrackScores(
        sequence.name,
        counts,
        true_ids=len(set().union(*true)),
        ids=len(set().union(*predicted)),
        true_boxes=sum(map(len, true)),
        boxes=sum(map(len, predicted)),
        errors=sum(each.missed + each.extra + each.switches for each in counts),
        switches=sum(each.switches for each in counts),
        identified=motrics.compute_identity(*ids_and_boxes).idtp,
        detected=detected,
        associated=detected * hota.assa_alphas,
    )


def track_measures(sequences: Collection[TrackScores]) -> dict[str, float]:
    """Over all their boxes together, as MOTChallenge combines sequences."""

    def total(count: str) -> np.ndarray:
        return np.sum([getattr(each, count) for each in sequences], axis=0)

    all_boxes = total("true_boxes") + total("boxes")
    detection = total("detected") / (all_boxes - total("detected"))
    association = total("associated") / np.maximum(total("detected"), 1)
    return {
        "HOTA": float(np.sqrt(detection * association).mean()),
        "DetA": float(detection.mean()),
        "AssA": float(association.mean()),
        "IDF1": float(2 * total("identified") / all_boxes),
        "MOTA": float(1 - total("errors") / total("true_boxes")),
        **{count: int(total(count)) for count in ("switches", "ids", "true_ids")},
    }


def read_boxes(sequence: Sequence, predictions: Path) -> list[FrameBoxes]:
    """For each frame. Predictions on distractors, such as reflections, are left out."""
    path = Path(predictions, f"{sequence.name}.txt")
    if not path.is_file():
        raise InputError(f"{path}: missing. Every sequence needs a file of boxes, even if empty.")
    truth, predicted = read_true_boxes(sequence), defaultdict(lambda: ([], []))
    frames = range(len(sequence.images))
    for frame, identity, corners, _ in _rows(path, len(frames)):
        predicted[frame][0].append(identity)
        predicted[frame][1].append(corners)
    kept = motrics.preprocess_motchallenge(
        truth,
        {frame: predicted[frame] for frame in frames},
        benchmark=sequence.name.partition("-")[0],
    )
    matched, before = [], {}
    for true_ids, true_boxes, ids, boxes in zip(*kept, strict=True):
        true, found = (
            dict(zip(true_ids, true_boxes, strict=True)),
            dict(zip(ids, boxes, strict=True)),
        )
        matches = {}
        if true and found:
            matches = before = _match(true, found, before)
        matched.append(FrameBoxes(true, found, matches))
    return matched


def read_true_boxes(sequence: Sequence) -> dict[int, Any]:
    """By frame: the ids, the corners, the classes, and whether each box counts."""
    assert sequence.truth_file
    frames = defaultdict(list)
    for frame, identity, corners, row in _rows(sequence.truth_file, len(sequence.images)):
        has_class = len(row) in COLUMNS_WITH_CLASS and row[7] > 0
        kind = int(row[7]) if has_class else PEDESTRIAN
        frames[frame].append((identity, corners, kind, row[6:7] != [0]))
    if not any(box[2:] == (PEDESTRIAN, True) for boxes in frames.values() for box in boxes):
        raise InputError(
            f"{sequence.truth_file}: has no box to score. MOTChallenge scores those of class "
            f"{PEDESTRIAN} (column 8) whose column 7 is not 0."
        )
    return {t: tuple(map(list, zip(*boxes, strict=True))) for t, boxes in frames.items()}


def _match(
    true: dict[int, Corners], predicted: dict[int, Corners], before: dict[int, int]
) -> dict[int, int]:
    """CLEAR MOT's matching: keep the pairs of the frame before, then maximise the overlap.

    That of motrics 0.3 counts more switches in a crowd than MOTChallenge's own code does.
    """
    overlaps = np.array(motrics.iou_matrix(list(true.values()), list(predicted.values())))
    continued = np.equal.outer([before.get(each, -1) for each in true], list(predicted))
    worth = np.where(overlaps >= LEAST_OVERLAP, overlaps + 1000 * continued, 0)
    true_ids, ids = list(true), list(predicted)
    pairs = zip(*scipy.optimize.linear_sum_assignment(worth, maximize=True), strict=True)
    return {true_ids[i]: ids[j] for i, j in pairs if worth[i, j]}


def _count_matches(sequence: Sequence, frames: list[FrameBoxes]) -> Iterator[FrameMatches]:
    last_match: dict[int, int] = {}
    for t, boxes in enumerate(frames):
        found = len(boxes.matches)
        missed, extra = len(boxes.true) - found, len(boxes.predicted) - found
        switches = sum(last_match.get(true, each) != each for true, each in boxes.matches.items())
        last_match |= boxes.matches
        yield FrameMatches(t, sequence.images[t].name, found, missed, extra, switches)


def _rows(path: Path, length: int) -> Iterator[tuple[int, int, Corners, list[float]]]:
    """Each line's frame from 0, id and corners, and then all its numbers."""
    seen = set()
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            place = f"{path}, line {number}"
            row = _numbers(line)
            if len(row) < 6 or not all(value.is_integer() for value in row[:2]):
                raise InputError(f"{place}: must start with frame,id,left,top,width,height.")
            frame, identity, (left, top, width, height) = int(row[0]), int(row[1]), row[2:6]
            if not 1 <= frame <= length:
                raise InputError(f"{place}: frame {frame}, but the frames run from 1 to {length}.")
            if not 0 <= identity < 2**63:
                raise InputError(
                    f"{place}: {identity} is not a track's id. Give tracks, not detections."
                )
            if (frame, identity) in seen:
                raise InputError(f"{place}: id {identity} has a second box in frame {frame}.")
            seen.add((frame, identity))
            yield frame - 1, identity, (left, top, left + width, top + height), row


def _numbers(line: str) -> list[float]:
    """None at all, unless every cell is one."""
    try:
        numbers = [float(cell) for cell in re.findall(r"[^,\s]+", line)]
    except ValueError:
        return []
    return numbers if all(map(isfinite, numbers)) else []
