"""What is measured on the objects as pandas tables, from what `segment` returns or frames of that.

They have the columns and values of the CSV files.
"""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from .arguments import Lines, ScaleArgument, Zones, request_from
from .configs.options import ExportOptions
from .errors import UsageError
from .measures.bouts import bins_of, bouts_of
from .measures.classes import ObjectClass, ObjectClasses
from .measures.crossings import crossings_of
from .measures.events import event_rows, find_events
from .measures.paths import Paths, runs_of
from .measures.places import check_places
from .measures.regions import split_objects
from .measures.stamps import Stamp, Stamps
from .measures.tracks import Measures, Row, Sighting, Tracks
from .measures.zones import visits_of, zone_times_of

_RATINGS_AT_ONCE = 256


def track_table(result: xr.Dataset, *, scale: ScaleArgument | None = None) -> pd.DataFrame:
    """A row for each object and frame: its box, centre, area, speed, heading, body and quality."""
    sightings, tracks = _follow(result, _options("tracks", scale=scale))
    by_frame: dict[Any, float] = result["quality"].to_series().to_dict()
    by_object = _object_quality(result)
    rows = (
        tracks.row(each, by_object.get((each.frame, each.seen.id), by_frame[each.frame]))
        for each in sightings
    )
    return _table(result, tracks.track_columns, rows)


def object_table(result: xr.Dataset, *, scale: ScaleArgument | None = None) -> pd.DataFrame:
    """A row for each object: its first and last time, path length and mean size."""
    _, tracks = _follow(result, _options("tracks", scale=scale))
    return _table(result, tracks.object_columns, tracks.object_rows())


def event_table(
    result: xr.Dataset,
    *,
    min_event: float | None = None,
    event_gap: float | None = None,
    event_padding: float | None = None,
) -> pd.DataFrame:
    """A row for each event. The keywords are seconds, with the defaults of the command."""
    options = _options(
        "events", min_event=min_event, event_gap=event_gap, event_padding=event_padding
    )
    ids = [[each.id for each in objects] for objects in _measure(result)]
    events = find_events(result["frame"].values.tolist(), result["time"].values, ids, options)
    return _table(result, *event_rows(events, _classes(result)))


def crossing_table(result: xr.Dataset, lines: Lines) -> pd.DataFrame:
    """A row for each crossing of a line, such as `{"gate": (320, 0, 320, 480)}`."""
    options = _options("crossings", lines=lines)
    return _table(result, *crossings_of(_paths(result, options), options.lines))


def visit_table(result: xr.Dataset, zones: Zones) -> pd.DataFrame:
    """A row for each visit to a zone, such as `{"nest": (0, 0, 100, 80)}`."""
    options = _options("zones", zones=zones)
    return _table(result, *visits_of(_paths(result, options), options.zones))


def zone_table(result: xr.Dataset, zones: Zones) -> pd.DataFrame:
    """A row for each object and zone: its visits, and its seconds there."""
    options = _options("zones", zones=zones)
    return _table(result, *zone_times_of(_paths(result, options), options.zones))


def bout_table(
    result: xr.Dataset,
    *,
    rest_speed: float | None = None,
    min_bout: float | None = None,
    scale: ScaleArgument | None = None,
) -> pd.DataFrame:
    """A row for each stretch in which an object rests or moves."""
    options = _options("bouts", rest_speed=rest_speed, min_bout=min_bout, scale=scale)
    return _table(result, *bouts_of(_paths(result, options), options))


def bin_table(
    result: xr.Dataset,
    bin: float,
    *,
    zones: Zones | None = None,
    rest_speed: float | None = None,
    min_bout: float | None = None,
    scale: ScaleArgument | None = None,
) -> pd.DataFrame:
    """A row for each object and interval of `bin` seconds: its path, rest and time in zones."""
    bouts = {"rest_speed": rest_speed, "min_bout": min_bout, "scale": scale}
    options = _options("bins", bin=bin, zones=zones, **bouts)
    return _table(result, *bins_of(_paths(result, options), options))


def _options(kind: str, **arguments: Any) -> ExportOptions:
    return request_from("", {"exports": kind, "out": ".", **arguments}).export_options()


def _paths(result: xr.Dataset, options: ExportOptions) -> Paths:
    measures, size = _measure(result), (result.sizes["x"], result.sizes["y"])
    check_places(options.lines, options.zones, size)
    paths = Paths(result["frame"].values.tolist(), result["time"].values, size, _classes(result))
    for objects in measures:
        paths.add(objects)
    return paths


def _follow(result: xr.Dataset, options: ExportOptions) -> tuple[list[Sighting], Tracks]:
    measures = _measure(result)
    tracks = Tracks(result["time"].values, _classes(result), options.scale)
    columns = (result[name].values.tolist() for name in ("frame", "frame_name", "time"))
    found = [each for frame in zip(*columns, measures, strict=True) for each in tracks.add(*frame)]
    return found + tracks.finish(), tracks


def _object_quality(result: xr.Dataset) -> dict[tuple[int, int], float]:
    """By frame and id. Most ids are absent from most frames, so it reads a few at a time."""
    rated, step = result["object_quality"], _RATINGS_AT_ONCE
    parts = (
        rated[at : at + step].compute(scheduler="synchronous") for at in range(0, len(rated), step)
    )
    return {key: value for part in parts for key, value in part.to_series().dropna().items()}  # pyright: ignore[reportReturnType]


def _classes(result: xr.Dataset) -> ObjectClasses | None:
    if "class_name" not in result:
        return None
    columns = (result[name].values.tolist() for name in ("object", "class_name", "confidence"))
    return {each: ObjectClass(name, share) for each, name, share in zip(*columns, strict=True)}


def _measure(result: xr.Dataset) -> list[list[Measures]]:
    """The objects of each frame. Only a few frames are in memory at a time."""
    if not isinstance(result, xr.Dataset) or "objects" not in result or result["objects"].ndim != 3:
        raise UsageError("Give what `segment` returned, or a slice of its frames.")
    blocks = da.asarray(result["objects"].data).rechunk({1: -1, 2: -1}).to_delayed().ravel()
    measured = dask.compute(*map(dask.delayed(_measure_block), blocks), scheduler="synchronous")  # pyright: ignore[reportPrivateImportUsage]
    return [objects for block in measured for objects in block]


def _measure_block(frames: np.ndarray) -> list[list[Measures]]:
    return [list(map(Measures.of, split_objects(ids))) for ids in frames]


def _stamps(result: xr.Dataset) -> Stamps:
    times = result["time"].values
    files = result["file"].values.tolist() if "file" in result else [None] * len(times)
    offsets = result["file_time"].values if "file" in result else times
    beginnings = []
    for at in (run.start for run in runs_of(np.array(files))):
        clock, offset = None, timedelta(seconds=offsets[at])
        if "clock" in result:
            clock = result["clock"].values[at].astype("datetime64[us]").item() - offset
        beginnings.append(Stamp(times[at] - offsets[at], files[at], clock))
    return Stamps(beginnings)


def _table(result: xr.Dataset, columns: Mapping[str, type], rows: Iterable[Row]) -> pd.DataFrame:
    columns, rows = _stamps(result).added_to((dict(columns), list(rows)))
    return pd.DataFrame(rows, columns=list(columns)).astype(columns)
