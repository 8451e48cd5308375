"""When objects are in the user's zones. An object is where its centre is."""

from collections.abc import Sequence

import numpy as np

from .paths import SPAN_COLUMNS, Path, Paths, Table, runs_of
from .places import Zone

_BRIEF_ABSENCE = 0.5
"""Seconds. A shorter one ends no visit, or an object on a zone's edge would make dozens."""


def find_visits(path: Path, zone: Zone, size: tuple[int, int]) -> list[range]:
    """Entries of the path. A visit goes on while the object is hidden, if it reappears there."""
    is_inside = zone.mask(size)[*np.rint(path.centres).astype(int).T[::-1]]
    visits: list[range] = []
    for run in (run for run in runs_of(is_inside) if is_inside[run.start]):
        absence = path.times[run.start] - path.ends[visits[-1][-1]] if visits else np.inf
        if round(absence, 6) < _BRIEF_ABSENCE:
            run = range(visits.pop().start, run.stop)
        visits.append(run)
    return visits


def visits_of(paths: Paths, zones: Sequence[Zone]) -> Table:
    rows = [
        (path.id, zone.name, *path.span(visit))
        for path in paths
        for zone in zones
        for visit in find_visits(path, zone, paths.size)
    ]
    rows.sort(key=lambda row: row[2])
    return paths.table({"object": int, "zone": str, **SPAN_COLUMNS}, rows)


def zone_times_of(paths: Paths, zones: Sequence[Zone]) -> Table:
    """A row for each object and zone, also if it never goes there."""
    rows = []
    for path in paths:
        for zone in zones:
            seconds = [path.span(visit)[-1] for visit in find_visits(path, zone, paths.size)]
            rows.append((path.id, zone.name, len(seconds), round(float(sum(seconds)), 6)))
    return paths.table({"object": int, "zone": str, "visits": int, "seconds": float}, rows)
