"""A box for each object and frame, as MOTChallenge has them, or zipped as CVAT imports them."""

from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from ...measures.classes import categories
from ..frames import MaskedFrame
from ..kind import Export, ExportKind, Write, Writing
from ..segmentation import Segmentation


@contextmanager
def _write(export: Export, path: Path, segmentation: Segmentation) -> Writing:
    """MOTChallenge counts frames and pixels from 1. CVAT has pixels from 0, and needs classes."""
    if export.format == "txt":
        with path.open("wb") as file:
            yield _boxes(file.write, 1, lambda *_: "-1,-1,-1")
        return
    names = categories(segmentation.classes)

    def class_and_visibility(frame: MaskedFrame, object_id: int) -> str:
        found = frame.class_of(object_id)
        return f"{names.index(found.name) + 1 if found else len(names)},1"

    with ZipFile(path, "w") as archive:
        archive.writestr(_member("gt/labels.txt"), "".join(f"{name}\n" for name in names))
        with archive.open(_member("gt/gt.txt"), "w", force_zip64=True) as file:
            yield _boxes(file.write, 0, class_and_visibility)


def _boxes(
    write: Callable[[bytes], object], origin: int, ending: Callable[[MaskedFrame, int], str]
) -> Write:
    def write_frame(frame: MaskedFrame) -> None:
        for object_id, (left, top, width, height), _ in frame.regions:
            box = f"{left + origin},{top + origin},{width},{height}"
            write(f"{frame.index + 1},{object_id},{box},1,{ending(frame, object_id)}\n".encode())

    return write_frame


def _member(name: str) -> ZipInfo:
    """With no date, so that the same result gives the same bytes."""
    member = ZipInfo(name)
    member.compress_type = ZIP_DEFLATED
    return member


KINDS = [
    ExportKind(
        name="mot",
        summary="boxes, as in MOTChallenge",
        formats=("txt", "zip"),
        needs=["ids"],
        write=_write,
    )
]
