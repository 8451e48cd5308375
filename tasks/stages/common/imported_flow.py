"""Optical flow that the user computed, in place of the `flow` stage."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from ....errors import InputError
from ....media.files import PinnedFiles
from ....media.flo import read_flo
from ....media.sources import Source
from ....store.keys import key_of, key_of_files
from ....store.store import Store
from ....vision import common
from ...stage import Outputs
from ...stage_inputs import StageInputs

DIRECTIONS = {"forward": 1, "backward": -1}


def imported_flow(
    root: Path, source: Source, first_frame: int, store: Store
) -> tuple[Callable[[StageInputs], Outputs], str]:
    """A function that reads `root/<name>/<direction>/<frame>.flo`, and the key of those files."""
    folder = root / source.name
    files = []
    for direction in DIRECTIONS:
        if not (found := sorted((folder / direction).glob("*.flo"))):
            raise InputError(f"{folder / direction} holds no .flo files. Check --flow.")
        files += found
    names = [path.relative_to(folder).as_posix() for path in files]
    pinned = PinnedFiles(files, key_of_files, store.key_of_files)
    key = key_of(pinned.key, names, [image.stem for image in source.images])
    places = {name: index for index, name in enumerate(names)}
    return partial(_read_flow, folder, pinned, places, source, first_frame), key


def _read_flow(
    folder: Path,
    pinned: PinnedFiles,
    places: Mapping[str, int],
    source: Source,
    first_frame: int,
    inputs: StageInputs,
) -> Outputs:
    height, width = inputs.read("frames.image", inputs.frames[0]).shape[:2]
    box = np.reshape(source.box, (2, 2)).cumsum(axis=0)

    def read(frame: int, direction: str) -> np.ndarray:
        if frame + DIRECTIONS[direction] not in inputs.context:
            return np.zeros((2, height, width), np.float32)
        name = f"{direction}/{source.frame_name(first_frame + frame)}.flo"
        flow = read_flo(folder / name)
        if name not in places:
            raise InputError(f"{folder / name} was added during the run. Run the command again.")
        pinned.check_unchanged(places[name])
        flow = common.flow.crop_flow(flow, box, source.survey.size, (width, height))
        return common.area.fill_flow_outside(flow, inputs.area)

    for frame in inputs.frames:
        yield {direction: read(frame, direction) for direction in DIRECTIONS}
