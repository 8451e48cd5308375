"""The stage that redraws the mask from motion, wherever the camera stays in place."""

from functools import cache, lru_cache

import numpy as np

from ....store.schema import Array
from ....vision import camera, fixed
from ... import networks
from ...model_settings import Subtraction
from ...stage import Outputs, Stage
from ...stage_inputs import StageInputs
from ...units import BLOCK, Windows
from ..common.gate import needs_motion, only_where_needed
from .background import FREE_DISPLACEMENT, RUN, Backgrounds

_LINGERING_STRIDE = 6


def compute_subtraction(inputs: StageInputs, settings: Subtraction) -> Outputs:
    read, kinds, backgrounds = inputs.read, camera.kind.Camera, Backgrounds(inputs)
    with_motion = [frame for frame in inputs.context if needs_motion(inputs, frame)]
    kind = float(np.median([read("consensus.camera", t) for t in with_motion] or kinds.FIXED))
    compare = lru_cache(3)(backgrounds.compare)

    def network(maps: dict[str, np.ndarray]) -> np.ndarray:
        return networks.run(settings, maps) + settings.bias

    @cache
    def keeps_detail() -> bool:
        """A dense crowd misleads the camera's fit."""
        return any(compare(t).is_in_place() for t in inputs.context[::BLOCK] if backgrounds.has(t))

    @cache
    def applies(frame: int) -> bool:
        if frame not in inputs.context or not backgrounds.has(frame):
            return False
        if not needs_motion(inputs, frame):
            return True
        if read("background.displacement", frame):
            return kind <= kinds.TURNING
        # Pictures with little detail may seem to be in place though the camera moves.
        return kind <= kinds.SHAKING or keeps_detail()

    @cache
    def lingering() -> np.ndarray:
        return np.mean([read("scores.score", t) for t in with_motion[::_LINGERING_STRIDE]], axis=0)

    def redraw(frame: int) -> np.ndarray:
        near = [compare(t if applies(t) else frame) for t in (frame - 1, frame, frame + 1)]
        if not needs_motion(inputs, frame):
            return fixed.subtraction.subtract(near, network)
        farthest = FREE_DISPLACEMENT * (3 if kind <= kinds.SHAKING else 1)
        free = bool(read("background.displacement", frame) < farthest)
        claimed = read("scores.score", frame)
        return fixed.subtraction.subtract(near, network, claimed, lingering(), free=free)

    for frame in inputs.frames:
        if applies(frame):
            yield {"score": fixed.subtraction.resize(redraw(frame), inputs.area.shape), "used": 1}
        else:
            yield {"score": read("scores.score", frame), "used": 0}


STAGES = [
    Stage(
        name="subtraction",
        version=5,
        settings=Subtraction,
        reads=("frames", "background", "consensus", "scores"),
        may_read=("probes",),
        gate=only_where_needed("consensus", "scores"),
        writes={
            "score": Array(("y", "x"), "uint8", "Foreground score, 0 to 1", scale=1 / 31),
            "used": Array((), "uint8", "1 if the score is from the background, 0 if from motion"),
        },
        compute=compute_subtraction,
        bytes_per_pixel=0.05,
        skips_idle=True,
        unit=Windows(5 * RUN, RUN, anchored=True),
        role="scores",
        pin=networks.pin,
    ),
]
