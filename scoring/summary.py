"""Summing up the sequences' scores as each benchmark prescribes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import astuple
from typing import Any

from ..media.tables import csv_text
from . import metrics
from .dataset import Dataset
from .objects import MOST_PROPOSALS, ObjectScores, region_measures
from .scores import FrameScores, SequenceScores
from .tracks import TrackScores, track_measures

STATISTICS = {"mean": metrics.mean, "recall": metrics.recall, "decay": metrics.decay}
STABILITY_SCALE = 5
"""DAVIS's T of a sequence is this many times the mean deformation of its frames."""

FIRST_MASK_MERGED = (
    "With --first-mask, all objects are given as one mask and then matched one to one. "
    "The official semi-supervised protocol gives each object its own."
)

Summary = dict[str, Any]
Scores = SequenceScores | TrackScores


def summarise(dataset: Dataset, scores: Iterable[Scores], *, first_mask: bool = False) -> Summary:
    """Plain JSON values: the data set's own measure and the others, overall and by sequence."""
    scores = list(scores)
    if dataset.measure == "HOTA":
        value, summary = _summarise_tracks([s for s in scores if isinstance(s, TrackScores)])
    else:
        masks = [each for each in scores if isinstance(each, SequenceScores)]
        value, summary = _summarise_masks(dataset, masks)
    is_given = first_mask and dataset.measure == "J&F"
    headline = {
        "name": dataset.measure,
        "value": value,
        "higher_is_better": dataset.measure != "wrong pixels",
    }
    departures = [FIRST_MASK_MERGED if is_given else dataset.departure, _too_many_ids(scores)]
    if departure := " ".join(filter(None, departures)):
        headline["not_official"] = departure
    return {"dataset": dataset.name, "split": dataset.split, "headline": headline, **summary}


def _too_many_ids(scores: list[Scores]) -> str:
    masks = (each for each in scores if isinstance(each, SequenceScores))
    names = [s.name for s in masks if any(o.highest_id > MOST_PROPOSALS for o in s.objects)]
    if not names:
        return ""
    return (
        f"DAVIS's own scorer refuses ids above {MOST_PROPOSALS}, as in {', '.join(names[:5])}. "
        f"Here the {MOST_PROPOSALS} largest objects of each sequence are scored."
    )


def frames_csv(scores: Sequence[Scores]) -> str:
    """One row for each scored frame."""
    has_boxes = any(isinstance(each, TrackScores) for each in scores)
    measures = (
        ["found", "missed", "extra", "switches"] if has_boxes else ["J", "F", "T", "wrong_pixels"]
    )
    columns = ["sequence", "frame", "image", *measures]
    rows = ([each.name, *astuple(frame)] for each in scores for frame in each.frames)
    return csv_text(columns, (row[: len(columns)] for row in rows))


def _summarise_tracks(scores: list[TrackScores]) -> tuple[float, Summary]:
    sequences = {s.name: {"frames": len(s.frames), "MOT": track_measures([s])} for s in scores}
    overall = track_measures(scores)
    return overall["HOTA"], {"MOT": overall, "sequences": sequences}


def _summarise_masks(
    dataset: Dataset, scores: list[SequenceScores]
) -> tuple[float | None, Summary]:
    frames = {score.name: score.frames for score in scores}
    sequences = {name: _summarise_frames(each) for name, each in frames.items()}
    summary = _average(sequences.values())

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
        case "J&F":
            for each in scores:
                objects = {str(o.id): {"match": o.match, **_j_and_f([o])} for o in each.objects}
                sequences[each.name] |= _by_object(sequences[each.name], each.objects)
                sequences[each.name]["objects"] = objects
            summary |= _by_object(summary, [o for each in scores for o in each.objects])
            value = summary["J&F"]
        case "wrong pixels":
            value = metrics.mean(each["wrong_pixels"] for each in sequences.values())
            summary["wrong_pixels"] = value
        case "IoU by sequence":
            value = summary["IoU"] = summary["J"]["mean"]
        case "IoU by frame":
            value = summary["IoU"] = metrics.mean(f.j for each in frames.values() for f in each)
            for each in scores:
                sequences[each.name]["FBMS"] = region_measures([each.regions])
            summary["FBMS"] = region_measures([each.regions for each in scores])
        case "IoU by class":
            value = summary["IoU"] = metrics.mean(each["J"]["mean"] for each in groups.values())
            summary["classes"] = groups
        case _:
            for name, each in frames.items():
                sequences[name]["CDnet"] = metrics.change_detection([f.counts for f in each])
            for group, each in members.items():
                groups[group]["CDnet"] = _average_cdnet(each)
            summary |= {"CDnet": _average_cdnet(groups.values()), "categories": groups}
            value = summary["CDnet"]["F-measure"]
    return value, {**summary, "sequences": sequences}


def _by_object(merged: Summary, objects: list[ObjectScores]) -> Summary:
    """DAVIS 2017's J and F, with those of the merged foreground set aside."""
    return {**_j_and_f(objects), "merged": {measure: merged[measure] for measure in "JF"}}


def _j_and_f(objects: list[ObjectScores]) -> Summary:
    """Every object weighs the same."""
    measures = _average([{"J": _statistics(o.j), "F": _statistics(o.f)} for o in objects], "JF")
    return {"J&F": metrics.mean(each["mean"] for each in measures.values()), **measures}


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


def _average(parts: Collection[Summary], measures: str = "JFT") -> Summary:
    """With every part weighing the same."""
    names = {"J": STATISTICS, "F": STATISTICS, "T": ["mean"]}
    return {
        measure: {
            name: metrics.mean(part[measure][name] for part in parts) for name in names[measure]
        }
        for measure in measures
    }


def _average_cdnet(parts: Collection[Summary]) -> Summary:
    names = metrics.CHANGE_DETECTION
    return {name: metrics.mean(part["CDnet"][name] for part in parts) for name in names}
