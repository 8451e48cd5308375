"""What a stage sees of the store."""

from bisect import bisect_right
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np

from ..store.result import Result
from ..store.store import Store
from .units import Piece, Timeline, overlap

CACHED_READS = 64
"""Enough for the stages of one block to share every frame that they read."""


class Reader:
    """Reads for one job, which remembers its latest frames."""

    def __init__(self, store: Store) -> None:
        self.result = result = cache(store.result)

        @lru_cache(CACHED_READS)
        def frame(result_id: str, array: str, index: int) -> np.ndarray:
            values = result(result_id).read(array, [index])
            values.flags.writeable = False
            return values[0]

        self.frame = frame


class StoredClip:
    """The `Clip` of one piece. It refuses what the stage has not declared: no key covers that."""

    def __init__(
        self,
        reader: Reader,
        inputs: Mapping[str, str],
        piece: Piece,
        timeline: Timeline,
        own: Mapping[str, str] | None = None,
    ) -> None:
        self.frames, self.context, self.carried = piece.frames, piece.context, piece.carried
        self._reader = reader
        self._timeline = timeline
        self._readable = {
            **{name: (result_id, piece.carried) for name, result_id in (own or {}).items()},
            **{name: (result_id, piece.context) for name, result_id in inputs.items()},
        }

    @property
    def source_size(self) -> tuple[int, int]:
        frames, _ = self._locate("frames.image", self.context)
        return tuple(frames.attributes()["source"]["size"])

    def read(self, name: str, frame: int) -> np.ndarray:
        result, array = self._locate(name, range(frame, frame + 1))
        return self._reader.frame(result.id, array, frame)

    def stack(self, name: str, frames: range) -> np.ndarray:
        result, array = self._locate(name, frames)
        return result.read(array, frames)

    def settings_of(self, stage: str) -> dict[str, Any]:
        result, _ = self._locate(f"{stage}.", self.context)
        return result.attributes()["settings"]

    def shot(self, frame: int) -> range:
        self._locate("shots.shot", range(frame, frame + 1))
        assert self._timeline.cuts is not None
        bounds = [0, *self._timeline.cuts, self._timeline.length]
        index = bisect_right(bounds, frame)
        return overlap(range(bounds[index - 1], bounds[index]), self.context)

    def given(self) -> dict[int, np.ndarray]:
        if "given" not in self._readable:
            return {}
        frames, _ = self._locate("frames.image", self.context)
        height, width = frames.layout("image").chunk_shape[1:3]
        return {
            frame: _resize_mask(self.read("given.mask", frame), (width, height))
            for frame in self._timeline.given
            if frame in self.context
        }

    def _locate(self, name: str, frames: range) -> tuple[Result, str]:
        stage, array = name.split(".")
        if stage not in self._readable:
            raise LookupError(f"{stage} is not among the stages that this one reads")
        result_id, allowed = self._readable[stage]
        if frames[0] not in allowed or frames[-1] not in allowed:
            raise LookupError(f"{frames} of {stage} is beyond this unit's reach, {allowed}")
        return self._reader.result(result_id), array


def _resize_mask(mask: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    import cv2

    return cv2.resize(mask * np.uint8(255), size, interpolation=cv2.INTER_AREA) > 127
