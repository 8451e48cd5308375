"""summary.csv: a row for each video that has been run into an output folder."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import PurePosixPath
from statistics import fmean
from typing import NamedTuple, Self

from ..configs.options import ExportOptions
from ..measures.events import find_events
from ..media.sources import RECORDS
from ..media.tables import csv_text
from ..urls import Location
from . import open_output
from .destination.manifest import UNREADABLE
from .documents import Document
from .segmentation import Segmentation

FILE = "summary.csv"
_RECORD = PurePosixPath(RECORDS, "summary", "rows")


class Summary(NamedTuple):
    name: str
    status: str
    error: str | None = None
    frames: int | None = None
    shots: int | None = None
    moves: bool | None = None
    masked: float | None = None
    """The mean share of the analysed picture."""
    objects: int | None = None
    events: int | None = None
    quality: float | None = None
    """The mean over the frames that are not idle."""

    @classmethod
    def of(cls, name: str, result: Segmentation, options: ExportOptions) -> Self:
        """It reads no pixels."""
        areas, qualities, ids = [], [], []
        for area, quality, objects, _ in map(result.rating, result.frames):
            areas.append(area)
            qualities += [quality] * (area > 0 or quality < 1)
            ids.append(tuple(objects))
        return cls(
            *(name, "done", None, len(result.frames), len(set(result.shots().tolist()))),
            *(any(areas), round(fmean(areas), 6), len(set().union(*ids))),
            len(find_events(result.frames, result.times(), ids, options)),
            round(fmean(qualities or [1]), 3),
        )

    @property
    def urgency(self) -> tuple[float, str]:
        """For sorting: failures first, and then the lowest quality."""
        return -1 if self.quality is None else self.quality, self.name


Rows = Mapping[str, tuple[str, Summary]]
"""By name, each with the key of all that it depends on."""


def read_rows(out: Location) -> Rows:
    with suppress(*UNREADABLE):
        rows = json.loads(open_output(out).read(_RECORD))
        return {row["name"]: (key, Summary(**row)) for key, row in rows}
    return {}


def update_rows(out: Location, new: Iterable[tuple[str, Summary]]) -> None:
    """Raises UsageError if the file is not ours to replace. The rows are recorded even so."""
    output = open_output(out)
    with output.staging(_RECORD.parent) as staging:
        rows = sorted({**read_rows(out), **{each[1].name: each for each in new}}.items())
        (staged := staging / "rows").write_text(
            json.dumps([(k, r._asdict()) for _, (k, r) in rows])
        )
        output.move_in({_RECORD: staged})
        Document(out, FILE).write(csv_text(Summary._fields, (row for _, (_, row) in rows)))
