"""The stages of Hu, Huang and Schwing's method: saliency, a graph, and diffusion over it."""

import cv2
import numpy as np

from ...configs.hu import Diffusion, Features, Links, Neighbours, Saliency
from ...store.schema import Array
from ...vision import regions
from ...vision.diffusion import Graph, diffuse, link_matrix, row_stochastic
from ...vision.features import describe_superpixels
from ...vision.flow import resize_flow
from ...vision.links import openness, spatial_partners, temporal_links
from ...vision.neighbours import exact_neighbours, indexed_neighbours
from ...vision.saliency import motion_saliency
from ..stage import Clip, Outputs, Stage
from ..units import Blocks, Unit, Windows
from .held import held_scores, superpixel_count

_PARTNERS = 8
"""Most temporal links of a superpixel to the next frame, and most spatial ones."""


def compute_saliency(clip: Clip, settings: Saliency) -> Outputs:
    count = superpixel_count(clip)
    for frame in clip.frames:
        labels = clip.read("superpixels.labels", frame)
        shape = tuple(n // 4 for n in labels.shape)
        flows = [
            resize_flow(clip.read(f"flow.{direction}", frame), shape)
            for direction, other in [("forward", frame + 1), ("backward", frame - 1)]
            if other in clip.shot(frame)
        ]
        saliency = motion_saliency(flows, clusters=settings.clusters) if flows else np.zeros(shape)
        yield {"score": regions.means(cv2.resize(saliency, labels.shape[::-1]), labels, count)}


def compute_features(clip: Clip, settings: Features) -> Outputs:
    count = superpixel_count(clip)
    for frame in clip.frames:
        image, labels = clip.read("frames.image", frame), clip.read("superpixels.labels", frame)
        yield {"descriptor": describe_superpixels(image, labels, count, **settings.model_dump())}


def compute_links(clip: Clip, settings: Links) -> Outputs:
    count = superpixel_count(clip)
    for frame in clip.frames:
        labels = clip.read("superpixels.labels", frame)
        successors, strengths = np.zeros((2, count, _PARTNERS))
        if frame + 1 in clip.shot(frame):
            temporal = temporal_links(
                labels,
                clip.read("superpixels.labels", frame + 1),
                clip.read("flow.forward", frame),
                clip.read("flow.backward", frame + 1),
                count,
                sigma=settings.flow_sigma,
            )
            successors, strengths = regions.strongest_per_row(temporal, _PARTNERS)
        yield {
            "successor": successors,
            "strength": strengths,
            "adjacent": spatial_partners(
                clip.read("superpixels.centre", frame),
                clip.read("superpixels.area", frame),
                most=_PARTNERS,
            ),
            "openness": openness(
                clip.read("edges.strength", frame),
                labels,
                count,
                steepness=settings.edge_steepness,
                threshold=settings.edge_threshold,
            ),
        }


def compute_neighbours(clip: Clip, settings: Neighbours) -> Outputs:
    count = superpixel_count(clip)
    for frame in clip.frames:
        reach = settings.range // settings.stride * settings.stride
        searched = np.array(
            [
                t
                for t in range(frame - reach, frame + reach + 1, settings.stride)
                if t in clip.shot(frame)
            ]
        )
        found, distances = exact_neighbours(
            clip.read("features.descriptor", frame),
            np.concatenate([clip.read("features.descriptor", int(t)) for t in searched]),
            count=settings.count,
        )
        yield {
            "offset": (searched[found // count] - frame) * count + found % count,
            "distance": distances,
        }


def neighbours_unit(settings: Neighbours) -> Unit:
    if settings.unlimited:
        return Windows(settings.window, settings.margin)
    return Blocks(reach=settings.range)


def window_graph(clip: Clip, settings: Diffusion) -> Graph:
    """The weighted T, E and V over the superpixels of `clip.context`."""
    count = superpixel_count(clip)
    first_node = count * np.arange(len(clip.context), dtype=np.int32)[:, None, None]

    def table(name: str) -> np.ndarray:
        return clip.stack(name, clip.context)

    def rows(values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, values.shape[-1])

    forward = link_matrix(
        rows(table("links.successor") + first_node + count), rows(table("links.strength"))
    )
    adjacent, free = rows(table("links.adjacent") + first_node), table("links.openness").ravel()
    spatial = link_matrix(adjacent, (free[:, None] + free[adjacent]) / 2)
    distances = rows(table("neighbours.distance"))
    visual = link_matrix(
        rows(table("neighbours.offset") + first_node),
        np.exp(-distances / (np.median(distances[::7]) / 3 + 1e-6)),
    )
    return Graph(
        row_stochastic(forward + forward.T, self_weight=1),
        row_stochastic(spatial, self_weight=1),
        row_stochastic(visual, self_weight=1e-3),
    )


def compute_diffusion(clip: Clip, settings: Diffusion) -> Outputs:
    seed = clip.stack("saliency.score", clip.context)
    held = held_scores(clip, "diffusion")
    score = diffuse(window_graph(clip, settings), seed, held, iterations=settings.iterations)
    score = np.minimum(1, 1.2 * score / np.maximum(score.max(axis=1, keepdims=True), 0.1))
    for frame in clip.frames:
        yield {"score": score[frame - clip.context.start]}


STAGES = [
    Stage(
        name="saliency",
        version=1,
        reads=("flow", "superpixels", "shots"),
        writes={"score": Array(("superpixel",), "float32", "Motion saliency, 0 to 1")},
        compute=compute_saliency,
        unit=lambda _: Blocks(reach=1),
    ),
    Stage(
        name="features",
        version=1,
        reads=("frames", "superpixels"),
        writes={
            "descriptor": Array(
                ("superpixel", "feature"), "uint16", "Colour, gradients and place", scale=1 / 256
            )
        },
        compute=compute_features,
    ),
    Stage(
        name="links",
        version=1,
        reads=("flow", "superpixels", "edges", "shots"),
        writes={
            "successor": Array(("superpixel", "link"), "uint16", "A superpixel of the next frame"),
            "strength": Array(("superpixel", "link"), "uint8", "T to it, or 0", scale=1 / 250),
            "adjacent": Array(("superpixel", "link"), "uint16", "A close superpixel, or itself"),
            "openness": Array(("superpixel",), "float32", "Its share that is free of edges"),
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
                ("superpixel", "neighbour"), "int32", "Its node, from the frame's first"
            ),
            "distance": Array(
                ("superpixel", "neighbour"), "uint16", "Squared distance", scale=1 / 1024
            ),
        },
        compute=compute_neighbours,
        unit=neighbours_unit,
    ),
    Stage(
        name="diffusion",
        version=1,
        reads=("superpixels", "saliency", "links", "neighbours", "shots", "given"),
        writes={"score": Array(("superpixel",), "float32", "Foreground score, 0 to 1")},
        compute=compute_diffusion,
        unit=lambda settings: Windows(settings.window, settings.margin, chain="from given"),
        role="scores",
    ),
]
