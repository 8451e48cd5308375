"""How far the store has got with one pipeline."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from ...store.markers import within
from ...store.result import CorruptChunk
from ...store.store import Store
from ..pipeline.shots import Home, homes_of
from ..pipeline.steps import Pipeline, Step
from ..stage_inputs import Reader, StageInputs
from ..units import Piece, Scan, Timeline, covers, ranges_of, union, without

Goals = Mapping[str, Sequence[range]]
"""The frames that are wanted of some stages, each as a `union`."""


class Progress:
    """It lists the markers once. The loop then tells it of each piece that comes or goes."""

    def __init__(self, pipeline: Pipeline, store: Store) -> None:
        self.pipeline, self.store = pipeline, store
        self.damage: list[CorruptChunk] = []
        """What has been found damaged since the markers were listed."""
        markers, steps = cache(lambda key: store.result(key).markers()), pipeline.steps
        length = markers(pipeline.frames.id).length
        # By frames and not by markers, which another block size would have cut differently.
        self.stored = {name: union(markers(step.id).pieces) for name, step in steps.items()}
        self.timeline = self._read_timeline(length)
        self.homes = homes_of(pipeline, self.timeline)
        self.temporary: dict[str, list[range]] = {}
        """By stage, the pieces that a run stored which keeps no intermediates."""
        self._damaged: dict[str, list[range]] = {}
        self._gates: dict[tuple[str, range], bool] = {}
        self._unindexed: list[tuple[Step, Home]] = []
        for name, step in steps.items():
            own, homes = markers(step.id), self.homes.get(name, [])
            # The planner sends readers on to the stage that a correcting stage only repeats.
            stored = [home.frames for home in homes if home.step.name != name]
            temporary, damaged = list(own.temporary), list(own.damaged)
            for frames, home in homes:
                if home.name == name:
                    stored += within(markers(home.id).pieces, frames)
                    temporary += within(markers(home.id).temporary, frames)
                    damaged += within(markers(home.id).damaged, frames)
            for frames, other in own.index:
                stored += within(markers(other).pieces, frames)
            self.stored[name] = union([*self.stored[name], *stored])
            self.temporary[name] = temporary
            self._damaged[name] = without(union(damaged), self.stored[name])
            self._unindexed += [(step, h) for h in homes if (h.frames, h.step.id) not in own.index]

    @classmethod
    def look(cls, pipeline: Pipeline, store: Store) -> "Progress":
        """As the constructor, but it also writes the index by which readers find each shot."""
        progress = cls(pipeline, store)
        if store.writable:
            for step in (pipeline.steps[name] for name, homes in progress.homes.items() if homes):
                store.result(step.id).describe(step.description)
            for step, home in progress._unindexed:
                store.result(step.id).add_to_index(home.frames, home.step.id)
        return progress

    @property
    def fingerprint(self) -> int:
        return hash(tuple(map(tuple, self.stored.values())))

    @property
    def is_scanned(self) -> bool:
        """Whether the decoder has made its first pass over the whole video."""
        scans = (n for n, step in self.pipeline.steps.items() if isinstance(step.unit, Scan))
        return self.timeline.complete and all(self.stored[name] for name in scans)

    @property
    def has_timeline(self) -> bool:
        """Whether the length, the idle stretches and the cuts are known."""
        return self.is_scanned and self.timeline.cuts is not None

    def goals(self, stages: Iterable[str]) -> Goals:
        """A product is wanted in all frames that it does not skip, any other stage where active."""
        video, active = [range(self.timeline.length)], self.timeline.active
        steps, products = self.pipeline.steps, self.pipeline.products
        return {n: video if n in products and not steps[n].skips_idle else active for n in stages}

    def lacking(self, goals: Goals) -> Goals:
        """What is not stored of these goals, and whatever was found damaged in any stage."""
        found = {
            name: without(union([*goals.get(name, ()), *self._damaged[name]]), stored)
            for name, stored in self.stored.items()
        }
        return {name: frames for name, frames in found.items() if frames}

    def finished(self, *stages: str) -> bool:
        length = self.timeline.length
        return self.is_scanned and all(self.frames_done(name) == length for name in stages)

    def frames_done(self, stage: str) -> int:
        """Those that are stored, and the idle ones that need not be."""
        lacking = without(self.goals([stage])[stage], self.stored[stage])
        return self.timeline.length - sum(map(len, lacking))

    def frames_stored(self, stage: str) -> int:
        left_out = self.pipeline.steps[stage].skips_idle and self.timeline.idle
        return sum(map(len, without(self.stored[stage], left_out or ())))

    def has(self, stage: str, frames: range) -> bool:
        return bool(frames) and covers(self.stored[stage], frames)

    def is_open(self, array: str, frames: range) -> bool | None:
        """A `Gate`'s value in one of its stage's pieces. None if that is not stored."""
        stage, _, name = array.partition(".")
        if not self.has(stage, frames):
            return None
        if (array, frames) not in self._gates:
            result = self.store.result(self.pipeline.steps[stage].id)
            try:
                self._gates[array, frames] = bool(result.read(name, frames[:1])[0])
            except CorruptChunk:
                return True  # The job that reads it reports it.
        return self._gates[array, frames]

    def home(self, stage: str, frame: int) -> Step:
        """The step whose result stores this frame of a stage."""
        homes = self.homes.get(stage, [])
        index = bisect_right(homes, frame, key=lambda home: home.frames.stop)
        is_elsewhere = index < len(homes) and frame in homes[index].frames
        return homes[index].step if is_elsewhere else self.pipeline.steps[stage]

    def result_ids(self, stages: Iterable[str]) -> set[str]:
        """Those of these stages, and of the other results that store their shots."""
        homes = (home.step for n in stages for home in self.homes.get(n, ()) if home.step.name == n)
        return {step.id for step in [*homes, *(self.pipeline.steps[name] for name in stages)]}

    def add(self, stage: str, frames: range, *, temporary: bool) -> None:
        self.stored[stage] = union([*self.stored[stage], frames])
        self._damaged[stage] = without(self._damaged[stage], [frames])
        if temporary:
            self.temporary[stage].append(frames)

    def remove(self, stage: str, pieces: Sequence[range]) -> None:
        self.stored[stage] = without(self.stored[stage], union(pieces))
        gone = set(pieces)
        self.temporary[stage] = [piece for piece in self.temporary[stage] if piece not in gone]

    def list_frames_again(self) -> bool:
        """Take in what a running decoder has stored. Returns whether that is anything."""
        step = self.pipeline.frames
        markers, before = self.store.result(step.id).markers(), self.stored[step.name]
        self.stored[step.name] = stored = union(markers.pieces)
        self.temporary[step.name] = markers.temporary
        self._damaged[step.name] = without(self._damaged[step.name], stored)
        if stored and not self.timeline.complete:
            self.timeline = replace(self.timeline, length=stored[-1].stop)
        return stored != before

    def _read_timeline(self, length: int | None) -> Timeline:
        giving = {step.timeline: step for step in self.pipeline.steps.values()}
        cuts, idle = None, None if "idle" in giving else []
        if (shots := self._read(giving["cuts"], "shot", length)) is not None:
            cuts = (np.flatnonzero(np.diff(shots)) + 1).tolist()
        if idle is None and (flags := self._read(giving["idle"], "idle", length)) is not None:
            idle = ranges_of(flags)
        decoded = max((each.stop for each in self.stored[self.pipeline.frames.name]), default=0)
        return Timeline(length or decoded, bool(length), cuts, list(self.pipeline.given), idle)

    def _read(self, step: Step, array: str, length: int | None) -> np.ndarray | None:
        """All of one array, if its stage is done. If it is damaged, it counts as missing."""
        if not (length and self.stored[step.name]):
            return None
        try:
            return self.store.result(step.id).read(array, range(length))
        except CorruptChunk as damage:
            self.stored[step.name] = []
            self.damage.append(damage)
            return None


def read_whole(pipeline: Pipeline, store: Store) -> StageInputs:
    """What reads any stored stage in any frame."""
    timeline = Progress(pipeline, store).timeline
    video = range(timeline.length)
    return StageInputs(Reader(store), pipeline.ids, Piece(video, video), timeline)
