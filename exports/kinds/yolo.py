"""A data set for YOLO's segmentation models: pictures, a polygon for each object, and data.yaml."""

from contextlib import contextmanager
from functools import partial
from operator import attrgetter
from pathlib import Path

from ...measures.classes import UNCLASSED, ObjectClass, categories
from ...measures.regions import Region
from ..frames import MaskedFrame
from ..kind import Export, ExportKind, Writing
from ..segmentation import Segmentation
from ..writers.labels import yolo_description, yolo_line

_DATA_SET, _LABELS = "data.yaml", "/labels/{frame}.txt"
_CONFIDENCES = "/confidences/{frame}.txt"
"""Files of their own, since trainers would take one in a label for a coordinate."""


@contextmanager
def _write(export: Export, folder: Path, segmentation: Segmentation) -> Writing:
    from ..writers.stills import stills_writer

    classes = segmentation.classes
    names = categories(classes)
    write_picture = stills_writer(export, folder, attrgetter("picture"))
    folder.mkdir()
    (folder / _DATA_SET).write_text(
        yolo_description(names, "images", "images"), "utf-8", newline=""
    )

    def line(size: tuple[int, int], region: Region, found: ObjectClass | None) -> str:
        return yolo_line(names.index(found.name if found else UNCLASSED), region, size)

    def write(frame: MaskedFrame) -> None:
        write_picture(frame)
        regions, size = (
            frame.upright_regions,
            export.source.shown_size(frame.index, segmentation.size),
        )
        found = [frame.class_of(region.id) for region in regions]
        texts = {_LABELS: "".join(map(partial(line, size), regions, found))}
        if classes:
            texts[_CONFIDENCES] = "".join(f"{each.confidence if each else 0}\n" for each in found)
        for pattern, text in texts.items():
            export.frame_file(folder, pattern, frame.index).write_text(text, "ascii", newline="")

    yield write


KINDS = [
    ExportKind(
        name="yolo",
        summary="polygons, with the frames",
        formats=("jpg",),
        version=2,
        needs=["objects", "pixels"],
        files=lambda _: ["/images/{frame}.jpg", _LABELS, _CONFIDENCES, f"/{_DATA_SET}"],
        write=_write,
    )
]
