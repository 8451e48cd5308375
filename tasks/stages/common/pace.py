"""The flows from which a stage judges what moves, at any pace of the footage."""

from collections.abc import Iterator

import numpy as np

from ....vision import common
from ...stage_inputs import StageInputs


def flows_from(inputs: StageInputs, frame: int) -> Iterator[tuple[int, np.ndarray]]:
    """A later and an earlier frame of the shot, where it has them, each with the flow to it.

    They are the neighbours, or in slow motion up to `inputs.gap` frames away. Needs "flow" and
    "shots".
    """
    shot = inputs.shot(frame)
    for direction, sign in [("forward", 1), ("backward", -1)]:
        if frame + sign not in shot:
            continue
        flow = inputs.read(f"flow.{direction}", frame)
        gap = 1 if inputs.gap == 1 else min(common.pace.gap_at(flow, inputs.gap), len(shot) // 2)
        if gap == 1:
            yield frame + sign, flow
        elif (other := frame + sign * gap) in shot:
            yield other, long_flow(inputs, frame, other)


def long_flow(inputs: StageInputs, frame: int, other: int) -> np.ndarray:
    """The (2, y, x) flow to a frame further off, as the run's own flow would give it.

    The user's flow is known only between neighbours, so it is chained.
    """
    if inputs.flow_origin == "user":
        name, sign = ("flow.forward", 1) if other > frame else ("flow.backward", -1)
        return common.flow.chain_flows(inputs.read(name, at) for at in range(frame, other, sign))
    images = inputs.read("frames.image", frame), inputs.read("frames.image", other)
    flow = common.flow.estimate_flow(*images, **inputs.settings_of("flow"))
    return common.area.fill_flow_outside(flow, inputs.area)
