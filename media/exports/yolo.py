"""A data set for YOLO's segmentation models: pictures, a polygon for each object, and data.yaml."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from ..regions import Region
from .annotations import CATEGORY
from .frames import MaskedFrame
from .layout import DATA_SET, Export
from .stills import stills_writer

# With no `path`, readers look beside this file, so the folder can be moved.
_DESCRIPTION = f"train: images\nval: images\nnames:\n  0: {CATEGORY}\n"


@contextmanager
def yolo_writer(
    export: Export, folder: Path, size: tuple[int, int]
) -> Iterator[Callable[[MaskedFrame], None]]:
    (folder / "labels").mkdir(parents=True)
    (folder / DATA_SET).write_text(_DESCRIPTION, "ascii", newline="")

    def line(region: Region) -> str:
        shares = (_polygon(region) + 0.5) / size
        return " ".join(["0", *(f"{share:.6f}" for share in shares.ravel().tolist())]) + "\n"

    def write(frame: MaskedFrame) -> None:
        write_picture(frame)
        _, labels = export.frame_files(frame.index)
        (folder / labels).write_text("".join(map(line, frame.regions)), "ascii", newline="")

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
