"""The stages of Zhang et al.'s method: inside-outside maps, non-local colour, and graph cuts."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from pydantic import Field

from ...store.schema import Array
from ...vision import zhang
from ..stage import Outputs, Stage, StageSettings, WindowSettings
from ..stage_inputs import StageInputs
from ..units import Blocks, Windows
from .common.labels import fixed_scores, superpixel_count
from .common.pace import flows_from

_LINKS = 6
"""Most links of a superpixel to higher labels of its frame, and most to the next frame."""


class Inside(StageSettings):
    """How likely each superpixel is to lie inside a boundary of the motion."""

    least_change: float = Field(default=3, ge=0, le=255)
    """A frame is still unless its flow explains this many grey levels more than camera motion."""

    least_gradient: float = Field(default=0.06, ge=0.001, le=10)
    """The least change of flow per pixel that can count as steep. Lower finds slower objects."""

    direction_steepness: float = Field(default=1, ge=0, le=100)
    """How much a turn in the flow's direction supports a weak boundary: λθ. 0 ignores turns."""

    threshold: float = Field(default=0.35, gt=0, le=0.5)
    """The probability above which a pixel is a boundary. At 0.5, direction plays no part."""

    border: float = Field(default=0.05, ge=0, le=0.25)
    """The rim in which boundaries are ignored, as a share of the frame's mean side."""

    reach: float = Field(default=0.01, ge=0.001, le=1)
    """How far outside the boundary the score fades, as a share of the frame's mean side."""


class Appearance(StageSettings):
    """Each superpixel's mean colour, and that of its look-alikes in earlier frames."""

    history: int = Field(default=5, ge=0, le=30)
    """Earlier frames searched: the paper's F. 0 switches the non-local update off."""


class Contacts(StageSettings):
    """Which superpixels touch, and which of the next frame the flow carries each one into."""

    least_share: float = Field(default=0.1, ge=0.01, le=0.5)
    """The share of a superpixel's pixels that must land in another to link the two."""


class Graphcut(WindowSettings):
    """Labels the superpixels of a window by a minimum cut, in turns with fitting colour models."""

    own_colour: float = Field(default=0.7, ge=0, le=1)
    """The weight of a superpixel's own colour against its look-alikes': β."""

    persistence: float = Field(default=0.65, ge=0, le=1)
    """The share of a frame's location score that the flow passes on to the frames beside it."""

    location_threshold: float = Field(default=0.35, gt=0, lt=1)
    """The location score that favours neither label. Lower gives larger masks."""

    location_weight: float = Field(default=2, ge=0, le=100)
    """The weight of location against colour."""

    spatial: float = Field(default=8, ge=0, le=1000)
    """The cost of parting touching superpixels of one colour: γ₁."""

    temporal: float = Field(default=14, ge=0, le=1000)
    """The cost of a superpixel changing its label along the flow: γ₂."""

    colour_falloff: float = Field(default=8, ge=0, le=100)
    """How fast a difference in colour lowers the costs of unlike labels: α."""

    components: int = Field(default=6, ge=1, le=32)
    """Gaussians in the colour model of the foreground, and in that of the background."""

    iterations: int = Field(default=4, ge=1, le=50)
    """Most rounds of fitting and cutting."""


def compute_inside(inputs: StageInputs, settings: Inside) -> Outputs:
    def telling_flows(frame: int) -> Iterator[np.ndarray]:
        for other, found in flows_from(inputs, frame):
            flow = zhang.inside.coarse_flow(found)
            images = inputs.read("frames.image", frame), inputs.read("frames.image", other)
            if zhang.stillness.independent_motion(*images, flow) >= settings.least_change:
                yield flow

    count = superpixel_count(inputs)
    for frame in inputs.frames:
        location = np.zeros(count)
        if flows := list(telling_flows(frame)):
            labels = inputs.read("superpixels.labels", frame)
            coarse = zhang.inside.location_map(
                flows, **settings.model_dump(exclude={"least_change"})
            )
            location = zhang.inside.superpixel_means(coarse, labels, count)
        yield {"location": location}


def compute_appearance(inputs: StageInputs, settings: Appearance) -> Outputs:
    count = superpixel_count(inputs)

    @cache
    def colours(frame: int) -> np.ndarray:
        image, labels = inputs.read("frames.image", frame), inputs.read("superpixels.labels", frame)
        return zhang.appearance.mean_colours(image, labels, count)

    @cache
    def tree(frame: int) -> "zhang.appearance.KDTree":
        return zhang.appearance.colour_tree(colours(frame), inputs.read("superpixels.area", frame))

    for frame in inputs.frames:
        earlier = [
            tree(t) for t in range(frame - settings.history, frame) if t in inputs.shot(frame)
        ]
        yield {
            "own": colours(frame),
            "recalled": zhang.appearance.recall_colours(colours(frame), earlier),
        }


def compute_contacts(inputs: StageInputs, settings: Contacts) -> Outputs:
    count = superpixel_count(inputs)
    for frame in inputs.frames:
        labels = inputs.read("superpixels.labels", frame)
        successors, shares = np.zeros((2, count, _LINKS))
        if frame + 1 in inputs.shot(frame):
            successors, shares = zhang.contacts.successors(
                labels,
                inputs.read("superpixels.labels", frame + 1),
                inputs.read("flow.forward", frame),
                inputs.read("superpixels.area", frame),
                most=_LINKS,
                least_share=settings.least_share,
            )
        adjacent = zhang.contacts.adjacent(labels, count, most=_LINKS)
        yield {"adjacent": adjacent, "successor": successors, "share": shares}


def window_scene(inputs: StageInputs, own_colour: float) -> "zhang.energy.Scene":
    own, recalled = (
        inputs.stack(f"appearance.{name}", inputs.context) for name in ("own", "recalled")
    )
    return zhang.energy.Scene(
        colours=zhang.appearance.blend_colours(own, recalled, own_colour=own_colour),
        centres=inputs.stack("superpixels.centre", inputs.context),
        areas=inputs.stack("superpixels.area", inputs.context),
        adjacent=inputs.stack("contacts.adjacent", inputs.context),
        successors=inputs.stack("contacts.successor", inputs.context),
        shares=inputs.stack("contacts.share", inputs.context),
    )


def compute_graphcut(inputs: StageInputs, settings: Graphcut) -> Outputs:
    labels = zhang.energy.label_window(
        window_scene(inputs, settings.own_colour),
        inputs.stack("inside.location", inputs.context),
        fixed_scores(inputs, "graphcut"),
        **settings.model_dump(exclude={"window", "margin", "own_colour"}),
    )
    for frame in inputs.frames:
        yield {"score": labels[frame - inputs.context.start]}


def _colours(description: str) -> Array:
    return Array(("superpixel", "colour"), "int16", description, scale=1 / 1024)


STAGES = [
    Stage(
        name="inside",
        version=1,
        settings=Inside,
        reads=("frames", "flow", "superpixels", "shots"),
        writes={
            "location": Array(
                ("superpixel",), "uint8", "Inside a motion boundary, 0 to 1", scale=1 / 250
            )
        },
        compute=compute_inside,
        unit=Blocks(reach=1, follows_pace=True),
    ),
    Stage(
        name="appearance",
        version=2,
        settings=Appearance,
        reads=("frames", "superpixels", "shots"),
        writes={
            "own": _colours("Mean R, G, B, S·cos H, S·sin H and V"),
            "recalled": _colours("The same, of its look-alikes in earlier frames"),
        },
        compute=compute_appearance,
        unit=lambda settings: Blocks(reach=settings.history),
    ),
    Stage(
        name="contacts",
        version=1,
        settings=Contacts,
        reads=("flow", "superpixels", "shots"),
        writes={
            "adjacent": Array(("superpixel", "link"), "uint16", "One that it touches, or itself"),
            "successor": Array(("superpixel", "link"), "uint16", "One of the next frame"),
            "share": Array(
                ("superpixel", "link"), "uint8", "Its share that lands there", scale=1 / 250
            ),
        },
        compute=compute_contacts,
        unit=Blocks(reach=1),
    ),
    Stage(
        name="graphcut",
        version=2,
        settings=Graphcut,
        reads=("superpixels", "inside", "appearance", "contacts", "shots", "given"),
        writes={"score": Array(("superpixel",), "float32", "1 on the foreground, else 0")},
        compute=compute_graphcut,
        within_shot=True,
        unit=lambda settings: Windows(settings.window, settings.margin, chain="from given"),
        role="scores",
    ),
]
