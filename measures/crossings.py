"""When objects cross the user's lines."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .paths import Path, Paths, Table, runs_of
from .places import Line

_CLEAR = 0.5
"""How far beyond a line an object must get before it can cross back, in roots of its area."""


class Crossing(NamedTuple):
    frame: int
    """The first in which its centre is beyond the line."""
    time: float
    object: int
    line: str
    direction: str


def find_crossings(paths: Paths, lines: Sequence[Line]) -> list[Crossing]:
    return sorted(each for path in paths for line in lines for each in _crossings(path, line))


def crossings_of(paths: Paths, lines: Sequence[Line]) -> Table:
    columns = {"frame": int, "time": float, "object": int, "line": str, "direction": str}
    return paths.table(columns, find_crossings(paths, lines))


def _crossings(path: Path, line: Line) -> Iterator[Crossing]:
    """A side counts if the object gets clear of the line there, or ends there."""
    beside, along = line.locate(path.centres)
    is_positive, clear = beside >= 0, _CLEAR * np.sqrt(np.median(path.areas))
    side = is_positive[0]
    for run in runs_of(is_positive):
        counts = run.stop == len(beside) or np.abs(beside[run]).max() > clear
        if counts and is_positive[at := run.start] != side:
            side, share = not side, beside[at - 1] / (beside[at - 1] - beside[at])
            if 0 <= along[at - 1] + share * (along[at] - along[at - 1]) <= 1:
                when = int(path.frames[at]), round(float(path.times[at]), 6)
                yield Crossing(*when, path.id, line.name, line.directions[int(side)])
