"""The stage of the best preset that proposes objects: what is detected, and what else moves."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ....configs.options import plain_name
from ....store.schema import Array
from ....vision import best
from ... import models
from ...model_settings import Embeddings
from ...stage import Entry, Outputs, Stage, StageSettings
from ...stage_inputs import StageInputs
from ..common.flow import SmallArray
from ..default.looks import camera_shifts
from .keyframes import LEVELS, MOTION

SLOTS = 72
"""Proposals in a keyframe."""
EVIDENCE = ("frames", "flow", "superpixels", "looks", "camera", "consensus", "subtraction")
"""The stages that `read_keyframes` reads."""

_BLOB = -1


class Candidates(StageSettings):
    """A rough outline of each detection in a keyframe, and the moving blobs that none explains."""


def sam_of(inputs: StageInputs) -> tuple[Callable[[int], "best.sam.Sam"], int]:
    """The model by the side of its input, and the full side."""
    settings = Embeddings(**inputs.settings_of("embeddings"))
    return partial(models.load_sam, settings), settings.size


def compute_candidates(inputs: StageInputs, settings: Candidates) -> Outputs:
    (load, side), numbers = sam_of(inputs), {n: i for i, n in _class_names(inputs).items()}

    def entry(proposals: Sequence["best.candidates.Proposal"]) -> Entry:
        masks, table = np.zeros((SLOTS, side // 4, side // 4), np.uint8), np.zeros((SLOTS, 6))
        for slot, each in enumerate(proposals):
            masks[slot] = each.mask
            table[slot] = *each.box.ravel(), numbers.get(each.name, _BLOB), each.confidence
        columns = {"box": table[:, :4], "category": table[:, 4], "confidence": table[:, 5]}
        return {"count": len(proposals), "mask": masks, **columns}

    for frame in inputs.frames:
        if not inputs.read("keyframes.searched", frame):
            yield entry([])
            continue
        embedding = read_embedding(inputs, frame)
        moving, sam = best.views.as_square(inputs.read(MOTION, frame), side // 4) > 0.5, load(side)
        detected = best.candidates.propose_detected(sam, embedding, _read_detections(inputs, frame))
        yield entry(
            detected + best.candidates.propose_unexplained(sam, embedding, moving, detected)
        )


def read_embedding(inputs: StageInputs, frame: int) -> "best.sam.Embedding":
    return best.sam.Embedding(*(inputs.read(f"embeddings.{level}", frame) for level in LEVELS))


def _class_names(inputs: StageInputs) -> dict[int, str]:
    return {number: plain_name(name) for number, name in inputs.class_names("detections").items()}


def _read_detections(inputs: StageInputs, frame: int) -> list["best.candidates.Detection"]:
    names = _class_names(inputs)
    found = (inputs.read(f"detections.{name}", frame) for name in ("box", "category", "confidence"))
    return [
        best.candidates.Detection(box.reshape(2, 2), names[category], confidence)
        for box, category, confidence in zip(*found, strict=True)
        if names.get(category)
    ]


def read_proposals(
    inputs: StageInputs, frames: Sequence[int]
) -> list[list["best.candidates.Proposal"]]:
    """Those of each frame, by slot. Needs "candidates" and "detections"."""
    names = _class_names(inputs)

    def proposals(frame: int) -> list["best.candidates.Proposal"]:
        if not (count := inputs.read("candidates.count", frame)):
            return []
        arrays = "mask", "box", "category", "confidence"
        columns = (
            inputs.stack(f"candidates.{n}", range(frame, frame + 1))[0, :count] for n in arrays
        )
        return [
            best.candidates.Proposal(mask > 0, box.reshape(2, 2), names.get(category, ""), sure)
            for mask, box, category, sure in zip(*columns, strict=True)
        ]

    return list(map(proposals, frames))


def read_keyframes(
    inputs: StageInputs, frames: Sequence[int], motion: str = MOTION
) -> list["best.candidates.Keyframe"]:
    """`motion` names the score that says what moves. Needs `EVIDENCE` and "embeddings"."""
    cells = sam_of(inputs)[1] // 4
    on_grid = partial(best.views.as_square, side=cells)

    def in_cells(flow: np.ndarray) -> np.ndarray:
        along = zip(flow, flow.shape[:0:-1], strict=True)
        return np.array([on_grid(shifts) * (cells / length) for shifts, length in along])

    def keyframe(frame: int, following: int) -> "best.candidates.Keyframe":
        read = partial(inputs.read, frame=frame)
        labels = read("superpixels.labels")[2::4, 2::4]
        ahead, behind = read("looks.shift") - camera_shifts(inputs, frame)
        # Past the reader's cache, which they would fill with 200 MB that nothing reads again.
        flows = (inputs.stack("flow.forward", range(t, t + 1))[0] for t in range(frame, following))
        return best.candidates.Keyframe(
            colours=on_grid(read("frames.image")),
            moving=on_grid(read(motion)) > 0.5,
            belief=on_grid(read("consensus.belief")[labels]),
            has_background=bool(read("subtraction.used")),
            velocity=on_grid(((ahead - behind) / 2)[labels]),
            flows=np.array(list(map(in_cells, flows))),
        )

    return list(map(keyframe, frames, [*frames[1:], frames[-1]]))


STAGES = [
    Stage(
        name="candidates",
        settings=Candidates,
        reads=("subtraction", "keyframes", "detections", "embeddings"),
        writes={
            "count": SmallArray((), "uint8", "A keyframe's proposals. The other slots hold zeros"),
            "mask": Array(("slot", "row", "column"), "uint8", "1 on each, over the whole frame"),
            "box": SmallArray(
                ("slot", "bound"), "float32", "Left, top, right and bottom, in cells"
            ),
            "category": SmallArray(("slot",), "int32", "The detector's class, or −1 for a blob"),
            "confidence": SmallArray(
                ("slot",), "float32", "The detector's, or a blob's overlap with SAM's outline"
            ),
        },
        compute=compute_candidates,
        within_shot=True,
        bytes_per_pixel=0.005,
        skips_idle=True,
        gpu=True,
    )
]
