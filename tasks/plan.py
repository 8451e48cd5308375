"""The planner: from the done markers to the jobs that would fill the gaps."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter

import numpy as np

from ..store.result import DamagedError
from ..store.store import Store
from .jobs import Job
from .recipe import Recipe, Step
from .units import Blocks, Piece, Timeline

Part = tuple[str, range]
"""A result's id, and the frames of one of its pieces."""


@dataclass(frozen=True)
class Progress:
    """How far the store has got with one recipe."""

    timeline: Timeline
    done: Mapping[str, list[range]]
    """The finished pieces, by result id."""

    def frames_done(self, result_id: str) -> int:
        return sum(map(len, self.done[result_id]))

    def finished(self, result_id: str) -> bool:
        return self.timeline.complete and self.frames_done(result_id) == self.timeline.length


def survey(recipe: Recipe, store: Store) -> Progress:
    # The length first: it is marked last, so the markers listed after it are all there.
    length = store.result(recipe.ids["frames"]).length()
    done = {result_id: store.result(result_id).done() for result_id in set(recipe.ids.values())}
    decoded = max((piece.stop for piece in done[recipe.ids["frames"]]), default=0)
    cuts = None
    if length and "shots" in recipe.ids and done[recipe.ids["shots"]]:
        try:
            shots = store.result(recipe.ids["shots"]).read("shot", range(length))
            cuts = (np.flatnonzero(np.diff(shots)) + 1).tolist()
        except DamagedError:
            done[recipe.ids["shots"]] = []
    timeline = Timeline(length or decoded, length is not None, cuts, list(recipe.given))
    return Progress(timeline, done)


def plan(recipe: Recipe, progress: Progress, stages: Collection[str]) -> dict[Job, set[Job]]:
    """The jobs for what these stages lack, each after the jobs that it waits for.

    A piece whose inputs are neither stored nor planned is left to a later plan.
    """
    timeline = progress.timeline
    pieces = {recipe.ids["frames"]: Blocks().split(timeline)}
    for step in recipe.steps.values():
        pieces[step.id] = step.stage.unit(step.settings).split(timeline)
    stored = {(result_id, piece) for result_id, done in progress.done.items() for piece in done}
    wanted = {
        (step.id, piece.frames): (step, piece)
        for step in recipe.steps.values()
        for piece in pieces[step.id]
        if step.name in stages and (step.id, piece.frames) not in stored
    }
    needs = {part: set(_reads(*work, pieces)) - stored for part, work in wanted.items()}

    # Pieces of the same frames share a job, unless one must wait for other frames in between.
    rounds: dict[Part, int] = {}
    for part in TopologicalSorter(needs).static_order():
        if part in wanted and needs[part] <= rounds.keys():
            rounds[part] = max((rounds[n] + (n[1] != part[1]) for n in needs[part]), default=0)
    bundles: dict[tuple[int, range], list[Part]] = defaultdict(list)
    for part in wanted:
        if part in rounds:
            bundles[rounds[part], part[1]].append(part)

    job_of: dict[Part, Job] = {}
    jobs: dict[Job, set[Job]] = {}
    for _, parts in sorted(bundles.items(), key=lambda item: item[0][0]):
        job = Job(tuple(wanted[part] for part in parts), timeline)
        job_of |= dict.fromkeys(parts, job)
        jobs[job] = {job_of[need] for part in parts for need in needs[part]} - {job}
    return jobs


def _reads(step: Step, piece: Piece, pieces: Mapping[str, list[Piece]]) -> Iterable[Part]:
    for name, result_id in step.inputs.items():
        if name != "given":
            yield from _covering(result_id, pieces[result_id], piece.context)
    if piece.carried:
        yield from _covering(step.id, pieces[step.id], piece.carried)


def _covering(result_id: str, pieces: list[Piece], frames: range) -> Iterable[Part]:
    """The parts that hold these frames, and one that is never stored for frames not split yet."""
    first = bisect_right(pieces, frames.start, key=lambda piece: piece.frames.stop)
    last = bisect_right(pieces, frames[-1], key=lambda piece: piece.frames.stop)
    yield from ((result_id, piece.frames) for piece in pieces[first : last + 1])
    if last == len(pieces):
        yield result_id, range(0)
