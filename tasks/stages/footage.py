"""The stages that every preset starts with, and the user's masks."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import sqrt

import numpy as np

from ...configs.footage import Frames, Shots
from ...store.schema import Array
from ...vision import common
from ..stage import Clip, Entry, Outputs, Stage
from ..units import BLOCK, WholeVideo

SHORTEST_SIDE = 32
"""Optical flow needs this many pixels."""

FRAMES_VERSION = 1
FRAMES_ARRAYS = {
    "image": Array(("y", "x", "channel"), "uint8", "RGB frame at working size", compressor="lz4"),
    "time": Array((), "float64", "when the frame is shown", "s", frames_per_chunk=BLOCK),
}

GIVEN_ARRAYS = {"mask": Array(("y", "x"), "uint8", "the user's mask, at the source's size")}


def working_size(source_size: tuple[int, int], settings: Frames) -> tuple[int, int]:
    factor = min(settings.enlarge, sqrt(settings.pixels / (source_size[0] * source_size[1])))
    width, height = (max(SHORTEST_SIDE, round(side * factor)) for side in source_size)
    return width, height


def find_shots(clip: Clip, settings: Shots) -> Outputs:
    images = (clip.read("frames.image", frame) for frame in clip.frames)
    return shot_entries(zip(images, clip.stack("frames.time", clip.frames), strict=True), settings)


def shot_entries(frames: Iterable[tuple[np.ndarray, float]], settings: Shots) -> list[Entry]:
    """The stage's output, from each frame's image and time."""
    times = []

    def images() -> Iterator[np.ndarray]:
        for image, time in frames:
            times.append(time)
            yield image

    changes = common.shots.frame_changes(images())
    shots = common.shots.number_shots(
        changes, change=settings.change, suddenness=settings.suddenness
    )
    return [{"shot": shots[i], "change": changes[i], "time": time} for i, time in enumerate(times)]


STAGES = [
    Stage(
        name="shots",
        version=1,
        reads=("frames",),
        writes={
            "shot": Array((), "int32", "the frame's shot, from 0", frames_per_chunk=4096),
            "change": Array(
                (), "float32", "unexplained change since the frame before", frames_per_chunk=4096
            ),
            # Again, because this result stays when the frames are dropped.
            "time": replace(FRAMES_ARRAYS["time"], frames_per_chunk=4096),
        },
        compute=find_shots,
        unit=lambda _: WholeVideo(),
    )
]
