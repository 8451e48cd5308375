"""The stages of Zhang et al.'s method: inside-outside maps, non-local colour, and graph cuts."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from ...configs.zhang import Appearance, Contacts, Graphcut, Inside
from ...store.schema import Array
from ...vision import common, zhang
from ..stage import Clip, Outputs, Stage
from ..units import Blocks, Windows
from .held import held_scores, superpixel_count

_LINKS = 6
"""Most links of a superpixel to higher labels of its frame, and most to the next frame."""


def compute_inside(clip: Clip, settings: Inside) -> Outputs:
    import cv2

    def telling_flows(frame: int) -> Iterator[np.ndarray]:
        for name, other in [("flow.forward", frame + 1), ("flow.backward", frame - 1)]:
            if other in clip.shot(frame):
                flow = zhang.inside.coarse_flow(clip.read(name, frame))
                images = clip.read("frames.image", frame), clip.read("frames.image", other)
                if zhang.stillness.independent_motion(*images, flow) >= settings.least_change:
                    yield flow

    count = superpixel_count(clip)
    for frame in clip.frames:
        location = np.zeros(count)
        if flows := list(telling_flows(frame)):
            labels = clip.read("superpixels.labels", frame)
            coarse = zhang.inside.location_map(
                flows, **settings.model_dump(exclude={"least_change"})
            )
            location = common.regions.means(cv2.resize(coarse, labels.shape[::-1]), labels, count)
        yield {"location": location}


def compute_appearance(clip: Clip, settings: Appearance) -> Outputs:
    from scipy.spatial import KDTree

    count = superpixel_count(clip)

    @cache
    def colours(frame: int) -> np.ndarray:
        image, labels = clip.read("frames.image", frame), clip.read("superpixels.labels", frame)
        return zhang.appearance.mean_colours(image, labels, count)

    @cache
    def tree(frame: int) -> KDTree:
        return KDTree(colours(frame)[clip.read("superpixels.area", frame) > 0])

    for frame in clip.frames:
        earlier = [tree(t) for t in range(frame - settings.history, frame) if t in clip.shot(frame)]
        yield {
            "own": colours(frame),
            "recalled": zhang.appearance.recall_colours(colours(frame), earlier),
        }


def compute_contacts(clip: Clip, settings: Contacts) -> Outputs:
    from scipy import sparse

    count = superpixel_count(clip)
    for frame in clip.frames:
        labels = clip.read("superpixels.labels", frame)
        outlines = sparse.csr_array(sparse.triu(common.regions.adjacency(labels, count)))
        adjacent, lengths = common.regions.strongest_per_row(outlines, _LINKS)
        successors, shares = np.zeros((2, count, _LINKS))
        if frame + 1 in clip.shot(frame):
            after, flow = (
                clip.read("superpixels.labels", frame + 1),
                clip.read("flow.forward", frame),
            )
            landed = common.regions.flow_overlap(labels, after, flow, count)
            successors, pixels = common.regions.strongest_per_row(landed, _LINKS)
            shares = pixels / clip.read("superpixels.area", frame).clip(min=1)[:, None]
        linked = shares >= settings.least_share
        yield {
            "adjacent": np.where(lengths > 0, adjacent, np.arange(count)[:, None]),
            "successor": successors * linked,
            "share": shares * linked,
        }


def window_scene(clip: Clip, own_colour: float) -> "zhang.energy.Scene":
    own, recalled = (clip.stack(f"appearance.{name}", clip.context) for name in ("own", "recalled"))
    return zhang.energy.Scene(
        colours=own_colour * own + (1 - own_colour) * recalled,  # Eq. 8.
        centres=clip.stack("superpixels.centre", clip.context),
        areas=clip.stack("superpixels.area", clip.context),
        adjacent=clip.stack("contacts.adjacent", clip.context),
        successors=clip.stack("contacts.successor", clip.context),
        shares=clip.stack("contacts.share", clip.context),
    )


def compute_graphcut(clip: Clip, settings: Graphcut) -> Outputs:
    labels = zhang.energy.label_window(
        window_scene(clip, settings.own_colour),
        clip.stack("inside.location", clip.context),
        held_scores(clip, "graphcut"),
        **settings.model_dump(exclude={"window", "margin", "own_colour"}),
    )
    for frame in clip.frames:
        yield {"score": labels[frame - clip.context.start]}


def _colours(description: str) -> Array:
    return Array(("superpixel", "colour"), "int16", description, scale=1 / 1024)


STAGES = [
    Stage(
        name="inside",
        version=1,
        reads=("frames", "flow", "superpixels", "shots"),
        writes={
            "location": Array(
                ("superpixel",), "uint8", "Inside a motion boundary, 0 to 1", scale=1 / 250
            )
        },
        compute=compute_inside,
        unit=lambda _: Blocks(reach=1),
    ),
    Stage(
        name="appearance",
        version=1,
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
        reads=("flow", "superpixels", "shots"),
        writes={
            "adjacent": Array(("superpixel", "link"), "uint16", "One that it touches, or itself"),
            "successor": Array(("superpixel", "link"), "uint16", "One of the next frame"),
            "share": Array(
                ("superpixel", "link"), "uint8", "Its share that lands there", scale=1 / 250
            ),
        },
        compute=compute_contacts,
        unit=lambda _: Blocks(reach=1),
    ),
    Stage(
        name="graphcut",
        version=1,
        reads=("superpixels", "inside", "appearance", "contacts", "shots", "given"),
        writes={"score": Array(("superpixel",), "float32", "1 on the foreground, else 0")},
        compute=compute_graphcut,
        unit=lambda settings: Windows(settings.window, settings.margin, chain="from given"),
        role="scores",
    ),
]
