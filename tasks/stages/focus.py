"""The stage of Hu, Huang and Schwing's method that diffuses again, on a finer graph."""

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
    """As `diffusion.sigma`, for these superpixels."""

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
        graph = _focused_graph(nodes, Diffusion(**first), settings)
        scores = _diffuse_focused(inputs, settings, nodes, graph)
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


def _focused_graph(
    nodes: dict[int, "hu.focus.Nodes"], first: Diffusion, settings: Focus
) -> "hu.graph.Graph":
    graph = hu.focus.link(
        nodes,
        temporal_sigma=first.temporal_sigma,
        spatial_sigma=first.spatial_sigma,
        sigma=settings.sigma,
    )
    unlinked = hu.graph.identity(sum(each.region.count for each in nodes.values()))
    return hu.graph.Graph(
        graph.temporal if first.temporal else unlinked,
        graph.spatial if first.spatial else unlinked,
        graph.visual if first.long_range else unlinked,
    )


def _diffuse_focused(
    inputs: StageInputs,
    settings: Focus,
    nodes: dict[int, "hu.focus.Nodes"],
    graph: "hu.graph.Graph",
) -> dict[int, np.ndarray]:
    held = {frame: inputs.read("focus.score", frame) for frame in inputs.carried} | inputs.given()
    # With a given mask, the user may mean something else than what moves most.
    is_steered = any(np.any(score > 0.5) for score in held.values())
    sources = ["diffusion.score"] if is_steered else ["diffusion.score", "saliency.score"]
    seeds, fixed = [], []
    for frame, each in nodes.items():
        region = each.region
        seeds.append(
            np.mean([region.means(read_pixel_scores(inputs, s, frame)) for s in sources], axis=0)
        )
        fixed.append(region.means(held[frame]) if frame in held else np.full(region.count, np.nan))
    spread = hu.diffusion.diffuse(
        graph, np.concatenate(seeds), np.concatenate(fixed), iterations=settings.iterations
    )
    threshold = 0.5 if is_steered else settings.threshold
    score = hu.diffusion.sharpen(spread, threshold=threshold, steepness=24)
    return dict(zip(nodes, np.split(score, hu.focus.first_nodes(nodes.values())[1:]), strict=True))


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
