"""The stage of Hu, Huang and Schwing's method that diffuses again, on a finer graph."""

from functools import partial

import numpy as np
from pydantic import Field

from ...store.schema import Array
from ...vision import hu
from ..stage import Outputs, Stage, WindowSettings
from ..stage_inputs import StageInputs
from ..units import Windows
from .common.labels import read_pixel_scores, superpixel_count
from .hu import Diffusion

_FOCUS_FROM = 0.25
"""The first diffusion's score from which a superpixel is looked at again."""


class Focus(WindowSettings):
    """Diffuses a second time, on finer superpixels around what the first diffusion found."""

    superpixels: int = Field(default=2000, ge=50, le=10_000)
    """Superpixels in each frame's region, whatever its size."""

    padding: float = Field(default=0.25, ge=0, le=10)
    """Room around the object, as a share of the root of its area."""

    position: float = Field(default=0.6, ge=0, le=8)
    """Weight of a superpixel's place on the object, in the search for its neighbours."""

    sigma: float = Field(default=0.35, ge=0.001, le=1000)
    """As `diffusion.sigma`, for the finer superpixels of `focus`."""

    iterations: int = Field(default=2, ge=0, le=200)
    """Times that G = T·E·V is applied."""

    threshold: float = Field(default=0.485, gt=0, lt=1)
    """The diffused score at which the object begins."""


def compute_focus(inputs: StageInputs, settings: Focus) -> Outputs:
    nodes, scores, first = {}, {}, inputs.settings_of("diffusion")
    # A stage of the user's in place of `diffusion` has other settings, and its scores stand.
    if first.keys() == Diffusion.model_fields.keys() and first["focus"]:
        nodes = _focused_nodes(inputs, settings)
    if nodes:
        scores = _focused_scores(inputs, settings, Diffusion(**first), nodes)
    for frame in inputs.frames:
        score = read_pixel_scores(inputs, "diffusion.score", frame)
        if frame in scores:
            score = nodes[frame].region.paint(scores[frame], score.shape)
        yield {"score": score}


def _focused_nodes(inputs: StageInputs, settings: Focus) -> dict[int, "hu.focus.Nodes"]:
    """For each frame of the context in which the first diffusion found anything."""
    nodes = {}
    for frame in inputs.context:
        found = read_pixel_scores(inputs, "diffusion.score", frame) > _FOCUS_FROM
        if not found.any():
            continue
        image, edges, flow = (
            inputs.read(name, frame) for name in ("frames.image", "edges.strength", "flow.forward")
        )
        side = np.sqrt(found.size / superpixel_count(inputs))
        region = hu.focus.divide_around(
            image, found, padding=settings.padding, least=side, count=settings.superpixels
        )
        nodes[frame] = hu.focus.describe(
            region, image, edges, flow, found, position=settings.position
        )
    return nodes


def _focused_scores(
    inputs: StageInputs, settings: Focus, first: Diffusion, nodes: dict[int, "hu.focus.Nodes"]
) -> dict[int, np.ndarray]:
    sigmas = first.model_dump(include={"temporal_sigma", "spatial_sigma"})
    graph = hu.focus.link(nodes, sigma=settings.sigma, **sigmas)
    return hu.focus.diffuse_again(
        nodes,
        graph.only(temporal=first.temporal, spatial=first.spatial, visual=first.long_range),
        partial(read_pixel_scores, inputs, "diffusion.score"),
        partial(read_pixel_scores, inputs, "saliency.score"),
        {frame: inputs.read("focus.score", frame) for frame in inputs.carried} | inputs.given(),
        iterations=settings.iterations,
        threshold=settings.threshold,
    )


STAGES = [
    Stage(
        name="focus",
        version=1,
        settings=Focus,
        reads=("frames", "flow", "superpixels", "edges", "saliency", "diffusion", "shots", "given"),
        writes={"score": Array(("y", "x"), "uint8", "foreground score, 0 to 1", scale=1 / 253)},
        compute=compute_focus,
        within_shot=True,
        unit=lambda settings: Windows(settings.window, settings.margin, chain="from given"),
        role="scores",
    ),
]
