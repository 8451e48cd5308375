"""The one loop: plan, run what is missing, plan again."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from graphlib import TopologicalSorter
from typing import TypeVar

from ..errors import StorageError
from ..store.leases import holders
from ..store.result import DamagedError
from ..store.store import Store
from ..store.upkeep import remove
from .ingest import Ingest, store_given
from .jobs import Job, Work
from .plan import Part, Progress
from .recipe import Recipe

T = TypeVar("T")

ATTEMPTS = 5
"""Rounds that may start from the very same markers, before the store itself is blamed."""

DECODING_POLL_SECONDS = 0.5

STRETCH_PER_JOB = 60
"""When intermediates are dropped: frames taken on at a time, for each job in flight."""


@dataclass
class Tally:
    """One video's frames by stage: how many are stored, and what this run did towards that."""

    length: int = 0
    stored: dict[str, int] = field(default_factory=dict)
    computed: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))


@dataclass
class Run:
    """Brings one video's results up to date."""

    recipe: Recipe
    store: Store
    executor: Executor
    decoder: Executor
    """Runs where the source can be read."""
    capacity: int = 1
    """Most jobs handed to the executor at once."""
    tally: Tally = field(default_factory=Tally)
    gpus: Executor | None = None
    """Takes the jobs that want a GPU, where there are workers with one."""
    _attempts: Counter[int] = field(default_factory=Counter)

    def look(self) -> Progress:
        """Read the markers, and bring the tally in line with them."""
        progress = Progress(self.recipe, self.store)
        self.tally.length = progress.timeline.length
        self.tally.stored = {name: progress.frames_done(name) for name in self.recipe.stage_names}
        return progress

    def ingest(self) -> None:
        """Decode the video, and meanwhile analyse the blocks that have arrived."""
        self._decode(None, lambda progress: progress.missing(self.recipe.analysis))

    def complete(self, stages: Collection[str]) -> None:
        """Compute what these stages lack, and whatever that needs."""
        while not (progress := self.look()).finished(*stages):
            self._count_attempt(progress)
            if not progress.timeline.complete:
                self.ingest()
            else:
                self._advance(progress, progress.missing({"shots", *stages} & progress.done.keys()))
        store_given(self.recipe, progress.timeline.length, self.store)

    def complete_lean(self) -> None:
        """Compute the products a stretch at a time, dropping intermediates once they are used."""
        recipe = self.recipe
        while not (progress := self.look()).finished(*recipe.products):
            self._count_attempt(progress)
            if not progress.finished("shots"):
                scan = partial(Ingest.of(recipe).scan, self.store, recipe.steps["shots"])
                self._record(self.decoder.submit(scan).result())
                continue
            missing = progress.missing(recipe.products)
            horizon = min(frames.start for _, frames in missing) + STRETCH_PER_JOB * self.capacity
            goals = [part for part in missing if part[1].start < horizon]
            self._drop_before(progress.plan(goals).first_read, progress)
            self._advance(progress, goals)

    def drop_intermediates(self) -> None:
        if self._is_alone():
            for name in self.recipe.intermediates:
                remove(self.store, self.recipe.ids[name], keep_description=name == "frames")

    def mending(self, action: Callable[[], T], stages: Collection[str]) -> T:
        """Do something that reads these stages, and mend what it finds damaged."""
        while True:
            self.complete(stages)
            try:
                return action()
            except DamagedError:
                self._count_attempt(self.look())

    def _advance(self, progress: Progress, goals: list[Part]) -> None:
        store_given(self.recipe, progress.timeline.length, self.store)
        plan = progress.plan(goals)
        if plan.undecoded:
            self._decode(plan.undecoded, lambda now: now.still_missing(goals))
            return
        for step in self.recipe.steps.values():
            self.store.result(step.id).seal(progress.timeline.length)
        self._run(plan.jobs)

    def _decode(self, blocks: list[range] | None, goals: Callable[[Progress], list[Part]]) -> None:
        decoding = self.decoder.submit(partial(Ingest.of(self.recipe).decode, self.store, blocks))
        frames, planned_for = self.store.result(self.recipe.ids["frames"]), None
        try:
            while not wait([decoding], DECODING_POLL_SECONDS).done:
                if frames.done() != planned_for:
                    progress = self.look()
                    planned_for = progress.done["frames"]
                    self._run(progress.plan(goals(progress)).jobs)
            self._record(decoding.result())
        finally:
            decoding.cancel()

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
                while ready and len(running) < self.capacity:
                    job = ready.pop()
                    executor = self.gpus if self.gpus and job.wants_gpu else self.executor
                    running[executor.submit(partial(job.run, self.store))] = job
                if not running:
                    break
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    job = running.pop(future)
                    with suppress(DamagedError):
                        self._record(future.result())
                        order.done(job)
        finally:
            for future in running:
                future.cancel()

    def _drop_before(self, frame: int, progress: Progress) -> None:
        if self._is_alone():
            for name in self.recipe.intermediates:
                result = self.store.result(self.recipe.ids[name])
                for frames in progress.done[name]:
                    if frames.stop <= frame:
                        result.drop(frames)

    def _is_alone(self) -> bool:
        return holders(self.store, self.recipe.footage.key) <= 1

    def _record(self, done: list[Work]) -> None:
        for work in done:
            self.tally.computed[work.stage] += work.frames
            self.tally.seconds[work.stage] += work.seconds
            self.tally.stored[work.stage] = self.tally.stored.get(work.stage, 0) + work.frames

    def _count_attempt(self, progress: Progress) -> None:
        self._attempts[progress.fingerprint] += 1
        if self._attempts[progress.fingerprint] > ATTEMPTS:
            raise StorageError(
                f"{self.recipe.footage.name}: results keep getting lost. Check the disk behind "
                f"{self.store.location}, and that every worker sees the same one."
            )
