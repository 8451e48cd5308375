"""The runs of a benchmark: one for each sequence, and in a sweep for each point of the grid."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from ...errors import UsageError
from ...exports import full_objects
from ...scoring.dataset import Dataset, Protocol, Sequence
from ...scoring.layouts import open_dataset
from ...scoring.scores import score_sequence
from ...scoring.summary import Scores
from ...scoring.tracks import read_true_boxes, score_tracks
from ...store.keys import key_of
from ...store.store import Store
from ...urls import local_folder
from ..pipeline.settings import Settings
from .exports import StoredSegmentation
from .request import Benchmark, Request
from .video import VideoRun

MOST_POINTS = 1000

EXPORTS: dict[Protocol, list[str]] = {
    "foreground": [],
    "objects": ["objects"],
    "regions": ["objects"],
    "tracks": ["mot"],
}
"""What is written beside the masks."""


@dataclass(frozen=True)
class Point:
    """One choice of settings, and the folder of its masks and scores."""

    choice: dict[str, Any]
    settings: Settings
    folder: Path


def dataset_of(request: Request, benchmark: Benchmark) -> Dataset:
    if len(request.inputs) != 1:
        raise UsageError("A benchmark takes one input: the top folder of a data set.")
    dataset = open_dataset(request.inputs[0], benchmark.split, benchmark.sequences)
    if benchmark.first_mask and dataset.measure == "HOTA":
        raise UsageError(f"--first-mask needs true masks, and {dataset.name} has only boxes.")
    return dataset


def points_of(request: Request, benchmark: Benchmark) -> list[Point]:
    """Every combination in the grid. Without a grid, the request's own settings."""
    if not request.out:
        raise UsageError("A benchmark needs a folder for its masks: pass `out`.")
    out, grid = local_folder(request.out), benchmark.grid
    if not grid:
        return [Point({}, request.load_settings(), out)]
    if (count := prod(map(len, grid.values()))) > MOST_POINTS:
        raise UsageError(f"--grid gives {count} combinations. The limit is {MOST_POINTS}.")
    points = {}
    for values in product(*grid.values()):
        choice = dict(zip(grid, values, strict=True))
        settings = request.load_settings(choice)
        key = key_of(settings.as_dict())[:8]  # Values such as 1 and 1.0 make one point.
        points[key] = Point(choice, settings, out / "points" / key)
    return list(points.values())


def benchmark_runs(request: Request, benchmark: Benchmark, store: Store) -> list[VideoRun]:
    """For each point in turn, a run for each sequence."""
    predictions = Path(benchmark.predictions).expanduser() if benchmark.predictions else None
    if predictions and not predictions.is_dir():
        raise UsageError(f"{predictions}: no such folder of predictions.")
    runs, dataset = [], dataset_of(request, benchmark)
    for sequence in dataset.sequences:
        if sequence.protocol == "tracks":
            read_true_boxes(sequence)  # A faulty file is refused before any work.
    for point, sequence in product(points_of(request, benchmark), dataset.sequences):
        if point.settings.as_dict()["frames"]["step"] > 1:
            raise UsageError("A benchmark scores every frame, so frames.step must be 1.")
        exports = EXPORTS[sequence.protocol]
        run = VideoRun(sequence.source, replace(request, exports=exports), store)
        if not predictions:
            given = dict([sequence.first_mask()]) if benchmark.first_mask else {}
            run.prepare(point.settings, given, point.folder, None if exports else ["masks"])
        kind = "mot" if sequence.protocol == "tracks" else "masks"
        folder = scored_folder(benchmark, point.folder, kind)
        run.scorer = partial(_score, sequence, folder, benchmark.first_mask)
        runs.append(run)
    return runs


def scored_folder(benchmark: Benchmark, out: Path, export: str) -> Path:
    """Where the files of one kind of export are read from: the predictions, if there are any."""
    return Path(benchmark.predictions or out / export).expanduser().absolute()


def _score(
    sequence: Sequence, folder: Path, first_mask: bool, store: Store, ids: Mapping[str, str]
) -> Scores:
    """The exported files, but with the stored ids: a palette PNG holds only 254."""
    if sequence.protocol == "tracks":
        return score_tracks(sequence, folder)
    result = StoredSegmentation(store, ids) if "objects" in ids else None
    read_ids = result and partial(full_objects, result, size=result.size)
    return score_sequence(sequence, folder, read_ids, first_mask=first_mask)
