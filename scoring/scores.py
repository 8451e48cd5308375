"""Scoring predicted masks frame by frame, and summing them up as each benchmark prescribes."""

from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..media.images import image_size, read_mask
from ..media.tables import csv_text
from . import metrics
from .dataset import VOID, Dataset, Sequence, sized_as_frame

STATISTICS = {"mean": metrics.mean, "recall": metrics.recall, "decay": metrics.decay}
STABILITY_SCALE = 5
"""DAVIS's T of a sequence is this many times the mean deformation of its frames."""

Summary = dict[str, Any]


@dataclass(frozen=True)
class FrameScores:
    frame: int
    image: str
    j: float
    f: float
    t: float | None
    """The outline's deformation since the frame before, where both are scored and not empty."""
    wrong_pixels: int
    counts: metrics.Counts


@dataclass(frozen=True)
class SequenceScores:
    name: str
    frames: list[FrameScores]


def score_sequence(
    sequence: Sequence, predictions: Path, *, first_mask: bool = False
) -> SequenceScores:
    """Score `predictions/<name>/<stem>.png`. `first_mask` says that the method was given that."""
    from .stability import deformation, describe_outline  # Numba is slow to import.

    scored = sequence.scored_frames(first_mask=first_mask)
    paired = {t for t in scored if t - 1 in scored} if sequence.scores_stability else set()
    frames = []
    outline = None
    for t in scored:
        image = sequence.images[t]
        mask = _read_prediction(Path(predictions, sequence.name, f"{image.stem}.png"), image)
        before, outline = outline, describe_outline(mask) if paired & {t, t + 1} else None
        labels = sequence.truth(t)
        mask, truth = mask & (labels != VOID), labels == 1
        frames.append(
            FrameScores(
                frame=t,
                image=image.name,
                j=metrics.region_similarity(mask, truth),
                f=metrics.contour_accuracy(mask, truth),
                t=deformation(before, outline) if t in paired else None,
                wrong_pixels=metrics.wrong_pixels(mask, truth),
                counts=metrics.count_pixels(mask, truth, labels != VOID),
            )
        )
    return SequenceScores(sequence.name, frames)


def summarise(dataset: Dataset, scores: Iterable[SequenceScores]) -> Summary:
    """Plain JSON values: J, F and T overall and by sequence, and the data set's own measure."""
    frames = {score.name: score.frames for score in scores}
    sequences = {name: _summarise_frames(each) for name, each in frames.items()}
    summary = {"dataset": dataset.name, "split": dataset.split, **_average(sequences.values())}

    members: dict[str, list[Summary]] = {}
    for sequence in dataset.sequences:
        for group in sequence.groups if sequence.name in sequences else ():
            members.setdefault(group, []).append(sequences[sequence.name])
    groups = {
        group: {"sequences": len(members[group]), **_average(members[group])}
        for group in sorted(members)
    }

    match dataset.measure:
        case "J":
            value = summary["J"]["mean"]
            summary |= {"attributes": groups} if groups else {}
        case "wrong pixels":
            value = metrics.mean(each["wrong_pixels"] for each in sequences.values())
            summary["wrong_pixels"] = value
        case "IoU by sequence":
            value = summary["IoU"] = summary["J"]["mean"]
        case "IoU by frame":
            value = summary["IoU"] = metrics.mean(f.j for each in frames.values() for f in each)
        case "IoU by class":
            value = summary["IoU"] = metrics.mean(each["J"]["mean"] for each in groups.values())
            summary["classes"] = groups
        case "F-measure":
            for name, each in frames.items():
                sequences[name]["CDnet"] = metrics.change_detection([f.counts for f in each])
            for group, each in members.items():
                groups[group]["CDnet"] = _average_cdnet(each)
            summary |= {"CDnet": _average_cdnet(groups.values()), "categories": groups}
            value = summary["CDnet"]["F-measure"]
    headline = {
        "name": dataset.measure,
        "value": value,
        "higher_is_better": dataset.measure != "wrong pixels",
    }
    return {**summary, "headline": headline, "sequences": sequences}


def frames_csv(scores: Iterable[SequenceScores]) -> str:
    """One row for each scored frame."""
    return csv_text(
        ["sequence", "frame", "image", "J", "F", "T", "wrong_pixels"],
        ([score.name, *astuple(frame)[:-1]] for score in scores for frame in score.frames),
    )


def _read_prediction(path: Path, image: Path) -> np.ndarray:
    if not path.is_file():
        raise InputError(f"{path}: missing. Every scored frame needs a prediction, even if empty.")
    return sized_as_frame(read_mask(path), path, image_size(image))


def _summarise_frames(frames: list[FrameScores]) -> Summary:
    deformation = metrics.mean(frame.t for frame in frames)
    return {
        "frames": len(frames),
        "J": _statistics([frame.j for frame in frames]),
        "F": _statistics([frame.f for frame in frames]),
        "T": {"mean": None if deformation is None else STABILITY_SCALE * deformation},
        "wrong_pixels": metrics.mean(frame.wrong_pixels for frame in frames),
    }


def _statistics(values: list[float]) -> Summary:
    return {name: measure(values) if values else None for name, measure in STATISTICS.items()}


def _average(sequences: Collection[Summary]) -> Summary:
    """J, F and T with every sequence weighing the same."""
    return {
        measure: {name: metrics.mean(each[measure][name] for each in sequences) for name in names}
        for measure, names in {"J": STATISTICS, "F": STATISTICS, "T": ["mean"]}.items()
    }


def _average_cdnet(parts: Collection[Summary]) -> Summary:
    names = metrics.CHANGE_DETECTION
    return {name: metrics.mean(part["CDnet"][name] for part in parts) for name in names}
