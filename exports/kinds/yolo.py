"""A data set for YOLO's segmentation models: pictures, a polygon for each object, and data.yaml."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from ...measures.classes import ObjectClass
from ...measures.regions import Region
from ..frames import MaskedFrame
from ..kind import DATA_SET, Export
from ..segmentation import Segmentation
from ..writers.stills import stills_writer
from .annotations import categories

# With no `path`, readers look beside this file, so the folder can be moved.
_DESCRIPTION = "train: images\nval: images\nnames:\n"
_CONFIDENCES = "confidences"
"""A folder of their own, since trainers would take one in a label for a coordinate."""


@contextmanager
def yolo_writer(
    export: Export, folder: Path, segmentation: Segmentation
) -> Iterator[Callable[[MaskedFrame], None]]:
    size, classes = segmentation.size, segmentation.classes
    names = list(categories(classes).values())  # YOLO's numbers leave no gaps.
    (folder / "labels").mkdir(parents=True)
    if classes:
        (folder / _CONFIDENCES).mkdir()
    # A detector's names are quoted, and a JSON string is a YAML string.
    texts = [*(json.dumps(name, ensure_ascii=False) for name in names[:-1]), names[-1]]
    listed = "".join(f"  {number}: {text}\n" for number, text in enumerate(texts))
    (folder / DATA_SET).write_text(_DESCRIPTION + listed, "utf-8", newline="")

    def line(region: Region, found: ObjectClass | None) -> str:
        number = names.index(found.name) if found else len(names) - 1
        shares = ((_polygon(region) + 0.5) / size).ravel().tolist()
        return " ".join([str(number), *(f"{share:.6f}" for share in shares)]) + "\n"

    def write(frame: MaskedFrame) -> None:
        write_picture(frame)
        _, labels = export.frame_files(frame.index)
        found = [frame.class_of(region.id) for region in frame.regions]
        (folder / labels).write_text("".join(map(line, frame.regions, found)), "ascii", newline="")
        if classes:
            text = "".join(f"{each.confidence if each else 0}\n" for each in found)
            (folder / _CONFIDENCES / Path(labels).name).write_text(text, "ascii", newline="")

    with stills_writer(export, folder, size) as write_picture:
        yield write


def _polygon(region: Region) -> np.ndarray:
    """(corner, 2) x and y. The format has one outline an object, so parts and holes are joined.

    Each is reached by its shortest link, which is walked there and back and so has no area.
    """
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
