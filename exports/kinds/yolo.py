"""A data set for YOLO's segmentation models: pictures, a polygon for each object, and data.yaml."""

import json
from contextlib import contextmanager
from functools import partial
from operator import attrgetter
from pathlib import Path

import numpy as np

from ...measures.classes import ObjectClass, categories
from ...measures.regions import Region
from ..frames import MaskedFrame
from ..kind import Export, ExportKind, Writing
from ..segmentation import Segmentation

# With no `path`, readers look beside this file, so the folder can be moved.
_DESCRIPTION = "train: images\nval: images\nnames:\n"
_DATA_SET, _LABELS = "data.yaml", "/labels/{frame}.txt"
_CONFIDENCES = "/confidences/{frame}.txt"
"""Files of their own, since trainers would take one in a label for a coordinate."""


@contextmanager
def _write(export: Export, folder: Path, segmentation: Segmentation) -> Writing:
    from ..writers.stills import stills_writer

    classes = segmentation.classes
    names = list(categories(classes).values())  # YOLO's numbers leave no gaps.
    write_picture = stills_writer(export, folder, attrgetter("picture"))
    folder.mkdir()
    # A detector's names are quoted, and a JSON string is a YAML string.
    texts = [*(json.dumps(name, ensure_ascii=False) for name in names[:-1]), names[-1]]
    listed = "".join(f"  {number}: {text}\n" for number, text in enumerate(texts))
    (folder / _DATA_SET).write_text(_DESCRIPTION + listed, "utf-8", newline="")

    def line(size: tuple[int, int], region: Region, found: ObjectClass | None) -> str:
        number = names.index(found.name) if found else len(names) - 1
        shares = ((_polygon(region) + 0.5) / size).ravel().tolist()
        return " ".join([str(number), *(f"{share:.6f}" for share in shares)]) + "\n"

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


def _polygon(region: Region) -> np.ndarray:
    """(corner, 2) x and y. The format has one outline an object, so parts and holes are joined.

    Each is reached by its shortest link, which is walked there and back and so has no area.
    """
    import cv2
    from scipy.spatial import KDTree

    contours, _ = cv2.findContours(
        region.pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=region.box[:2]
    )
    polygon, *others = sorted((contour[:, 0] for contour in contours), key=len, reverse=True)
    for other in others:
        distances, nearest = KDTree(other).query(polygon)
        at = int(np.argmin(distances))
        loop = np.roll(other, -np.asarray(nearest)[at], axis=0)
        polygon = np.concatenate([polygon[: at + 1], loop, loop[:1], polygon[at:]])
    return np.resize(polygon, (max(len(polygon), 3), 2))  # Readers take fewer corners for a box.


KINDS = [
    ExportKind(
        name="yolo",
        summary="polygons, with the frames",
        formats=("jpg",),
        needs=["objects", "pixels"],
        files=lambda _: ["/images/{frame}.jpg", _LABELS, _CONFIDENCES, f"/{_DATA_SET}"],
        write=_write,
    )
]
