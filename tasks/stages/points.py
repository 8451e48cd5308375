"""Point tracks: each block follows the corners of its middle frame, a little beyond its ends."""

from functools import cache

import numpy as np
from pydantic import Field

from ...vision import common, default
from ..stage import Outputs, Stage
from ..stage_inputs import StageInputs
from ..units import BLOCK, Blocks, overlap
from .common import HalvingSettings, SmallArray

_LAG = BLOCK // 2
_LAGS = (-_LAG, 0, _LAG)


class Points(HalvingSettings):
    """Corners followed through 16 frames, by which parallax is told from motion."""

    count: int = Field(default=1000, ge=100, le=10_000)
    """Most corners followed at a time."""


def compute_points(inputs: StageInputs, settings: Points) -> Outputs:
    halved = min(inputs.read("frames.image", inputs.frames.start).shape[:2]) >= settings.halve_from

    @cache
    def grey(frame: int) -> np.ndarray:
        picture = default.points.to_grey(inputs.read("frames.image", frame))
        return common.flow.halve(picture) if halved else picture

    def flow(frame: int, other: int, points: np.ndarray) -> np.ndarray:
        shifts = inputs.read("flow.forward" if other > frame else "flow.backward", frame)
        return default.points.values_at(shifts, points * (1 + halved)).T / (1 + halved)

    anchor, context = _anchor(inputs.frames), inputs.context
    tracks = default.points.follow_points(grey, flow, anchor, context, settings.count)
    by_frame = dict(zip(context, np.nan_to_num(tracks), strict=True))
    lost = np.zeros_like(tracks[0])
    for frame in inputs.frames:
        yield {
            "position": [by_frame.get(frame + lag, lost) for lag in _LAGS],
            "size": grey(anchor).shape[::-1],
            "anchor": anchor - frame,
        }


def read_bundles(inputs: StageInputs) -> tuple[list["default.tracked.Bundle"], tuple[int, int]]:
    """The tracks that start within the context, and the width and height of their pictures."""
    window = inputs.context
    positions = inputs.stack("points.position", window)
    positions = np.where(positions > 0, positions, np.float32(np.nan))
    anchors = np.arange(len(window)) + inputs.stack("points.anchor", window)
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
        bundles.append(default.tracked.Bundle(tracks, spanned, anchor, frames))
    width, height = inputs.read("points.size", window.start).tolist()
    return bundles, (width, height)


def _anchor(block: range) -> int:
    return min(block.start + _LAG, block[-1])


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
    },
    compute=compute_points,
    unit=Blocks(reach=_LAG),
)
