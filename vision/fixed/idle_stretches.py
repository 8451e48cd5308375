"""A whole video's idle stretches, from what a `Watcher` finds in each of its shots."""

from collections.abc import Callable, Iterable, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from ..common.shots import ChangeMeter
from .idle import Watcher
from .verifying import Verifier

_MARGIN = 3
"""Frames around any activity that count as active, for an object's first and last sliver."""

_TRUSTED_AFTER = 64
"""Frames in a row that must match the scene, before it is used to say where things are."""


class Activity(NamedTuple):
    """Each table has a row for each frame."""

    idle: np.ndarray
    boxes: np.ndarray
    """Around what may differ from the scene, as shares of the frame's width and height."""
    changes: np.ndarray
    """Since the frame before, as a `ChangeMeter` measures them. 0 where nothing is active."""


class IdleFinder:
    """Takes a video's blocks in order. A frame that it has once found active stays so.

    Idle stretches are whole blocks of `block` frames. The analysis of an active stretch reads
    `reach` frames around it. Without `skip`, all is active. `Watcher` has the other settings.
    """

    def __init__(
        self,
        new_verifier: Callable[[], Verifier],
        *,
        block: int,
        reach: int,
        skip: bool,
        contrast: float,
        rest: int,
    ) -> None:
        self._block, self._reach, self._skip = block, reach, skip
        self._new_watcher = lambda first, start: Watcher(
            first, start, new_verifier(), contrast=contrast, rest=rest, margin=_MARGIN
        )
        self._watcher: Watcher | None = None
        self._active_blocks: set[int] = set()
        self._meter = ChangeMeter()
        self._boxes: list[np.ndarray] = []
        self._calm_frames = 0

    def add(self, images: Sequence[np.ndarray]) -> None:
        """The next block, as small (y, x, 3) uint8 RGB frames."""
        frames = range(len(self._meter.changes), len(self._meter.changes) + len(images))
        if self._skip:
            self._watcher = self._watcher or self._new_watcher(images[0], frames.start)
        found = self._watcher.watch(images) if self._watcher else [frames]
        self._boxes.append(self._locate(images, is_active=bool(found)))
        if not found:
            self._meter.skip(len(frames), images[-1])
        elif self._meter.add(images) and self._watcher:
            found += self._watcher.finish()
            self._watcher = self._new_watcher(images[-1], frames.stop)
            self._calm_frames = 0
        self._mark(found)

    def is_active(self, frames: range) -> bool:
        """Whether any of these frames is known by now not to be idle."""
        return not self._active_blocks.isdisjoint(self._blocks_of(frames))

    def finish(self) -> Activity:
        self._mark(self._watcher.finish() if self._watcher else [])
        length = len(self._meter.changes)
        # So that every stage has arrays, a video in which nothing happens has one block analysed.
        idle = ~np.isin(np.arange(length) // self._block, list(self._active_blocks) or [0])
        for start, stop in np.flatnonzero(np.diff(idle, prepend=0, append=0)).reshape(-1, 2):
            # Skip a stretch only if it is longer than what its neighbours read of it.
            active_sides = int(start > 0) + int(stop < length)
            idle[start:stop] = stop - start > self._reach * active_sides
        return Activity(idle, np.concatenate(self._boxes), np.array(self._meter.changes))

    def _locate(self, images: Sequence[np.ndarray], *, is_active: bool) -> np.ndarray:
        if not self._watcher or self._calm_frames < _TRUSTED_AFTER:
            self._calm_frames = 0 if is_active else self._calm_frames + len(images)
            return np.tile([[0, 0], [1, 1]], (len(images), 1, 1))
        if not is_active:
            return np.zeros((len(images), 2, 2))
        return np.array([self._watcher.locate(each) for each in images]) / images[0].shape[1::-1]

    def _mark(self, found: Iterable[range]) -> None:
        self._active_blocks.update(*map(self._blocks_of, found))

    def _blocks_of(self, frames: range) -> range:
        return range(max(0, frames.start // self._block), ceil(frames.stop / self._block))
