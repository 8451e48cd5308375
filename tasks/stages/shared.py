"""The stages that all methods share: flow, superpixels, edges and masks."""

from functools import partial

import numpy as np

from ...configs.shared import Edges, Flow, Masks, Superpixels
from ...store.schema import Array
from ...vision import common, hu
from ..stage import Clip, Outputs, Stage
from ..units import BLOCK, Blocks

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
    )
    for direction, other in [("forward", "next"), ("backward", "previous")]
}


def compute_flow(clip: Clip, settings: Flow) -> Outputs:
    def towards(frame: int, other: int) -> np.ndarray:
        source = clip.read("frames.image", frame)
        target = clip.read("frames.image", other) if other in clip.context else source
        return common.flow.estimate_flow(source, target, **settings.model_dump())

    for frame in clip.frames:
        yield {"forward": towards(frame, frame + 1), "backward": towards(frame, frame - 1)}


def compute_superpixels(clip: Clip, settings: Superpixels) -> Outputs:
    for frame in clip.frames:
        image = clip.read("frames.image", frame)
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


def compute_edges(clip: Clip, settings: Edges) -> Outputs:
    for frame in clip.frames:
        yield {
            "strength": hu.edges.edge_strength(clip.read("frames.image", frame), blur=settings.blur)
        }


def compute_masks(clip: Clip, settings: Masks) -> Outputs:
    given = clip.given()
    for frame in clip.frames:
        if frame in given:
            score = given[frame].astype(np.float32)
        else:
            score = clip.read("scores.score", frame)
            if score.ndim == 1:
                score = score.take(clip.read("superpixels.labels", frame))
            if settings.radius:
                image = clip.read("frames.image", frame)
                score = common.painting.snap_to_edges(score, image, radius=settings.radius)
            if settings.ignore:
                score = common.painting.blank_out(score, settings.ignore, clip.source_size)
        yield {"score": score, "mask": score > 0.5}


STAGES = [
    Stage(
        name="flow",
        version=2,
        reads=("frames",),
        writes=FLOW_ARRAYS,
        compute=compute_flow,
        unit=lambda _: Blocks(reach=1),
    ),
    Stage(
        name="superpixels",
        version=2,
        reads=("frames",),
        writes={
            "labels": Array(("y", "x"), "uint16", "The superpixel that each pixel belongs to"),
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
        name="edges",
        version=1,
        reads=("frames",),
        writes={"strength": Array(("y", "x"), "uint8", "Edge strength, 0 to 1", scale=1 / 50)},
        compute=compute_edges,
    ),
    Stage(
        name="masks",
        version=1,
        reads=("frames", "superpixels", "scores", "given"),
        writes={
            # An odd number of steps, so that rounding moves no score onto the outline.
            "score": Array(
                ("y", "x"), "uint8", "Foreground score, with the outline at 0.5", scale=1 / 253
            ),
            "mask": Array(("y", "x"), "uint8", "1 on what moves, 0 elsewhere"),
        },
        compute=compute_masks,
    ),
]
