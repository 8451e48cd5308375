"""The work that Dask runs. Every job can run twice, and writes the same bytes."""

from dataclasses import dataclass

from ..store.store import Store
from ..urls import storage_errors
from .clip import Reader, StoredClip
from .recipe import Step
from .stage import Clip, Outputs
from .threads import one_thread
from .units import Piece, Timeline


@dataclass(frozen=True)
class Work:
    """What a job did of one stage."""

    stage: str
    frames: int
    seconds: float
    """CPU time, reading and writing included."""


@dataclass(frozen=True, eq=False)
class Job:
    """Some stages of the same frames, in order."""

    pieces: tuple[tuple[Step, Piece], ...]
    timeline: Timeline

    @property
    def frames(self) -> range:
        return self.pieces[0][1].frames

    @property
    def wants_gpu(self) -> bool:
        return any(step.stage.gpu for step, _ in self.pieces)

    @storage_errors()
    @one_thread()
    def run(self, store: Store) -> list[Work]:
        reader = Reader(store)
        length = self.timeline.length if self.timeline.complete else None
        done = []
        for step, piece in self.pieces:
            result = store.result(step.id)
            if result.has(piece.frames):  # By a worker that died later, or by another command.
                continue
            clip = StoredClip(reader, step.inputs, piece, self.timeline, {step.name: step.id})
            result.describe(step.attributes)
            seconds = result.write(piece.frames, _outputs(step, clip), step.stage.writes, length)
            done.append(Work(step.name, len(piece.frames), seconds))
        return done


def _outputs(step: Step, clip: Clip) -> Outputs:
    """Lazy whether or not the stage is, so that all of its time falls within the write."""
    yield from step.stage.compute(clip, step.settings)
