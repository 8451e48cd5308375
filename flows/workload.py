"""Whether the work that is left is worth starting servers for."""

from collections.abc import Mapping
from math import inf

from ..store.keys import stage_of
from ..store.store import Store
from ..tasks.recipe import Step
from .orders import Order

CHORES = {"export", "tidy", "score"}
CHORE_FRAMES = 1000
"""Exporting or scoring this many frames takes no longer than starting the servers does."""

LIGHT_SECONDS = 10
"""CPU time that one process gets through about as soon as a cluster that must first start."""


def only_chores(waiting: Mapping[Order, str]) -> bool:
    """Whether these orders, each with its next phase, have no stage and few frames left."""
    return set(waiting.values()) <= CHORES and _frames(waiting) <= CHORE_FRAMES


def is_light(waiting: Mapping[Order, str]) -> bool:
    """Whether only solving is left, and that was quick with other settings."""
    if not set(waiting.values()) <= {"solve", *CHORES} or _frames(waiting) > CHORE_FRAMES:
        return False
    seconds = 0.0
    for order in waiting:
        if order.delivery and order.delivery.reads_source:  # Matting and encoding are not timed.
            return False
        for name, step in order.recipe.steps.items() if order.recipe else ():
            if missing := order.tally.length - order.tally.stored[name]:
                seconds += missing * _seconds_a_frame(step, order.store)
    return seconds <= LIGHT_SECONDS


def _frames(waiting: Mapping[Order, str]) -> int:
    return sum(order.tally.length for order in waiting)


def _seconds_a_frame(step: Step, store: Store) -> float:
    """What this stage took on the same frames before. A stage never timed counts as heavy."""
    video_key = step.id.partition("/")[0]
    for result_id in store.result_ids(video_key):
        result = store.result(result_id)
        if stage_of(result_id) == step.name and (described := result.description()):
            same_frames = described["inputs"].get("frames") == step.inputs["frames"]
            if same_frames and (frames := len(result.done_frames())):
                return result.seconds() / frames
    return inf
