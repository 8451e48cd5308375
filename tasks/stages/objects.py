"""Object ids, as a scan along each shot."""

from ...configs.objects import Objects
from ...store.schema import Array
from ...vision.tracking import Tracker
from ..stage import Clip, Outputs, Stage
from ..units import Windows


def follow_objects(clip: Clip, settings: Objects) -> Outputs:
    last_id = int(clip.read("objects.last_id", clip.carried[-1])) if clip.carried else 0
    tracker = Tracker(gap=settings.gap, memory=settings.memory, last_id=last_id)
    for frame in [*clip.carried, *clip.frames]:
        image, flow = clip.read("frames.image", frame), clip.read("flow.forward", frame)
        if frame in clip.carried:
            tracker.remember(clip.read("objects.id", frame), image, flow)
        else:
            ids = tracker.label(clip.read("masks.mask", frame), image, flow)
            yield {"id": ids, "last_id": tracker.last_id}


STAGES = [
    Stage(
        name="objects",
        version=1,
        reads=("frames", "flow", "masks"),
        writes={
            "id": Array(("y", "x"), "uint8", "The object at each pixel, from 1 in each shot"),
            "last_id": Array((), "uint8", "The id handed out last, up to this frame"),
        },
        compute=follow_objects,
        unit=lambda settings: Windows(settings.window, settings.memory + 1, chain="forward"),
    )
]
