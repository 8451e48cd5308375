"""The stages that turn the evidence into objects, and draw their outlines."""

import numpy as np
from pydantic import Field

from ....store.schema import Array
from ....vision import camera, default
from ...stage import Outputs, Stage, StageSettings, WindowSettings
from ...stage_inputs import StageInputs
from ...units import Windows
from ..common.labels import read_pixel_scores, superpixel_count
from .looks import read_graphs


class Consensus(WindowSettings):
    """Labels each superpixel as object or background, by motion, appearance and a graph cut."""

    least_belief: float = Field(default=0.45, ge=0, le=1)
    """The belief that an object must hold for a while. Lower finds fainter objects, and noise."""

    bias: float = Field(default=0, ge=-5, le=5)
    """Added to the log-odds of being an object. Higher gives fuller masks, lower tighter ones."""

    rounds: int = Field(default=2, ge=1, le=10)
    """Rounds of learning the objects' appearance, each followed by a graph cut."""

    smoothness: float = Field(default=0.25, ge=0, le=10)
    """The cost of different labels on similar superpixels that touch in space or time."""

    pause: int = Field(default=30, ge=0, le=250)
    """Frames that an object is kept after it stops and before it starts. Raise `margin` too."""


class Outline(StageSettings):
    """The outline, redrawn pixel by pixel."""

    band: int = Field(default=8, ge=1, le=64)
    """Pixels by which the outline may move in an 854×480 frame, and fewer in a smaller one."""

    colour_sigma: float = Field(default=4, ge=0.5, le=100)
    """The difference in Lab colour up to which two pixels count as alike."""

    evidence_share: float = Field(default=0.45, ge=0, le=1)
    """How much the network's own outline counts against that of the colours."""


def compute_consensus(inputs: StageInputs, settings: Consensus) -> Outputs:
    context = inputs.context
    window = default.window.Window(read_graphs(inputs, context))
    chances = np.array([_chances(inputs, frame) for frame in context])
    belief = default.consensus.belief_from(chances, settings.bias)
    options = settings.model_dump(exclude={"window", "margin", "bias"})
    labels = default.consensus.find_consensus(window, belief, **options)
    kinds = camera.kind.most_common(inputs.stack("camera.kind", context))
    for index in map(context.index, inputs.frames):
        yield {"score": labels[index], "belief": belief[index], "camera": kinds[index]}


def _chances(inputs: StageInputs, frame: int) -> np.ndarray:
    labels, score = inputs.read("superpixels.labels", frame), inputs.read("evidence.score", frame)
    return default.consensus.superpixel_chances(score, labels, superpixel_count(inputs))


def compute_outline(inputs: StageInputs, settings: Outline) -> Outputs:
    for frame in inputs.frames:
        score = read_pixel_scores(inputs, "scores.score", frame)
        image = inputs.read("frames.image", frame)
        score = default.outline.refine_outline(
            score > 0.5, image, band=settings.band, colour_sigma=settings.colour_sigma
        )
        chances = inputs.read("evidence.score", frame)
        default.outline.blend_chances(
            score, chances, band=settings.band, share=settings.evidence_share
        )
        yield {"score": score}


STAGES = [
    Stage(
        name="consensus",
        version=8,
        settings=Consensus,
        reads=("superpixels", "looks", "camera", "evidence", "shots"),
        writes={
            "score": Array(("superpixel",), "uint8", "1 on objects, 0 elsewhere", scale=1),
            "belief": Array(
                ("superpixel",), "int8", "What the network says, from −1 to 1", scale=1 / 100
            ),
            "camera": Array((), "uint8", "The camera: 0 fixed, 1 shaking, 2 turning, 3 travelling"),
        },
        compute=compute_consensus,
        bytes_per_pixel=0.01,
        skips_idle=True,
        unit=lambda settings: Windows(settings.window, settings.margin, anchored=True),
        role="scores",
    ),
    Stage(
        name="outline",
        version=4,
        settings=Outline,
        reads=("frames", "superpixels", "evidence", "scores"),
        writes={"score": Array(("y", "x"), "uint8", "Foreground score, 0 to 1", scale=1 / 31)},
        compute=compute_outline,
        bytes_per_pixel=0.05,
        skips_idle=True,
        role="scores",
    ),
]
