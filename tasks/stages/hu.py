"""The stages of Hu, Huang and Schwing's method: saliency, a graph, and diffusion over it."""

import numpy as np

from ...configs.hu import Diffusion, Features, Links, Neighbours, Saliency
from ...store.schema import Array
from ...vision import common, hu
from ..stage import Clip, Outputs, Stage
from ..units import Blocks, Unit, Windows
from .held import held_scores, superpixel_count
from .shared import SmallArray

_PARTNERS = 8
"""Most temporal links of a superpixel to the next frame, and most spatial ones."""


def compute_saliency(clip: Clip, settings: Saliency) -> Outputs:
    count = superpixel_count(clip)
    for frame in clip.frames:
        flows = [
            clip.read(f"flow.{direction}", frame)
            for direction, other in [("forward", frame + 1), ("backward", frame - 1)]
            if other in clip.shot(frame)
        ]
        labels = clip.read("superpixels.labels", frame)
        yield {"score": hu.saliency.motion_saliency(flows, labels, count, **settings.model_dump())}


def compute_features(clip: Clip, settings: Features) -> Outputs:
    count = superpixel_count(clip)
    for frame in clip.frames:
        image, labels = clip.read("frames.image", frame), clip.read("superpixels.labels", frame)
        yield {
            "descriptor": hu.features.describe_superpixels(
                image, labels, count, **settings.model_dump()
            )
        }


def compute_links(clip: Clip, settings: Links) -> Outputs:
    count = superpixel_count(clip)
    for frame in clip.frames:
        labels = clip.read("superpixels.labels", frame)
        successors, strengths = np.zeros((2, count, _PARTNERS))
        if frame + 1 in clip.shot(frame):
            temporal = hu.links.temporal_links(
                labels,
                clip.read("superpixels.labels", frame + 1),
                clip.read("flow.forward", frame),
                clip.read("flow.backward", frame + 1),
                count,
                sigma=settings.flow_sigma,
            )
            successors, strengths = common.regions.strongest_per_row(temporal, _PARTNERS)
        yield {
            "successor": successors,
            "strength": strengths,
            "adjacent": hu.links.spatial_partners(
                clip.read("superpixels.centre", frame),
                clip.read("superpixels.area", frame),
                most=_PARTNERS,
            ),
            "colour": hu.features.mean_colours(clip.read("frames.image", frame), labels, count),
            "openness": hu.links.openness(
                clip.read("edges.strength", frame),
                labels,
                count,
                steepness=settings.edge_steepness,
                threshold=settings.edge_threshold,
            ),
        }


def compute_neighbours(clip: Clip, settings: Neighbours) -> Outputs:
    search = _search_window if settings.unlimited else _search_range
    return search(clip, settings)


def _search_range(clip: Clip, settings: Neighbours) -> Outputs:
    count = superpixel_count(clip)
    # Near frames first: the sooner good candidates are met, the fewer must be sorted in.
    steps = sorted(range(-settings.range, settings.range + 1), key=abs)
    for frame in clip.frames:
        searched = [s for s in steps if s % settings.stride == 0 and frame + s in clip.shot(frame)]
        found, distances = hu.neighbours.exact_neighbours(
            clip.read("features.descriptor", frame),
            np.concatenate([clip.read("features.descriptor", frame + s) for s in searched]),
            count=settings.count,
        )
        offsets = np.take(searched, found // count) * count + found % count
        yield {"offset": offsets, "distance": distances}


def _search_window(clip: Clip, settings: Neighbours) -> Outputs:
    count = superpixel_count(clip)
    descriptors = np.concatenate(clip.stack("features.descriptor", clip.context))
    found, distances = hu.neighbours.indexed_neighbours(descriptors, count=settings.count)
    for frame in clip.frames:
        first = clip.context.index(frame) * count
        nodes = slice(first, first + count)
        yield {"offset": found[nodes] - first, "distance": distances[nodes]}


def neighbours_unit(settings: Neighbours) -> Unit:
    if settings.unlimited:
        return Windows(settings.window, settings.margin)
    return Blocks(reach=settings.range)


def window_graph(clip: Clip, settings: Diffusion) -> "hu.graph.Graph":
    """The weighted T, E and V over the superpixels of `clip.context`."""
    count = superpixel_count(clip)
    nodes = count * len(clip.context)
    first_of_frame = (np.arange(nodes, dtype=np.int32) // count * count)[:, None]

    def table(name: str) -> np.ndarray:
        return np.concatenate(clip.stack(name, clip.context))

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


def compute_diffusion(clip: Clip, settings: Diffusion) -> Outputs:
    graph = window_graph(clip, settings)
    held = held_scores(clip, "diffusion")
    if np.any(held > 0):
        moving = _find_moving(clip, settings, graph, np.full_like(held, np.nan))
        followed = hu.diffusion.follow(graph, held, moving, weight=settings.motion_weight)
        score = hu.diffusion.diffuse(graph, followed, held, iterations=1)
    else:  # Empty masks leave nothing to follow, and an object may yet come into view.
        score = _find_moving(clip, settings, graph, held)
    score = np.where(np.isnan(held), score.clip(0, 1), held)
    return ({"score": score[clip.context.index(frame)]} for frame in clip.frames)


def _find_moving(
    clip: Clip, settings: Diffusion, graph: "hu.graph.Graph", held: np.ndarray
) -> np.ndarray:
    seed = clip.stack("saliency.score", clip.context)
    spread = hu.diffusion.stretch(
        hu.diffusion.diffuse(graph, seed, held, iterations=settings.iterations)
    )
    score = hu.diffusion.sharpen(spread, threshold=settings.threshold)
    if not settings.focus:
        return score
    side = np.sqrt(clip.read("superpixels.area", clip.frames.start).mean())
    centres = clip.stack("superpixels.centre", clip.context)
    region = hu.diffusion.around(
        score > 0.5, centres, padding=settings.focus_padding, least=1.5 * side
    )
    return hu.diffusion.diffuse(
        graph, score, held, iterations=settings.focus_iterations, region=region
    )


def _table(dims: tuple[str, ...], dtype: str, meaning: str, scale: float | None = None) -> Array:
    """An array with a row per superpixel."""
    return SmallArray(("superpixel", *dims), dtype, meaning, scale=scale)


STAGES = [
    Stage(
        name="saliency",
        version=1,
        reads=("flow", "superpixels", "shots"),
        writes={"score": _table((), "float32", "motion saliency, 0 to 1")},
        compute=compute_saliency,
        unit=lambda _: Blocks(reach=1),
    ),
    Stage(
        name="features",
        version=1,
        reads=("frames", "superpixels"),
        writes={"descriptor": _table(("feature",), "uint16", "colour, gradients, place", 1 / 256)},
        compute=compute_features,
    ),
    Stage(
        name="links",
        version=1,
        reads=("frames", "flow", "superpixels", "edges", "shots"),
        writes={
            "successor": _table(("link",), "uint16", "a superpixel of the next frame"),
            "strength": _table(("link",), "uint8", "the temporal link to it, or 0", 1 / 250),
            "adjacent": _table(("link",), "uint16", "a close superpixel of this frame, or itself"),
            "openness": _table((), "uint8", "its share that is free of edges", 1 / 250),
            "colour": _table(("channel",), "int16", "its mean colour in CIELAB", 1 / 8),
        },
        compute=compute_links,
        unit=lambda _: Blocks(reach=1),
    ),
    Stage(
        name="neighbours",
        version=1,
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
        unit=neighbours_unit,
    ),
    Stage(
        name="diffusion",
        version=1,
        reads=("superpixels", "saliency", "links", "neighbours", "shots", "given"),
        writes={"score": Array(("superpixel",), "float32", "foreground score, 0 to 1")},
        compute=compute_diffusion,
        unit=lambda settings: Windows(settings.window, settings.margin, chain="from given"),
        role="scores",
    ),
]
