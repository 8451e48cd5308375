"""The stages of the default preset."""

from functools import cache

import numpy as np
from pydantic import Field

from ....store.schema import Array
from ....vision import common, default
from ...stage import Entry, Outputs, Stage, StageSettings, WindowSettings
from ...stage_inputs import StageInputs
from ...units import Blocks, Windows
from ..common.flow import HalvingSettings, SmallArray
from ..common.labels import read_pixel_scores, superpixel_count
from ..common.pace import long_flow
from .points import POINTS, read_bundles

_NEIGHBOURS = 8
_LANDINGS = 4


class Motion(HalvingSettings):
    """What moves differently from the camera, and where each superpixel goes."""

    smoothness: float = Field(default=6000, gt=0, le=1e6)
    """How far evidence of motion spreads within a region of one colour."""

    colour_sigma: float = Field(default=4, ge=0.5, le=100)
    """The step in colour, of 255, at which that spreading begins to stop."""


class Looks(HalvingSettings):
    """The colour and texture of each superpixel, and which others it touches."""


class Consensus(WindowSettings):
    """Labels each superpixel as object or background, by motion, appearance and a graph cut."""

    least_motion: float = Field(default=0.25, ge=0, le=1)
    """Evidence below which a frame counts as still. Lower finds fainter motion, and more noise."""

    bias: float = Field(default=0, ge=-5, le=5)
    """Added to the log-odds of being an object. Higher gives fuller masks, lower tighter ones."""

    rounds: int = Field(default=3, ge=1, le=10)
    """Rounds of learning the objects' appearance, each followed by a graph cut."""

    smoothness: float = Field(default=0.5, ge=0, le=10)
    """The cost of different labels on similar superpixels that touch in space or time."""

    pause: int = Field(default=30, ge=0, le=250)
    """Frames that an object is kept after it stops and before it starts. Raise `margin` too."""


class Outline(StageSettings):
    """The outline, redrawn pixel by pixel."""

    band: int = Field(default=8, ge=1, le=64)
    """Pixels by which it may move in an 854×480 frame, and fewer in a smaller one."""

    colour_sigma: float = Field(default=4, ge=0.5, le=100)
    """The difference in Lab colour up to which two pixels count as alike."""


def read_reduced(
    inputs: StageInputs, frame: int, settings: HalvingSettings
) -> tuple[np.ndarray, np.ndarray]:
    """A frame and its superpixels at the size at which they are measured."""
    image, labels = inputs.read("frames.image", frame), inputs.read("superpixels.labels", frame)
    if min(labels.shape) < settings.halve_from:
        return image, labels
    return common.flow.halve(image), np.ascontiguousarray(labels[:-1:2, :-1:2])


def reduced_area(inputs: StageInputs, settings: HalvingSettings) -> np.ndarray:
    area = inputs.area
    return (
        area if min(area.shape) < settings.halve_from else np.ascontiguousarray(area[:-1:2, :-1:2])
    )


def compute_motion(inputs: StageInputs, settings: Motion) -> Outputs:
    count, regions = superpixel_count(inputs), common.regions
    reduced = cache(lambda frame: read_reduced(inputs, frame, settings))
    area = reduced_area(inputs, settings)

    def reduce_flow(flow: np.ndarray) -> np.ndarray:
        return flow if flow.shape[1:] == area.shape else common.flow.halve_flow(flow)

    @cache
    def flow_between(frame: int, other: int) -> np.ndarray:
        return reduce_flow(inputs.read("flow.forward" if other > frame else "flow.backward", frame))

    @cache
    def flow_across(frame: int, other: int) -> np.ndarray:
        if inputs.flow_origin != "preset":
            return reduce_flow(long_flow(inputs, frame, other))
        flow = common.flow.estimate_flow(reduced(frame)[0], reduced(other)[0], method="dis")
        return common.area.fill_flow_outside(flow, area)

    def across_gap(meter: "default.motion.MotionMeter", frame: int, other: int) -> Entry | None:
        """In slow motion, the evidence from a frame further on. None if the shot has none."""
        gap = common.pace.gap_at(flow_between(frame, other), inputs.gap)
        far = frame + (other - frame) * gap
        if far not in inputs.context or common.shots.differ(reduced(frame)[0], reduced(far)[0]):
            return None
        motion = meter.measure(reduced(far)[0], flow_across(frame, far), flow_across(far, frame))
        return {"camera": motion.camera / gap, **evidence(motion, frame)}

    def evidence(motion: "default.motion.Motion", frame: int) -> Entry:
        layers = np.dstack([*motion.residual, motion.misfit, motion.change])
        means = regions.means(layers, reduced(frame)[1], count)
        return {"residual": means[:, :2], "misfit": means[:, 2], "change": means[:, 3]}

    def towards(meter: "default.motion.MotionMeter", frame: int, other: int) -> Entry:
        if other not in inputs.context:
            shapes = {"residual": (2,), "misfit": (), "change": ()}
            shapes |= {"target": (_LANDINGS,), "share": (_LANDINGS,)}
            nothing = {name: np.zeros((count, *shape)) for name, shape in shapes.items()}
            return {"camera": np.zeros((6, 2)), **nothing}
        (_, labels), (other_image, other_labels) = reduced(frame), reduced(other)
        flow = flow_between(frame, other)
        motion = meter.measure(other_image, flow, flow_between(other, frame))
        landed = regions.flow_overlap(labels, other_labels, flow, count, weights=motion.reliability)
        targets, pixels = regions.strongest_per_row(landed, _LANDINGS)
        return {
            "camera": motion.camera,
            **evidence(motion, frame),
            "target": targets,
            "share": pixels * count / labels.size,
        }

    for frame in inputs.frames:
        image, _ = reduced(frame)
        meter = default.motion.MotionMeter(
            image, area, **settings.model_dump(exclude={"halve_from"})
        )
        forward, backward = towards(meter, frame, frame + 1), towards(meter, frame, frame - 1)
        if inputs.gap > 1:
            ahead, behind = (
                across_gap(meter, frame, other) if other in inputs.context else None
                for other in (frame + 1, frame - 1)
            )
            forward = {**forward, **(ahead or _reversed(behind))}
            backward = {**backward, **(behind or _reversed(ahead))}
        yield {name: np.stack([forward[name], backward[name]]) for name in forward}


def _reversed(evidence: Entry | None) -> Entry:
    """What the other direction would show of steady motion."""
    if evidence is None:
        return {}
    return {name: evidence[name] for name in ("misfit", "change")} | {
        "residual": np.negative(evidence["residual"])
    }


def compute_looks(inputs: StageInputs, settings: Looks) -> Outputs:
    count, area = superpixel_count(inputs), reduced_area(inputs, settings)
    edge = default.spacetime.outer_edge(area)
    for frame in inputs.frames:
        image, labels = read_reduced(inputs, frame, settings)
        touching = common.regions.adjacency(labels, count)
        neighbours, lengths = common.regions.strongest_per_row(touching, _NEIGHBOURS)
        # What is left out has the colours beside it, and must neither link them nor teach them.
        inside = (
            np.ones(count, bool) if area.all() else common.regions.means(area, labels, count) > 0.2
        )
        lengths = lengths * (inside[:, None] & inside[neighbours])
        yield {
            "description": default.spacetime.describe(image, labels, count) * inside[:, None],
            "neighbour": neighbours,
            "contact": lengths * np.sqrt(count / labels.size),
            "on_border": np.bincount(labels[edge], minlength=count) > 0,
        }


def window_graph(inputs: StageInputs) -> "default.spacetime.SuperpixelGraph":
    def stack(name: str) -> np.ndarray:
        return inputs.stack(name, inputs.context)

    looks, areas = stack("looks.description"), stack("superpixels.area").astype(np.float32)
    targets, shares = stack("motion.target"), stack("motion.share")
    return default.spacetime.SuperpixelGraph(
        looks=looks,
        centres=stack("superpixels.centre") / np.sqrt(areas.mean()),
        areas=areas / areas.mean() * looks.any(axis=-1),
        on_border=stack("looks.on_border") > 0,
        touching=default.spacetime.link_matrix(
            stack("looks.neighbour"), stack("looks.contact"), ahead=0
        ),
        forward=default.spacetime.link_matrix(targets[:, 0], shares[:, 0], ahead=1),
        backward=default.spacetime.link_matrix(targets[:, 1], shares[:, 1], ahead=-1),
    )


def window_evidence(
    inputs: StageInputs, settings: Consensus
) -> tuple["default.spacetime.SuperpixelGraph", "default.evidence.Evidence"]:
    graph, window = window_graph(inputs), inputs.context
    *motion, cameras = (
        inputs.stack(f"motion.{name}", window)
        for name in ("residual", "misfit", "change", "camera")
    )
    activity = default.activity.measure_activity(graph, *motion, least_motion=settings.least_motion)
    maps = np.stack([inputs.read("superpixels.labels", t)[2::4, 2::4].copy() for t in window])
    bundles, size = read_bundles(inputs)
    return graph, default.evidence.gather_evidence(graph, activity, bundles, maps, cameras, size)


def compute_consensus(inputs: StageInputs, settings: Consensus) -> Outputs:
    graph, evidence = window_evidence(inputs, settings)
    labels = default.consensus.find_consensus(
        graph,
        evidence,
        **settings.model_dump(include={"bias", "rounds", "smoothness", "pause"}),
    )
    belief = evidence.belief(settings.bias).clip(-1, 1)
    for frame in inputs.frames:
        index = frame - inputs.context.start
        yield {
            "score": labels[index],
            "belief": belief[index],
            "camera": evidence.tracks.camera[index],
        }


def compute_outline(inputs: StageInputs, settings: Outline) -> Outputs:
    for frame in inputs.frames:
        score = read_pixel_scores(inputs, "scores.score", frame)
        image = inputs.read("frames.image", frame)
        yield {"score": default.outline.refine_outline(score > 0.5, image, **settings.model_dump())}


_BOTH_WAYS = ("direction", "superpixel")

STAGES = [
    Stage(
        name="motion",
        version=5,
        settings=Motion,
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
                deltas=("superpixel",),
            ),
            "misfit": SmallArray(
                _BOTH_WAYS,
                "uint16",
                "Share of the camera's error in colour that the flow removes",
                scale=1 / 2048,
            ),
            "change": SmallArray(
                _BOTH_WAYS, "int8", "The log of the camera's error in colour", scale=1 / 8
            ),
            "target": SmallArray(
                (*_BOTH_WAYS, "landing"),
                "uint16",
                "Superpixels that it flows into",
                deltas=("superpixel",),
            ),
            "share": SmallArray(
                (*_BOTH_WAYS, "landing"),
                "uint8",
                "Area that reliably flows into each, in average superpixels",
                scale=1 / 100,
            ),
        },
        compute=compute_motion,
        unit=Blocks(reach=1, follows_pace=True),
    ),
    Stage(
        name="looks",
        version=3,
        settings=Looks,
        reads=("frames", "superpixels"),
        writes={
            "description": SmallArray(
                ("superpixel", "trait"),
                "uint16",
                "Mean and deviation of 8-bit Lab, and mean slope along x and y; 0 if left out",
                scale=1 / 16,
                deltas=("superpixel",),
            ),
            "neighbour": SmallArray(
                ("superpixel", "side"),
                "uint16",
                "Superpixels that it touches",
                deltas=("superpixel",),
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
    POINTS,
    Stage(
        name="consensus",
        version=5,
        settings=Consensus,
        reads=("superpixels", "motion", "looks", "points", "shots"),
        writes={
            "score": Array(("superpixel",), "uint8", "1 on objects, 0 elsewhere", scale=1),
            "belief": Array(
                ("superpixel",), "int8", "What motion alone says, from −1 to 1", scale=1 / 100
            ),
            "camera": Array((), "uint8", "The camera: 0 fixed, 1 shaking, 2 turning, 3 travelling"),
        },
        compute=compute_consensus,
        bytes_per_pixel=0.01,
        skips_idle=True,
        unit=lambda settings: Windows(settings.window, settings.margin),
        role="scores",
    ),
    Stage(
        name="outline",
        version=3,
        settings=Outline,
        reads=("frames", "superpixels", "scores"),
        writes={"score": Array(("y", "x"), "uint8", "Foreground score, 0 to 1", scale=1 / 31)},
        compute=compute_outline,
        bytes_per_pixel=0.05,
        skips_idle=True,
        role="scores",
    ),
]
