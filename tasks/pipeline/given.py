"""Storing the user's masks, where the workers can read them."""

from ...errors import InputError
from ...store.store import Store
from ..stages.common.frames import GIVEN_ARRAYS
from .corrections import places_of
from .steps import Pipeline, describe


def store_given(pipeline: Pipeline, length: int, store: Store) -> None:
    """Raises InputError if a mask or a correction lies beyond the last frame."""
    last = max(places_of(pipeline.corrections), key=lambda each: each.frame, default=None)
    if last and last.frame >= length:
        taken, what = pipeline.taken, "mask" if last.frame in pipeline.given else "correction"
        raise InputError(
            f"{pipeline.source.name} ends at frame {taken[length - 1]}, so it cannot have a {what} "
            f"for frame {taken[last.frame]}. Frames count from 0."
        )
    if not pipeline.given:
        return
    result = store.result(pipeline.ids["given"])
    for frame in pipeline.given.keys() - result.done_frames():
        result.describe(describe("given", 1, {}, {"frames": pipeline.ids["frames"]}, GIVEN_ARRAYS))
        result.write(
            range(frame, frame + 1), [{"mask": pipeline.given[frame]}], GIVEN_ARRAYS, length
        )
