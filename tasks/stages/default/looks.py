"""The stage that describes the superpixels and links them, in space and in time."""

from functools import cache, partial

import numpy as np

from ....vision import camera, common, default
from ...stage import Entry, Outputs, Stage
from ...stage_inputs import StageInputs
from ...units import Blocks
from ..common.flow import HalvingSettings, SmallArray
from ..common.labels import superpixel_count


class Looks(HalvingSettings):
    """The colour and texture of each superpixel, which others it touches, and where it goes."""


def compute_looks(inputs: StageInputs, settings: Looks) -> Outputs:
    count, is_halved = superpixel_count(inputs), min(inputs.area.shape) >= settings.halve_from

    def reduce(labels: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(labels[:-1:2, :-1:2]) if is_halved else labels

    area, labels = (
        reduce(inputs.area),
        cache(lambda t: reduce(inputs.read("superpixels.labels", t))),
    )

    @cache
    def flow(frame: int, other: int) -> np.ndarray:
        found = inputs.read("flow.forward" if other > frame else "flow.backward", frame)
        return common.flow.halve_flow(found) if is_halved else found

    def links(frame: int, other: int) -> Entry:
        if other not in inputs.context:
            return default.looks.no_links(count)
        flows = flow(frame, other), flow(other, frame)
        found = default.looks.link(labels(frame), labels(other), *flows, count)
        return found | {"shift": found["shift"] * (1 + is_halved)}

    for frame in inputs.frames:
        image = inputs.read("frames.image", frame)
        image = common.flow.halve(image) if is_halved else image
        forward, backward = links(frame, frame + 1), links(frame, frame - 1)
        yield default.looks.describe(image, labels(frame), area, count) | {
            name: np.stack([forward[name], backward[name]]) for name in forward
        }


def read_graphs(inputs: StageInputs, frames: range) -> list["common.graph.Graph"]:
    """Needs "superpixels" and "looks"."""
    stack = partial(inputs.stack, frames=frames)
    looks, areas = stack("looks.description"), stack("superpixels.area").astype(np.float32)
    tables = (
        looks,
        stack("superpixels.centre")[..., ::-1] / np.sqrt(areas.mean()),
        areas / areas.mean() * looks.any(axis=-1),
        stack("looks.neighbour").astype(np.intp),
        stack("looks.contact"),
        stack("looks.target").astype(np.intp),
        stack("looks.share"),
    )
    return list(map(common.graph.Graph, *tables))


def camera_shifts(inputs: StageInputs, frame: int) -> np.ndarray:
    """The part of `looks.shift` that the camera causes. Needs "superpixels" and "camera"."""
    centres = inputs.read("superpixels.centre", frame)[:, ::-1]
    shape = inputs.read("superpixels.labels", inputs.frames.start).shape
    stored = inputs.read("camera.homography", frame)[:2]
    homographies = (h if h.any() else np.eye(3) for h in stored)  # Idle frames have zeros.
    return np.array([camera.residuals.shifts_in_frame(h, centres, shape) for h in homographies])


_BOTH_WAYS = ("direction", "superpixel")

STAGES = [
    Stage(
        name="looks",
        version=4,
        settings=Looks,
        reads=("frames", "flow", "superpixels"),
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
            "shift": SmallArray(
                (*_BOTH_WAYS, "component"),
                "int16",
                "Its mean flow to the next and the previous frame",
                units="pixel",
                scale=1 / 32,
                deltas=("superpixel",),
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
        compute=compute_looks,
        bytes_per_pixel=0.2,
        unit=Blocks(reach=1),
    )
]
