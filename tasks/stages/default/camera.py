"""The stage that fits the camera, and maps what the fit leaves unexplained."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
from pydantic import Field

from ....store.schema import Array
from ....vision import camera
from ...stage import Entry, Outputs, Stage, StageSettings
from ...stage_inputs import StageInputs
from ...units import BLOCK, Blocks, overlap
from ..common.flow import SmallArray
from ..common.pace import long_flow

LONGEST_GAP = 24


class Camera(StageSettings):
    """What the camera's motion leaves unexplained, over one frame and over a longer gap."""

    every: int = Field(default=1, ge=1, le=BLOCK)
    """Measure and judge one frame in so many. The evidence follows the flow to the others."""


def compute_camera(inputs: StageInputs, settings: Camera) -> Outputs:
    residuals = camera.residuals
    picture = cache(lambda frame: residuals.to_map_size(inputs.read("frames.image", frame)))
    area = residuals.to_map_size(inputs.area.astype(np.float32)) > 0.5

    @cache
    def flow(frame: int, other: int) -> np.ndarray | None:
        """None across a gap, unless the user chose the flow: there a small one will do."""
        if abs(other - frame) == 1:
            found = inputs.read("flow.forward" if other > frame else "flow.backward", frame)
            return residuals.flow_to_map_size(found)
        if inputs.flow_origin == "preset":
            return None
        return residuals.flow_to_map_size(long_flow(inputs, frame, other))

    def entries(shot: range) -> Iterator[Entry]:
        frames = overlap(shot, inputs.frames)
        chosen = frames[(min(settings.every, len(frames)) - 1) // 2 :: settings.every]
        # From several frames, since one may be a copy of its neighbour.
        steps = (flow(t, other) for t in chosen for other in (t - 1, t + 1) if other in shot)
        gap = residuals.long_gap((each for each in steps if each is not None), LONGEST_GAP)
        measured = {
            t: residuals.compare_with_neighbours(picture, partial(flow, t), t, shot, gap, area)
            for t in chosen
        }
        for frame in frames:
            nearest = chosen[np.abs(np.subtract(chosen, frame)).argmin()]
            found, is_own = measured[nearest], nearest == frame
            yield {
                **found._asdict(),
                "motion": found.motion * is_own,
                "errors": found.errors * is_own,
                "gap": gap,
                "measured": nearest - frame,
            }

    for shot in dict.fromkeys(map(inputs.shot, inputs.frames)):
        yield from entries(shot)


STAGES = [
    Stage(
        name="camera",
        settings=Camera,
        reads=("frames", "shots", "flow"),
        writes={
            "motion": Array(
                ("comparison", "motion_map", "half_map_y", "half_map_x"),
                "int8",
                "Residual x, y and length; epipolar distance; flow; the ground's shear; nearness",
                deltas=("half_map_y",),
            ),
            "errors": Array(
                ("comparison", "error_map", "map_y", "map_x"),
                "int8",
                "The log of the error in colour under the camera's motion, and under the flow",
            ),
            "homography": SmallArray(
                ("comparison", "to", "from"),
                "float32",
                "To the next and the previous frame, and those a gap away, in the maps' pixels",
            ),
            "kind": SmallArray((), "uint8", "0 fixed, 1 shaking, 2 turning, 3 travelling"),
            "gap": SmallArray((), "uint8", "Frames to the two further ones, within the shot"),
            "measured": SmallArray(
                (), "int8", "Frames ahead to the one that was measured. Only that has maps"
            ),
        },
        compute=compute_camera,
        bytes_per_pixel=0.5,
        skips_idle=True,
        unit=Blocks(reach=LONGEST_GAP),
    )
]
