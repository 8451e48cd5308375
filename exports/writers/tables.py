"""Exports that are tables, measured on the objects' whole paths."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ...measures.paths import Paths, Table
from ...measures.tracks import Measures
from ...media.tables import csv_text
from ..frames import MaskedFrame, masked_frames
from ..kind import Export, Write
from ..segmentation import Segmentation


@contextmanager
def following(segmentation: Segmentation, then: Callable[[Paths], None]) -> Iterator[Write]:
    """Yields what takes each frame, and hands the paths on after the last."""
    classes = segmentation.classes
    paths = Paths(
        segmentation.frames, segmentation.times(), segmentation.size, classes and classes.objects
    )

    def write(frame: MaskedFrame) -> None:
        paths.add(map(Measures.of, frame.regions))

    yield write
    then(paths)


def paths_of(export: Export, segmentation: Segmentation) -> Paths:
    """In a pass of its own, which reads no picture."""
    found: list[Paths] = []
    frames = masked_frames(
        export.source, segmentation, [segmentation.frames], export.options.keep, with_pixels=False
    )
    with following(segmentation, found.append) as write:
        for frame in frames:
            write(frame)
    return found[0]


def save_table(export: Export, path: Path, table: Table) -> None:
    columns, rows = export.stamps.added_to(table)
    path.parent.mkdir(exist_ok=True)
    path.write_text(csv_text(list(columns), rows), "utf-8", newline="")
