"""Doing without the stages of motion, in the frames where `probes` finds them needless."""

import numpy as np

from ....vision import common
from ...stage import Gate
from ...stage_inputs import StageInputs

_NEEDS_MOTION = "probes.needs_motion"


def only_where_needed(*stages: str) -> Gate:
    return Gate(_NEEDS_MOTION, stages)


def has_probes(inputs: StageInputs) -> bool:
    return inputs.has(_NEEDS_MOTION)


def needs_motion(inputs: StageInputs, frame: int) -> bool:
    return not has_probes(inputs) or bool(inputs.read(_NEEDS_MOTION, frame))


def flow_of_mask(inputs: StageInputs, frame: int, other: int, mask: np.ndarray) -> np.ndarray:
    """(2, y, x) to an adjacent frame: the stored flow, or else a rough one near the mask."""
    if needs_motion(inputs, frame):
        return inputs.read("flow.forward" if other > frame else "flow.backward", frame)
    is_seen = other in inputs.context and not inputs.is_idle(other)
    images = (inputs.read("frames.image", t) for t in (frame, other if is_seen else frame))
    return common.flow.rough_flow_around(mask, *images)
