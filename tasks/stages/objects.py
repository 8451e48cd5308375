"""Object ids, as a scan along each shot."""

import numpy as np

from ...configs.objects import Objects
from ...store.schema import Array
from ...vision import common
from ..stage import Clip, Outputs, Stage
from ..units import Windows


def follow_objects(clip: Clip, settings: Objects) -> Outputs:
    last_id = int(clip.read("objects.last_id", clip.carried[-1])) if clip.carried else 0
    tracker = common.tracking.Tracker(gap=settings.gap, memory=settings.memory, last_id=last_id)

    def footage(frame: int, direction: str = "forward") -> tuple[np.ndarray, np.ndarray]:
        return clip.read("frames.image", frame), clip.read(f"flow.{direction}", frame)

    for frame in clip.carried:
        tracker.remember(clip.read("objects.id", frame), *footage(frame))
    earlier = tracker.known
    ids = [tracker.label(clip.read("masks.mask", frame), *footage(frame)) for frame in clip.frames]
    common.tracking.trace_back(
        ids,
        earlier,
        lambda index: footage(clip.frames[index], "backward"),
        gap=settings.gap,
        memory=settings.memory,
    )
    return ({"id": labels, "last_id": tracker.last_id} for labels in ids)


STAGES = [
    Stage(
        name="objects",
        version=1,
        reads=("frames", "flow", "masks"),
        writes={
            "id": Array(("y", "x"), "uint8", "The object at each pixel, from 1 in each shot"),
            "last_id": Array((), "uint8", "The id handed out last, by the window's end"),
        },
        compute=follow_objects,
        unit=lambda settings: Windows(settings.window, settings.memory + 1, chain="forward"),
    )
]
