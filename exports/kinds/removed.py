"""The video without what moves, and the empty scene."""

from collections.abc import Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ...measures.paths import runs_of
from ...vision import camera
from ..frames import MaskedFrame
from ..kind import Export, ExportKind, Writing
from ..segmentation import Segmentation
from ..writers.pictures import picture_writer

_LAYERS, _SCENE_LAYERS = 3, 9
"""Donors for each pixel."""
_MOST_RUNS_NAMED = 8


@contextmanager
def _write_removed(export: Export, path: Path, segmentation: Segmentation) -> Writing:
    from ..writers.donors import find_views, shown

    guessed = np.zeros(len(segmentation.frames), bool)
    with find_views(export, segmentation, path.parent) as views:
        view_of = {index: view for view in views for index in view.homographies}

        def paint(frame: MaskedFrame) -> np.ndarray:
            if frame.is_blank:
                return frame.picture
            index, view = frame.index, view_of[frame.index]
            donors = map(view.donors.__getitem__, sorted(view.donors, key=lambda t: abs(t - index)))
            own = shown(export, frame, view.homographies[index])
            picture, unseen = camera.plates.fill(own, donors, _LAYERS)
            guessed[segmentation.frames.index(index)] = (unseen & frame.mask).any()
            return picture

        yield from picture_writer(export, path, segmentation, paint, quality=16)
    if guessed.any():
        export.remarks.append(
            f"in frames {_named(segmentation.frames, guessed)}, some of the scene behind never "
            f"shows, so {export.path} has a smooth guess there."
        )


def _named(frames: Sequence[int], chosen: np.ndarray) -> str:
    ends = ((frames[run[0]], frames[run[-1]]) for run in runs_of(chosen) if chosen[run.start])
    names = [f"{first} to {last}" if last > first else str(first) for first, last in ends]
    if len(names) > _MOST_RUNS_NAMED:
        names[_MOST_RUNS_NAMED - 1 : -1] = ["…"]
    return ", ".join(names)


@contextmanager
def _write_background(export: Export, folder: Path, segmentation: Segmentation) -> Writing:
    from ..writers.donors import find_views
    from ..writers.stills import save_picture

    folder.mkdir()
    with find_views(export, segmentation, folder.parent) as views:
        for view in (each for each in views if each.donors):
            donors, stride = list(view.donors.values()), len(view.donors) // _SCENE_LAYERS + 1
            spread = (each for start in range(stride) for each in donors[start::stride])
            scene = camera.plates.empty_scene(donors[len(donors) // 2], spread, _SCENE_LAYERS)
            first, last = min(view.homographies), max(view.homographies)
            save_picture(folder / f"{first:05d}-{last:05d}.png", scene)
    yield None


KINDS = [
    ExportKind(
        name="removed",
        summary="what moves, filled from other frames",
        formats=("mp4", "mov", "webm", "png"),
        options=["margin"],
        needs=["pixels"],
        write=_write_removed,
    ),
    ExportKind(
        name="background",
        summary="the empty scene",
        formats=("png",),
        options=["margin"],
        needs=["pixels"],
        files=lambda _: ["/{range}.png"],
        write=_write_background,
    ),
]
