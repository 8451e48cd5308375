"""Each object's centre in every frame, as DeepLabCut's CSV. The package `movement` opens it."""

from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

import numpy as np

from ...measures.paths import Paths
from ...media.tables import csv_lines
from ..kind import Export, ExportKind, Write
from ..segmentation import Segmentation
from ..writers.tables import following

_COORDINATES = ("x", "y", "likelihood")
_ROWS_AT_ONCE = 256


def _write(export: Export, path: Path, segmentation: Segmentation) -> AbstractContextManager[Write]:
    return following(segmentation, partial(_save, path))


def _save(path: Path, paths: Paths) -> None:
    """Its readers take the time from a row's place, so every frame has one."""
    found = list(paths)
    names = [f"id_{each.id}" for each in found for _ in _COORDINATES]
    header = [
        ["scorer", *["motionmask"] * len(names)],
        ["individuals", *names],
        ["bodyparts", *["centre"] * len(names)],
        ["coords", *_COORDINATES * len(found)],
    ]
    with path.open("w", encoding="ascii", newline="") as file:
        file.write(csv_lines(header))
        for frames in np.array_split(paths.frames, len(paths.frames) // _ROWS_AT_ONCE + 1):
            cells = np.full((len(frames), len(found), len(_COORDINATES)), None)
            cells[..., 2] = 0  # pandas takes an empty first row for part of the header
            for column, each in enumerate(found):
                part = slice(*each.frames.searchsorted([frames[0], frames[-1] + 1]))
                rows = frames.searchsorted(each.frames[part])
                cells[rows, column, :2], cells[rows, column, 2] = each.centres[part].round(2), 1
            file.write(csv_lines([t, *row.ravel()] for t, row in zip(frames, cells, strict=True)))


KINDS = [
    ExportKind(
        name="movement",
        summary="centres, for the package movement",
        formats=("csv",),
        needs=["ids"],
        write=_write,
    )
]
