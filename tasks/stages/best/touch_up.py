"""The stage that applies the user's strokes to what the models have outlined. It runs no model."""

import numpy as np

from ....configs.corrections import Correction, Not, Point, Stroke
from ....vision import common, tracking
from ....vision import corrections as correcting
from ...stage import Outputs, Stage, StageSettings
from ...stage_inputs import StageInputs
from ...units import CORRECTED_SHOTS
from ..corrections.selection import ShotReader, load_judge, marked_pixels
from ..default.consensus import Outline
from . import infill


class TouchUp(StageSettings):
    """What the strokes add and erase, followed through their shot."""


def compute_touch_up(inputs: StageInputs, settings: TouchUp) -> Outputs:
    reader, outline = ShotReader(inputs, is_outlined=True), Outline(**inputs.settings_of("outline"))
    strokes = _standing_strokes(inputs)
    active = [frame for frame in inputs.frames if not inputs.is_idle(frame)]
    selection = correcting.selection.select(
        reader.nodes, active, reader.marks(strokes), load_judge(), picked=False
    )
    for frame in inputs.frames:
        score, numbers = inputs.read("scores.score", frame), inputs.read("infill.number", frame)
        if frame in selection.changed:
            was_masked, score = (
                score > 0.5,
                reader.redraw(frame, selection.labels(frame), strokes, outline),
            )
            numbers = _with_added(numbers, score > 0.5, was_masked)
        yield {"score": score, "number": numbers}


def _standing_strokes(inputs: StageInputs) -> list[Correction]:
    """Clicks act before the models, so one that overrules a stroke must take it away here."""
    corrections = inputs.corrections(inputs.frames.start)

    def stands(position: int, stroke: Stroke) -> bool:
        against = Not if stroke.kind == "paint" else Point
        later = [
            e for e in corrections[position:] if isinstance(e, against) and e.frame == stroke.frame
        ]
        own, *clicks = (
            marked_pixels(e, inputs.area.shape, inputs.source_box) for e in (stroke, *later)
        )
        return not any((own & each).any() for each in clicks)

    return [e for at, e in enumerate(corrections) if isinstance(e, Stroke) and stands(at, e)]


def _with_added(numbers: np.ndarray, mask: np.ndarray, before: np.ndarray) -> np.ndarray:
    """What was added to an object gets its number."""
    if not numbers.any():
        return numbers
    joined = common.blobs.touched(mask, numbers > 0) & (~before | (numbers > 0))
    return tracking.cells.fill_with_nearest(numbers) * joined


TOUCH_UP = Stage(
    name="touch_up",
    settings=TouchUp,
    reads=(
        *("frames", "shots", "given", "camera", "superpixels", "looks", "consensus", "outline"),
        *("subtraction", "infill", "scores"),
    ),
    writes=infill.STAGES[0].writes,
    compute=compute_touch_up,
    within_shot=True,
    skips_idle=True,
    unit=CORRECTED_SHOTS,
    role="scores",
    takes=Stroke,
    corrects="infill",
)

STAGES = [TOUCH_UP]
