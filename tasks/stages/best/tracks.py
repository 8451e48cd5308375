"""The stage of the best preset that chooses the objects, and outlines them in keyframes."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from ....configs.corrections import Mark, Mask
from ....configs.options import plain_name
from ....store.schema import Array
from ....vision import best, common
from ... import models
from ...model_settings import Embeddings
from ...stage import Entry, Outputs, Stage, WindowSettings
from ...stage_inputs import StageInputs
from ...units import Windows
from ..default.looks import camera_shifts
from .keyframes import LEVELS, given_masks


class Tracks(WindowSettings):
    """The objects in keyframes: the detections that move, and other things that move."""

    window: int = Field(default=240, ge=8, le=1000)
    """Most frames judged together, margins included. Memory grows with it."""

    always: tuple[Annotated[str, AfterValidator(plain_name)], ...] = Field(
        default=(), max_length=100
    )
    """Classes to take whether they move or not. `--always` also sets what else that needs."""

    starts: int = Field(default=3, ge=1, le=16)
    """Keyframes from which each object is tracked. The tracks then vote."""

    objects: int = Field(default=12, ge=1, le=64)
    """Most objects in a keyframe. Any others keep the default preset's outline."""

    agreement: float = Field(default=0.4, ge=0, le=1)
    """The least intersection over union with its motion, for the track of a thing with no class."""

    surround: float = Field(default=0.12, ge=0, le=100)
    """Room on each side of an object in its view, as a share of its size. 100 shows the frame."""


def sam_of(inputs: StageInputs) -> tuple[Callable[[int], "best.sam.Sam"], int]:
    """The model by the side of its input, and the full side."""
    settings = Embeddings(**inputs.settings_of("embeddings"))
    return partial(models.load_sam, settings), settings.size


def follow_objects(
    inputs: StageInputs,
    numbers: np.ndarray,
    path: Sequence[int],
    surround: float,
    ending: np.ndarray | None = None,
    *,
    picked: bool = False,
) -> Iterator[tuple[int, Iterator[tuple[int, "best.views.Outline"]]]]:
    """Each object that has one of the (y, x) `numbers` in the first frame of a `path`.

    With it comes its outline in each of the later frames, computed as they are asked for.
    `ending` has the numbers in the frame after the path's last, which must then lead forward.
    If the objects are `picked`, the scores hold them alone, and so show what the model loses.
    """
    sam, side = sam_of(inputs)

    def outlines(number: int, side: int) -> Iterator[tuple[int, "best.views.Outline"]]:
        picture, mask = partial(inputs.read, "frames.image"), numbers == number
        marks = {0: (picture(path[0]), mask)}
        if ending is not None:
            flows = read_flows(inputs, path[0], path[-1] + 1)
            if best.carrying.continues(mask, flows, last := ending == number):
                marks[len(path)] = picture(path[-1] + 1), last
        follower = best.following.Follower(sam(side), marks, surround=surround)
        for before, frame in pairwise(path):
            moving = inputs.read("scores.score", frame) > 0.5
            outline = follower.step(picture(frame), read_flows(inputs, before, frame), moving)
            whole = picked and len(present) == 1 and follower.regain(picture(frame), moving)
            yield frame, whole or outline

    present, areas = np.unique(numbers[numbers > 0], return_counts=True)
    sides = best.views.choose_sides(areas.tolist(), side)
    for number, own in zip(present.tolist(), sides, strict=True):
        yield number, outlines(number, own)


def read_flows(inputs: StageInputs, start: int, end: int) -> list[np.ndarray]:
    """Those that lead from one frame to another, a frame at a time."""
    name, step = ("flow.forward", 1) if end > start else ("flow.backward", -1)
    return [inputs.read(name, frame) for frame in range(start, end, step)]


def compute_tracks(inputs: StageInputs, settings: Tracks) -> Outputs:
    frames = [frame for frame in inputs.context if inputs.read("keyframes.searched", frame)]
    shape, cells = inputs.area.shape, sam_of(inputs)[1] // 4
    given = given_masks(inputs)
    if given or inputs.carried:
        found = _follow_given(inputs, frames, given, settings)
    else:
        found = _search(inputs, frames, settings) if frames else {}
    blank = {"score": np.zeros(shape, np.float32), "number": np.zeros(shape, np.uint8)}
    for frame in inputs.frames:
        yield {**blank, "untracked": np.zeros((cells, cells), bool), **found.get(frame, dict)()}


def make_search(
    inputs: StageInputs,
    frames: Sequence[int],
    keyframes: Sequence["best.candidates.Keyframe"],
    settings: Tracks,
) -> "best.search.Search":
    picture = lru_cache(64)(lambda index: inputs.read("frames.image", frames[index]))
    options = settings.model_dump(exclude={"window", "margin"})
    return best.search.Search(sam_of(inputs)[0], keyframes, picture, **options)


def _search(
    inputs: StageInputs, frames: list[int], settings: Tracks
) -> dict[int, Callable[[], Entry]]:
    search = make_search(inputs, frames, read_keyframes(inputs, frames), settings)
    is_corrected = any(isinstance(e, Mark | Mask) for e in inputs.corrections(inputs.frames.start))

    def entry(found: "best.search.Found") -> Entry:
        score, numbers = best.views.paint(found.outlines, inputs.area.shape)
        return {"score": score, "number": numbers, "untracked": found.untracked}

    found = search.run(only_covered=is_corrected)
    return {frame: partial(entry, each) for frame, each in zip(frames, found, strict=True)}


def _follow_given(
    inputs: StageInputs, frames: list[int], given: dict[int, np.ndarray], settings: Tracks
) -> dict[int, Callable[[], Entry]]:
    """Track from the user's masks, and from where the window before left off."""
    fixed = {t: inputs.read("tracks.number", t) for t in frames if t in inputs.carried}
    for frame, mask in given.items():
        # The model would draw a rope several times too thick, and its view would have to hold it.
        fixed[frame] = common.blobs.number_objects(
            common.blobs.without_threads(mask), settings.objects
        )
    starts = [frame for frame in sorted(fixed) if fixed[frame].any()]
    outlines = {frame: [] for frame in frames if frame not in fixed}
    for start in starts:
        own = [t for t in outlines if min(starts, key=lambda each: abs(each - t)) == start]
        for path in ([t for t in own if t > start], [t for t in reversed(own) if t < start]):
            for number, steps in follow_objects(
                inputs, fixed[start] * bool(path), [start, *path], settings.surround, picked=True
            ):
                for frame, outline in steps:
                    outlines[frame].append((number, outline))

    def entry(frame: int) -> Entry:
        if frame in fixed:
            return {"score": fixed[frame] > 0, "number": fixed[frame]}
        score, numbers = best.views.paint(outlines[frame], inputs.area.shape)
        is_lost = np.full((sam_of(inputs)[1] // 4,) * 2, not starts)
        return {"score": score, "number": numbers, "untracked": is_lost}

    return {frame: partial(entry, frame) for frame in frames}


def read_keyframes(inputs: StageInputs, frames: Sequence[int]) -> list["best.candidates.Keyframe"]:
    cells = sam_of(inputs)[1] // 4
    on_grid = partial(best.views.as_square, side=cells)
    names = inputs.class_names("detections")

    def in_cells(flow: np.ndarray) -> np.ndarray:
        along = zip(flow, flow.shape[:0:-1], strict=True)
        return np.array([on_grid(shifts) * (cells / length) for shifts, length in along])

    def keyframe(frame: int, following: int) -> "best.candidates.Keyframe":
        read = partial(inputs.read, frame=frame)
        labels = read("superpixels.labels")[2::4, 2::4]
        ahead, behind = read("looks.shift") - camera_shifts(inputs, frame)
        found = (read(f"detections.{name}") for name in ("box", "category", "confidence"))
        # Past the reader's cache, which they would fill with 200 MB that nothing reads again.
        flows = (inputs.stack("flow.forward", range(t, t + 1))[0] for t in range(frame, following))
        return best.candidates.Keyframe(
            best.sam.Embedding(*(read(f"embeddings.{level}") for level in LEVELS)),
            [
                best.candidates.Detection(
                    box.reshape(2, 2), plain_name(names[category]), confidence
                )
                for box, category, confidence in zip(*found, strict=True)
                if category in names
            ],
            colours=on_grid(read("frames.image")),
            moving=on_grid(read("scores.score")) > 0.5,
            belief=on_grid(read("consensus.belief")[labels]),
            has_background=bool(read("subtraction.used")),
            velocity=on_grid(((ahead - behind) / 2)[labels]),
            flows=np.array(list(map(in_cells, flows))),
        )

    return list(map(keyframe, frames, [*frames[1:], frames[-1]]))


STAGES = [
    Stage(
        name="tracks",
        version=5,
        settings=Tracks,
        reads=(
            *("frames", "flow", "superpixels", "looks", "camera", "consensus", "subtraction"),
            *("scores", "keyframes", "detections", "embeddings", "given"),
        ),
        writes={
            "score": Array(("y", "x"), "uint8", "In keyframes, 0 to 1 on objects", scale=1 / 63),
            "number": Array(("y", "x"), "uint8", "Tells a keyframe's objects apart, from 1"),
            "untracked": Array(
                ("row", "column"), "uint8", "1 where motion that has no track stays in the mask"
            ),
        },
        compute=compute_tracks,
        within_shot=True,
        bytes_per_pixel=0.01,
        skips_idle=True,
        unit=lambda settings: Windows(
            settings.window, settings.margin, chain="from given", anchored=True
        ),
        gpu=True,
    )
]
