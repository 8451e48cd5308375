"""Idle stretches: those in which a fixed camera shows only the empty scene."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import sqrt
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from ....store.schema import Array
from ....vision import common, fixed
from ...stage import Entry, Outputs, Stage, StageSettings
from ...stage_inputs import StageInputs
from ...units import BLOCK, Scan, WholeVideo, covers, touches, union, without
from .frames import SHORTEST_SIDE, SHOTS, Shots, numbered_shots

if TYPE_CHECKING:
    from ....media.analysed import AnalysedFrame

REACH = 2 * BLOCK
"""Frames around an active stretch that the analysis of it reads. No shorter stretch is idle."""

_MARGIN = 3
"""Frames around any activity that count as active, for an object's first and last sliver."""

_TRUSTED_AFTER = 4 * REACH
"""Frames in a row that must match the scene, before it is used to say where things are."""

_WHOLE = (0, 0, 1, 1)


class Idle(StageSettings):
    """The stretches that show only the empty scene. Their masks are empty, and cost nothing."""

    skip: bool = True
    """Skip the frames that show only the empty scene. If not, every frame is analysed."""

    pixels: int = Field(default=320 * 180, ge=32 * 32, le=1920 * 1080)
    """The size at which frames are looked at, as width times height."""

    contrast: float = Field(default=7, ge=1, le=100)
    """The least difference from the scene that counts, in grey levels on top of the noise."""

    rest: int = Field(default=4000, ge=100, le=10**7)
    """Frames for which an object at rest keeps the footage from being idle."""


class IdleFinder:
    """Takes a video's blocks in order. A frame that it has once found active stays so."""

    def __init__(self, settings: Idle, size: tuple[int, int]) -> None:
        factor = min(1, sqrt(settings.pixels / (size[0] * size[1])))
        width, height = (max(SHORTEST_SIDE, round(side * factor)) for side in size)
        self.size = width, height
        """That of the thumbnails that it takes."""
        self.active: list[range] = []
        """A `union` of whole blocks, which may reach beyond the frames seen."""
        self._settings = settings
        self._changes: list[float] = []
        self._times: list[float] = []
        self._boxes: list[np.ndarray] = []
        self._calm_frames = 0
        self._watcher: fixed.idle.Watcher | None = None
        self._last: list[np.ndarray] = []

    def add(self, thumbnails: Sequence[np.ndarray], times: Sequence[float]) -> None:
        frames = range(len(self._times), len(self._times) + len(times))
        if self._settings.skip:
            self._watcher = self._watcher or self._new_watcher(thumbnails[0], frames.start)
        found = self._watcher.watch(thumbnails) if self._watcher else [frames]
        self._boxes.append(self._locate(thumbnails, is_active=bool(found)))
        changes = np.zeros(len(frames))
        if found:
            changes = common.shots.frame_changes([*self._last, *thumbnails])[-len(frames) :]
            if self._watcher and changes.max() > common.shots.UNLIKE:
                found += self._watcher.finish()
                self._watcher = self._new_watcher(thumbnails[-1], frames.stop)
                self._calm_frames = 0
            self._mark(found)
        self._changes += changes.tolist()
        self._times += times
        self._last = [thumbnails[-1]]

    def entries(self) -> Iterator[Entry]:
        """The stage's output, once all blocks are added."""
        self._mark(self._watcher.finish() if self._watcher else [])
        video = range(len(self._times))
        # So that every stage has arrays, a video in which nothing happens has one block analysed.
        idle = [
            stretch
            for stretch in without([video], self.active or [range(BLOCK)])
            if len(stretch) > REACH * ((stretch.start > 0) + (stretch.stop < video.stop))
        ]
        for frame, box in enumerate(np.concatenate(self._boxes)):
            yield {
                "idle": covers(idle, range(frame, frame + 1)),
                "box": box,
                "change": self._changes[frame],
                "time": self._times[frame],
            }

    def _locate(self, thumbnails: Sequence[np.ndarray], *, is_active: bool) -> np.ndarray:
        if not self._watcher or self._calm_frames < _TRUSTED_AFTER:
            self._calm_frames = 0 if is_active else self._calm_frames + len(thumbnails)
            return np.tile(_WHOLE, (len(thumbnails), 1))
        boxes = np.zeros((len(thumbnails), 2, 2))
        if is_active:
            boxes = np.array([self._watcher.locate(each) for each in thumbnails]) / self.size
        return boxes.reshape(-1, 4)

    def _new_watcher(self, first: np.ndarray, start: int) -> "fixed.idle.Watcher":
        options = self._settings.model_dump(include={"contrast", "rest"})
        return fixed.idle.Watcher(first, start, margin=_MARGIN, **options)

    def _mark(self, found: Sequence[range]) -> None:
        blocks = (range(max(0, r.start - r.start % BLOCK), r.stop + -r.stop % BLOCK) for r in found)
        self.active = union([*self.active, *blocks])


class _IdleScanner:
    def __init__(self, settings: Idle, size: tuple[int, int]) -> None:
        self._finder = IdleFinder(settings, size)

    def add(self, block: Sequence["AnalysedFrame"]) -> None:
        thumbnails = [frame.thumbnail(self._finder.size) for frame in block]
        self._finder.add(thumbnails, [frame.time for frame in block])

    def is_active(self, frames: range) -> bool:
        return touches(self._finder.active, frames)

    def entries(self) -> Iterator[Entry]:
        return self._finder.entries()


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
        version=2,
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
        bytes_per_pixel=0.0001,
    )
]
