"""The one loop: plan, run what is missing, plan again."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from graphlib import TopologicalSorter
from itertools import chain, islice
from math import inf
from typing import TypeVar

from rich.filesize import decimal

from ..errors import InputError, StorageError
from ..store.leases import holders
from ..store.result import CorruptChunk
from ..store.store import Store
from ..store.upkeep import remove
from .ingest import decode_frames, scan_idle, scan_shots, store_given
from .jobs import Job, Work
from .pipeline import Pipeline
from .plan import Part, Plan, Progress
from .sharing import borrow_shots
from .stages.idle import REACH
from .still_marks import settled
from .units import BLOCK, CORRECTED_SHOTS, Windows, touches, union, without
from .workers import Workers

T = TypeVar("T")

ATTEMPTS = 5
"""Rounds that may start from the very same markers, before the store itself is blamed."""

DECODING_POLL_SECONDS = 0.5

JOBS_PER_WORKER = 8
"""Submitted at once for one video. An adaptive cluster grows only while it sees such a backlog."""

STRETCH_PER_WORKER = 120
"""Frames taken on at a time, when intermediates are dropped."""

MARGIN = 1.15
"""The frames to come may take this much more room than those that were measured."""

LOOK_AHEAD = 2500
"""Frames beyond a stretch whose needs are looked at, besides the widest margin of a window."""

LONG_WINDOW = 2 * STRETCH_PER_WORKER
"""The inputs of a longer window are computed a stretch at a time, even where there is room."""


@dataclass(frozen=True)
class Allowance:
    """How much one video's intermediates may take of the store, and which of them must stay."""

    size: float = inf
    spared: Mapping[str, list[range]] = field(default_factory=dict)
    """The frames that earlier runs stored, by stage."""
    per_idle_frame: float = 0
    """What each idle frame adds to the size: room that was set aside for its products."""
    frame_bytes: Mapping[str, float] = field(default_factory=dict)
    """As estimated before the run, by stage."""

    def room(self, progress: Progress) -> float:
        return self.size + self.per_idle_frame * sum(map(len, progress.timeline.idle or ()))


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
    allowance: Allowance = field(default_factory=Allowance)
    _attempts: Counter[int] = field(default_factory=Counter)
    _frame_bytes: dict[str, float] = field(default_factory=dict)
    _decoded_ahead: dict[range, str] = field(default_factory=dict)
    """Blocks that were decoded only for the inputs of a stage's windows, with that stage."""
    _has_borrowed: bool = False

    def ingest(self) -> None:
        """Decode the video, and meanwhile analyse the blocks that have arrived."""
        analysis = self.pipeline.analysis
        if "idle" not in self.pipeline.steps:
            decoding = self._submit_decoding(decode_frames)
            self._analyse_during(decoding, lambda now: now.missing(analysis))
            return
        keep = "active" if "frames" in self.pipeline.on_demand else "all"
        is_telling = keep == "active" and not self._look().done["frames"]

        def before_idle(now: Progress) -> list[Part]:
            """If only the scan has stored frames, the first gap is the first idle stretch."""
            stored = union(now.done["frames"])
            if not (is_telling and len(stored) == 1 and stored[0].start == 0):
                return []
            return _before(stored[0].stop - REACH, now.missing({*analysis} - {"shots"}))

        self._analyse_during(self._submit_scan(keep), before_idle)

    def scan(self) -> None:
        """Find the video's length, its idle stretches and its cuts, and store no frame."""
        if "idle" not in self.pipeline.steps:
            self.tally.add(self._submit_decoding(scan_shots, self.pipeline.steps["shots"]).result())
            return
        if not self._look().is_scanned:
            self.tally.add(self._submit_scan("none").result())
        progress = self._look()
        self._advance(progress, progress.missing(["shots"]))

    def complete(self, stages: Collection[str]) -> None:
        """Compute what these stages lack, and whatever that needs."""
        while not (progress := self._look()).finished(*stages):
            self._count_attempt(progress)
            if progress.is_scanned:
                self._advance(progress, progress.missing({"shots", *stages}))
            else:
                self.ingest()
        if "frames" in self.pipeline.on_demand and progress.finished(*self.pipeline.steps):
            self._drop_idle_frames(progress)
        store_given(self.pipeline, progress.timeline.length, self.store)

    def complete_frames(self, stages: Collection[str], frames: range) -> None:
        """Likewise for some frames of a scanned video, be they idle."""
        while goals := (progress := self._look()).missing_within(stages, frames):
            self._count_attempt(progress)
            self._advance(progress, goals)

    def complete_by_stretches(self) -> None:
        """Compute the products a stretch at a time, dropping intermediates once they are used."""
        products = self.pipeline.products
        while not (progress := self._look()).finished(*products):
            self._count_attempt(progress)
            if not progress.finished("shots"):
                self.scan()
                continue
            self._check_room_for_corrections(progress)
            # The id edits wait for all ids, and would make one stretch of the whole video.
            missing = progress.missing(set(products) - {"id_edits"}) or progress.missing(products)
            self._measure(progress)
            self._drop_unneeded(progress, missing)
            progress = self._look()
            goals = self._stretch(progress, missing)
            if window := self._window_to_split(progress, goals):
                goals = self._split(window)
            else:
                self._keep_frames(progress.involved(goals))
            self._advance(self._look(), goals)

    def drop_intermediates(self) -> None:
        if not self._is_alone():
            return
        for name in self.pipeline.intermediates:
            result = self.store.result(self.pipeline.steps[name].id)
            if spared := self.allowance.spared.get(name):
                for frames in result.done():
                    if not touches(spared, frames):
                        result.drop(frames)
            else:
                remove(self.store, result.id, keep_description=name == "frames")

    def read(self, action: Callable[[], T], stages: Collection[str]) -> T:
        """Do something that reads these stages, and compute again what it finds damaged."""
        while True:
            self.complete(stages)
            with self._unmarking_damage():
                return action()
            self._count_attempt(self._look())

    def _look(self) -> Progress:
        progress = self.tally.look(self.pipeline, self.store)
        for damage in progress.damage:
            self.store.result(damage.result_id).unmark(damage)
        is_due = self.pipeline.corrections and progress.is_scanned and progress.timeline.cuts
        if is_due and self.store.writable and not self._has_borrowed:
            self._has_borrowed = True
            borrow_shots(self.pipeline, self.store, progress.timeline)
            return self._look()
        return progress

    @contextmanager
    def _unmarking_damage(self) -> Iterator[None]:
        try:
            yield
        except CorruptChunk as damage:
            self.store.result(damage.result_id).unmark(damage)

    def _advance(self, progress: Progress, goals: list[Part]) -> None:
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
                progress = self._look()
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
        running: dict[Future[list[Work]], Job] = {}
        try:
            while True:
                # Earliest frames first, so that a long video finishes from its start.
                ready = sorted([*ready, *order.get_ready()], key=lambda job: -job.frames.start)
                while ready and self._has_room(running):
                    job = ready.pop()
                    run = partial(job.run, self.store)
                    running[self.workers.submit("compute", run, gpu=job.wants_gpu)] = job
                if not running:
                    break
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    job = running.pop(future)
                    with self._unmarking_damage():
                        self.tally.add(future.result())
                        order.done(job)
        finally:
            for future in running:
                future.cancel()

    def _has_room(self, running: Collection[Future[list[Work]]]) -> bool:
        """Outcomes are looked at first, so that a failure stops the video at once."""
        is_full = len(running) >= JOBS_PER_WORKER * self.workers.count()
        return not is_full and not any(future.done() for future in running)

    def _check_room_for_corrections(self, progress: Progress) -> None:
        """A corrected shot is solved as a whole, so no stretch of it can be dropped early."""
        pipeline, timeline, sizes = self.pipeline, progress.timeline, self.allowance.frame_bytes
        marked = {each.frame for each in pipeline.steps["masks"].corrections}
        held = (sizes.keys() & pipeline.intermediates) - {"frames"}
        skips_idle = pipeline.steps["masks"].skips_idle
        split = CORRECTED_SHOTS.split_active if skips_idle else CORRECTED_SHOTS.split
        for shot in (piece.frames for piece in split(timeline)):
            if len(shot) <= LONG_WINDOW or not any(frame in shot for frame in marked):
                continue
            parts = (
                progress.missing_within(held, shot)
                if progress.missing_within(["masks"], shot)
                else []
            )
            needed = sum(len(frames) * sizes[name] for name, frames in parts)
            if needed > self.allowance.room(progress):
                raise InputError(
                    f"{pipeline.source.name}: correcting a shot of {len(shot):,} frames takes "
                    f"{decimal(round(needed))}, which would exceed the store's limit. Take a part "
                    "with --frames, run `motionmask cache prune`, or raise --store-limit."
                )

    def _measure(self, progress: Progress) -> None:
        for name in self.pipeline.intermediates if self.allowance.size < inf else ():
            if count := progress.frames_stored(name):
                stored = self.store.result(self.pipeline.steps[name].id).size()
                self._frame_bytes[name] = MARGIN * stored / count

    def _stretch(
        self, progress: Progress, missing: list[Part], held: Collection[Part] = ()
    ) -> list[Part]:
        """The first parts: as many as keep the workers busy, or as the allowance has room for."""
        start = min(frames.start for _, frames in missing)
        ahead = without([range(start, progress.timeline.length)], progress.timeline.idle or ())
        ends = (frame + BLOCK for active in ahead for frame in active[::BLOCK])
        most = STRETCH_PER_WORKER * self.workers.count() // BLOCK
        stops = list(islice(chain(ends, [progress.timeline.length]), most))
        fitting = bisect_right(
            stops,
            self.allowance.room(progress),
            key=lambda at: self._size(progress, _before(at, missing), held),
        )
        return _before(stops[max(0, fitting - 1)], missing)

    def _size(self, progress: Progress, goals: list[Part], held: Collection[Part] = ()) -> float:
        """Bytes of our intermediates, stored or involved. An unmeasured stage counts as huge."""
        intermediates, spared = self.pipeline.intermediates, self.allowance.spared
        stored = (
            (name, frames)
            for name in intermediates
            for frames in progress.done[name]
            if not touches(spared.get(name, ()), frames)
        )
        parts = (p for p in {*progress.involved(goals), *held, *stored} if p[0] in intermediates)
        return sum(
            len(frames) * self._frame_bytes.get(name, inf) for name, frames in parts if frames
        )

    def _window_to_split(self, progress: Progress, goals: list[Part]) -> Part | None:
        """The next window, if the goals have no room, or if it is long and needs no frames."""
        is_tight = self._size(progress, goals) > self.allowance.room(progress)
        for window in progress.next_windows(goals):
            is_long = len(progress.context(window)) > LONG_WINDOW
            if is_tight or (is_long and not self.pipeline.steps[window[0]].reads_frames):
                return window
        return None

    def _split(self, window: Part) -> list[Part]:
        """The next of a window's inputs, with the frames behind dropped; or at last the window.

        Frames take the most room and the least time, so they are decoded again for later stages.
        """
        self._drop_passed_frames(window)
        progress = self._look()
        inputs = progress.inputs(window)
        if self.pipeline.steps[window[0]].reads_frames:
            self._keep_frames(inputs)
        if not (missing := progress.still_missing(inputs)):
            return [window]
        portion = self._stretch(progress, missing, inputs)
        for block in progress.plan(portion).undecoded:
            if ("frames", block) not in inputs:
                self._decoded_ahead[block] = window[0]
        return portion

    def _drop_passed_frames(self, window: Part) -> None:
        """Of those decoded for this stage, all that neither this window nor the next one needs."""
        (stage, frames), progress = window, self._look()
        coming = [part for part in progress.missing([stage]) if part[1].start >= frames.start]
        involved = progress.involved(coming[:2])
        needed = [
            block
            for block in progress.done["frames"]
            if self._decoded_ahead.get(block) != stage or ("frames", block) in involved
        ]
        self._drop("frames", progress, needed, progress.timeline.length)

    def _keep_frames(self, parts: Collection[Part]) -> None:
        """Their decoder moves past them now, and could only return by starting anew."""
        for name, frames in parts:
            if name == "frames":
                self._decoded_ahead.pop(frames, None)

    def _drop_idle_frames(self, progress: Progress) -> None:
        """Those that were stored only for the analysis beside them, unless a run wanted all."""
        if progress.frames_stored("frames") < progress.timeline.length:
            self._drop("frames", progress, progress.timeline.active, progress.timeline.length)

    def _drop_unneeded(self, progress: Progress, missing: list[Part]) -> None:
        """Delete the intermediates that no missing part will read, up to well beyond the first."""
        stop = min(frames.start for _, frames in missing)
        units = (step.unit for step in self.pipeline.steps.values())
        margin = max((unit.margin for unit in units if isinstance(unit, Windows)), default=0)
        involved = progress.involved(_before(stop + LOOK_AHEAD + margin, missing))
        for name in self.pipeline.intermediates:
            needed = [frames for stage, frames in involved if stage == name]
            self._drop(name, progress, needed, stop + LOOK_AHEAD // 2)

    def _drop(self, stage: str, progress: Progress, needed: list[range], stop: int) -> None:
        staying = union([*needed, *self.allowance.spared.get(stage, ())])
        pieces = [p for p in progress.done[stage] if p.start < stop and not touches(staying, p)]
        if pieces and self._is_alone():
            result = self.store.result(self.pipeline.steps[stage].id)
            for frames in pieces:
                result.drop(frames)

    def _is_alone(self) -> bool:
        return holders(self.store, self.pipeline.video_key) <= 1

    def _count_attempt(self, progress: Progress) -> None:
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


def _before(stop: int, parts: list[Part]) -> list[Part]:
    return [part for part in parts if part[1].start < stop]
