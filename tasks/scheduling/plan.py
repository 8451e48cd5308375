"""The planner: from the done markers to the jobs that would fill the gaps."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter

import numpy as np

from ...store.result import CorruptChunk
from ...store.store import Store
from ..pipeline.steps import Pipeline
from ..units import Piece, Timeline, WholeVideo, Windows, covers, touches, union, without
from .jobs import Job

Part = tuple[str, range]
"""A stage, and the frames of one of its pieces."""

NOT_YET = range(0)
"""Stands for frames that a stage cannot split into pieces until more of the video is known."""


@dataclass(frozen=True)
class Plan:
    jobs: dict[Job, set[Job]]
    """What can be computed from what is stored, each job with the jobs that it waits for."""
    undecoded: list[range]
    """The blocks of frames that the rest waits for."""
    samples: list[Job]
    """The jobs in idle blocks that the rest waits for. They run where the video is decoded."""
    stages: set[str]
    """The stages that it computes some of."""


class Progress:
    """How far the store has got with one pipeline, at one moment."""

    def __init__(self, pipeline: Pipeline, store: Store) -> None:
        self._pipeline, self._store, self._steps = pipeline, store, (steps := pipeline.steps)
        # The length first: it is marked last, so the markers listed after it are all there.
        length = store.result(steps["frames"].id).length()
        self.done = {name: store.result(step.id).done() for name, step in steps.items()}
        self.damage: list[CorruptChunk] = []
        """What was found on reading the cuts and the idle frames. They count as missing."""
        shots, flags = self._read("shots", "shot", length), self._read("idle", "idle", length)
        cuts = None if shots is None else (np.flatnonzero(np.diff(shots)) + 1).tolist()
        idle = None if "idle" in steps else []
        if flags is not None:
            edges = np.flatnonzero(np.diff(flags, prepend=0, append=0)).reshape(-1, 2)
            idle = [range(*pair) for pair in edges.tolist()]
        decoded = max((block.stop for block in self.done["frames"]), default=0)
        self.timeline = Timeline(
            length or decoded, length is not None, cuts, list(pipeline.given), idle
        )
        # By frames and not by markers, which another block size would have cut differently.
        self._covered = {name: union(done) for name, done in self.done.items()}
        self._split: dict[object, list[Piece]] = {}
        self._wanted_frames: dict[str, list[range]] = {}
        self._known_shapes: dict[str, bool] = {}

    @property
    def fingerprint(self) -> int:
        return hash(tuple(map(tuple, self._covered.values())))

    @property
    def is_scanned(self) -> bool:
        """Whether the length and the idle stretches are known."""
        return self.timeline.complete and self.timeline.idle is not None

    def frames_done(self, stage: str) -> int:
        """Those that are stored, and the idle ones that need not be."""
        lacking = without(self._wanted(stage), self._covered[stage])
        return self.timeline.length - sum(map(len, lacking))

    def frames_stored(self, stage: str) -> int:
        left_out = self._steps[stage].skips_idle and self.timeline.idle
        return sum(map(len, without(self._covered[stage], left_out or ())))

    def finished(self, *stages: str) -> bool:
        length = self.timeline.length
        return self.is_scanned and all(self.frames_done(name) == length for name in stages)

    def missing(self, stages: Iterable[str]) -> list[Part]:
        return self.still_missing(
            (name, piece.frames)
            for name in stages
            for lacking in [without(self._wanted(name), self._covered[name])]
            for piece in (self._pieces(name) if lacking else ())
            if touches(lacking, piece.frames)
        )

    def missing_within(self, stages: Iterable[str], frames: range) -> list[Part]:
        return self.still_missing(part for name in stages for part in self._covering(name, frames))

    def still_missing(self, parts: Iterable[Part]) -> list[Part]:
        return [part for part in parts if not self._is_stored(part)]

    def plan(self, goals: Iterable[Part]) -> Plan:
        """Work back from these missing parts to all that they lack."""
        reads = self._work_back(goals)
        needs = {part: set(self.still_missing(inputs)) for part, inputs in reads.items()}
        blocks = (frames for name, frames in needs if name == "frames" and frames)
        return Plan(
            jobs=self._bundle(needs),
            undecoded=sorted(blocks, key=lambda block: block.start),
            samples=[self._job([part]) for part in needs if self._is_sample(part)],
            stages={name for name, _ in needs},
        )

    def involved(self, goals: Iterable[Part]) -> set[Part]:
        """The parts that a plan for these goals computes or reads."""
        reads = self._work_back(goals)
        return set(reads).union(*reads.values())

    def next_windows(self, goals: Iterable[Part]) -> list[Part]:
        """The windows that these goals lack and that wait for no other window, earliest first."""
        reads, order = self._work_back(goals), list(self._steps)
        windows = {part for part in reads if isinstance(self._steps[part[0]].unit, Windows)}
        waiting: set[Part] = set()
        for part in TopologicalSorter(reads).static_order():
            if any(each in windows or each in waiting for each in reads.get(part, ())):
                waiting.add(part)
        return sorted(windows - waiting, key=lambda part: (part[1].start, order.index(part[0])))

    def inputs(self, part: Part) -> set[Part]:
        return set(self._reads(part))

    def context(self, part: Part) -> range:
        return self._piece(part).context

    def _work_back(self, goals: Iterable[Part]) -> dict[Part, set[Part]]:
        """Each part that must be computed, with those that it reads."""
        reads: dict[Part, set[Part]] = {}
        unvisited = list(goals)
        while unvisited:
            if (part := unvisited.pop()) not in reads:
                reads[part] = set(self._reads(part))
                unvisited += self.still_missing(reads[part])
        return reads

    def _bundle(self, needs: Mapping[Part, set[Part]]) -> dict[Job, set[Job]]:
        """Parts of the same frames share a job, unless one must wait for other frames between."""
        rounds: dict[Part, int] = {}
        for part in TopologicalSorter(needs).static_order():
            name, frames = part
            is_decoded = name in ("frames", "idle") or self._is_sample(part)
            if not is_decoded and frames and needs[part] <= rounds.keys():
                rounds[part] = max((rounds[n] + (n[1] != frames) for n in needs[part]), default=0)
        order = list(self._steps)
        bundles: dict[tuple[int, range], list[Part]] = defaultdict(list)
        for part in sorted(rounds, key=lambda part: (rounds[part], order.index(part[0]))):
            bundles[rounds[part], part[1]].append(part)

        job_of: dict[Part, Job] = {}
        jobs: dict[Job, set[Job]] = {}
        for parts in bundles.values():
            job = self._job(parts)
            job_of |= dict.fromkeys(parts, job)
            jobs[job] = {job_of[need] for part in parts for need in needs[part]} - {job}
        return jobs

    def _job(self, parts: Iterable[Part]) -> Job:
        return Job(
            tuple((self._steps[part[0]], self._piece(part)) for part in parts), self.timeline
        )

    def _reads(self, part: Part) -> Iterator[Part]:
        name, frames = part
        if name in ("frames", "idle") or not frames or self._is_sample(part):
            return
        piece, step = self._piece(part), self._steps[name]
        context = [piece.context]
        if step.skips_idle:
            readable = self.timeline.sampled(step.idle_stride) if step.idle_stride else self._active
            context = without(context, without(context, readable))
        for stage in step.read_stages:
            parts = [part for each in context for part in self._covering(stage, each)]
            yield from parts or self._for_shapes(stage)
        if "frames" not in step.read_stages and not isinstance(step.unit, WholeVideo):
            yield from self._for_shapes("frames", context[0].start)
        if "shots" in step.inputs and self.timeline.cuts is None:
            yield "shots", NOT_YET  # A job takes its cuts from the plan, so it waits for the next.
        if piece.carried:
            yield from self._covering(name, piece.carried)

    def _for_shapes(self, stage: str, frame: int = 0) -> list[Part]:
        """A piece from this frame on, unless the arrays' shapes are known. Those outlast chunks."""
        if stage not in self._known_shapes:
            step = self._steps[stage]
            self._known_shapes[stage] = bool(self.done[stage]) or step.writes.keys() <= set(
                self._store.result(step.id).array_names()
            )
        if self._known_shapes[stage]:
            return []
        return [(stage, self._pieces(stage)[self._index(stage, frame)].frames)]

    def _covering(self, stage: str, frames: range) -> list[Part]:
        pieces = self._pieces(stage)
        first, last = self._index(stage, frames[0]), self._index(stage, frames[-1])
        # Once a stage that skips idle frames has pieces, it has them all.
        if last == len(pieces) and not (pieces and self._steps[stage].skips_idle):
            return [(stage, NOT_YET)]
        found = (piece.frames for piece in pieces[first : last + 1])
        return [(stage, each) for each in found if each.start < frames.stop]

    def _is_stored(self, part: Part) -> bool:
        name, frames = part
        return bool(frames) and covers(self._covered[name], frames)

    def _is_sample(self, part: Part) -> bool:
        return part[0] in self._pipeline.samplers and touches(self.timeline.idle or (), part[1])

    def _wanted(self, stage: str) -> list[range]:
        """The frames that a stage has when it is finished."""
        if stage not in self._wanted_frames:
            stride = self._pipeline.on_demand.get(stage)
            if stride is None and not self._steps[stage].skips_idle:
                self._wanted_frames[stage] = [range(self.timeline.length)]
            else:
                self._wanted_frames[stage] = (
                    self.timeline.sampled(stride) if stride else self._active
                )
        return self._wanted_frames[stage]

    @cached_property
    def _active(self) -> list[range]:
        return self.timeline.active

    def _pieces(self, stage: str) -> list[Piece]:
        step = self._steps[stage]
        if (kind := (step.unit, step.skips_idle)) not in self._split:
            self._split[kind] = step.split(self.timeline)
        return self._split[kind]

    def _piece(self, part: Part) -> Piece:
        return self._pieces(part[0])[self._index(part[0], part[1].start)]

    def _index(self, stage: str, frame: int) -> int:
        return bisect_right(self._pieces(stage), frame, key=lambda piece: piece.frames.stop)

    def _read(self, stage: str, array: str, length: int | None) -> np.ndarray | None:
        """All of one array, if its stage is done."""
        if not (length and self.done.get(stage)):
            return None
        try:
            return self._store.result(self._steps[stage].id).read(array, range(length))
        except CorruptChunk as damage:
            self.done[stage] = []
            self.damage.append(damage)
            return None


def wanted_stages(pipeline: Pipeline, store: Store, progress: Progress) -> list[str]:
    """All stages, but for intermediates that were deleted after the masks were finished."""
    if progress.finished(*pipeline.steps) or not progress.finished(*pipeline.exported):
        return list(pipeline.steps)
    products = pipeline.products
    return [
        name
        for name, step in pipeline.steps.items()
        if name in products or store.result(step.id).array_names()
    ]


def starting_before(stop: int, parts: list[Part]) -> list[Part]:
    return [part for part in parts if part[1].start < stop]
