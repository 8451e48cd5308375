"""The one loop: plan, run what is missing, plan again."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from typing import TypeVar

from ..store.result import DamagedError
from ..store.store import Store
from .jobs import Job, Work, ingest, store_given
from .plan import Progress, plan, survey
from .recipe import Recipe

T = TypeVar("T")

REPAIRS = 3
"""Times that the same piece may be found damaged, before the store itself is blamed."""

INGEST_POLL_SECONDS = 0.5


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
    capacity: int = 1
    """Most jobs handed to the executor at once."""
    tally: Tally = field(default_factory=Tally)
    _damage: Counter[str] = field(default_factory=Counter)

    def look(self) -> Progress:
        """Read the markers, and bring the tally in line with them."""
        progress = survey(self.recipe, self.store)
        self.tally.length = progress.timeline.length
        self.tally.stored = {
            name: progress.frames_done(self.recipe.ids[name]) for name in self.recipe.stage_names
        }
        return progress

    def lacks(self, stages: Collection[str]) -> bool:
        progress = self.look()
        masks_stored = not self.recipe.given or (
            progress.frames_done(self.recipe.ids["given"]) == len(self.recipe.given)
        )
        finished = all(progress.finished(self.recipe.ids[name]) for name in stages)
        return not (finished and masks_stored)

    def ingest(self) -> None:
        """Decode the video, and meanwhile analyse the blocks that have arrived."""
        recipe = self.recipe
        decoding = self.executor.submit(
            ingest, recipe.footage, recipe.frames_settings, recipe.ids["frames"], self.store
        )
        while not wait([decoding], INGEST_POLL_SECONDS).done:
            self._run(plan(recipe, self.look(), recipe.analysis))
        self._record(decoding.result())

    def complete(self, stages: Collection[str]) -> None:
        """Compute all that these stages lack. They must include all that they read."""
        while True:
            progress = self.look()
            if not progress.finished(self.recipe.ids["frames"]):
                self.ingest()
                continue
            store_given(self.recipe, progress.timeline.length, self.store)
            jobs = plan(self.recipe, progress, stages)
            if not jobs:
                return
            for step in self.recipe.steps.values():
                self.store.result(step.id).seal(progress.timeline.length)
            self._run(jobs)

    def use(self, function: Callable[..., T], *args: object) -> T:
        """Run a function that reads the finished results, and mend what it finds damaged."""
        while True:
            try:
                return self.executor.submit(function, *args).result()
            except DamagedError as damage:
                self._note_damage(damage)
                self.complete(self.recipe.stage_names)

    def _run(self, jobs: Mapping[Job, set[Job]]) -> None:
        """Run the jobs that can be run. Those behind damaged data are left to the next plan."""
        order = TopologicalSorter(jobs)
        order.prepare()
        ready: list[Job] = []
        running: dict[Future[list[Work]], Job] = {}
        damage = []
        try:
            while True:
                # Earliest frames first, so that a long video finishes from its start.
                ready = sorted([*ready, *order.get_ready()], key=lambda job: -job.frames.start)
                while ready and len(running) < self.capacity:
                    job = ready.pop()
                    running[self.executor.submit(job.run, self.store)] = job
                if not running:
                    break
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    job = running.pop(future)
                    try:
                        self._record(future.result())
                        order.done(job)
                    except DamagedError as error:
                        damage.append(error)
        finally:
            for future in running:
                future.cancel()
        self._note_damage(*damage)

    def _record(self, done: list[Work]) -> None:
        for work in done:
            self.tally.computed[work.stage] += work.frames
            self.tally.seconds[work.stage] += work.seconds
            self.tally.stored[work.stage] = self.tally.stored.get(work.stage, 0) + work.frames

    def _note_damage(self, *found: DamagedError) -> None:
        self._damage.update(set(map(str, found)))
        for damage in found:
            if self._damage[str(damage)] > REPAIRS:
                raise damage
