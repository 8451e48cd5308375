"""When objects rest and when they move, and what they do in each interval of time."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from ..configs.options import ExportOptions
from .paths import SPAN_COLUMNS, Path, Paths, Table, path_cells, path_columns, runs_of
from .tracks import Row
from .zones import find_visits

_REST_SPEED = 0.25
"""Body lengths a second, unless the user says."""
_TOLERANCE = 1e-6


def find_bouts(path: Path, options: ExportOptions) -> list[tuple[range, bool]]:
    """Entries of the path, each with whether it rests. A shorter bout joins the one before."""
    limit = _REST_SPEED * np.median(path.lengths)
    if options.rest_speed is not None:
        limit = options.rest_speed / (options.scale.per_pixel if options.scale else 1)
    is_resting = path.speeds < limit
    runs = runs_of(is_resting)
    lasting = [run for run in runs if path.span(run)[-1] >= options.min_bout - _TOLERANCE]
    starts = [run.start for run in lasting or [max(runs, key=len)]]
    states = is_resting[starts]
    changes = [starts[run.start] for run in runs_of(states)]
    bounds = pairwise([0, *changes[1:], len(is_resting)])
    return [(range(*pair), bool(is_resting[at])) for pair, at in zip(bounds, changes, strict=True)]


def bouts_of(paths: Paths, options: ExportOptions) -> Table:
    def rows(path: Path) -> Iterator[Row]:
        for run, is_rest in find_bouts(path, options):
            way = path.travelled[min(run.stop, len(path.times) - 1)] - path.travelled[run.start]
            state = "rest" if is_rest else "move"
            yield path.id, state, *path.span(run), *path_cells(way, options.scale)

    columns = {"object": int, "state": str, **SPAN_COLUMNS, **path_columns(options.scale)}
    return paths.table(columns, (row for path in paths for row in rows(path)))


def bins_of(paths: Paths, options: ExportOptions) -> Table:
    """The intervals count from the source's first frame."""
    assert options.bin

    def rows(path: Path, seconds: float) -> Iterator[Row]:
        first, last = np.array([path.times[0], path.ends[-1] - _TOLERANCE]) // seconds
        edges = np.arange(first, max(first, last) + 2) * seconds
        rests = [run for run, is_rest in find_bouts(path, options) if is_rest]
        visits = (find_visits(path, zone, paths.size) for zone in options.zones)
        spent = (_seconds(path, runs, edges) for runs in ([range(len(path.times))], rests, *visits))
        ways = np.diff(np.interp(edges, path.times, path.travelled))
        for (start, end), way, *each in zip(
            pairwise(edges.round(6).tolist()), ways, *spent, strict=True
        ):
            yield path.id, start, end, *each, *path_cells(way, options.scale)

    in_zones = [f"seconds_in_{zone.name}" for zone in options.zones]
    times = dict.fromkeys(["start", "end", "seconds", "rest_seconds", *in_zones], float)
    columns = {"object": int, **times, **path_columns(options.scale)}
    return paths.table(columns, (row for path in paths for row in rows(path, options.bin)))


def _seconds(path: Path, runs: Sequence[range], edges: np.ndarray) -> list[float]:
    """Of these runs, between each two edges."""
    bounds = np.array([[0, 0], *([path.times[run[0]], path.ends[run[-1]]] for run in runs)])
    totals = np.repeat(np.cumsum(np.diff(bounds)), 2)
    return np.diff(np.interp(edges, bounds.ravel()[1:], totals[:-1])).round(6).tolist()
