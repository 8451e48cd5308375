"""Optical flow that the user computed, in place of the `flow` stage."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...configs.section import Section
from ...errors import InputError
from ...media.flo import read_flo
from ...media.sources import Source
from ...store.keys import key_of
from ...store.store import Store
from ..stage import Clip, Outputs, Stage
from . import STAGES

DIRECTIONS = {"forward": 1, "backward": -1}


def imported_flow(
    root: Path, source: Source, first_frame: int, store: Store
) -> tuple[Stage[Any], str]:
    """The stage that reads `root/<name>/<direction>/<frame>.flo`, and the key of those files."""
    folder = root / source.name
    files = []
    for direction in DIRECTIONS:
        if not (found := sorted((folder / direction).glob("*.flo"))):
            raise InputError(f"{folder / direction} holds no .flo files. Check --flow.")
        files += found
    names = [path.relative_to(folder).as_posix() for path in files]
    key = key_of(store.key_of_files(files), names, [image.stem for image in source.images])
    return replace(STAGES["flow"], compute=partial(_read_flow, folder, source, first_frame)), key


def _read_flow(folder: Path, source: Source, first_frame: int, clip: Clip, _: Section) -> Outputs:
    import cv2

    height, width = clip.read("frames.image", clip.frames[0]).shape[:2]

    def read(frame: int, direction: str) -> np.ndarray:
        if frame + DIRECTIONS[direction] not in clip.context:
            return np.zeros((2, height, width), np.float32)
        name = source.frame_name(first_frame + frame)
        flow = read_flo(folder / direction / f"{name}.flo")
        stretch = np.array([width / flow.shape[1], height / flow.shape[0]], np.float32)
        resized = cv2.resize(flow, (width, height), interpolation=cv2.INTER_AREA)
        return (resized * stretch).transpose(2, 0, 1)

    for frame in clip.frames:
        yield {direction: read(frame, direction) for direction in DIRECTIONS}
