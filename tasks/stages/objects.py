"""Object ids, as a scan along each shot."""

import numpy as np
from pydantic import Field

from ...store.schema import Array
from ...vision import common
from ..stage import Outputs, Stage, StageSettings
from ..stage_inputs import StageInputs
from ..units import Windows


class Objects(StageSettings):
    """An id for each separate moving object, kept through a shot."""

    gap: float = Field(default=0.3, ge=0, le=10)
    """A piece this close to an object, as a share of the object's size, is part of it."""

    memory: int = Field(default=25, ge=1, le=250)
    """Frames for which a hidden object keeps its id."""

    window: int = Field(default=240, ge=8, le=1000)
    """Frames in one job. A job looks back over `memory` frames, or a quarter of this if less."""


def follow_objects(inputs: StageInputs, settings: Objects) -> Outputs:
    last_id = int(inputs.read("objects.last_id", inputs.carried[-1])) if inputs.carried else 0
    tracker = common.tracking.Tracker(gap=settings.gap, memory=settings.memory, last_id=last_id)

    def footage(frame: int, direction: str = "forward") -> tuple[np.ndarray, np.ndarray]:
        return inputs.read("frames.image", frame), inputs.read(f"flow.{direction}", frame)

    for frame in inputs.carried:
        tracker.remember(inputs.read("objects.id", frame), *footage(frame))
    earlier = tracker.known
    ids = [
        tracker.label(inputs.read("masks.mask", frame), *footage(frame)) for frame in inputs.frames
    ]
    common.tracking.trace_back(
        ids,
        earlier,
        lambda index: footage(inputs.frames[index], "backward"),
        gap=settings.gap,
        memory=settings.memory,
    )
    return ({"id": labels, "last_id": tracker.last_id} for labels in ids)


STAGES = [
    Stage(
        name="objects",
        version=1,
        settings=Objects,
        reads=("frames", "flow", "masks"),
        writes={
            "id": Array(("y", "x"), "uint8", "The object at each pixel, from 1 in each shot"),
            "last_id": Array((), "uint8", "The id handed out last, by the window's end"),
        },
        compute=follow_objects,
        skips_idle=True,
        unit=lambda settings: Windows(settings.window, settings.memory + 1, chain="forward"),
    )
]
