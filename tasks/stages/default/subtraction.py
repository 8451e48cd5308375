"""The stage that redraws the mask from motion, wherever the camera stays in place."""

from functools import cache, lru_cache

import numpy as np
from pydantic import Field

from ....store.schema import Array
from ....vision import camera, fixed
from ... import networks
from ...model_settings import NetworkSettings
from ...stage import Outputs, Stage
from ...stage_inputs import StageInputs
from ...units import Windows
from .background import RUN, Backgrounds

_FREE_DISPLACEMENT = 0.03
"""If the view moves by more, parallax may pass for an object. So motion must confirm each."""
_LINGERING_STRIDE = 6


class Subtraction(NetworkSettings):
    """A second network's judgement of what differs from the background."""

    STAGE = "subtraction"
    ADVICE = "The weights of `evidence` do not fit here."

    weights: str = Field(default="subtraction", min_length=1)
    """The name of weights that come with motionmask, or the path of an ONNX file of your own."""

    bias: float = Field(default=0, ge=-10, le=10)
    """Added to the log-odds of being an object. Higher finds fainter objects, and more noise."""


def compute_subtraction(inputs: StageInputs, settings: Subtraction) -> Outputs:
    read, kinds, backgrounds = inputs.read, camera.kind.Camera, Backgrounds(inputs)
    kind = np.median(inputs.stack("consensus.camera", inputs.context))
    compare = lru_cache(3)(backgrounds.compare)

    def applies(frame: int) -> bool:
        if frame not in inputs.context or not backgrounds.has(frame):
            return False
        # Pictures with little detail may seem to be in place though the camera moves.
        return kind <= (kinds.TURNING if read("background.displacement", frame) else kinds.SHAKING)

    @cache
    def lingering() -> np.ndarray:
        frames = inputs.context[::_LINGERING_STRIDE]
        return np.array([read("scores.score", frame) for frame in frames]).mean(axis=0)

    def redraw(frame: int, score: np.ndarray) -> np.ndarray:
        method = fixed.subtraction
        near = [compare(t if applies(t) else frame) for t in (frame - 1, frame, frame + 1)]
        known = near[1].known
        claimed, usual = (method.resize(each, known.shape) for each in (score, lingering()))
        maps = method.network_inputs(method.difference_maps(near), claimed, usual)
        log_odds = networks.run(settings, maps) + settings.bias
        farthest = _FREE_DISPLACEMENT * (3 if kind <= kinds.SHAKING else 1)
        free = bool(read("background.displacement", frame) < farthest)
        return method.resize(method.score_pixels(log_odds, known, claimed, free=free), score.shape)

    for frame in inputs.frames:
        score, used = read("scores.score", frame), applies(frame)
        yield {"score": redraw(frame, score) if used else score, "used": used}


STAGES = [
    Stage(
        name="subtraction",
        version=4,
        settings=Subtraction,
        reads=("frames", "background", "consensus", "scores"),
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
