"""Two tables: of each object in each frame, and of each object."""

from contextlib import contextmanager
from pathlib import Path

from ...measures.tracks import Measures, Sighting, Tracks
from ...media.tables import csv_lines
from ..frames import MaskedFrame
from ..kind import Export, ExportKind, Writing
from ..segmentation import Segmentation
from ..writers.tables import save_table

_OBJECT_TABLE = "objects.csv"


@contextmanager
def _write(export: Export, path: Path, segmentation: Segmentation) -> Writing:
    times, classes = segmentation.times(), segmentation.classes
    tracks = Tracks(times, classes.objects if classes else None, export.options.scale)

    def lines(sightings: list[Sighting]) -> str:
        rated = ((each, segmentation.rating(each.frame)) for each in sightings)
        return csv_lines(
            (*tracks.row(each, rating.quality_of(each.seen.id)), *export.stamps.cells(each.time))
            for each, rating in rated
        )

    def write(frame: MaskedFrame) -> None:
        name = export.source.frame_name(frame.index)
        time = float(times[segmentation.frames.index(frame.index)])
        known = tracks.add(frame.index, name, time, map(Measures.of, frame.regions))
        file.write(lines(known))

    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.write(csv_lines([[*tracks.track_columns, *export.stamps.columns]]))
        yield write
        file.write(lines(tracks.finish()))
    objects = tracks.object_columns, [*tracks.object_rows()]
    save_table(export, path.with_suffix("") / _OBJECT_TABLE, objects)


KINDS = [
    ExportKind(
        name="tracks",
        summary="positions and speeds, as tables",
        formats=("csv",),
        version=3,
        options=["scale", "start"],
        needs=["ids"],
        files=lambda _: [".csv", f"/{_OBJECT_TABLE}"],
        write=_write,
    )
]
