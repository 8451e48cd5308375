"""The one loop: plan, run what is missing, plan again."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from functools import partial
from graphlib import TopologicalSorter
from typing import TypeVar

from ...errors import StorageError
from ...store.leases import holders
from ...store.result import CorruptChunk
from ...store.store import Store
from ...store.upkeep import remove
from ..pipeline.steps import Pipeline
from ..stages.common.idle import REACH
from ..units import BLOCK, touches, union, without
from .decode import decode_frames, scan_idle, scan_shots, store_given
from .jobs import Job, Outcome, Work, next_batch, run_batch
from .plan import Part, Plan, Progress, starting_before
from .sharing import borrow_shots
from .still_marks import settled
from .workers import Workers

T = TypeVar("T")

ATTEMPTS = 5
"""Rounds that may start from the very same markers, before the store itself is blamed."""

DECODING_POLL_SECONDS = 0.5

BATCHES_PER_WORKER = 8
"""Submitted at once for one video. An adaptive cluster grows only while it sees such a backlog."""


@dataclass
class Tally:
    """One video's frames by stage: how many are stored, and what this run did towards that."""

    length: int = 0
    stored: dict[str, int] = field(default_factory=dict)
    """With the idle frames that need not be."""
    skipped: dict[str, int] = field(default_factory=dict)
    """Those idle frames."""
    computed: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def look(self, pipeline: Pipeline, store: Store) -> Progress:
        """Read the markers, and bring the counts in line with them."""
        progress = Progress(pipeline, store)
        self.length = progress.timeline.length
        self.stored = {name: progress.frames_done(name) for name in pipeline.steps}
        self.skipped = {n: done - progress.frames_stored(n) for n, done in self.stored.items()}
        return progress

    def add(self, done: list[Work]) -> None:
        for work in done:
            self.computed[work.stage] += work.frames
            self.seconds[work.stage] += work.seconds
            self.stored[work.stage] = self.stored.get(work.stage, 0) + work.frames


@dataclass
class Loop:
    """Brings one video's results up to date, and mends those that turn out to be damaged."""

    pipeline: Pipeline
    store: Store
    workers: Workers = field(default_factory=Workers)
    tally: Tally = field(default_factory=Tally)
    spared: Mapping[str, list[range]] = field(default_factory=dict)
    """The frames that must not be dropped, by stage."""
    _attempts: Counter[int] = field(default_factory=Counter)
    _has_borrowed: bool = False

    def ingest(self) -> None:
        """Decode the video, and meanwhile analyse the blocks that have arrived."""
        analysis = self.pipeline.analysis
        if "idle" not in self.pipeline.steps:
            decoding = self._submit_decoding(decode_frames)
            self._analyse_during(decoding, lambda now: now.missing(analysis))
            return
        keep = "active" if "frames" in self.pipeline.on_demand else "all"
        is_telling = keep == "active" and not self.look().done["frames"]

        def before_idle(now: Progress) -> list[Part]:
            """If only the scan has stored frames, the first gap is the first idle stretch."""
            stored = union(now.done["frames"])
            if not (is_telling and len(stored) == 1 and stored[0].start == 0):
                return []
            return starting_before(stored[0].stop - REACH, now.missing({*analysis} - {"shots"}))

        self._analyse_during(self._submit_scan(keep), before_idle)

    def scan(self) -> None:
        """Find the video's length, its idle stretches and its cuts, and store no frame."""
        if "idle" not in self.pipeline.steps:
            self.tally.add(self._submit_decoding(scan_shots, self.pipeline.steps["shots"]).result())
            return
        if not self.look().is_scanned:
            self.tally.add(self._submit_scan("none").result())
        progress = self.look()
        self.advance(progress, progress.missing(["shots"]))

    def complete(self, stages: Collection[str]) -> None:
        """Compute what these stages lack, and whatever that needs."""
        while not (progress := self.look()).finished(*stages):
            self.count_attempt(progress)
            if progress.is_scanned:
                self.advance(progress, progress.missing({"shots", *stages}))
            else:
                self.ingest()
        if "frames" in self.pipeline.on_demand and progress.finished(*self.pipeline.steps):
            self._drop_idle_frames(progress)
        store_given(self.pipeline, progress.timeline.length, self.store)

    def complete_frames(self, stages: Collection[str], frames: range) -> None:
        """Likewise for some frames of a scanned video, be they idle."""
        while goals := (progress := self.look()).missing_within(stages, frames):
            self.count_attempt(progress)
            self.advance(progress, goals)

    def drop_intermediates(self) -> None:
        if not self._is_alone():
            return
        for name in self.pipeline.intermediates:
            result = self.store.result(self.pipeline.steps[name].id)
            if spared := self.spared.get(name):
                for frames in result.done():
                    if not touches(spared, frames):
                        result.drop(frames)
            else:
                remove(self.store, result.id, keep_description=name == "frames")

    def read(self, action: Callable[[], T], stages: Collection[str]) -> T:
        """Do something that reads these stages, and compute again what it finds damaged."""
        while True:
            self.complete(stages)
            try:
                return action()
            except CorruptChunk as damage:
                self._unmark(damage)
            self.count_attempt(self.look())

    def look(self) -> Progress:
        progress = self.tally.look(self.pipeline, self.store)
        for damage in progress.damage:
            self._unmark(damage)
        is_due = self.pipeline.corrections and progress.is_scanned and progress.timeline.cuts
        if is_due and self.store.writable and not self._has_borrowed:
            self._has_borrowed = True
            borrow_shots(self.pipeline, self.store, progress.timeline)
            return self.look()
        return progress

    def _unmark(self, damage: CorruptChunk) -> None:
        self.store.result(damage.result_id).unmark(damage)

    def advance(self, progress: Progress, goals: list[Part]) -> None:
        store_given(self.pipeline, progress.timeline.length, self.store)
        plan = progress.plan(goals)
        if plan.undecoded or plan.samples:
            self._analyse_during(
                self._submit_blocks(progress, plan), lambda now: now.still_missing(goals)
            )
            return
        for step in self.pipeline.steps.values():
            self.store.result(step.id).seal(progress.timeline.length)
        self._run(plan.jobs)

    def _analyse_during(
        self, decoding: Future[list[Work]], goals: Callable[[Progress], list[Part]]
    ) -> None:
        frames, planned_for = self.store.result(self.pipeline.ids["frames"]), None
        while not wait([decoding], DECODING_POLL_SECONDS).done:
            if frames.done() != planned_for:
                progress = self.look()
                planned_for = progress.done["frames"]
                self._run(progress.plan(goals(progress)).jobs)
        self.tally.add(decoding.result())

    def _submit_scan(self, keep: str) -> Future[list[Work]]:
        steps = self.pipeline.steps
        samplers = self.pipeline.samplers.items() if keep == "active" else ()
        sampled = [(steps[name], stride) for name, stride in samplers]
        return self._submit_decoding(scan_idle, steps["idle"], keep, sampled)

    def _submit_blocks(self, progress: Progress, plan: Plan) -> Future[list[Work]]:
        """The blocks on the way are stored too, unless they are idle: a decoder cannot go back."""
        blocks = set(plan.undecoded)
        if blocks:
            way = range(plan.undecoded[0].start, plan.undecoded[-1].start)
            for active in without([way], progress.timeline.idle or ()):
                blocks.update(range(start, start + BLOCK) for start in active[::BLOCK])
        # The worker that decoded the blocks before these may have kept its place in the video.
        affinity = self.pipeline.video_key
        return self._submit_decoding(decode_frames, list(blocks), plan.samples, affinity=affinity)

    def _submit_decoding(
        self, function: Callable[..., list[Work]], *arguments: object, affinity: str | None = None
    ) -> Future[list[Work]]:
        source, span, frames = (
            self.pipeline.source,
            self.pipeline.span,
            self.pipeline.steps["frames"],
        )
        job = partial(function, source, span, frames, self.store, *arguments)
        return self.workers.submit("decode", job, reads=[source], affinity=affinity)

    def _run(self, jobs: Mapping[Job, set[Job]]) -> None:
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
                        else:
                            self.tally.add(outcome)
                            order.done(job)
        finally:
            for future in running:
                future.cancel()

    def _has_room(self, running: Collection[Future[list[Outcome]]]) -> bool:
        """Outcomes are looked at first, so that a failure stops the video at once."""
        is_full = len(running) >= BATCHES_PER_WORKER * self.workers.count()
        return not is_full and not any(future.done() for future in running)

    def _drop_idle_frames(self, progress: Progress) -> None:
        """Those that were stored only for the analysis beside them, unless a run wanted all."""
        if progress.frames_stored("frames") < progress.timeline.length:
            self.drop("frames", progress, progress.timeline.active, progress.timeline.length)

    def drop(self, stage: str, progress: Progress, needed: list[range], stop: int) -> None:
        staying = union([*needed, *self.spared.get(stage, ())])
        pieces = [p for p in progress.done[stage] if p.start < stop and not touches(staying, p)]
        if pieces and self._is_alone():
            result = self.store.result(self.pipeline.steps[stage].id)
            for frames in pieces:
                result.drop(frames)

    def _is_alone(self) -> bool:
        return holders(self.store, self.pipeline.video_key) <= 1

    def count_attempt(self, progress: Progress) -> None:
        self._attempts[progress.fingerprint] += 1
        if self._attempts[progress.fingerprint] > ATTEMPTS:
            raise StorageError(
                f"{self.pipeline.source.name}: results keep getting lost. Check the disk behind "
                f"{self.store.location}, and that every worker sees the same one."
            )


def complete_inline(pipeline: Pipeline, store: Store) -> Pipeline:
    """Compute every stage in this process. Returns the pipeline that has the result."""
    for stages in (["shots"], pipeline.steps):
        Loop(pipeline, store).complete(stages)
        if (other := settled(pipeline, store)) is not pipeline:
            return complete_inline(other, store)
    return pipeline
