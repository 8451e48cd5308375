"""Idle stretches: those in which a fixed camera shows only the empty scene."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import Field

from ....store.schema import Array
from ....vision import fixed
from ... import networks
from ...model_settings import SpotChecks
from ...stage import Entry, Outputs, Stage
from ...stage_inputs import StageInputs
from ...units import BLOCK, Scan, WholeVideo
from ..default.camera import LONGEST_GAP
from .frames import SHOTS, Shots, Times, numbered_shots, scaled_size

if TYPE_CHECKING:
    from ....media.analysed import AnalysedFrame

REACH = 2 * BLOCK
"""Frames around an active stretch that the analysis of it reads. No shorter stretch is idle."""


class Idle(SpotChecks):
    """The stretches that show only the empty scene. Their masks are empty, and cost nothing."""

    skip: bool = True
    """Skip the frames that show only the empty scene. If not, every frame is analysed."""

    pixels: int = Field(default=320 * 180, ge=32 * 32, le=1920 * 1080)
    """The size at which frames are looked at, as width times height."""

    contrast: float = Field(default=7, ge=1, le=100)
    """The least difference from the scene that counts, in grey levels on top of the noise."""

    rest: int = Field(default=4000, ge=100, le=10**7)
    """Frames for which an object at rest keeps the footage from being idle."""


def idle_finder(settings: Idle) -> "fixed.idle_stretches.IdleFinder":
    options = settings.model_dump(include={"skip", "contrast", "rest"})
    verifier = partial(fixed.verifying.Verifier, *networks.both(settings), LONGEST_GAP)
    return fixed.idle_stretches.IdleFinder(verifier, block=BLOCK, reach=REACH, **options)


class _IdleScanner:
    def __init__(self, settings: Idle, size: tuple[int, int]) -> None:
        self._size = scaled_size(size, settings.pixels)
        self._finder = idle_finder(settings)
        self._times = Times()

    def add(self, block: Sequence["AnalysedFrame"]) -> None:
        self._finder.add([frame.thumbnail(self._size) for frame in block])
        self._times.add(block)

    def is_active(self, frames: range) -> bool:
        return self._finder.is_active(frames)

    def entries(self) -> Iterator[Entry]:
        flags, boxes, changes = self._finder.finish()
        columns = flags, boxes, self._times.with_pauses(changes), self._times.seconds
        for idle, box, change, time in zip(*columns, strict=True):
            yield {"idle": idle, "box": box.ravel(), "change": change, "time": time}


def _number_shots(inputs: StageInputs, settings: Shots) -> Outputs:
    changes, times = (inputs.stack(f"idle.{name}", inputs.frames) for name in ("change", "time"))
    return numbered_shots(changes, times, settings)


SHOTS_FROM_IDLE: Stage[Any] = replace(
    SHOTS, reads=("idle",), compute=_number_shots, unit=WholeVideo(), decoded=False
)
"""Where a preset has `idle`, that measures the changes, and `shots` needs no frames."""

STAGES = [
    Stage(
        name="idle",
        version=5,
        settings=Idle,
        reads=(),
        writes={
            "idle": Array(
                (), "uint8", "1 if the frame shows only the empty scene", frames_per_chunk=4096
            ),
            "box": Array(
                ("bound",),
                "float32",
                "Left, top, right and bottom of what may differ from the scene, from 0 to 1",
                frames_per_chunk=4096,
            ),
            "change": SHOTS.writes["change"],
            "time": SHOTS.writes["time"],
        },
        compute=lambda *_: (),  # Its scanner does.
        unit=lambda settings: Scan(partial(_IdleScanner, settings), REACH),
        decoded=True,
        timeline="idle",
        product=True,
        pin=networks.pin_both,
        bytes_per_pixel=0.0001,
    )
]
