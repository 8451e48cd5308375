"""The planner: from the done markers to the jobs that would fill the gaps."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter

import numpy as np

from ..store.keys import stage_of
from ..store.result import CorruptChunk
from ..store.store import Store
from .jobs import Job
from .pipeline import Pipeline
from .units import Piece, Timeline, Windows, covers, union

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
    stages: set[str]
    """The stages that it computes some of."""


class Progress:
    """How far the store has got with one pipeline, at one moment."""

    def __init__(self, pipeline: Pipeline, store: Store) -> None:
        self._steps = steps = pipeline.steps
        # The length first: it is marked last, so the markers listed after it are all there.
        length = store.result(steps["frames"].id).length()
        self.done = {name: store.result(step.id).done() for name, step in steps.items()}
        self.damage: CorruptChunk | None = None
        """What was found on reading the cuts. They count as missing, though still marked."""
        cuts = None
        if length and self.done["shots"]:
            try:
                shots = store.result(steps["shots"].id).read("shot", range(length))
                cuts = (np.flatnonzero(np.diff(shots)) + 1).tolist()
            except CorruptChunk as damage:
                self.done["shots"], self.damage = [], damage
        # The frames' size outlasts their chunks, but not the deletion of the whole result.
        self._knows_size = bool(
            self.done["frames"] or store.result(steps["frames"].id).array_names()
        )
        decoded = max((block.stop for block in self.done["frames"]), default=0)
        self.timeline = Timeline(length or decoded, length is not None, cuts, list(pipeline.given))
        self._pieces = {name: step.unit.split(self.timeline) for name, step in steps.items()}
        # By frames and not by markers, which another block size would have cut differently.
        self._covered = {name: union(done) for name, done in self.done.items()}
        self._stored = {
            (name, piece.frames)
            for name, pieces in self._pieces.items()
            for piece in pieces
            if covers(self._covered[name], piece.frames)
        }

    @property
    def fingerprint(self) -> int:
        return hash(frozenset(self._stored))

    def frames_done(self, stage: str) -> int:
        return sum(map(len, self._covered[stage]))

    def finished(self, *stages: str) -> bool:
        length = self.timeline.length
        return self.timeline.complete and all(self.frames_done(name) == length for name in stages)

    def missing(self, stages: Iterable[str]) -> list[Part]:
        return self.still_missing(
            (name, piece.frames) for name in stages for piece in self._pieces[name]
        )

    def still_missing(self, parts: Iterable[Part]) -> list[Part]:
        return [part for part in parts if part not in self._stored]

    def plan(self, goals: Iterable[Part]) -> Plan:
        """Work back from these missing parts to all that they lack."""
        needs = {part: inputs - self._stored for part, inputs in self._work_back(goals).items()}
        blocks = (frames for name, frames in needs if name == "frames" and frames)
        return Plan(
            jobs=self._bundle(needs),
            undecoded=sorted(blocks, key=lambda block: block.start),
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
                unvisited += reads[part] - self._stored
        return reads

    def _bundle(self, needs: Mapping[Part, set[Part]]) -> dict[Job, set[Job]]:
        """Parts of the same frames share a job, unless one must wait for other frames between."""
        rounds: dict[Part, int] = {}
        for part in TopologicalSorter(needs).static_order():
            name, frames = part
            if name != "frames" and frames and needs[part] <= rounds.keys():
                rounds[part] = max((rounds[n] + (n[1] != frames) for n in needs[part]), default=0)
        order = list(self._steps)
        bundles: dict[tuple[int, range], list[Part]] = defaultdict(list)
        for part in sorted(rounds, key=lambda part: (rounds[part], order.index(part[0]))):
            bundles[rounds[part], part[1]].append(part)

        job_of: dict[Part, Job] = {}
        jobs: dict[Job, set[Job]] = {}
        for parts in bundles.values():
            pieces = tuple((self._steps[part[0]], self._piece(part)) for part in parts)
            job = Job(pieces, self.timeline)
            job_of |= dict.fromkeys(parts, job)
            jobs[job] = {job_of[need] for part in parts for need in needs[part]} - {job}
        return jobs

    def _reads(self, part: Part) -> Iterator[Part]:
        name, frames = part
        if name == "frames" or not frames:
            return
        piece, step = self._piece(part), self._steps[name]
        for stage in map(stage_of, step.inputs.values()):
            if stage == "frames" and isinstance(step.unit, Windows) and not step.reads_frames:
                yield from () if self._knows_size else self._covering(stage, frames[:1])
            elif stage != "given":
                yield from self._covering(stage, piece.context)
        if "shots" in step.inputs and self.timeline.cuts is None:
            yield "shots", NOT_YET  # A job takes its cuts from the plan, so it waits for the next.
        if piece.carried:
            yield from self._covering(name, piece.carried)

    def _covering(self, stage: str, frames: range) -> list[Part]:
        first, last = self._index(stage, frames[0]), self._index(stage, frames[-1])
        if last == len(self._pieces[stage]):
            return [(stage, NOT_YET)]
        return [(stage, piece.frames) for piece in self._pieces[stage][first : last + 1]]

    def _piece(self, part: Part) -> Piece:
        return self._pieces[part[0]][self._index(part[0], part[1].start)]

    def _index(self, stage: str, frame: int) -> int:
        return bisect_right(self._pieces[stage], frame, key=lambda piece: piece.frames.stop)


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
