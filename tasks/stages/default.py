"""The stages of the default preset."""

from functools import cache

import numpy as np

from ...configs.default import Consensus, Looks, Motion, Outline
from ...configs.shared import HalvingSection
from ...store.schema import Array
from ...vision import common, default
from ..stage import Clip, Entry, Outputs, Stage
from ..units import Blocks, Windows
from .held import held_scores, superpixel_count
from .shared import SmallArray

_NEIGHBOURS = 8
_LANDINGS = 4


def read_reduced(clip: Clip, frame: int, settings: HalvingSection) -> tuple[np.ndarray, np.ndarray]:
    """A frame and its superpixels at the size at which they are measured."""
    image, labels = clip.read("frames.image", frame), clip.read("superpixels.labels", frame)
    if min(labels.shape) < settings.halve_from:
        return image, labels
    return common.flow.halve(image), np.ascontiguousarray(labels[:-1:2, :-1:2])


def compute_motion(clip: Clip, settings: Motion) -> Outputs:
    count, regions = superpixel_count(clip), common.regions
    reduced = cache(lambda frame: read_reduced(clip, frame, settings))

    @cache
    def flow_between(frame: int, other: int) -> np.ndarray:
        flow = clip.read("flow.forward" if other > frame else "flow.backward", frame)
        return flow if flow.shape[1:] == reduced(frame)[1].shape else common.flow.halve_flow(flow)

    def towards(meter: "default.motion.MotionMeter", frame: int, other: int) -> Entry:
        if other not in clip.context:
            shapes = {"residual": (2,), "misfit": (), "target": (_LANDINGS,), "share": (_LANDINGS,)}
            nothing = {name: np.zeros((count, *shape)) for name, shape in shapes.items()}
            return {"camera": np.zeros((6, 2)), **nothing}
        (_, labels), (other_image, other_labels) = reduced(frame), reduced(other)
        flow = flow_between(frame, other)
        motion = meter.measure(other_image, flow, flow_between(other, frame))
        landed = regions.flow_overlap(labels, other_labels, flow, count, weights=motion.reliability)
        targets, pixels = regions.strongest_per_row(landed, _LANDINGS)
        means = regions.means(np.dstack([*motion.residual, motion.misfit]), labels, count)
        return {
            "camera": motion.camera,
            "residual": means[:, :2],
            "misfit": means[:, 2],
            "target": targets,
            "share": pixels * count / labels.size,
        }

    for frame in clip.frames:
        image, _ = reduced(frame)
        meter = default.motion.MotionMeter(image, **settings.model_dump(exclude={"halve_from"}))
        forward, backward = towards(meter, frame, frame + 1), towards(meter, frame, frame - 1)
        yield {name: np.stack([forward[name], backward[name]]) for name in forward}


def compute_looks(clip: Clip, settings: Looks) -> Outputs:
    count = superpixel_count(clip)
    for frame in clip.frames:
        image, labels = read_reduced(clip, frame, settings)
        touching = common.regions.adjacency(labels, count)
        neighbours, lengths = common.regions.strongest_per_row(touching, _NEIGHBOURS)
        rim = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
        yield {
            "description": default.spacetime.describe(image, labels, count),
            "neighbour": neighbours,
            "contact": lengths * np.sqrt(count / labels.size),
            "on_border": np.bincount(rim, minlength=count) > 0,
        }


def window_graph(clip: Clip) -> "default.spacetime.SuperpixelGraph":
    def stack(name: str) -> np.ndarray:
        return clip.stack(name, clip.context)

    areas = stack("superpixels.area").astype(np.float32)
    targets, shares = stack("motion.target"), stack("motion.share")
    return default.spacetime.SuperpixelGraph(
        looks=stack("looks.description"),
        centres=stack("superpixels.centre") / np.sqrt(areas.mean()),
        areas=areas / areas.mean(),
        on_border=stack("looks.on_border") > 0,
        touching=default.spacetime.link_matrix(
            stack("looks.neighbour"), stack("looks.contact"), ahead=0
        ),
        forward=default.spacetime.link_matrix(targets[:, 0], shares[:, 0], ahead=1),
        backward=default.spacetime.link_matrix(targets[:, 1], shares[:, 1], ahead=-1),
    )


def compute_consensus(clip: Clip, settings: Consensus) -> Outputs:
    graph = window_graph(clip)
    evidence = default.evidence.weigh_motion(
        graph,
        clip.stack("motion.residual", clip.context),
        clip.stack("motion.misfit", clip.context),
        least_motion=settings.least_motion,
        bias=settings.bias,
    )
    maps = np.stack([clip.read("superpixels.labels", t)[2::4, 2::4].copy() for t in clip.context])
    labels = default.consensus.find_consensus(
        graph,
        evidence,
        default.background.sample_background(
            graph, maps, clip.stack("motion.camera", clip.context)
        ),
        held_scores(clip, "consensus"),
        rounds=settings.rounds,
        smoothness=settings.smoothness,
        pause=settings.pause,
    )
    for frame in clip.frames:
        index = frame - clip.context.start
        yield {"score": labels[index], "belief": evidence.belief[index].clip(-1, 1)}


def compute_outline(clip: Clip, settings: Outline) -> Outputs:
    for frame in clip.frames:
        score = clip.read("scores.score", frame)
        if score.ndim == 1:
            score = score.take(clip.read("superpixels.labels", frame))
        image = clip.read("frames.image", frame)
        yield {"score": default.outline.refine_outline(score > 0.5, image, **settings.model_dump())}


_BOTH_WAYS = ("direction", "superpixel")

STAGES = [
    Stage(
        name="motion",
        version=3,
        reads=("frames", "flow", "superpixels"),
        writes={
            "camera": SmallArray(
                ("direction", "term", "component"),
                "float32",
                "The camera's motion to the next and the previous frame, a quadratic in x and y",
            ),
            "residual": SmallArray(
                (*_BOTH_WAYS, "component"),
                "int16",
                "Flow less the camera's, at the size measured",
                units="pixel",
                scale=1 / 128,
            ),
            "misfit": SmallArray(
                _BOTH_WAYS,
                "uint16",
                "Share of the camera's error in colour that the flow removes",
                scale=1 / 2048,
            ),
            "target": SmallArray(
                (*_BOTH_WAYS, "landing"), "uint16", "Superpixels that it flows into"
            ),
            "share": SmallArray(
                (*_BOTH_WAYS, "landing"),
                "uint8",
                "Area that reliably flows into each, in average superpixels",
                scale=1 / 100,
            ),
        },
        compute=compute_motion,
        unit=lambda _: Blocks(reach=1),
    ),
    Stage(
        name="looks",
        version=2,
        reads=("frames", "superpixels"),
        writes={
            "description": SmallArray(
                ("superpixel", "trait"),
                "uint16",
                "Mean and deviation of 8-bit Lab, and mean slope along x and y",
                scale=1 / 16,
            ),
            "neighbour": SmallArray(
                ("superpixel", "side"), "uint16", "Superpixels that it touches"
            ),
            "contact": SmallArray(
                ("superpixel", "side"),
                "uint8",
                "Outline shared with each, in sides of an average superpixel",
                scale=1 / 50,
            ),
            "on_border": SmallArray(("superpixel",), "uint8", "1 if it touches the frame's edge"),
        },
        compute=compute_looks,
    ),
    Stage(
        name="consensus",
        version=1,
        reads=("superpixels", "motion", "looks", "shots", "given"),
        writes={
            "score": Array(("superpixel",), "uint8", "1 on objects, 0 elsewhere", scale=1),
            "belief": Array(
                ("superpixel",), "int8", "What motion alone says, from −1 to 1", scale=1 / 100
            ),
        },
        compute=compute_consensus,
        unit=lambda settings: Windows(settings.window, settings.margin, chain="from given"),
        role="scores",
    ),
    Stage(
        name="outline",
        version=2,
        reads=("frames", "superpixels", "scores"),
        writes={"score": Array(("y", "x"), "uint8", "Foreground score, 0 to 1", scale=1 / 63)},
        compute=compute_outline,
        role="scores",
    ),
]
