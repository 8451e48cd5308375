"""The stages that the best preset adds to the default: a pretrained model outlines what moves."""

from itertools import pairwise
from typing import Literal

import numpy as np
from pydantic import Field

from ...configs.corrections import Mark, Mask, Not, Stroke, picks
from ...store.schema import Array
from ...vision import common, learned
from .. import models
from ..stage import Entry, Outputs, Stage, StageSettings, WindowSettings
from ..stage_inputs import StageInputs
from ..units import BLOCK, Blocks, Windows

_LEVELS = {"fine": (32, 4), "middle": (64, 8), "coarse": (256, 16)}
"""The channels and the stride of each of an embedding's arrays."""

_FEWEST_KEYFRAMES = 5
_EDGE_SIGMA = 5
_SURE = 8
"""The logit of a pixel in the user's mask."""


class Views(WindowSettings):
    """The part of each frame that the model looks at."""

    surround: float = Field(default=0.12, ge=0, le=100)
    """Room on each side of what moves, as a share of its size. 100 shows the whole frame."""

    reach: int = Field(default=8, ge=0, le=250)
    """Frames before and after any motion in which its object is looked for. Raise `margin` too."""


class Embeddings(StageSettings):
    """What SAM 2.1 sees in each view. The later stages use the same model."""

    model: str = Field(default="facebook/sam2.1-hiera-tiny", min_length=1)
    """A name on the Hugging Face hub, perhaps with @revision, or a folder that has its files."""

    size: int = Field(default=448, ge=128, le=1024, multiple_of=32)
    """The side of the model's input, a multiple of 32. The cost grows with its square or faster."""

    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """With "auto", bfloat16 if this machine's GPU or processor has it."""


class Tracks(WindowSettings):
    """The objects in keyframes, as the model tracks them from prompts that motion gives."""

    starts: int = Field(default=3, ge=1, le=16)
    """Keyframes from which the main object is tracked. The tracks then vote."""

    objects: int = Field(default=6, ge=1, le=64)
    """Most objects tried in a window. Any others keep the default preset's outline."""

    agreement: float = Field(default=0.4, ge=0, le=1)
    """The intersection over union with the motion from which a track counts as agreeing."""


class Infill(StageSettings):
    """The objects in the frames between keyframes, and all outlines at working size."""

    radius: int = Field(default=4, ge=0, le=32)
    """Pixels over which the model's outlines are drawn to the picture's edges. 0 leaves them."""


def compute_views(inputs: StageInputs, settings: Views) -> Outputs:
    given = inputs.given()
    views = learned.views.choose_views(
        (given[t] if t in given else inputs.read("scores.score", t) > 0.5 for t in inputs.context),
        surround=settings.surround,
        reach=settings.reach,
        whole_when_lost=_has_given_mask(inputs),
    )
    return ({"box": views[frame - inputs.context.start]} for frame in inputs.frames)


def compute_embeddings(inputs: StageInputs, settings: Embeddings) -> Outputs:
    side = settings.size
    blank = {name: np.zeros((n, side // step, side // step)) for name, (n, step) in _LEVELS.items()}
    for frame in inputs.frames:
        if (view := inputs.read("views.box", frame)).any():
            picture = learned.views.cut_out(inputs.read("frames.image", frame), view, side)
            yield models.load(settings).embed(picture)._asdict()
        else:
            yield blank


def compute_tracks(inputs: StageInputs, settings: Tracks) -> Outputs:
    keyframes = _keyframes(inputs)
    in_view = [frame for frame in keyframes if inputs.read("views.box", frame).any()]
    if _has_given_mask(inputs):
        found = _follow_given(inputs, in_view)
    else:
        found = _follow_motion(inputs, in_view, settings)
    nothing = {"logit": np.full((_model(inputs).size // 4,) * 2, -1), "untracked": True}
    for frame in inputs.frames:
        yield {"keyframe": frame in keyframes, **found.get(frame, nothing)}


def compute_infill(inputs: StageInputs, settings: Infill) -> Outputs:
    keyframes = [frame for frame in inputs.context if inputs.read("tracks.keyframe", frame)]
    logits = {frame: inputs.read("tracks.logit", frame) for frame in keyframes}
    untracked = {frame: inputs.read("tracks.untracked", frame) for frame in keyframes}
    for ends in pairwise(keyframes):
        between = range(ends[0] + 1, ends[1])
        prompts = {frame: logits[frame] for frame in ends}
        logits |= _follow(
            inputs, [t for t in between if inputs.read("views.box", t).any()], prompts
        )
        untracked |= dict.fromkeys(between, untracked[ends[0]] or untracked[ends[1]])

    for frame in inputs.frames:
        motion = inputs.read("scores.score", frame)
        score = np.zeros_like(motion)
        if frame in logits and logits[frame].max() > 0:
            score = common.painting.snap_to_edges(
                learned.views.put_back(
                    logits[frame], inputs.read("views.box", frame), motion.shape
                ),
                inputs.read("frames.image", frame),
                radius=settings.radius,
                colour_sigma=_EDGE_SIGMA,
                grey=False,
            )
        if any(isinstance(e, Stroke) and e.frame == frame for e in inputs.corrections(frame)):
            score = motion  # Which has the user's strokes, as they were drawn.
        elif untracked[frame]:
            tracked = learned.blobs.touched(motion > 0.5, score > 0.5)
            score = np.maximum(score, motion * ~tracked)
        yield {"score": score}


def _given(inputs: StageInputs) -> dict[int, np.ndarray]:
    """The masks that prompt the model in place of all motion, by frame.

    Points and boxes need none, since the scores hold only what they pick. But the model's own
    prompts would bring back a part that the user removed from that.
    """
    corrections = inputs.corrections(inputs.frames.start)
    is_shaped = any(isinstance(each, Mask | Not | Stroke) for each in corrections)
    if not (is_shaped and any(map(picks, corrections))):
        return {}
    marked = {e.frame for e in corrections if isinstance(e, Mark) and e.frame in inputs.context}
    return {t: inputs.read("scores.score", t) > 0.5 for t in sorted(marked)} | inputs.given()


def _has_given_mask(inputs: StageInputs) -> bool:
    return bool(inputs.carried or _given(inputs))


def _keyframes(inputs: StageInputs) -> list[int]:
    """Every block starts with one and every shot ends with one, so `infill` never looks far."""
    # A user's mask needs one track and not several, which pays for shorter steps.
    stride = BLOCK // 2 if _has_given_mask(inputs) else BLOCK
    while stride > 1 and len(inputs.context) < _FEWEST_KEYFRAMES * stride:
        stride //= 2
    special = {inputs.context[0], inputs.context[-1], *_given(inputs)}
    return [
        frame
        for frame in inputs.context
        if (
            inputs.read("tracks.keyframe", frame)
            if frame in inputs.carried
            else frame % stride == 0 or frame in special
        )
    ]


def _follow_motion(inputs: StageInputs, keyframes: list[int], settings: Tracks) -> dict[int, Entry]:
    if not keyframes:
        return {}
    sam = models.load(_model(inputs))
    moving = [_in_view(inputs, t, inputs.read("scores.score", t), sam.side // 4) for t in keyframes]
    findings = learned.prompting.find_tracks(
        sam,
        [_embedding(inputs, frame) for frame in keyframes],
        np.stack(moving) > 0.5,
        **settings.model_dump(exclude={"window", "margin"}),
    )
    return {
        frame: {"logit": logits, "untracked": untracked}
        for frame, logits, untracked in zip(keyframes, *findings, strict=True)
    }


def _follow_given(inputs: StageInputs, keyframes: list[int]) -> dict[int, Entry]:
    """Track from the user's masks, and from where the window before left off."""
    side = _model(inputs).size
    fixed = {t: inputs.read("tracks.logit", t) for t in keyframes if t in inputs.carried}
    for frame, mask in _given(inputs).items():
        fixed[frame] = 2 * _SURE * (_in_view(inputs, frame, mask, side) - 0.5)
    followed = _follow(inputs, [frame for frame in keyframes if frame not in fixed], fixed)
    lost = not any(logits.max() > 0 for logits in fixed.values())
    return {
        frame: {"logit": learned.views.as_square(logits, side // 4), "untracked": lost}
        for frame, logits in (fixed | followed).items()
    }


def _follow(
    inputs: StageInputs, frames: list[int], fixed: dict[int, np.ndarray]
) -> dict[int, np.ndarray]:
    """The logits in these frames of what other frames' logits mark, if they mark anything."""
    shapes = {t: learned.views.as_square(fixed[t], _model(inputs).size) > 0 for t in fixed}
    shapes = {frame: shape for frame, shape in shapes.items() if shape.any()}
    if not (frames and shapes):
        return {}
    sam, order = models.load(_model(inputs)), sorted([*frames, *shapes])
    embeddings = [_embedding(inputs, frame) for frame in order]
    prompts = {
        index: sam.remember_mask(embeddings[index], shapes[frame])
        for index, frame in enumerate(order)
        if frame in shapes
    }
    guesses = learned.following.follow(sam, embeddings, prompts)
    return {order[index]: guess.logits for index, guess in guesses.items()}


def _model(inputs: StageInputs) -> Embeddings:
    return Embeddings(**inputs.settings_of("embeddings"))


def _embedding(inputs: StageInputs, frame: int) -> "learned.sam.Embedding":
    return learned.sam.Embedding(*(inputs.read(f"embeddings.{level}", frame) for level in _LEVELS))


def _in_view(inputs: StageInputs, frame: int, score: np.ndarray, side: int) -> np.ndarray:
    return learned.views.cut_out(score.astype(np.float32), inputs.read("views.box", frame), side)


STAGES = [
    Stage(
        name="views",
        version=1,
        settings=Views,
        reads=("scores", "given"),
        writes={
            "box": Array(
                ("bound",),
                "int16",
                "Left, top, right and bottom of what the model sees, or zeros",
                units="pixel",
            )
        },
        compute=compute_views,
        skips_idle=True,
        unit=lambda settings: Windows(settings.window, settings.margin, chain="from given"),
    ),
    Stage(
        name="embeddings",
        version=1,
        settings=Embeddings,
        reads=("frames", "views"),
        writes={
            level: Array(
                (f"{level}_feature", f"{level}_row", f"{level}_column"),
                "int16",
                f"The view's features at 1/{stride} of the model's input size",
                scale=1 / 64,
            )
            for level, (_, stride) in _LEVELS.items()
        },
        compute=compute_embeddings,
        skips_idle=True,
        pin=models.pin,
        gpu=True,
    ),
    Stage(
        name="tracks",
        version=1,
        settings=Tracks,
        reads=("views", "embeddings", "scores", "given"),
        writes={
            "keyframe": Array((), "uint8", "1 in keyframes. The other arrays count only there"),
            "logit": Array(
                ("row", "column"), "int8", "Log-odds of an object, over the view", scale=1 / 15
            ),
            "untracked": Array((), "uint8", "1 where motion that has no track stays in the mask"),
        },
        compute=compute_tracks,
        skips_idle=True,
        unit=lambda settings: Windows(settings.window, settings.margin, chain="from given"),
        gpu=True,
    ),
    Stage(
        name="infill",
        version=1,
        settings=Infill,
        reads=("frames", "views", "embeddings", "tracks", "scores"),
        writes={"score": Array(("y", "x"), "uint8", "Foreground score, 0 to 1", scale=1 / 63)},
        compute=compute_infill,
        skips_idle=True,
        unit=Blocks(reach=1),
        role="scores",
        gpu=True,
    ),
]
