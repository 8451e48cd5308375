"""The stages of Hu, Huang and Schwing's method: saliency, a graph, and diffusion over it."""

import numpy as np
from pydantic import Field

from ...store.schema import Array
from ...vision import common, hu
from ..stage import Outputs, Stage, StageSettings, WindowSettings
from ..stage_inputs import StageInputs
from ..units import Blocks, Unit, Windows
from .common.flow import SmallArray
from .common.labels import fixed_scores, superpixel_count
from .common.pace import flows_from

_PARTNERS = 8
"""Most temporal links of a superpixel to the next frame, and most spatial ones."""


class Edges(StageSettings):
    """The strength of the colour edge at each pixel."""

    blur: float = Field(default=1, ge=0.3, le=10)
    """Blur before the gradient, in pixels. More of it ignores finer texture."""


class Saliency(StageSettings):
    """How unlike the motion of the frame's border each superpixel's is."""

    clusters: int = Field(default=3, ge=1, le=6)
    """Kinds of motion told apart on the border: the paper's K."""

    least_motion: float = Field(default=0.5, ge=0.01, le=100)
    """Motion against the border, in pixels a frame, below which saliency fades to nothing."""


class Features(StageSettings):
    """What each superpixel looks like: histograms of colour and of gradients, and its place."""

    bins: int = Field(default=8, ge=2, le=32)
    """Bins in the histogram of each of the six colour channels."""

    texture: float = Field(default=0.5, ge=0, le=4)
    """Weight of the histogram of oriented gradients."""

    position: float = Field(default=2, ge=0, le=8)
    """Weight of the place, measured in lengths of the frame's longer side."""


class Links(StageSettings):
    """Links between touching superpixels, and between those that the flow joins."""

    flow_sigma: float = Field(default=16, ge=0.001, le=1000)
    """Disagreement of forward and backward flow, in square pixels, that weakens a link: σ₂."""

    edge_steepness: float = Field(default=20, ge=0, le=1000)
    """How abruptly edges damp spatial links: σ_w."""

    edge_threshold: float = Field(default=0.2, ge=0, le=1)
    """The edge strength at which edges damp spatial links: ε."""


class Neighbours(WindowSettings):
    """The superpixels that look most like each one."""

    count: int = Field(default=20, ge=1, le=200)
    """Neighbours of each superpixel: the paper's k."""

    range: int = Field(default=15, ge=0, le=100)
    """Frames searched to either side: the paper's r."""

    stride: int = Field(default=5, ge=1, le=100)
    """Search only every so many of the frames to either side."""

    unlimited: bool = False
    """Search a whole window instead, approximately. Only then do window and margin count."""


class Diffusion(WindowSettings):
    """Spreads saliency over the links, to give each superpixel a foreground score."""

    temporal: bool = True
    """Use the links along the flow, T."""

    spatial: bool = True
    """Use the links within a frame, E."""

    long_range: bool = True
    """Use the links between superpixels that look alike, V."""

    focus: bool = True
    """Let the stage `focus` diffuse a second time, around what `diffusion` finds."""

    iterations: int = Field(default=35, ge=0, le=200)
    """Times that G = T·E·V is applied."""

    threshold: float = Field(default=0.5, gt=0, lt=1)
    """The share of a frame's highest diffused saliency at which the object begins."""

    temporal_sigma: float = Field(default=8, ge=0.1, le=1000)
    """The difference in colour, in CIELAB, that weakens a temporal link."""

    spatial_sigma: float = Field(default=6, ge=0.1, le=1000)
    """The difference in colour, in CIELAB, that weakens a spatial link."""

    sigma: float = Field(default=0.1, ge=0.001, le=1000)
    """The paper's σ for long-range links, as a share of the median squared distance."""

    motion_weight: float = Field(default=0.3, ge=0, le=1)
    """With given masks: the most that motion counts against following them."""


def compute_edges(inputs: StageInputs, settings: Edges) -> Outputs:
    for frame in inputs.frames:
        yield {
            "strength": hu.edges.edge_strength(
                inputs.read("frames.image", frame), blur=settings.blur
            )
        }


def compute_saliency(inputs: StageInputs, settings: Saliency) -> Outputs:
    count = superpixel_count(inputs)
    for frame in inputs.frames:
        flows = [flow for _, flow in flows_from(inputs, frame)]
        labels = inputs.read("superpixels.labels", frame)
        yield {"score": hu.saliency.motion_saliency(flows, labels, count, **settings.model_dump())}


def compute_features(inputs: StageInputs, settings: Features) -> Outputs:
    count = superpixel_count(inputs)
    for frame in inputs.frames:
        image, labels = inputs.read("frames.image", frame), inputs.read("superpixels.labels", frame)
        yield {
            "descriptor": hu.features.describe_superpixels(
                image, labels, count, **settings.model_dump()
            )
        }


def compute_links(inputs: StageInputs, settings: Links) -> Outputs:
    count = superpixel_count(inputs)
    for frame in inputs.frames:
        labels = inputs.read("superpixels.labels", frame)
        successors, strengths = np.zeros((2, count, _PARTNERS))
        if frame + 1 in inputs.shot(frame):
            temporal = hu.links.temporal_links(
                labels,
                inputs.read("superpixels.labels", frame + 1),
                inputs.read("flow.forward", frame),
                inputs.read("flow.backward", frame + 1),
                count,
                sigma=settings.flow_sigma,
            )
            successors, strengths = common.regions.strongest_per_row(temporal, _PARTNERS)
        yield {
            "successor": successors,
            "strength": strengths,
            "adjacent": hu.links.spatial_partners(
                inputs.read("superpixels.centre", frame),
                inputs.read("superpixels.area", frame),
                most=_PARTNERS,
            ),
            "colour": hu.features.mean_colours(inputs.read("frames.image", frame), labels, count),
            "openness": hu.links.openness(
                inputs.read("edges.strength", frame),
                labels,
                count,
                steepness=settings.edge_steepness,
                threshold=settings.edge_threshold,
            ),
        }


def compute_neighbours(inputs: StageInputs, settings: Neighbours) -> Outputs:
    search = _search_window if settings.unlimited else _search_range
    return search(inputs, settings)


def _search_range(inputs: StageInputs, settings: Neighbours) -> Outputs:
    for frame in inputs.frames:
        descriptors = {
            step: inputs.read("features.descriptor", frame + step)
            for step in range(-settings.range, settings.range + 1)
            if step % settings.stride == 0 and frame + step in inputs.shot(frame)
        }
        offsets, distances = hu.neighbours.neighbours_in_frames(descriptors, count=settings.count)
        yield {"offset": offsets, "distance": distances}


def _search_window(inputs: StageInputs, settings: Neighbours) -> Outputs:
    count = superpixel_count(inputs)
    descriptors = np.concatenate(inputs.stack("features.descriptor", inputs.context))
    found, distances = hu.neighbours.indexed_neighbours(descriptors, count=settings.count)
    for frame in inputs.frames:
        first = inputs.context.index(frame) * count
        nodes = slice(first, first + count)
        yield {"offset": found[nodes] - first, "distance": distances[nodes]}


def neighbours_unit(settings: Neighbours) -> Unit:
    if settings.unlimited:
        return Windows(settings.window, settings.margin)
    return Blocks(reach=settings.range)


def window_graph(inputs: StageInputs, settings: Diffusion) -> "hu.graph.Graph":
    """The weighted T, E and V over the superpixels of `inputs.context`."""
    count = superpixel_count(inputs)
    nodes = count * len(inputs.context)
    first_of_frame = (np.arange(nodes, dtype=np.int32) // count * count)[:, None]

    def table(name: str) -> np.ndarray:
        return np.concatenate(inputs.stack(name, inputs.context))

    colours = table("links.colour")
    temporal = spatial = visual = hu.graph.identity(nodes)
    if settings.temporal:
        successors = table("links.successor") + first_of_frame + count
        strengths = table("links.strength")
        temporal = hu.graph.temporal_matrix(
            successors, strengths, colours, sigma=settings.temporal_sigma
        )
    if settings.spatial:
        adjacent, free = table("links.adjacent") + first_of_frame, table("links.openness")
        spatial = hu.graph.spatial_matrix(adjacent, free, colours, sigma=settings.spatial_sigma)
    if settings.long_range:
        neighbours = table("neighbours.offset") + first_of_frame
        visual = hu.graph.visual_matrix(
            neighbours, table("neighbours.distance"), sigma=settings.sigma
        )
    return hu.graph.Graph(temporal, spatial, visual)


def compute_diffusion(inputs: StageInputs, settings: Diffusion) -> Outputs:
    score = hu.diffusion.foreground_scores(
        window_graph(inputs, settings),
        inputs.stack("saliency.score", inputs.context),
        inputs.stack("superpixels.area", inputs.context),
        fixed_scores(inputs, "diffusion"),
        **settings.model_dump(include={"iterations", "threshold", "motion_weight"}),
    )
    return ({"score": score[inputs.context.index(frame)]} for frame in inputs.frames)


def _table(dims: tuple[str, ...], dtype: str, meaning: str, scale: float | None = None) -> Array:
    """An array with a row per superpixel."""
    return SmallArray(("superpixel", *dims), dtype, meaning, scale=scale)


STAGES = [
    Stage(
        name="edges",
        version=1,
        settings=Edges,
        reads=("frames",),
        writes={"strength": Array(("y", "x"), "uint8", "Edge strength, 0 to 1", scale=1 / 50)},
        compute=compute_edges,
        bytes_per_pixel=0.4,
    ),
    Stage(
        name="saliency",
        version=2,
        settings=Saliency,
        reads=("flow", "superpixels", "shots"),
        writes={"score": _table((), "float32", "motion saliency, 0 to 1")},
        compute=compute_saliency,
        unit=Blocks(reach=1, follows_pace=True),
    ),
    Stage(
        name="features",
        version=2,
        settings=Features,
        reads=("frames", "superpixels"),
        writes={"descriptor": _table(("feature",), "uint16", "colour, gradients, place", 1 / 256)},
        compute=compute_features,
    ),
    Stage(
        name="links",
        version=2,
        settings=Links,
        reads=("frames", "flow", "superpixels", "edges", "shots"),
        writes={
            "successor": _table(("link",), "uint16", "a superpixel of the next frame"),
            "strength": _table(("link",), "uint8", "the temporal link to it, or 0", 1 / 250),
            "adjacent": _table(("link",), "uint16", "a close superpixel of this frame, or itself"),
            "openness": _table((), "uint8", "its share that is free of edges", 1 / 250),
            "colour": _table(("channel",), "int16", "its mean colour in CIELAB", 1 / 8),
        },
        compute=compute_links,
        unit=Blocks(reach=1),
    ),
    Stage(
        name="neighbours",
        version=1,
        settings=Neighbours,
        reads=("features", "superpixels", "shots"),
        writes={
            "offset": Array(
                ("superpixel", "neighbour"),
                "int32",
                "frames ahead times superpixels in a frame, plus the neighbour's label",
            ),
            "distance": Array(
                ("superpixel", "neighbour"), "uint16", "squared distance to it", scale=1 / 2048
            ),
        },
        compute=compute_neighbours,
        bytes_per_pixel=0.7,
        unit=neighbours_unit,
    ),
    Stage(
        name="diffusion",
        version=2,
        settings=Diffusion,
        reads=("superpixels", "saliency", "links", "neighbours", "shots", "given"),
        writes={"score": Array(("superpixel",), "float32", "foreground score, 0 to 1")},
        compute=compute_diffusion,
        within_shot=True,
        unit=lambda settings: Windows(settings.window, settings.margin, chain="from given"),
        role="scores",
    ),
]
