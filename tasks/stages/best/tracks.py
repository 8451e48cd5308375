"""The stage of the best preset that follows the chosen objects through the keyframes."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from ....configs.corrections import Mark, Mask, Not, picks
from ....configs.options import plain_name
from ....store.schema import Array
from ....vision import best, common
from ...stage import Entry, Outputs, Stage, WindowSettings
from ...stage_inputs import StageInputs
from ...units import BLOCK, Windows
from .candidates import EVIDENCE, read_keyframes, sam_of
from .choices import read_choices

_EARLIER = ("keyframes", "detections", "embeddings", "candidates", "choices")


class Tracks(WindowSettings):
    """The outlines of the chosen objects, in keyframes."""

    window: int = Field(default=240, ge=8, le=1000)
    """Most frames followed together, margins included. Memory grows with it."""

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
    given = _given_masks(inputs)
    # A user's mask needs one track and not several, which pays for shorter steps.
    if given or inputs.carried:
        found = _follow_given(inputs, _keyframes(inputs, BLOCK // 2, given), given, settings)
    else:
        found = _follow_chosen(inputs, _keyframes(inputs, BLOCK), settings)
    shape, cells = inputs.area.shape, sam_of(inputs)[1] // 4
    blank = {"score": np.zeros(shape, np.float32), "number": np.zeros(shape, np.uint8)}
    blank["untracked"] = np.zeros((cells, cells), bool)
    for frame in inputs.frames:
        yield {**blank, "keyframe": frame in found, **found.get(frame, dict)()}


def _keyframes(inputs: StageInputs, stride: int, marked: Collection[int] = ()) -> list[int]:
    """The stored ones, and more. A correction may reach into idle frames, which have none."""
    context, frames = inputs.context, inputs.frames
    further = {*marked, *{context[0], context[-1]}.intersection(frames)}
    return [
        frame
        for frame in context
        if frame % stride == 0 or frame in further or inputs.read("keyframes.keyframe", frame)
    ]


def _given_masks(inputs: StageInputs) -> dict[int, np.ndarray]:
    """The masks that prompt SAM in place of all motion, by frame.

    Points and boxes need none, since the scores hold only what they pick. But the model's own
    prompts would bring back a part that the user removed from that.
    """
    corrections = inputs.corrections(inputs.frames.start)
    is_shaped = any(isinstance(each, Mask | Not) for each in corrections)
    if not (is_shaped and any(map(picks, corrections))):
        return {}
    marked = sorted({each.frame for each in corrections if isinstance(each, Mark | Mask)})
    scores = {t: inputs.read("scores.score", t) > 0.5 for t in marked if t in inputs.context}
    return scores | inputs.given()


def outline_objects(
    inputs: StageInputs,
    frames: Sequence[int],
    keyframes: Sequence["best.candidates.Keyframe"],
    objects: Sequence[Sequence["best.candidates.Candidate"]],
    others: Sequence["best.candidates.Candidate"],
    settings: Tracks,
) -> tuple[list[dict[int, "best.views.Outline"]], np.ndarray]:
    """Each keyframe's outlines, and where motion stays. Hidden objects may return as `others`."""
    picture = lru_cache(64)(lambda index: inputs.read("frames.image", frames[index]))
    options = settings.model_dump(exclude={"window", "margin"})
    outliner = best.objects.Outliner(sam_of(inputs)[0], keyframes, picture, **options)
    outliner.outline(list(map(best.grouping.by_keyframe, objects)))
    outliner.carry_on(others)
    stays = best.filling.where_motion_stays(keyframes, outliner.outlined, outliner.refused)
    return outliner.outlines, stays


def _follow_chosen(
    inputs: StageInputs, frames: list[int], settings: Tracks
) -> dict[int, Callable[[], Entry]]:
    keyframes = read_keyframes(inputs, frames, "scores.score")
    candidates, objects = read_choices(inputs, frames)
    others = candidates
    if any(isinstance(each, Mark | Mask) for each in inputs.corrections(inputs.frames.start)):
        objects, others = best.choosing.choose_covered(keyframes, candidates), []
    taken = {id(part) for parts in objects for part in parts}
    wanted = (each for each in candidates if best.candidates.name_of(each) in settings.always)
    objects += [[each] for each in wanted if id(each) not in taken]
    outlines, stays = outline_objects(inputs, frames, keyframes, objects, others, settings)

    def entry(index: int) -> Entry:
        score, numbers = best.views.paint(outlines[index].items(), inputs.area.shape)
        return {"score": score, "number": numbers, "untracked": stays[index]}

    return {frame: partial(entry, index) for index, frame in enumerate(frames)}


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


STAGES = [
    Stage(
        name="tracks",
        version=6,
        settings=Tracks,
        reads=(*EVIDENCE, "scores", "given", *_EARLIER),
        writes={
            "keyframe": Array((), "uint8", "1 in the frames that it outlines"),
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
