"""The columns that say in which file of a recording a row's time lies, and what the clock said."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple, Self

from ..media.parts import Part
from .paths import Table
from .tracks import Row

_TIME_COLUMNS = ("time", "start", "first_time")
_TOLERANCE = 1e-5  # Seconds. Tables round their times.


class Stamp(NamedTuple):
    """The beginning of one file."""

    time: float
    file: str | None
    clock: datetime | None


@dataclass(frozen=True)
class Stamps:
    beginnings: Sequence[Stamp]

    @classmethod
    def of(cls, parts: Sequence[Part], start: str | None) -> Self:
        """`start` is the clock at the source's first frame. It overrules the files' own."""
        found = [Stamp(float(each.start), each.file.name, each.clock) for each in parts]
        found = found or [Stamp(0, None, None)]
        if start:
            first = datetime.fromisoformat(start)
            found = [each._replace(clock=first + timedelta(seconds=each.time)) for each in found]
        return cls(found)

    @property
    def columns(self) -> dict[str, type]:
        _, file, clock = self.beginnings[0]
        return ({"file": str, "file_time": float} if file else {}) | (
            {"clock": str} if clock else {}
        )

    def cells(self, time: float) -> Row:
        at = bisect_right(self.beginnings, time + _TOLERANCE, key=lambda each: each.time)
        start, file, clock = self.beginnings[max(at - 1, 0)]
        in_file = (file, round(max(time - start, 0), 6)) if file else ()
        # It is cut off at milliseconds, so half of one rounds it.
        now = clock and clock + timedelta(seconds=time - start, microseconds=500)
        return (*in_file, now.isoformat(" ", "milliseconds")) if now else in_file

    def added_to(self, table: Table) -> Table:
        """By the time at which each row begins. A table without times stays as it is."""
        columns, rows = table
        if (at := _time_column(columns)) is None:
            return table
        return {**columns, **self.columns}, [(*row, *self.cells(row[at])) for row in rows]


def _time_column(columns: Mapping[str, type]) -> int | None:
    return next((at for at, name in enumerate(columns) if name in _TIME_COLUMNS), None)
