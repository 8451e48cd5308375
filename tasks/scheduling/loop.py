"""The one loop: plan, run what is missing, plan again."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from functools import partial
from graphlib import TopologicalSorter
from itertools import groupby
from math import gcd
from typing import TypeVar

from ...errors import StorageError
from ...media.sources import OPEN_END
from ...store.leases import holders
from ...store.result import CorruptChunk
from ...store.store import Store
from ...store.upkeep import drop_temporary, remove
from ..pipeline.given import store_given
from ..pipeline.steps import Pipeline, Step
from ..units import BLOCK, Scan, Windows, covers, without
from .decode import Decoder, Feed
from .inherit import earlier_run, inherit
from .jobs import Job, Outcome, Target, Work, next_batch, run_batch
from .plan import Part, Planner
from .progress import Goals, Progress
from .still_marks import settled
from .tally import Tally
from .workers import Workers

T = TypeVar("T")

ATTEMPTS = 5
"""Rounds that may start from the very same markers, before the store itself is blamed."""

DECODING_POLL_SECONDS = 0.5

BATCHES_PER_WORKER = 8
"""Submitted at once for one video. An adaptive cluster grows only while it sees such a backlog."""

AHEAD_WHEN_KEEPING, AHEAD_WHEN_DROPPING = 12_000, 120
"""Frames for each worker in one plan. Workers wait at a plan's end, so more is faster."""


@dataclass
class Loop:
    """Brings one video's results up to date, and mends those that turn out to be damaged."""

    pipeline: Pipeline
    store: Store
    workers: Workers = field(default_factory=Workers)
    tally: Tally = field(default_factory=Tally)
    drops: bool = False
    """Whether the intermediates that it computes are temporary, and go once they have been read."""
    videos: int = 1
    """How many share the workers."""
    _attempts: Counter[int] = field(default_factory=Counter)

    def ingest(self) -> Progress:
        """Find the video's length, its idle stretches and its cuts, unless they are stored."""
        while not (progress := self._look()).has_timeline:
            self._count_attempt(progress)
            if progress.is_scanned:
                planner = self._planner(progress)
                giving = [name for name, step in self.pipeline.steps.items() if step.timeline]
                self._advance(planner, planner.missing(progress.goals(giving)))
            else:
                self._scan(progress)
        is_finished = progress.finished(*self.pipeline.products)
        if not is_finished and (earlier := earlier_run(self.pipeline, self.store)):
            inherit(progress, earlier)
            progress = self._look()
        store_given(self.pipeline, progress.timeline.length, self.store)
        return progress

    def complete(self, stages: Collection[str]) -> None:
        """Compute what these stages lack, and whatever that reads."""
        before = self.ingest()
        was_finished = before.finished(*self.pipeline.products)
        progress = self._reach(before, before.goals(stages))
        if not (was_finished or self.drops) and progress.finished(*self.pipeline.products):
            self._drop_idle_frames(progress)

    def complete_frames(self, stages: Collection[str], frames: range) -> None:
        """Compute some frames of these stages, be they idle."""
        self._reach(self.ingest(), {name: [frames] for name in stages})

    def analyse(self, stages: Collection[str]) -> None:
        """Compute only what these stages need of those before the solver."""
        progress = self.ingest()
        for names in (self.pipeline.gates, self.pipeline.analysis):
            needed = Planner(progress).needed(progress.goals(stages))
            progress = self._reach(progress, {n: needed[n] for n in names if n in needed})

    def read(self, action: Callable[[], T], stages: Collection[str]) -> T:
        """Do something that reads these stages, and compute again what it finds damaged."""
        while True:
            self.complete(stages)
            try:
                return action()
            except CorruptChunk as damage:
                self._unmark(damage)
            self._count_attempt(self._look())

    def drop_intermediates(self, *, of_earlier_runs: bool = False) -> None:
        """Delete the temporary pieces that are left, or else all pieces of the intermediates."""
        if not self._is_alone():
            return
        progress, pipeline = self._look(), self.pipeline
        intermediates = progress.result_ids(pipeline.intermediates)
        products = progress.result_ids(pipeline.products)
        drop_temporary(self.store, pipeline.video_key, intermediates, products)
        for result_id in intermediates if of_earlier_runs else ():
            remove(self.store, result_id, keep_length=True)

    def _reach(self, progress: Progress, goals: Goals) -> Progress:
        planner = self._planner(progress)
        if progress.lacking(goals):  # Arrays that were begun during the scan have no length yet.
            for step in self.pipeline.steps.values():
                self.store.result(step.id).group.seal(progress.timeline.length)
        while parts := planner.next_parts(goals, self._ahead()):
            while parts := planner.still_missing(parts):
                self._count_attempt(planner.progress)
                self._advance(planner, parts, planner.first_reads(goals))
                if planner.progress.damage:
                    planner = self._planner(self.ingest())
            if self.drops:
                self._drop_passed(planner, goals)
        return planner.progress

    def _advance(
        self, planner: Planner, parts: Sequence[Part], first_reads: Mapping[str, int] = {}
    ) -> None:
        """Take one step towards these parts: decode, feed or compute."""
        progress, plan, decoder = planner.progress, planner.plan(parts), self._decoder()
        if plan.undecoded:
            # A decoder cannot go back, so it stores the active blocks that later plans may read.
            start = min(first_reads.get(decoder.step.name, OPEN_END), plan.undecoded[0].start)
            way = range(start - start % BLOCK, plan.undecoded[-1].start)
            active = without([way], progress.timeline.idle or ())
            blocks = [range(at, at + BLOCK) for each in active for at in each[::BLOCK]]
            decoding = self._decode(partial(decoder.store_blocks, [*blocks, *plan.undecoded]))
            self._during(
                decoding, progress, lambda: planner.plan(planner.still_missing(parts)).jobs
            )
        elif plan.fed:
            stage = plan.fed[0].targets.keys()
            jobs = [job for job in plan.fed if job.targets.keys() == stage]
            self.tally.add(self._decode(partial(decoder.feed, jobs)).result())
            for job in jobs:
                _add_pieces(progress, job)
        else:
            self._run(progress, plan.jobs)

    def _scan(self, progress: Progress) -> None:
        """Decode the whole video. The first scan stores frames, and the analysis starts on them."""
        steps, root = self.pipeline.steps.values(), self.pipeline.frames
        scanning = next((step for step in steps if isinstance(step.unit, Scan)), None)
        # What an earlier run has computed is known only from the timeline.
        if progress.timeline.complete or earlier_run(self.pipeline, self.store):
            self.tally.add(self._decode(partial(self._decoder().scan, scanning, 0)).result())
            return
        fed = (s for s in steps if s.decoded and s not in (root, scanning) and not s.skips_idle)
        feeds = list(map(self._feed, fed))
        reach = scanning.unit.reach if scanning and isinstance(scanning.unit, Scan) else 0
        # In frames that only this scan has stored, the first gap is the first idle stretch.
        may_analyse = progress.timeline.idle is not None or not progress.stored[root.name]
        # A fixed camera may need little of the analysis.
        may_analyse &= not (self.pipeline.gates and self.pipeline.source.survey.starts_fixed)

        def before_idle() -> dict[Job, set[Job]]:
            stored, planner = progress.stored[root.name], self._planner(progress)
            if not (may_analyse and len(stored) == 1 and stored[0].start == 0):
                return {}
            goals = {name: [range(stored[0].stop - reach)] for name in self.pipeline.analysis}
            return planner.plan(planner.missing(goals)).jobs

        scan = partial(self._decoder().scan, scanning, self._first_plans_stop(root), feeds)
        self._during(self._decode(scan), progress, before_idle)

    def _feed(self, step: Step) -> Feed:
        stride = gcd(*(reader.idle_stride for reader in self._readers(step)))
        target = Target.of(step, step.name in self._temporary())
        return Feed(step, target, self._first_plans_stop(step), stride)

    def _first_plans_stop(self, step: Step) -> int:
        """How far a scan stores a stage: if it is temporary, about as far as one plan reads."""
        if step.name not in self._temporary():
            return OPEN_END
        units = (reader.unit for reader in self._readers(step))
        return self._ahead() + max((u.length for u in units if isinstance(u, Windows)), default=0)

    def _readers(self, step: Step) -> list[Step]:
        return [each for each in self.pipeline.steps.values() if step.name in each.reads]

    def _during(
        self,
        decoding: Future[list[Work]],
        progress: Progress,
        jobs: Callable[[], Mapping[Job, set[Job]]],
    ) -> None:
        """Wait for the decoder, and run jobs whenever it has stored more frames."""
        while not wait([decoding], DECODING_POLL_SECONDS).done:
            if progress.list_frames_again() and not progress.damage:
                self.tally.update(progress)
                self._run(progress, jobs())
        self.tally.add(decoding.result())
        progress.list_frames_again()
        self.tally.update(progress)

    def _decode(self, job: Callable[[], list[Work]]) -> Future[list[Work]]:
        """On the worker that decoded this video before, which may have kept its place in it."""
        source, affinity = self.pipeline.source, self.pipeline.video_key
        return self.workers.submit("decode", job, reads=[source], affinity=affinity)

    def _run(self, progress: Progress, jobs: Mapping[Job, set[Job]]) -> None:
        """Run the jobs that can be run. Those behind damaged data are left to the next plan."""
        order = TopologicalSorter(jobs)
        order.prepare()
        ready: list[Job] = []
        running: dict[Future[list[Outcome]], Sequence[Job]] = {}
        try:
            while True:
                # Earliest frames first, so that a long video finishes from its start.
                ready = sorted([*ready, *order.get_ready()], key=lambda job: job.frames.start)
                while ready and self._has_room(running):
                    batch = next_batch(ready, self.workers.count())
                    ready, run = ready[len(batch) :], partial(run_batch, batch, self.store)
                    running[self.workers.submit("compute", run, gpu=batch[0].wants_gpu)] = batch
                if not running:
                    break
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    for job, outcome in zip(running.pop(future), future.result(), strict=True):
                        if isinstance(outcome, CorruptChunk):
                            self._unmark(outcome)
                            progress.damage.append(outcome)
                        else:
                            self.tally.add(outcome)
                            _add_pieces(progress, job)
                            order.done(job)
        finally:
            for future in running:
                future.cancel()

    def _has_room(self, running: Collection[Future[list[Outcome]]]) -> bool:
        """Outcomes are looked at first, so that a failure stops the video at once."""
        is_full = len(running) >= BATCHES_PER_WORKER * self.workers.count()
        return not is_full and not any(future.done() for future in running)

    def _drop_passed(self, planner: Planner, goals: Goals) -> None:
        """Delete the temporary pieces that no later plan for these goals reads."""
        if not self._is_alone():
            return
        progress, first = planner.progress, planner.first_reads(goals)
        for name in set(self.pipeline.intermediates) - goals.keys():
            passed = [p for p in progress.temporary[name] if p.stop <= first.get(name, OPEN_END)]
            homes = {piece: progress.home(name, piece.start).id for piece in passed}
            for result_id, pieces in groupby(passed, homes.__getitem__):
                result = self.store.result(result_id)
                # Another command may have stored the same piece for good.
                result.drop(piece for piece in pieces if not result.has(piece))
            progress.remove(name, passed)

    def _drop_idle_frames(self, progress: Progress) -> None:
        """Delete those that only the analysis beside them read, unless a stage wanted them all."""
        step, idle = self.pipeline.frames, progress.timeline.idle
        if (
            idle
            and not progress.has(step.name, range(progress.timeline.length))
            and self._is_alone()
        ):
            result = self.store.result(step.id)
            result.drop(piece for piece in result.markers().pieces if covers(idle, piece))

    def _look(self) -> Progress:
        progress = self.tally.look(self.pipeline, self.store)
        while progress.damage:  # It has counted these as missing already.
            self._unmark(progress.damage.pop())
        return progress

    def _unmark(self, damage: CorruptChunk) -> None:
        self.store.result(damage.result_id).unmark(damage)

    def _planner(self, progress: Progress) -> Planner:
        return Planner(progress, self._temporary())

    def _decoder(self) -> Decoder:
        return Decoder.of(self.pipeline, self.store, temporary=self.drops)

    def _temporary(self) -> list[str]:
        return self.pipeline.intermediates if self.drops else []

    def _ahead(self) -> int:
        per_worker = AHEAD_WHEN_DROPPING if self.drops else AHEAD_WHEN_KEEPING
        return per_worker * max(1, self.workers.count() // self.videos)

    def _is_alone(self) -> bool:
        return holders(self.store, self.pipeline.video_key) <= 1

    def _count_attempt(self, progress: Progress) -> None:
        self._attempts[progress.fingerprint] += 1
        if self._attempts[progress.fingerprint] > ATTEMPTS:
            raise StorageError(
                f"{self.pipeline.source.name}: results keep getting lost. Check the disk behind "
                f"{self.store.location}, and that every worker sees the same one."
            )


def _add_pieces(progress: Progress, job: Job) -> None:
    for name, target in job.targets.items():
        progress.add(name, job.frames, temporary=target.temporary)


def complete_inline(pipeline: Pipeline, store: Store) -> Pipeline:
    """Compute every stage in this process. Returns the pipeline that has the result."""
    for stages in ([], pipeline.steps):
        Loop(pipeline, store).complete(stages)
        if (other := settled(pipeline, store)) is not pipeline:
            return complete_inline(other, store)
    return pipeline
