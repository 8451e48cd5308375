"""Tracks, objects and events as pandas tables, from what `segment` returns or any frames of that.

They have the columns and values of the CSV files.
"""

from collections.abc import Iterable, Mapping

import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from .errors import UsageError
from .exports import parse_exports
from .measures.classes import ObjectClass, ObjectClasses
from .measures.events import event_rows, find_events
from .measures.regions import split_objects
from .measures.tracks import Measures, Row, Tracks


def track_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each object and frame: its box, centre, area, speed and heading."""
    rows, tracks = _follow(result)
    return _table(rows, tracks.track_columns)


def object_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each object: its first and last time, path length and mean size."""
    _, tracks = _follow(result)
    return _table(tracks.object_rows(), tracks.object_columns)


def event_table(
    result: xr.Dataset,
    *,
    min_event: float | None = None,
    event_gap: float | None = None,
    event_padding: float | None = None,
) -> pd.DataFrame:
    """A row for each event. The keywords are seconds, with the defaults of the command."""
    options = parse_exports(
        ["events"], min_event=min_event, event_gap=event_gap, event_padding=event_padding
    )
    ids = [[each.id for each in objects] for objects in _measure(result)]
    events = find_events(result["frame"].values.tolist(), result["time"].values, ids, options)
    columns, rows = event_rows(events, _classes(result))
    return _table(rows, columns)


def _follow(result: xr.Dataset) -> tuple[list[Row], Tracks]:
    measures, tracks = _measure(result), Tracks(result["time"].values, _classes(result))
    columns = (result[name].values.tolist() for name in ("frame", "frame_name", "time"))
    rows = [row for frame in zip(*columns, measures, strict=True) for row in tracks.add(*frame)]
    return rows + tracks.finish(), tracks


def _classes(result: xr.Dataset) -> ObjectClasses | None:
    if "class_name" not in result:
        return None
    columns = (result[name].values.tolist() for name in ("object", "class_name", "confidence"))
    return {each: ObjectClass(name, share) for each, name, share in zip(*columns, strict=True)}


def _measure(result: xr.Dataset) -> list[list[Measures]]:
    """The objects of each frame. Only a few frames are in memory at a time."""
    if not isinstance(result, xr.Dataset) or "objects" not in result or result["objects"].ndim != 3:
        raise UsageError(
            "Give what `segment` returned, or a slice of its frames. If that has no `objects`, "
            "the store's limit left no room for them: raise `store_limit`."
        )
    blocks = da.asarray(result["objects"].data).rechunk({1: -1, 2: -1}).to_delayed().ravel()
    measured = dask.compute(*map(dask.delayed(_measure_block), blocks), scheduler="synchronous")  # pyright: ignore[reportPrivateImportUsage]
    return [objects for block in measured for objects in block]


def _measure_block(frames: np.ndarray) -> list[list[Measures]]:
    return [list(map(Measures.of, split_objects(ids))) for ids in frames]


def _table(rows: Iterable[Row], columns: Mapping[str, type]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=list(columns)).astype(columns)
