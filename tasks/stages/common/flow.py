"""The stages that all methods share: flow, superpixels and masks."""

from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

from ....store.schema import Array
from ....vision import common
from ...stage import Outputs, Stage, StageSettings
from ...stage_inputs import StageInputs
from ...units import BLOCK, Blocks
from .labels import read_pixel_scores

SmallArray = partial(Array, frames_per_chunk=BLOCK)
"""One that costs less to compress than to open, so that a block's frames share a chunk."""

FLOW_ARRAYS = {
    direction: Array(
        ("component", "y", "x"),
        "int16",
        f"Shift along x and along y to the {other} frame, or zero where there is none",
        units="pixel",
        scale=1 / 32,
        repeats=2,
        deltas=("y",),
    )
    for direction, other in [("forward", "next"), ("backward", "previous")]
}


class HalvingSettings(StageSettings):
    """The settings of a stage that measures large frames at half the working size."""

    halve_from: int = Field(default=320, ge=64, le=8192)
    """Measure at half size if the working frame's shorter side has at least this many pixels."""


class Flow(HalvingSettings):
    """Optical flow to the next and to the previous frame."""

    method: Literal["smoothed-dis", "dis", "deepflow"] = "smoothed-dis"
    """DIS with edge-aware smoothing, plain DIS, or DeepFlow, which is over ten times slower."""

    stride: int = Field(default=4, ge=2, le=7)
    """For DIS: pixels between the patches that it matches, which are 8 wide. More is faster."""

    refinements: int = Field(default=5, ge=0, le=20)
    """For DIS: variational steps at each scale. Fewer are faster, and leave the flow blockier."""

    smoothness: float = Field(default=6000, gt=0, le=1e6)
    """How far "smoothed-dis" evens out the flow within a region of one colour."""

    colour_sigma: float = Field(default=4, ge=0.5, le=100)
    """The step in colour, of 255, at which "smoothed-dis" stops smoothing."""


class Superpixels(StageSettings):
    """Small regions of one colour: the nodes of every graph."""

    method: Literal["slic", "turbopixels"] = "slic"
    """SLIC, or TurboPixels, which grow from the same grid of seeds until edges slow them."""

    size: float = Field(default=14, ge=4, le=100)
    """A superpixel's side in pixels. It shrinks a little with frames smaller than 854×480."""

    compactness: float = Field(default=12, ge=1, le=100)
    """For SLIC: higher gives squarer superpixels, lower ones that follow colour more closely."""

    iterations: int = Field(default=4, ge=1, le=50)
    """For SLIC: rounds of k-means."""


class Masks(StageSettings):
    """The solver's scores as a score and a mask per pixel."""

    radius: int = Field(default=4, ge=0, le=32)
    """Pixels over which outlines are smoothed and drawn to the picture's edges. 0 leaves them."""


def compute_flow(inputs: StageInputs, settings: Flow) -> Outputs:
    def towards(frame: int, other: int) -> np.ndarray:
        source = inputs.read("frames.image", frame)
        target = inputs.read("frames.image", other) if other in inputs.context else source
        box = inputs.changed_box([each for each in (frame, other) if each in inputs.context])
        flow = common.flow.estimate_flow_within(source, target, box, **settings.model_dump())
        return common.area.fill_flow_outside(flow, inputs.area)

    for frame in inputs.frames:
        yield {"forward": towards(frame, frame + 1), "backward": towards(frame, frame - 1)}


def compute_superpixels(inputs: StageInputs, settings: Superpixels) -> Outputs:
    for frame in inputs.frames:
        image = inputs.read("frames.image", frame)
        rows, columns = common.slic.seed_grid(image.shape, size=settings.size)
        if settings.method == "turbopixels":
            labels = common.turbopixels.turbopixels(image, size=settings.size)
        else:
            labels = common.slic.slic(image, **settings.model_dump(exclude={"method"}))
        yield {
            "labels": labels,
            "area": common.regions.areas(labels, rows * columns),
            "centre": common.regions.centres(labels, rows * columns),
        }


def compute_masks(inputs: StageInputs, settings: Masks) -> Outputs:
    given = inputs.given()
    for frame in inputs.frames:
        if frame in given:
            score = given[frame].astype(np.float32)
        else:
            score = read_pixel_scores(inputs, "scores.score", frame)
            if settings.radius:
                image = inputs.read("frames.image", frame)
                score = common.painting.snap_to_edges(score, image, radius=settings.radius)
            score = score * inputs.area
        yield {"score": score, "mask": score > 0.5}


STAGES = [
    Stage(
        name="flow",
        version=2,
        settings=Flow,
        reads=("frames",),
        writes=FLOW_ARRAYS,
        compute=compute_flow,
        bytes_per_pixel=0.6,
        locates_change=True,
        unit=Blocks(reach=1),
    ),
    Stage(
        name="superpixels",
        version=2,
        settings=Superpixels,
        reads=("frames",),
        writes={
            "labels": Array(
                ("y", "x"), "uint16", "The superpixel that each pixel belongs to", deltas=("x",)
            ),
            "area": SmallArray(
                ("superpixel",), "int32", "Pixels in it; a few have none", units="pixel"
            ),
            "centre": SmallArray(
                ("superpixel", "axis"), "float32", "Its mean y and mean x", units="pixel"
            ),
        },
        compute=compute_superpixels,
    ),
    Stage(
        name="masks",
        version=1,
        settings=Masks,
        reads=("frames", "superpixels", "scores", "given"),
        writes={
            # An odd number of steps, so that rounding moves no score onto the outline.
            "score": Array(
                ("y", "x"), "uint8", "Foreground score, with the outline at 0.5", scale=1 / 253
            ),
            "mask": Array(("y", "x"), "uint8", "1 on what moves, 0 elsewhere"),
        },
        compute=compute_masks,
        product=True,
        within_shot=True,
        bytes_per_pixel=0.05,
        skips_idle=True,
    ),
]
