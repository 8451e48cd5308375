"""A box for each object and frame, as MOTChallenge has them."""

from contextlib import contextmanager
from pathlib import Path

from ..frames import MaskedFrame
from ..kind import Export, ExportKind, Writing
from ..segmentation import Segmentation


@contextmanager
def _write(export: Export, path: Path, segmentation: Segmentation) -> Writing:
    """MOTChallenge counts frames and pixels from 1."""

    def write(frame: MaskedFrame) -> None:
        for object_id, (left, top, width, height), _ in frame.regions:
            box = f"{left + 1},{top + 1},{width},{height}"
            file.write(f"{frame.index + 1},{object_id},{box},1,-1,-1,-1\n")

    with path.open("w", encoding="ascii", newline="") as file:
        yield write


KINDS = [
    ExportKind(
        name="mot",
        summary="boxes, as in MOTChallenge",
        formats=("txt",),
        needs=["ids"],
        write=_write,
    )
]
