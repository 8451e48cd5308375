"""The stage of the best preset that follows each object through the frames between keyframes."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise, takewhile

import numpy as np
from pydantic import Field

from ....store.schema import Array
from ....vision import best, common, tracking
from ...stage import Outputs, Stage, StageSettings
from ...stage_inputs import StageInputs
from ...units import Blocks
from .tracks import follow_objects, read_flows

_EDGE_SIGMA = 5
_ARRIVES = 0.3
"""The share of an outline that must lie on one at the next keyframe, for the two to be the same."""
_LEAST_MOVING = 0.2
"""The share that must move, of an outline that only one of the two keyframes has."""

Steps = Iterable[tuple[int, "best.views.Outline"]]


class Infill(StageSettings):
    """The objects in the frames between keyframes, and all outlines at working size."""

    radius: int = Field(default=4, ge=0, le=32)
    """Pixels over which the model's outlines are drawn to the picture's edges. 0 leaves them."""


def compute_infill(inputs: StageInputs, settings: Infill) -> Outputs:
    keyframes = [frame for frame in inputs.context if inputs.read("tracks.keyframe", frame)]
    keyframes = [frame for frame in keyframes if frame >= inputs.frames.start]
    outlines: dict[int, list[tuple[int, best.views.Outline]]] = defaultdict(list)
    for ends in pairwise(keyframes):
        for number, steps in _between(inputs, *ends):
            for frame, outline in steps:
                outlines[frame].append((number, outline))

    for frame in inputs.frames:
        if frame in keyframes:
            score, numbers = inputs.read("tracks.score", frame), inputs.read("tracks.number", frame)
            ends = [frame]
        else:
            score, numbers = best.views.paint(outlines[frame], inputs.area.shape)
            ends = next(pair for pair in pairwise(keyframes) if frame < pair[1])
        image, motion = inputs.read("frames.image", frame), inputs.read("scores.score", frame)
        score = common.painting.snap_to_edges(
            score, image, radius=settings.radius, colour_sigma=_EDGE_SIGMA, grey=False
        )
        untracked = np.max([inputs.read("tracks.untracked", end) for end in ends], axis=0)
        score = best.filling.with_untracked(score, motion, untracked)
        if numbers.any():
            outlined = common.blobs.touched(score > 0.5, numbers > 0)
            numbers = tracking.cells.fill_with_nearest(numbers) * outlined
        yield {"score": score, "number": numbers}


def _between(inputs: StageInputs, first: int, last: int) -> Iterable[tuple[int, Steps]]:
    """The objects of the first keyframe go forward, and those new in the last one go back."""
    if last - first < 2:
        return
    tracks, shape = inputs.settings_of("tracks"), inputs.area.shape
    surround, may_rest = tracks["surround"], bool(tracks["always"])
    starting, ending = (inputs.read("tracks.number", frame) for frame in (first, last))

    def moves(step: tuple[int, "best.views.Outline"]) -> bool:
        mask = step[1].score(shape) > 0.5
        moving = inputs.read("scores.score", step[0])[mask] > 0.5
        return bool(mask.any() and (may_rest or moving.mean() >= _LEAST_MOVING))

    reached = np.zeros(shape, bool)
    for number, steps in follow_objects(inputs, starting, range(first, last), surround, ending):
        steps = list(steps)
        mask = steps[-1][1].score(shape) > 0.5
        mask = best.carrying.carry(mask, read_flows(inputs, last - 1, last))
        if mask.any() and (ending[mask] > 0).mean() >= _ARRIVES:
            reached |= mask
            yield number, steps
        else:
            yield number, list(filter(moves, steps))
    is_new = np.bincount(ending.ravel(), reached.ravel()) < _ARRIVES * np.bincount(ending.ravel())
    new = ending * is_new[ending]
    for number, steps in follow_objects(inputs, new, range(last, first, -1), surround):
        yield number + best.objects.MOST_NUMBERS, takewhile(moves, steps)


STAGES = [
    Stage(
        name="infill",
        version=3,
        settings=Infill,
        reads=("frames", "flow", "scores", "embeddings", "tracks"),
        writes={
            "score": Array(("y", "x"), "uint8", "Foreground score, 0 to 1", scale=1 / 63),
            "number": Array(("y", "x"), "uint8", "Tells a frame's objects apart, from 1"),
        },
        compute=compute_infill,
        within_shot=True,
        bytes_per_pixel=0.05,
        skips_idle=True,
        unit=Blocks(reach=1),
        role="scores",
        gpu=True,
    )
]
