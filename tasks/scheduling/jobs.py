"""The work that Dask runs. Every job can run twice, and writes the same bytes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile, zip_longest
from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np

from ...store.result import CorruptChunk
from ...store.store import Store
from ..pipeline.steps import Step
from ..stage import Entry, Outputs
from ..stage_inputs import Reader, StageInputs
from ..units import BLOCK, Piece, Timeline, without

LARGEST_BATCH = 4
"""Jobs in one Dask task. A task costs about 10 ms, which is as much as the lightest job."""


@dataclass(frozen=True)
class Work:
    """What a job did of one stage."""

    stage: str
    frames: int
    seconds: float
    """CPU time, reading and writing included."""


class Target(NamedTuple):
    """The result that a job writes a stage's piece into. With corrections, it goes by the shot."""

    id: str
    description: Mapping[str, Any]
    temporary: bool

    @classmethod
    def of(cls, step: Step, temporary: bool = False) -> Self:
        return cls(step.id, step.description, temporary)


@dataclass(frozen=True, eq=False)
class Job:
    """Some stages of the same frames, in order."""

    pieces: tuple[tuple[Step, Piece], ...]
    timeline: Timeline
    targets: Mapping[str, Target]
    """By stage."""

    @property
    def frames(self) -> range:
        return self.pieces[0][1].frames

    @property
    def wants_gpu(self) -> bool:
        return any(step.gpu for step, _ in self.pieces)

    @property
    def is_light(self) -> bool:
        return len(self.frames) <= BLOCK and not self.wants_gpu

    def run(self, store: Store, reader: Reader) -> list[Work]:
        length = self.timeline.length if self.timeline.complete else None
        done = []
        for step, piece in self.pieces:
            target = self.targets[step.name]
            result, temporary = store.result(target.id), target.temporary
            # By a worker that died later, or by another command.
            if result.has(piece.frames, temporary=temporary):
                continue
            own = {step.name: step.id}
            inputs = StageInputs(reader, step.inputs, piece, self.timeline, own, step.corrections)
            entries = _entries(step, inputs, partial(result.describe, target.description))
            kept = without([piece.frames], (step.skips_idle and self.timeline.idle) or ())
            seconds = result.write(
                piece.frames, entries, step.writes, length, kept, temporary=temporary
            )
            done.append(Work(step.name, sum(map(len, kept)), seconds))
        return done


Outcome = list[Work] | CorruptChunk


def next_batch(ready: Sequence[Job], workers: int) -> Sequence[Job]:
    """The first job, and the light ones that follow it, up to one worker's share of them all."""
    share = ready[: min(LARGEST_BATCH, ceil(len(ready) / workers))]
    return list(takewhile(lambda job: job.is_light, share)) or ready[:1]


def run_batch(jobs: Sequence[Job], store: Store) -> list[Outcome]:
    """Damage that one job meets stops no other."""
    reader, outcomes = Reader(store), []
    for job in jobs:
        try:
            outcomes.append(job.run(store, reader))
        except CorruptChunk as damage:
            outcomes.append(damage)
    # A stage's reference cycles would keep these frames until a full garbage collection.
    reader.frame.cache_clear()
    return outcomes


def _entries(step: Step, inputs: StageInputs, describe: Callable[[], None]) -> Outputs:
    """Lazy whether or not the stage is, so that all of its time falls within the write."""
    for frame, entry in zip_longest(inputs.frames, step.compute(inputs)):
        if frame is None or entry is None:
            raise ValueError(f"The stage {step.name} must yield once for each of `inputs.frames`.")
        _check_entry(step, entry)
        if frame == inputs.frames[0]:  # Only now, so that a stage that fails leaves nothing.
            describe()
        yield entry


def _check_entry(step: Step, entry: Entry) -> None:
    if set(entry) != set(step.writes):
        raise ValueError(
            f"The stage {step.name} yields {sorted(entry)}, but declares {sorted(step.writes)}."
        )
    for name, array in step.writes.items():
        if np.ndim(entry[name]) != len(array.dims):
            raise ValueError(
                f"{step.name}.{name} has the shape {np.shape(entry[name])}, "
                f"but declares the dimensions {array.dims}."
            )
