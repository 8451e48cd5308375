"""The stages that every preset starts with, and the user's masks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from math import sqrt
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from ....media.area import MAX_REGIONS, check_region
from ....store.schema import Array
from ....vision import common
from ...stage import Entry, Stage, StageSettings
from ...units import BLOCK, Scan

if TYPE_CHECKING:
    from ....media.analysed import AnalysedFrame

SHORTEST_SIDE = 32
"""Optical flow needs this many pixels."""

_MOVER_SIDE, _LEAST_GAIN = 16, 1.25
"""Pixels that a mover should have across, and the least factor by which the size grows for that."""

FRAMES_ARRAYS = {
    "image": Array(
        ("y", "x", "channel"), "uint8", "RGB frame at working size", deltas=("channel", "y")
    ),
    "time": Array((), "float64", "when the frame is shown", "s", frames_per_chunk=BLOCK),
}

AREA_ARRAYS = {"area": Array(("y", "x"), "uint8", "1 where the picture is analysed")}
"""Stored with the frames if a part of them is left out."""

GIVEN_ARRAYS = {"mask": Array(("y", "x"), "uint8", "the user's mask, at the source's size")}


Regions = Annotated[
    tuple[Annotated[tuple[int, ...] | str, AfterValidator(check_region)], ...],
    Field(max_length=MAX_REGIONS),
]


def _parse_rate(rate: object) -> object:
    try:
        return float(Fraction(rate)) if isinstance(rate, str) and "/" in rate else rate
    except (ValueError, ArithmeticError):
        raise ValueError("give a number such as 29.97, or a ratio such as 30000/1001") from None


class Frames(StageSettings):
    """Which frames are analysed, which part of them, and at what size."""

    pixels: int = Field(default=854 * 480, ge=64 * 64, le=1920 * 1080)
    """Largest working size, as width times height. Exports always have the source's size."""

    most_pixels: int | None = Field(default=None, ge=64 * 64, le=2560 * 1440)
    """If set, the working size grows up to this where a fixed camera shows only small movers."""

    enlarge: float = Field(default=1, ge=1, le=8)
    """Largest factor by which a small video is enlarged towards that size."""

    step: int = Field(default=1, ge=1, le=1_000_000)
    """Take every Nth frame. They keep their numbers and times."""

    rate: Annotated[float | None, BeforeValidator(_parse_rate)] = Field(
        default=None, ge=1e-5, le=1e5
    )
    """The source's frames a second, from 0.00001 to 100000. It replaces any times that the source
    has. If it is not set, a source without times plays at 24."""

    stream: int = Field(default=1, ge=1, le=10_000)
    """Which video to take of a file that holds several: a video track, or a series of a TIFF."""

    roi: Regions = ()
    """The regions to analyse, or all of the picture if there are none. Each is a rectangle
    [left, top, width, height] or a polygon [x, y, x, y, ...] in source pixels, or a mask's path."""

    ignore: Regions = ()
    """Regions to leave out of the analysis and the masks, written as for `roi`."""


class Shots(StageSettings):
    """Where the cuts are. No stage looks across one."""

    change: float = Field(default=0.5, gt=0, le=2)
    """A cut leaves at least this share of the picture's contrast unexplained by motion."""

    suddenness: float = Field(default=2, ge=1, le=100)
    """A cut changes the picture at least this many times as much as the frames around it do."""


def scaled_size(size: tuple[int, int], pixels: int, most_factor: float = 1) -> tuple[int, int]:
    factor = min(most_factor, sqrt(pixels / (size[0] * size[1])))
    width, height = (max(SHORTEST_SIDE, round(side * factor)) for side in size)
    return width, height


def working_size(size: tuple[int, int], settings: Frames, mover_side: int = 0) -> tuple[int, int]:
    """`size` is that of the part that is analysed, and `mover_side` what its survey has found."""
    usual = scaled_size(size, settings.pixels, settings.enlarge)
    if not (mover_side and settings.most_pixels):
        return usual
    finer = scaled_size(size, settings.most_pixels, min(_MOVER_SIDE / mover_side, 1))
    return finer if finer[0] > _LEAST_GAIN * usual[0] else usual


class Times:
    """Those of the frames that a scan has seen, and the pauses between them."""

    def __init__(self) -> None:
        self.seconds: list[float] = []
        self._paused: list[int] = []

    def add(self, block: Sequence["AnalysedFrame"]) -> None:
        for frame in block:
            if frame.follows_pause and self.seconds:
                self._paused.append(len(self.seconds))
            self.seconds.append(frame.time)

    def with_pauses(self, changes: Sequence[float] | np.ndarray) -> np.ndarray:
        marked = np.array(changes, float)
        marked[self._paused] = common.shots.PAUSE
        return marked


class _ShotScanner:
    def __init__(self, settings: Shots, _size: tuple[int, int]) -> None:
        self._settings = settings
        self._meter = common.shots.ChangeMeter()
        self._times = Times()

    def add(self, block: Sequence["AnalysedFrame"]) -> None:
        self._meter.add(frame.image for frame in block)
        self._times.add(block)

    def is_active(self, frames: range) -> bool:
        return True

    def entries(self) -> list[Entry]:
        changes = self._times.with_pauses(self._meter.changes)
        return numbered_shots(changes, self._times.seconds, self._settings)


def numbered_shots(changes: np.ndarray, times: Iterable[float], settings: Shots) -> list[Entry]:
    shots = common.shots.number_shots(
        changes, change=settings.change, suddenness=settings.suddenness
    )
    return [{"shot": shots[i], "change": changes[i], "time": time} for i, time in enumerate(times)]


SHOTS = Stage(
    name="shots",
    version=2,
    settings=Shots,
    reads=("frames",),
    writes={
        "shot": Array((), "int32", "the frame's shot, from 0", frames_per_chunk=4096),
        "change": Array(
            (), "float32", "unexplained change since the frame before", frames_per_chunk=4096
        ),
        # Again, because this result stays when the frames are dropped.
        "time": replace(FRAMES_ARRAYS["time"], frames_per_chunk=4096),
    },
    compute=lambda *_: (),  # Its scanner does.
    unit=lambda settings: Scan(partial(_ShotScanner, settings)),
    decoded=True,
    timeline="cuts",
    product=True,
    bytes_per_pixel=0.0001,
)

STAGES = [
    Stage(
        name="frames",
        version=1,
        settings=Frames,
        reads=(),
        writes=FRAMES_ARRAYS,
        compute=lambda *_: (),  # The decoder writes it.
        decoded=True,
        bytes_per_pixel=1.1,
    ),
    SHOTS,
]
