"""Tables of what the objects do: crossings, visits to zones, bouts, and sums by interval."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from ...configs.options import ExportOptions
from ...measures.bouts import bins_of, bouts_of
from ...measures.crossings import crossings_of
from ...measures.paths import Paths, Table
from ...measures.zones import visits_of, zone_times_of
from ..kind import Export, ExportKind, Write
from ..segmentation import Segmentation
from ..writers.tables import following, save_table

_BOUTS = ("rest_speed", "min_bout", "scale")


def _kind(
    name: str,
    summary: str,
    options: Sequence[str],
    tables: Mapping[str, Callable[[Paths, ExportOptions], Table]],
    requires: str | None = None,
) -> ExportKind:
    """`tables` has what measures each of its `files`."""

    def write(
        export: Export, path: Path, segmentation: Segmentation
    ) -> AbstractContextManager[Write]:
        def save(paths: Paths) -> None:
            for ending, measure in tables.items():
                table = measure(paths, export.options)
                save_table(export, Path(f"{path.with_suffix('')}{ending}"), table)

        return following(segmentation, save)

    return ExportKind(
        name=name,
        summary=summary,
        formats=("csv",),
        options=[*options, "start"],
        requires=requires,
        needs=["ids"],
        files=lambda _: list(tables),
        write=write,
    )


KINDS = [
    _kind(
        "crossings",
        "who crosses each line",
        ["lines"],
        {".csv": lambda paths, options: crossings_of(paths, options.lines)},
        requires="lines",
    ),
    _kind(
        "zones",
        "visits, and time in each zone",
        ["zones"],
        {
            ".csv": lambda paths, options: visits_of(paths, options.zones),
            "/objects.csv": lambda paths, options: zone_times_of(paths, options.zones),
        },
        requires="zones",
    ),
    _kind("bouts", "rests and moves", _BOUTS, {".csv": bouts_of}),
    _kind("bins", "sums by interval", ["bin", "zones", *_BOUTS], {".csv": bins_of}, requires="bin"),
]
