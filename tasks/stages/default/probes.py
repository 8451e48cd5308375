"""The stage that finds where a fixed camera's masks are the same without the stages of motion."""

from functools import partial

import numpy as np
from pydantic import Field

from ....store.schema import Array
from ....vision import camera, fixed
from ... import networks
from ...model_settings import SpotChecks
from ...stage import Outputs, Stage
from ...stage_inputs import StageInputs
from ...units import Windows
from .background import FREE_DISPLACEMENT, RUN, Backgrounds
from .camera import LONGEST_GAP

_SPACING, _FEWEST = 64, 5
"""Frames for each that is checked, and the fewest checks in a window."""


class Probes(SpotChecks):
    """Where the empty scene alone gives the masks, so that motion need not be measured."""

    skip_motion: bool = True
    """Compute flow, superpixels and all that reads them only where the masks need them."""

    overlap: float = Field(default=0.92, ge=0, le=1)
    """The least by which the checked frames' masks with and without motion must agree."""


def compute_probes(inputs: StageInputs, settings: Probes) -> Outputs:
    is_needless = settings.skip_motion and _has_view(inputs) and _agree(inputs, settings)
    return [{"needs_motion": not is_needless}] * len(inputs.frames)


def _has_view(inputs: StageInputs) -> bool:
    lasting, displacement = (
        inputs.stack(f"background.{name}", inputs.frames) for name in ("lasting", "displacement")
    )
    is_whole = lasting.all() and Backgrounds(inputs).has(inputs.frames.start)
    return bool(len(lasting) > 2 and is_whole and displacement.max() < FREE_DISPLACEMENT)


def _agree(inputs: StageInputs, settings: Probes) -> bool:
    """What motion adds stays for long, such as a sitter who is part of the background."""
    (motion, subtraction), backgrounds = networks.both(settings), Backgrounds(inputs)
    inner, picture = inputs.frames[1:-1], partial(inputs.read, "frames.image")
    count = max(_FEWEST, round(len(inner) / _SPACING))
    views, claims = [], []
    for frame in (inner[len(inner) * (2 * i + 1) // (2 * count)] for i in range(count)):
        near = [backgrounds.compare(t) for t in (frame - 1, frame, frame + 1)]
        chances, kind = fixed.spot_checks.claims_of_motion(
            picture, frame, inputs.context, near[1], motion, LONGEST_GAP
        )
        if kind > camera.kind.Camera.SHAKING and not near[1].is_in_place():
            return False
        views.append(near)
        claims.append(chances)
    subtract, lingering = fixed.subtraction.subtract, np.mean(claims, axis=0)
    alone = [subtract(near, subtraction) > 0.5 for near in views]
    helped = [
        subtract(near, subtraction, claimed, lingering) > 0.5
        for near, claimed in zip(views, claims, strict=True)
    ]
    for near, mask in zip(views, alone, strict=True):
        mask &= ~fixed.spot_checks.may_be_in_scene(near[1], lingering)
    return fixed.spot_checks.agree(alone, helped, settings.overlap)


STAGES = [
    Stage(
        name="probes",
        settings=Probes,
        reads=("frames", "background"),
        writes={"needs_motion": Array((), "uint8", "0 where the empty scene alone gives the mask")},
        compute=compute_probes,
        bytes_per_pixel=0.0001,
        skips_idle=True,
        unit=Windows(10 * RUN, RUN, anchored=True),
        pin=networks.pin_both,
    )
]
