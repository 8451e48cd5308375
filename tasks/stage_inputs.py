"""What a stage may read."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from ..configs.corrections import Correction
from ..media.area import Box
from ..store.result import Result
from ..store.store import Store
from .units import FlowOrigin, Piece, Timeline, overlap, touches

CACHED_READS = 64
"""Enough for the stages of one block to share every frame that they read."""


class Reader:
    """Reads for one job, which remembers its latest frames."""

    def __init__(self, store: Store, unstored: Result | None = None) -> None:
        """`unstored` stands in for the stored result of the same id."""

        @cache
        def result(result_id: str) -> Result:
            return unstored if unstored and unstored.id == result_id else store.result(result_id)

        @lru_cache(CACHED_READS)
        def frame(result_id: str, array: str, index: int) -> np.ndarray:
            values = result(result_id).read(array, [index])
            values.flags.writeable = False
            return values[0]

        self.result, self.frame = result, frame
        self.arrays = cache(lambda result_id: result(result_id).attributes()["arrays"])


class StageInputs:
    """Some frames of the stages that a stage declares. It refuses all else: no key covers that."""

    def __init__(
        self,
        reader: Reader,
        ids: Mapping[str, str],
        piece: Piece,
        timeline: Timeline,
        own: Mapping[str, str] | None = None,
        corrections: Sequence[Correction] = (),
    ) -> None:
        self.frames = piece.frames
        """The frames to compute."""
        self.context = piece.context
        """The frames that may be read: those to compute, and the unit's reach around them."""
        self.carried = piece.carried
        """Frames that a chained window has solved already, to read and continue."""
        self.gap = piece.gap
        """Frames over which to measure motion. More than 1 in slow motion, if the unit asks."""
        self.flow_origin: FlowOrigin = piece.flow_origin
        """What a flow across several frames must be made like."""
        self._reader, self._timeline, self._declared = reader, timeline, list(ids)
        self._corrections = corrections
        self._readable = {
            **{name: (result_id, piece.carried) for name, result_id in (own or {}).items()},
            **{name: (result_id, piece.context) for name, result_id in ids.items()},
        }

    @property
    def source_size(self) -> tuple[int, int]:
        """The source's own width and height."""
        return tuple(self._result("frames").attributes()["source"]["size"])

    @property
    def source_box(self) -> Box:
        """The part of the source that the frames show: without bars, and cropped to the `area`."""
        return source_box(self._result("frames").attributes())

    @cached_property
    def area(self) -> np.ndarray:
        """(y, x) bool at working size: False where `--roi` and `--ignore` leave the picture out.

        There the frames and the flow only continue their surroundings, and masks are erased.
        """
        frames = self._result("frames")
        if "area" in frames.attributes()["arrays"]:
            return self.read("frames.area", self.frames.start) > 0
        return np.ones(frames.layout("image").chunk_shape[1:3], bool)

    def read(self, name: str, frame: int) -> np.ndarray:
        """One frame of an array named like "flow.forward". Read-only."""
        stage, _, array = name.partition(".")
        return self._reader.frame(self._result(stage, range(frame, frame + 1)).id, array, frame)

    def stack(self, name: str, frames: range) -> np.ndarray:
        """Several frames of an array, along a new first axis."""
        stage, _, array = name.partition(".")
        return self._result(stage, frames).read(array, frames)

    def settings_of(self, stage: str) -> dict[str, Any]:
        """The settings with which one of the stages that it reads was computed."""
        return self._result(stage).attributes()["settings"]

    def class_names(self, stage: str) -> dict[int, str]:
        """What the numbers in the `category` of one of the stages that it reads stand for."""
        names = self._result(stage).attributes().get("class_names", {})
        return {int(number): name for number, name in names.items()}

    def shot(self, frame: int) -> range:
        """The frames of the context that no cut parts from this one. Needs "shots"."""
        self._result("shots", range(frame, frame + 1))
        return overlap(self._whole_shot(frame), self.context)

    def has(self, name: str) -> bool:
        """Whether a stage that it reads writes an array, named as for `read`."""
        stage, _, array = name.partition(".")
        return stage in self._readable and array in self._reader.arrays(self._result(stage).id)

    def corrections(self, frame: int | None = None) -> list[Correction]:
        """Those that it or an earlier stage takes, in order: all, or those of a frame's shot."""
        if frame is None or not self._corrections:
            return list(self._corrections)
        shot = self._whole_shot(frame)
        return [each for each in self._corrections if each.frame in shot]

    def is_idle(self, frame: int) -> bool:
        """Whether the stage skips this frame. Only a unit that spans idle stretches meets any."""
        idle = self._timeline.idle if "idle" in self._readable else None
        return touches(idle or (), range(frame, frame + 1))

    def changed_box(self, frames: Sequence[int]) -> np.ndarray:
        """At working size, the box outside which these frames show only the empty scene."""
        height, width = self.area.shape
        # Jobs run during the scan only up to the first idle frame, where the box is still whole.
        if "idle" not in self._readable or self._timeline.idle is None:
            return np.array([[0, 0], [width, height]])
        corners = np.array([self.read("idle.box", frame) for frame in frames]).reshape(-1, 2, 2)
        corners = corners[corners[:, 1].any(axis=1)] * (width, height)
        if not len(corners):
            return np.zeros((2, 2), int)
        first, last = np.floor(corners.min(axis=(0, 1))), np.ceil(corners.max(axis=(0, 1)))
        return np.array([first, last], int)

    def given(self) -> dict[int, np.ndarray]:
        """The user's masks in the context by frame, boolean, at working size. Needs "given"."""
        if "given" not in self._readable:
            return {}
        height, width = self._result("frames").layout("image").chunk_shape[1:3]
        box = self.source_box.slices
        return {
            frame: _resize_mask(self.read("given.mask", frame)[box], (width, height))
            for frame in self._timeline.given
            if frame in self.context
        }

    def _whole_shot(self, frame: int) -> range:
        assert self._timeline.cuts is not None
        bounds = [0, *self._timeline.cuts, self._timeline.length]
        index = bisect_right(bounds, frame)
        return range(bounds[index - 1], bounds[index])

    def _result(self, stage: str, frames: range = range(0)) -> Result:
        if stage not in self._readable:
            raise LookupError(
                f"{stage} is not among the stages that this one reads: {', '.join(self._declared)}."
            )
        result_id, allowed = self._readable[stage]
        if frames and (frames[0] not in allowed or frames[-1] not in allowed):
            raise LookupError(
                f"This stage reads {frames} of {stage}, but its `unit` only reaches {allowed}."
            )
        return self._reader.result(result_id)


def source_box(frames: Mapping[str, Any]) -> Box:
    """From the attributes of stored frames."""
    return Box(*frames["source"].get("box", (0, 0, *frames["source"]["size"])))


def _resize_mask(mask: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    import cv2

    return cv2.resize(mask * np.uint8(255), size, interpolation=cv2.INTER_AREA) > 127
