"""The Python functions for many videos at once."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike, fspath
from typing import Any, Literal

import pandas as pd

from .arguments import Name, request_from
from .configs.options import DATA_SET_TAKES, DataSet, names_of
from .errors import UsageError
from .exports.dataset.files import COLUMNS
from .exports.summary import FILE, Summary, read_rows
from .flows.devices import with_workers_device
from .flows.launch import launch
from .tasks.runs.dataset import DataSetRun, describe_outcome
from .tasks.runs.videos import holding, plan_runs
from .urls import locate, storage_errors

_SUMMARY_TYPES = {
    **dict.fromkeys(("frames", "shots", "objects", "events"), "Int64"),
    **{"moves": "boolean", "masked": float, "quality": float},
}


@storage_errors()
def dataset(
    inputs: Name | Sequence[Name],
    out: Name,
    *,
    format: Literal["yolo", "coco"] = DataSet.format,
    val: float = DataSet.val,
    seed: int = DataSet.seed,
    min_quality: float = DataSet.min_quality,
    every: int = DataSet.every,
    max_empty: float = DataSet.max_empty,
    duplicates: bool = DataSet.duplicates,
    reviewed: Name | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Write one labelled data set, as `motionmask dataset` does, and return its table of frames.

    Further keywords are those of `segment`. If a video fails, the data set of the others is
    written, and then its error is raised.
    """
    own = DataSet(
        format=format,
        val=val,
        seed=seed,
        min_quality=min_quality,
        every=every,
        max_empty=max_empty,
        duplicates=duplicates,
    )
    if unknown := options.keys() - names_of(*DATA_SET_TAKES):
        raise TypeError(f"dataset() got an unexpected keyword argument {min(unknown)!r}")
    names = [fspath(each) for each in ([inputs] if isinstance(inputs, str | PathLike) else inputs)]
    if not names:
        raise UsageError("A data set needs at least one input.")
    request = replace(request_from("", options), inputs=names, saved_in=fspath(reviewed or out))
    request = with_workers_device(request.resolved())
    planned = plan_runs(request)
    data_set = DataSetRun(planned, locate(out), own)
    with holding(runs := launch(request, planned)):
        outcome = data_set.write(runs)
    for note in describe_outcome(outcome, own):
        logging.getLogger("motionmask").warning(note)
    if error := next((run.error for run in runs if run.error), None):
        raise error
    rows = ([row[column] for column in COLUMNS] for row in data_set.rows())
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)


@storage_errors()
def summary_table(out: Name) -> pd.DataFrame:
    """A row for each video that has been run into an output folder, as in its summary.csv."""
    if not (rows := [row for _, row in read_rows(locate(out)).values()]):
        raise UsageError(f"{out} has no {FILE}. Segment a video into it first.")
    return pd.DataFrame(rows, columns=list(Summary._fields)).astype(_SUMMARY_TYPES)
