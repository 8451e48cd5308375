"""Exports that describe each object in each frame: COCO, MOTChallenge and tables of tracks."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from ...measures.classes import Classes
from ...measures.regions import Region
from ...measures.tracks import Measures, Tracks
from ...media.tables import csv_lines, csv_text
from ..frames import MaskedFrame
from ..kind import OBJECT_TABLE, Export
from ..segmentation import Segmentation

_NO_CLASS = "moving object"


def categories(classes: Classes | None) -> dict[int, str]:
    """By the detector's numbers. The last is for objects that have no class."""
    names = classes.names if classes else {}
    return {**names, max(names, default=0) + 1: _NO_CLASS}


@contextmanager
def coco_writer(
    export: Export, path: Path, segmentation: Segmentation
) -> Iterator[Callable[[MaskedFrame], None]]:
    width, height = size = segmentation.size
    names = categories(segmentation.classes)
    category_ids, unclassed = {name: n for n, name in reversed(names.items())}, max(names)
    head = {
        "info": {"description": f"Moving objects in {export.source.name}, found by motionmask"},
        "licenses": [],
        "categories": [
            {"id": n, "name": name, "supercategory": "object"} for n, name in names.items()
        ],
        "images": [
            {"id": index, "file_name": export.image_name(index), "width": width, "height": height}
            for index in segmentation.frames
        ],
    }
    numbers = count(1)

    def write(frame: MaskedFrame) -> None:
        for region in frame.regions:
            number, found = next(numbers), frame.class_of(region.id)
            annotation = {
                "id": number,
                "image_id": frame.index,
                "category_id": category_ids[found.name] if found else unclassed,
                **({"score": found.confidence} if found else {}),
                "track_id": region.id,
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


@contextmanager
def mot_writer(path: Path) -> Iterator[Callable[[MaskedFrame], None]]:
    """MOTChallenge counts frames and pixels from 1."""

    def write(frame: MaskedFrame) -> None:
        for object_id, (left, top, width, height), _ in frame.regions:
            box = f"{left + 1},{top + 1},{width},{height}"
            file.write(f"{frame.index + 1},{object_id},{box},1,-1,-1,-1\n")

    with path.open("w", encoding="ascii", newline="") as file:
        yield write


@contextmanager
def tracks_writer(
    export: Export, path: Path, segmentation: Segmentation
) -> Iterator[Callable[[MaskedFrame], None]]:
    times, classes = segmentation.times(), segmentation.classes
    shown = {i + export.id_offset: each for i, each in classes.objects.items()} if classes else None
    tracks = Tracks(times, shown)

    def write(frame: MaskedFrame) -> None:
        name = export.source.frame_name(frame.index)
        time = float(times[segmentation.frames.index(frame.index)])
        file.write(csv_lines(tracks.add(frame.index, name, time, map(Measures.of, frame.regions))))

    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.write(csv_lines([list(tracks.track_columns)]))
        yield write
        file.write(csv_lines(tracks.finish()))
    table = path.with_name(export.folder.name) / OBJECT_TABLE
    table.parent.mkdir()
    text = csv_text(list(tracks.object_columns), tracks.object_rows())
    table.write_text(text, "utf-8", newline="")


def _run_lengths(region: Region, size: tuple[int, int]) -> str:
    """COCO's compressed run-length code: down the columns, starting with a run of background."""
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
