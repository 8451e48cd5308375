"""Two tables: of each object in each frame, and of each object."""

from contextlib import contextmanager
from pathlib import Path

from ...measures.tracks import Measures, Tracks
from ...media.tables import csv_lines, csv_text
from ..frames import MaskedFrame
from ..kind import Export, ExportKind, Writing
from ..segmentation import Segmentation

_OBJECT_TABLE = "objects.csv"


@contextmanager
def _write(export: Export, path: Path, segmentation: Segmentation) -> Writing:
    times, classes = segmentation.times(), segmentation.classes
    tracks = Tracks(times, classes.objects if classes else None)

    def write(frame: MaskedFrame) -> None:
        name = export.source.frame_name(frame.index)
        time = float(times[segmentation.frames.index(frame.index)])
        file.write(csv_lines(tracks.add(frame.index, name, time, map(Measures.of, frame.regions))))

    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.write(csv_lines([list(tracks.track_columns)]))
        yield write
        file.write(csv_lines(tracks.finish()))
    table = path.with_suffix("") / _OBJECT_TABLE
    table.parent.mkdir()
    text = csv_text(list(tracks.object_columns), tracks.object_rows())
    table.write_text(text, "utf-8", newline="")


KINDS = [
    ExportKind(
        name="tracks",
        summary="positions and speeds, as tables",
        formats=("csv",),
        needs=["ids"],
        files=lambda _: [".csv", f"/{_OBJECT_TABLE}"],
        write=_write,
    )
]
