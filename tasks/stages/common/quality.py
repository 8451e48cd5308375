"""How far each frame's mask and each of its objects can be trusted."""

from functools import cache

import numpy as np

from ....configs.corrections import Mark, Mask, Not, picks
from ....configs.load import read_fitted
from ....measures.ratings import Rated, Rating
from ....store.result import Result
from ....vision import common
from ...stage import Outputs, Stage, StageSettings
from ...stage_inputs import StageInputs
from ...units import Blocks
from .flow import SmallArray
from .gate import flow_of_mask, has_probes, needs_motion, only_where_needed

MOST_OBJECTS = 256
_HALVE_FROM = 320
_STEP = 1 / 250


class MaskQuality(StageSettings):
    """The overlap with the truth that each frame's mask and each object is expected to have."""


def method_of(inputs: StageInputs) -> str:
    """Each errs in its own way, and has its own weights."""
    if inputs.has("infill.number"):
        return "sam"
    return "network" if has_probes(inputs) or inputs.has("evidence.score") else "other"


def read_view(inputs: StageInputs, frame: int) -> "common.quality.View":
    import cv2

    height, width = inputs.area.shape
    size = (width // 2, height // 2) if min(width, height) >= _HALVE_FROM else (width, height)

    def resized(name: str, at: int = frame) -> np.ndarray:
        return cv2.resize(inputs.read(name, at).astype(np.float32, copy=False), size)

    score = carried = resized("masks.score")
    shot, motion = inputs.shot(frame), np.zeros_like(score)
    if (other := frame + 1 if frame + 1 in shot else frame - 1) in shot and score.any():
        flow = flow_of_mask(inputs, frame, other, inputs.read("masks.mask", frame))
        flow = common.flow.resize_flow(flow, score.shape)
        carried = common.flow.warp(resized("masks.score", other), flow)
        motion = common.quality.own_motion(flow)
    # The highest around, so that a rim's pixel has an id.
    ids = cv2.dilate(inputs.read("objects.id", frame).astype(np.float32), np.ones((2, 2)))
    ids = cv2.resize(ids, size, interpolation=cv2.INTER_NEAREST_EXACT).astype(np.uint32)
    has_evidence = needs_motion(inputs, frame) and inputs.has("evidence.score")
    chances = resized("evidence.score") if has_evidence else score
    slope = common.quality.slope_of(cv2.resize(inputs.read("frames.image", frame), size))
    return common.quality.View(score, ids, chances, carried, motion, slope)


def compute_quality(inputs: StageInputs, settings: MaskQuality) -> Outputs:
    weights = read_fitted("quality")[method_of(inputs)]

    @cache
    def signs(frame: int) -> "common.quality.Signs":
        is_chosen = any(picks(each) or isinstance(each, Not) for each in inputs.corrections(frame))
        return common.quality.measure(read_view(inputs, frame), only_near=is_chosen)

    corrected = {each.frame for each in inputs.corrections() if isinstance(each, Mark | Mask)}
    for frame in inputs.frames:
        own, around = signs(frame), [signs(t) for t in inputs.shot(frame) if t in inputs.frames]
        doubts = (1 - common.quality.expected_overlap(own, around, weights)) * (
            frame not in corrected
        )
        largest = np.argsort(-own.areas[1:], kind="stable")[:MOST_OBJECTS]
        columns = {"id": own.ids, "object_area": own.areas[1:], "object_doubt": doubts[1:]}
        columns["overlaps"] = own.overlaps
        spare = (0, MOST_OBJECTS - len(largest))
        padded = {name: np.pad(values[largest], spare) for name, values in columns.items()}
        yield {"area": own.areas[0], "doubt": doubts[0], **padded}


def read_ratings(result: Result, frames: range) -> list[Rating]:
    if result.skips(frames.start):
        return [Rating(0, 1, {})] * len(frames)
    columns = {name: result.read(name, frames) for name in STAGES[0].writes}
    quality, each_quality = (
        (1 - columns[name].astype(float)).round(3) for name in ("doubt", "object_doubt")
    )
    ratings = []
    for at, ids in enumerate(columns["id"]):
        rows = (
            each[ids > 0].tolist() for each in (ids, columns["object_area"][at], each_quality[at])
        )
        objects = {each: Rated(area, own) for each, area, own in zip(*rows, strict=True)}
        others = columns["overlaps"][at]
        pairs = np.sort([ids[others > 0], others[others > 0]], axis=0).T.tolist()
        overlapping = sorted({(first, second) for first, second in pairs})
        ratings.append(Rating(float(columns["area"][at]), float(quality[at]), objects, overlapping))
    return ratings


STAGES = [
    Stage(
        name="mask_quality",
        settings=MaskQuality,
        reads=("frames", "shots", "flow", "masks", "objects"),
        # The last only so that its id, with which exports are stamped, covers the votes too.
        may_read=("evidence", "infill", "probes", "class_votes"),
        gate=only_where_needed("flow", "evidence"),
        writes={
            "area": SmallArray((), "float32", "The share of the picture that is masked"),
            "doubt": SmallArray((), "uint8", "1 less the frame's quality", scale=_STEP),
            "id": SmallArray(("object",), "uint32", "The largest objects, then zeros"),
            "object_area": SmallArray(("object",), "float32", "The share that each covers"),
            "object_doubt": SmallArray(("object",), "uint8", "1 less its quality", scale=_STEP),
            "overlaps": SmallArray(("object",), "uint32", "One with a long border to it, or 0"),
        },
        compute=compute_quality,
        product=True,
        within_shot=True,
        bytes_per_pixel=0.001,
        skips_idle=True,
        unit=Blocks(reach=1),
    )
]
