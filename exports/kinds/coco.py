"""COCO's annotations: a run-length mask for each object and frame, and the pictures if asked."""

import json
from contextlib import contextmanager
from itertools import count
from operator import attrgetter
from pathlib import Path

import numpy as np

from ...measures.classes import UNCLASSED, coco_numbers
from ...measures.regions import Region
from ..frames import MaskedFrame
from ..kind import Export, ExportKind, Writing
from ..segmentation import Segmentation


@contextmanager
def _write(export: Export, path: Path, segmentation: Segmentation) -> Writing:
    if export.format == "images":
        from ..writers.stills import stills_writer

        yield stills_writer(export, path, attrgetter("picture"))
    else:
        yield from _annotating(export, path, segmentation)


def _annotating(export: Export, path: Path, segmentation: Segmentation) -> Writing:
    category_ids = coco_numbers(segmentation.classes)
    head = {
        "info": {"description": f"Moving objects in {export.source.name}, found by motionmask"},
        "licenses": [],
        "categories": [
            {"id": n, "name": name, "supercategory": "object"} for name, n in category_ids.items()
        ],
        "images": [
            {"id": index, "file_name": export.image_name(index), "width": width, "height": height}
            | {"quality": segmentation.rating(index).quality}
            for index in segmentation.frames
            for width, height in [export.source.shown_size(index, segmentation.size)]
        ],
    }
    numbers = count(1)

    def write(frame: MaskedFrame) -> None:
        width, height = size = export.source.shown_size(frame.index, segmentation.size)
        for region in frame.upright_regions:
            number, found = next(numbers), frame.class_of(region.id)
            annotation = {
                "id": number,
                "image_id": frame.index,
                "category_id": category_ids[found.name if found else UNCLASSED],
                **({"score": found.confidence} if found else {}),
                "track_id": region.id,
                "quality": frame.rating.quality_of(region.id),
                "iscrowd": 0,
                "area": region.area,
                "bbox": region.box,
                "segmentation": {"size": [height, width], "counts": _run_lengths(region, size)},
            }
            file.write(("\n" if number == 1 else ",\n") + json.dumps(annotation))

    # The annotations are written as they come, so the object is closed by hand.
    with path.open("w", encoding="ascii", newline="") as file:
        file.write(json.dumps(head).removesuffix("}") + ', "annotations": [')
        yield write
        file.write("\n]}\n")


def _run_lengths(region: Region, size: tuple[int, int]) -> str:
    """COCO's compressed run-length code: down the columns, starting with a run of background."""
    import cv2

    columns = np.zeros(size, np.uint8)
    columns[region.box.slices[::-1]] = cv2.transpose(region.pixels)
    pixels = columns.ravel()
    changes = np.flatnonzero(np.diff(pixels, prepend=np.uint8(0)))
    runs = np.diff(changes, prepend=0, append=pixels.size)
    runs[3:] = runs[3:] - runs[1:-2]

    # Each number is signed and takes five bits a character, low bits first; 32 says more follow.
    code = bytearray()
    for number in runs.tolist():
        more = True
        while more:
            bits, number = number & 31, number >> 5
            more = number != (-1 if bits & 16 else 0)
            code.append(48 + bits + 32 * more)
    return code.decode()


KINDS = [
    ExportKind(
        name="coco",
        summary="run-length masks",
        formats=("json", "images"),
        extras=["images"],
        version=2,
        needs=lambda export: ["pixels"] if export.format == "images" else ["ids"],
        files=lambda export: ["/{image}" if export.format == "images" else ".json"],
        write=_write,
    )
]
