"""Exports that describe each object in each frame: COCO JSON and a CSV of tracks."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from ..tables import csv_lines
from .layout import Export
from .pictures import MaskedFrame
from .segmentation import Segmentation

_TRACK_COLUMNS = (
    *("frame", "name", "time", "object"),
    *("left", "top", "width", "height", "centre_x", "centre_y", "area"),
)


@contextmanager
def coco_writer(
    export: Export, path: Path, frames: range, size: tuple[int, int]
) -> Iterator[Callable[[MaskedFrame], None]]:
    width, height = size
    head = {
        "info": {"description": f"Moving objects in {export.source.name}, found by motionmask"},
        "licenses": [],
        "categories": [{"id": 1, "name": "moving object", "supercategory": "object"}],
        "images": [
            {"id": index, "file_name": export.image_name(index), "width": width, "height": height}
            for index in frames
        ],
    }
    numbers = count(1)

    def write(frame: MaskedFrame) -> None:
        for object_id, region in _regions(frame.objects):
            number = next(numbers)
            annotation = {
                "id": number,
                "image_id": frame.index,
                "category_id": 1,
                "track_id": object_id,
                "iscrowd": 0,
                "area": cv2.countNonZero(region),
                "bbox": cv2.boundingRect(region),
                "segmentation": {"size": [height, width], "counts": _run_lengths(region)},
            }
            file.write(("\n" if number == 1 else ",\n") + json.dumps(annotation))

    # The annotations are written as they come, so the object is closed by hand.
    with path.open("w", encoding="ascii", newline="") as file:
        file.write(json.dumps(head).removesuffix("}") + ', "annotations": [')
        yield write
        file.write("\n]}\n")


@contextmanager
def tracks_writer(
    export: Export, path: Path, segmentation: Segmentation
) -> Iterator[Callable[[MaskedFrame], None]]:
    times = segmentation.times()

    def write(frame: MaskedFrame) -> None:
        time = round(float(times[segmentation.frames.index(frame.index)]), 6)
        when = frame.index, export.source.frame_name(frame.index), time
        for object_id, region in _regions(frame.objects):
            left, top, width, height = box = cv2.boundingRect(region)
            rows, columns = np.nonzero(region[top : top + height, left : left + width])
            centre = round(left + float(columns.mean()), 2), round(top + float(rows.mean()), 2)
            file.write(csv_lines([(*when, object_id, *box, *centre, rows.size)]))

    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.write(csv_lines([_TRACK_COLUMNS]))
        yield write


def _regions(objects: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each object's id, and its pixels as (y, x) uint8 0 and 1."""
    for object_id in np.flatnonzero(np.bincount(objects[objects > 0])).tolist():
        yield object_id, (objects == object_id).view(np.uint8)


def _run_lengths(region: np.ndarray) -> str:
    """COCO's compressed run-length code: down the columns, starting with a run of background."""
    pixels = cv2.transpose(region).ravel()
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
