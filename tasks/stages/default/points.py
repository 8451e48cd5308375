"""Point tracks: each block follows the corners of its middle frame, a little beyond its ends."""

from functools import cache

import numpy as np
from pydantic import Field

from ....vision import camera, common, default
from ...stage import Outputs, Stage
from ...stage_inputs import StageInputs
from ...units import BLOCK, Blocks, overlap
from ..common.flow import HalvingSettings, SmallArray

_LAG = BLOCK // 2
_LAGS = (-_LAG, 0, _LAG)


class Points(HalvingSettings):
    """Corners followed through 16 frames, by which parallax is told from motion."""

    count: int = Field(default=800, ge=100, le=10_000)
    """Most corners followed at a time."""


def compute_points(inputs: StageInputs, settings: Points) -> Outputs:
    scale = 2 if min(inputs.area.shape) >= settings.halve_from else 1
    anchor = min(inputs.frames.start + _LAG, inputs.frames[-1])

    def source(step: int) -> int:
        """In slow motion, the tracks go through frames further apart than those that store them."""
        return anchor + (step - anchor) * inputs.gap

    @cache
    def grey(step: int) -> np.ndarray:
        picture = camera.points.to_grey(inputs.read("frames.image", source(step)))
        return common.flow.halve(picture) if scale == 2 else picture

    def flow(step: int, other: int, points: np.ndarray) -> np.ndarray:
        shifts = inputs.read("flow.forward" if other > step else "flow.backward", source(step))
        return camera.points.values_at(shifts, points * scale).T * (inputs.gap / scale)

    wanted = range(inputs.frames.start - _LAG, inputs.frames.stop + _LAG)
    steps = [step for step in wanted if source(step) in inputs.context]
    steps = range(steps[0], steps[-1] + 1)
    tracks = camera.points.follow_points(grey, flow, anchor, steps, settings.count)
    tracks[:, ~camera.points.values_at(inputs.area, tracks[steps.index(anchor)] * scale)] = np.nan
    by_frame = dict(zip(steps, np.nan_to_num(tracks), strict=True))
    lost = np.zeros_like(tracks[0])
    for frame in inputs.frames:
        yield {
            "position": [by_frame.get(frame + lag, lost) for lag in _LAGS],
            "size": grey(anchor).shape[::-1],
            "anchor": anchor - frame,
            "gap": inputs.gap,
        }


def read_bundles(inputs: StageInputs) -> tuple[list["default.tracked.Bundle"], tuple[int, int]]:
    """The tracks that start within the context, and the width and height of their pictures."""
    window = inputs.context
    positions = inputs.stack("points.position", window)
    positions = np.where(positions > 0, positions, np.float32(np.nan))
    anchors = np.arange(len(window)) + inputs.stack("points.anchor", window)
    gap = int(inputs.read("points.gap", window.start))
    within, bundles = range(len(window)), []
    for anchor in (anchor for anchor in np.unique(anchors).tolist() if anchor in within):
        first, last = np.flatnonzero(anchors == anchor)[[0, -1]].tolist()
        frames = range(first, last + 1)
        spanned = overlap(range(first - _LAG, last + 1 + _LAG), within)
        tracks = np.full((len(spanned), *positions.shape[2:]), np.nan, np.float32)
        for frame in frames:
            for lag, points in zip(_LAGS, positions[frame], strict=True):
                if frame + lag in spanned:
                    tracks[spanned.index(frame + lag)] = points
        bundles.append(default.tracked.Bundle(tracks, spanned, anchor, frames, gap))
    width, height = inputs.read("points.size", window.start).tolist()
    return bundles, (width, height)


POINTS = Stage(
    name="points",
    settings=Points,
    reads=("frames", "flow"),
    writes={
        "position": SmallArray(
            ("lag", "point", "component"),
            "uint16",
            "x and y of the block's corners 4 frames before, now and 4 frames after; 0 once lost",
            units="pixel",
            scale=1 / 32,
        ),
        "size": SmallArray(("component",), "uint16", "Width and height measured at", units="pixel"),
        "anchor": SmallArray((), "int8", "Frames ahead to the one in which the corners were found"),
        "gap": SmallArray(
            (), "uint8", "In slow motion, frames from the anchor count this many times"
        ),
    },
    compute=compute_points,
    bytes_per_pixel=0.02,
    unit=Blocks(reach=BLOCK, follows_pace=True),
)
