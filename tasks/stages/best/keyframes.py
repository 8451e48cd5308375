"""The keyframes of the best preset, and what the pretrained models see in each by itself."""

import numpy as np
from pydantic import Field

from ....store.schema import Array
from ....vision import best
from ... import models
from ...model_settings import Detections, Embeddings
from ...stage import Outputs, Stage, StageSettings
from ...stage_inputs import StageInputs
from ...units import BLOCK, Windows

LEVELS = {"fine": (32, 4), "middle": (64, 8), "coarse": (256, 16)}
"""The channels and the stride of each of an embedding's arrays."""

MOTION = "subtraction.score"
"""What moves, before any correction. So a correction reruns no stage before `tracks`."""

_FEWEST_KEYFRAMES = 5
_MOST_DETECTIONS = 48


class Keyframes(StageSettings):
    """The frames in which the models look for objects."""

    reach: int = Field(default=120, ge=BLOCK, le=10_000)
    """Frames before and after any motion in which its object is looked for."""

    everywhere: bool = False
    """Look for objects far from any motion too, as `tracks.always` needs."""


def choose_keyframes(inputs: StageInputs, settings: Keyframes) -> Outputs:
    """Every block starts with one and every shot ends with one, so `infill` never looks far."""
    window, stride = inputs.context, BLOCK
    while stride > 1 and len(window) < _FEWEST_KEYFRAMES * stride:
        stride //= 2
    moves = [settings.everywhere or inputs.read(MOTION, frame).max() > 0.5 for frame in window]
    for frame in inputs.frames:
        index = window.index(frame)
        around = slice(max(0, index - settings.reach), index + settings.reach + 1)
        is_keyframe = frame % stride == 0 or frame in (window[0], window[-1])
        yield {"keyframe": is_keyframe, "searched": is_keyframe and any(moves[around])}


def _keyframes_unit(settings: Keyframes) -> Windows:
    """With such margins, only a short shot has a window so short that it changes the stride."""
    margin = max(settings.reach, _FEWEST_KEYFRAMES * BLOCK)
    return Windows(4 * margin, margin, anchored=True)


def detect(inputs: StageInputs, settings: Detections) -> Outputs:
    for frame in inputs.frames:
        none = np.zeros(_MOST_DETECTIONS)
        entry = {"box": np.zeros((len(none), 4)), "category": none, "confidence": none.copy()}
        if inputs.read("keyframes.searched", frame):
            detector, image = models.load_detector(settings), inputs.read("frames.image", frame)
            for name, values in detector.detect(image, settings.pixels)._asdict().items():
                entry[name][: len(values)] = values[:_MOST_DETECTIONS]
        yield entry


def embed(inputs: StageInputs, settings: Embeddings) -> Outputs:
    side = settings.size
    blank = {name: np.zeros((n, side // step, side // step)) for name, (n, step) in LEVELS.items()}
    for frame in inputs.frames:
        if inputs.read("keyframes.searched", frame):
            picture = best.views.as_square(inputs.read("frames.image", frame), side)
            yield models.load_sam(settings, side).embed(picture)._asdict()
        else:
            yield blank


STAGES = [
    Stage(
        name="keyframes",
        settings=Keyframes,
        reads=("subtraction",),
        writes={
            "keyframe": Array((), "uint8", "1 in keyframes"),
            "searched": Array((), "uint8", "1 in those near motion. The models skip the others"),
        },
        compute=choose_keyframes,
        within_shot=True,
        bytes_per_pixel=0.002,
        skips_idle=True,
        unit=_keyframes_unit,
    ),
    Stage(
        name="detections",
        settings=Detections,
        reads=("frames", "keyframes"),
        writes={
            "box": Array(
                ("detection", "bound"), "float32", "Left, top, right and bottom, from 0 to 1"
            ),
            "category": Array(("detection",), "uint16", "The detector's number for its class"),
            "confidence": Array(("detection",), "float32", "From 0 to 1, the highest first"),
        },
        compute=detect,
        within_shot=True,
        bytes_per_pixel=0.002,
        class_names=models.trained_classes,
        skips_idle=True,
        pin=models.pin,
        gpu=True,
    ),
    Stage(
        name="embeddings",
        version=2,
        settings=Embeddings,
        reads=("frames", "keyframes"),
        writes={
            level: Array(
                (f"{level}_feature", f"{level}_row", f"{level}_column"),
                "int16",
                f"A keyframe's features at 1/{stride} of the model's input size",
                scale=1 / 64,
            )
            for level, (_, stride) in LEVELS.items()
        },
        compute=embed,
        within_shot=True,
        bytes_per_pixel=0.2,
        skips_idle=True,
        pin=models.pin,
        gpu=True,
    ),
]
