"""The planner: from some goals and what is stored, to the jobs that would fill the gaps."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from itertools import chain, takewhile

from ..pipeline.steps import Step
from ..stage import Gate
from ..units import Piece, Scan, WholeVideo, Windows, inside, overlap, union, without
from .jobs import Job, Target
from .progress import Goals, Progress

Part = tuple[str, range]
"""A stage, and the frames of one of its pieces."""

NOT_YET = range(0)
"""Stands for frames that a stage cannot split into pieces until more of the video is known."""


@dataclass(frozen=True)
class Plan:
    jobs: dict[Job, set[Job]]
    """What can be computed from what is stored, each job with the jobs that it waits for."""
    undecoded: list[range]
    """The blocks of frames that the rest waits for, in order."""
    fed: list[Job]
    """The jobs of `decoded` stages whose frames are not stored. The decoder runs them."""


class Planner:
    """For one timeline. It follows its `Progress` as pieces come and go."""

    def __init__(self, progress: Progress, temporary: Collection[str] = ()) -> None:
        """The jobs mark their pieces of the `temporary` stages as such."""
        self.progress, self._temporary = progress, temporary
        self._steps, self._timeline = progress.pipeline.steps, progress.timeline
        self._root = progress.pipeline.frames.name
        timeline = self._timeline
        self._readable = cache(lambda n: timeline.sampled(n) if n else timeline.active)
        self._split: dict[object, list[Piece]] = {}
        self._known_shapes: set[str] = set()

    def missing(self, goals: Goals) -> list[Part]:
        return list(chain(*self._missing_by_stage(self.progress.lacking(goals))))

    def next_parts(self, goals: Goals, ahead: int) -> list[Part]:
        """The missing parts that end within so many missing frames of the one that ends first."""
        lacking = self.progress.lacking(goals)
        firsts = filter(None, (next(parts, None) for parts in self._missing_by_stage(lacking)))
        limit = min((frames.stop for _, frames in firsts), default=0)
        for frames in without(union(chain(*lacking.values())), [range(limit)]):
            if ahead > 0:
                limit, ahead = frames[:ahead].stop, ahead - len(frames)
        return [
            part
            for parts in self._missing_by_stage(lacking)
            for part in takewhile(lambda part: part[1].stop <= limit, parts)
        ]

    def still_missing(self, parts: Iterable[Part]) -> list[Part]:
        return [part for part in parts if not self.progress.has(*part)]

    def needed(self, goals: Goals) -> Goals:
        """All that may have to be computed for these goals, in any stage."""
        found = defaultdict(list)
        for name, frames in self._work_back(self.missing(goals), assume_open=True):
            found[name].append(frames)
        return {name: union(frames) for name, frames in found.items()}

    def first_reads(self, goals: Goals) -> dict[str, int]:
        """By stage, a frame before which the work for these goals reads and computes nothing.

        It looks at one piece of each stage, since a later piece never has an earlier context.
        """
        first = {name: frames[0].start for name, frames in self.progress.lacking(goals).items()}

        def lower(name: str, frame: int) -> None:
            first[name] = min(first.get(name, frame), frame)

        for name, step in reversed(list(self._steps.items())):
            if name not in first or step.decoded:
                continue
            if step.corrects and self.progress.homes.get(name):
                lower(step.corrects, first[name])
            rest = without([range(first[name], self._timeline.length)], self.progress.stored[name])
            if part := next(self._missing_in(name, rest), None):
                piece = self._piece(part)
                for read in step.reads:
                    lower(read, piece.context.start)
                if isinstance(step.unit, Windows) and step.unit.chain:
                    lower(name, min(piece.context.start, (piece.carried or piece.context).start))
        return first

    def plan(self, parts: Iterable[Part]) -> Plan:
        """Work back from these missing parts to all that they lack."""
        needs = self._work_back(parts)
        blocks = (frames for name, frames in needs if name == self._root and frames)
        return Plan(
            jobs=self._bundle(needs),
            undecoded=sorted(blocks, key=lambda block: block.start),
            fed=[self._job([part]) for part in needs if self._is_fed(part)],
        )

    def _missing_by_stage(self, lacking: Goals) -> list[Iterator[Part]]:
        return [self._missing_in(name, frames) for name, frames in lacking.items()]

    def _missing_in(self, stage: str, lacking: Sequence[range]) -> Iterator[Part]:
        """Lazily and in order, the pieces that hold any of these unstored frames."""
        latest = None
        for piece in (piece for frames in lacking for piece in self._touching(stage, frames)):
            if piece != latest:
                yield stage, (latest := piece)

    def _work_back(
        self, parts: Iterable[Part], *, assume_open: bool = False
    ) -> dict[Part, set[Part]]:
        """Each part that must be computed, with the missing ones that it reads.

        Without `assume_open`, what lies behind a gate that is not stored is left to a later plan.
        """
        needs: dict[Part, set[Part]] = {}
        unvisited = list(parts)
        while unvisited:
            if (part := unvisited.pop()) not in needs:
                needs[part] = set(self.still_missing(self._reads(part, assume_open)))
                unvisited += needs[part]
        return needs

    def _bundle(self, needs: Mapping[Part, set[Part]]) -> dict[Job, set[Job]]:
        """Parts of the same frames share a job, unless one must wait for other frames between."""
        rounds: dict[Part, int] = {}
        for part in TopologicalSorter(needs).static_order():
            frames = part[1]
            if frames and not self._is_decoders(part) and needs[part] <= rounds.keys():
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

    def _job(self, parts: Sequence[Part]) -> Job:
        targets = {
            name: Target.of(self.progress.home(name, frames.start), name in self._temporary)
            for name, frames in parts
        }
        pieces = tuple((self._steps[part[0]], self._piece(part)) for part in parts)
        return Job(pieces, self._timeline, targets)

    def _is_decoders(self, part: Part) -> bool:
        is_scan = isinstance(self._steps[part[0]].unit, Scan)
        return part[0] == self._root or is_scan or self._is_fed(part)

    def _is_fed(self, part: Part) -> bool:
        step, frames = self._steps[part[0]], part[1]
        is_block = bool(step.reads and frames) and not isinstance(step.unit, Scan)
        return step.decoded and is_block and not self.progress.has(self._root, frames)

    def _reads(self, part: Part, assume_open: bool) -> Iterator[Part]:
        name, frames = part
        if not frames or self._is_decoders(part):
            return
        piece, step = self._piece(part), self._steps[name]
        context = [piece.context]
        if step.skips_idle:
            context = inside(context, self._readable(step.idle_stride))
        behind_gate = []
        if step.gate:
            gates = self._gates(step.gate, context)
            behind_gate = [
                each for each, is_open in gates if is_open or (is_open is None and assume_open)
            ]
            if any(is_open is None for _, is_open in gates):
                yield name, NOT_YET
        for read in map(self._steps.__getitem__, step.reads):
            if step.gate and read.name in step.gate.reads:
                yield from (part for each in behind_gate for part in self._covering(read, each))
                continue
            parts = [part for each in context for part in self._covering(read, each)]
            yield from parts or self._for_shapes(read.name)
            if read.timeline == "cuts" and self._timeline.cuts is None:
                yield read.name, NOT_YET  # A job takes its cuts from the plan.
        if self._root not in step.reads and not isinstance(step.unit, WholeVideo):
            yield from self._for_shapes(self._root, context[0].start)
        if piece.carried:
            yield from self._covering(step, piece.carried)

    def _gates(self, gate: Gate, context: Sequence[range]) -> list[tuple[range, bool | None]]:
        """The parts of a context, each with what `Progress.is_open` says of it."""
        return [
            (overlap(piece, frames), self.progress.is_open(gate.array, piece))
            for frames in context
            for piece in self._touching(gate.stage, frames)
        ]

    def _for_shapes(self, stage: str, frame: int = 0) -> list[Part]:
        """One piece to compute, so that the stage's shapes are known. None if they are stored."""
        step = self._steps[stage]
        if stage in self._known_shapes or (
            self.progress.stored[stage]
            or step.writes.keys() <= set(self.progress.store.result(step.id).group.array_names())
        ):
            self._known_shapes.add(stage)
            return []
        return [(stage, self._pieces(stage)[self._index(stage, frame)].frames)]

    def _covering(self, step: Step, frames: range) -> Iterator[Part]:
        """The parts from which these frames of a stage are read."""
        pieces = self._pieces(step.name)
        # Once a stage that skips idle frames has pieces, it has them all.
        if not (pieces and (step.skips_idle or frames.stop <= pieces[-1].frames.stop)):
            yield step.name, NOT_YET
            return
        for piece in self._touching(step.name, frames):
            if (home := self.progress.home(step.name, piece.start).name) == step.name:
                yield step.name, piece
            else:
                yield from self._covering(self._steps[home], overlap(piece, frames))

    def _touching(self, stage: str, frames: range) -> Iterator[range]:
        pieces = self._pieces(stage)
        later = (pieces[i].frames for i in range(self._index(stage, frames.start), len(pieces)))
        return takewhile(lambda piece: piece.start < frames.stop, later)

    def _pieces(self, stage: str) -> list[Piece]:
        step = self._steps[stage]
        if (kind := (step.unit, step.skips_idle)) not in self._split:
            self._split[kind] = step.split(self._timeline)
        return self._split[kind]

    def _piece(self, part: Part) -> Piece:
        return self._pieces(part[0])[self._index(part[0], part[1].start)]

    def _index(self, stage: str, frame: int) -> int:
        return bisect_right(self._pieces(stage), frame, key=lambda piece: piece.frames.stop)
