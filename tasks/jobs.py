"""The work that Dask runs. Every job can run twice, and writes the same bytes."""

import time
from dataclasses import dataclass
from itertools import count, islice

from ..configs.footage import Frames
from ..errors import InputError
from ..store.store import Store
from .clip import Reader, StoredClip
from .footage import Footage
from .recipe import Recipe, Step, describe
from .stage import Clip, Outputs
from .stages.footage import FRAMES_ARRAYS, FRAMES_VERSION, GIVEN_ARRAYS, working_size
from .threads import one_thread
from .units import BLOCK, Piece, Timeline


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


@one_thread()
def ingest(footage: Footage, settings: Frames, result_id: str, store: Store) -> list[Work]:
    """Decode a video once, in order, and publish each missing block as soon as it is there."""
    started = time.process_time()
    source_size = footage.size()
    result = store.result(result_id)
    source = {"name": footage.name, "size": source_size, "first_frame": footage.span[0]}
    result.describe(describe("frames", FRAMES_VERSION, settings, {}) | {"source": source})
    stored, known_length = set(result.done()), result.length()
    decoded = footage.decode(working_size(source_size, settings))
    length = written = 0
    for start in count(step=BLOCK):
        entries = [{"image": frame.image, "time": frame.time} for frame in islice(decoded, BLOCK)]
        if not entries:
            break
        length = start + len(entries)
        if range(start, length) not in stored:
            result.write(range(start, length), entries, FRAMES_ARRAYS, known_length)
            written += len(entries)
    if not length:
        raise InputError(f"{footage.name} has no frame {footage.span[0]}. Check --frames.")
    result.seal(length)
    result.mark_length(length)
    return [Work("frames", written, time.process_time() - started)]


def store_given(recipe: Recipe, length: int, store: Store) -> None:
    """Put the user's masks where the workers can read them."""
    if not recipe.given:
        return
    if (last := max(recipe.given)) >= length:
        first = recipe.footage.span[0]
        raise InputError(
            f"{recipe.footage.name} ends at frame {first + length - 1}, so it cannot have a mask "
            f"for frame {first + last}. Frames count from 0."
        )
    result = store.result(recipe.ids["given"])
    for frame in recipe.given.keys() - result.done_frames():
        result.describe(describe("given", 1, None, {"frames": recipe.ids["frames"]}))
        result.write(range(frame, frame + 1), [{"mask": recipe.given[frame]}], GIVEN_ARRAYS, length)
