"""A table of the encounters in which two objects may have swapped their ids."""

from contextlib import contextmanager
from pathlib import Path

from ...measures.classes import kept_ids
from ...measures.swaps import Swap, likely_swaps
from ...media.tables import csv_text
from ..kind import Export, ExportKind, Writing
from ..segmentation import Segmentation


@contextmanager
def _write(export: Export, path: Path, segmentation: Segmentation) -> Writing:
    frames, keep = segmentation.frames, set(kept_ids(export.options.keep, segmentation.classes))
    swaps = likely_swaps(((t, segmentation.rating(t)) for t in frames), frames.step)
    rows = (each for each in swaps if not keep or keep & {each.object, each.other})
    path.write_text(csv_text(Swap._fields, rows), "utf-8", newline="")
    yield None


KINDS = [
    ExportKind(
        name="swaps",
        summary="where ids may have been swapped",
        formats=("csv",),
        needs=["ids"],
        write=_write,
    )
]
