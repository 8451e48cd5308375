"""The stages that the best preset adds to the default: a pretrained model outlines what moves."""

from itertools import pairwise

import numpy as np

from ...configs.best import Embeddings, Infill, Tracks, Views
from ...store.schema import Array
from ...vision import common, learned
from .. import models
from ..stage import Clip, Entry, Outputs, Stage
from ..units import BLOCK, Blocks, Windows

_LEVELS = {"fine": (32, 4), "middle": (64, 8), "coarse": (256, 16)}
"""The channels and the stride of each of an embedding's arrays."""

_FEWEST_KEYFRAMES = 5
_EDGE_SIGMA = 5
_SURE = 8
"""The logit of a pixel in the user's mask."""


def compute_views(clip: Clip, settings: Views) -> Outputs:
    given = clip.given()
    views = learned.views.choose_views(
        (given[t] if t in given else clip.read("scores.score", t) > 0.5 for t in clip.context),
        surround=settings.surround,
        reach=settings.reach,
        whole_when_lost=_is_steered(clip),
    )
    return ({"box": views[frame - clip.context.start]} for frame in clip.frames)


def compute_embeddings(clip: Clip, settings: Embeddings) -> Outputs:
    side = settings.size
    blank = {name: np.zeros((n, side // step, side // step)) for name, (n, step) in _LEVELS.items()}
    for frame in clip.frames:
        if (view := clip.read("views.box", frame)).any():
            picture = learned.views.cut_out(clip.read("frames.image", frame), view, side)
            yield models.load(settings).embed(picture)._asdict()
        else:
            yield blank


def compute_tracks(clip: Clip, settings: Tracks) -> Outputs:
    keyframes = _keyframes(clip)
    in_view = [frame for frame in keyframes if clip.read("views.box", frame).any()]
    if _is_steered(clip):
        found = _follow_known(clip, in_view)
    else:
        found = _follow_motion(clip, in_view, settings)
    nothing = {"logit": np.full((_model(clip).size // 4,) * 2, -1), "untracked": True}
    for frame in clip.frames:
        yield {"keyframe": frame in keyframes, **found.get(frame, nothing)}


def compute_infill(clip: Clip, settings: Infill) -> Outputs:
    keyframes = [frame for frame in clip.context if clip.read("tracks.keyframe", frame)]
    logits = {frame: clip.read("tracks.logit", frame) for frame in keyframes}
    untracked = {frame: clip.read("tracks.untracked", frame) for frame in keyframes}
    for ends in pairwise(keyframes):
        between = range(ends[0] + 1, ends[1])
        anchors = {frame: logits[frame] for frame in ends}
        logits |= _follow(clip, [t for t in between if clip.read("views.box", t).any()], anchors)
        untracked |= dict.fromkeys(between, untracked[ends[0]] or untracked[ends[1]])

    for frame in clip.frames:
        motion = clip.read("scores.score", frame)
        score = np.zeros_like(motion)
        if frame in logits and logits[frame].max() > 0:
            score = common.painting.snap_to_edges(
                learned.views.put_back(logits[frame], clip.read("views.box", frame), motion.shape),
                clip.read("frames.image", frame),
                radius=settings.radius,
                colour_sigma=_EDGE_SIGMA,
                grey=False,
            )
        if untracked[frame]:
            tracked = learned.blobs.touched(motion > 0.5, score > 0.5)
            score = np.maximum(score, motion * ~tracked)
        yield {"score": score}


def _is_steered(clip: Clip) -> bool:
    """Whether the user gave a mask in this shot."""
    return bool(clip.carried or clip.given())


def _keyframes(clip: Clip) -> list[int]:
    """Every block starts with one and every shot ends with one, so `infill` never looks far."""
    # A user's mask needs one track and not several, which pays for shorter steps.
    stride = BLOCK // 2 if _is_steered(clip) else BLOCK
    while stride > 1 and len(clip.context) < _FEWEST_KEYFRAMES * stride:
        stride //= 2
    special = {clip.context[0], clip.context[-1], *clip.given()}
    return [
        frame
        for frame in clip.context
        if (
            clip.read("tracks.keyframe", frame)
            if frame in clip.carried
            else frame % stride == 0 or frame in special
        )
    ]


def _follow_motion(clip: Clip, keyframes: list[int], settings: Tracks) -> dict[int, Entry]:
    if not keyframes:
        return {}
    sam = models.load(_model(clip))
    moving = [_in_view(clip, t, clip.read("scores.score", t), sam.side // 4) for t in keyframes]
    findings = learned.prompting.find_tracks(
        sam,
        [_embedding(clip, frame) for frame in keyframes],
        np.stack(moving) > 0.5,
        **settings.model_dump(exclude={"window", "margin"}),
    )
    return {
        frame: {"logit": logits, "untracked": untracked}
        for frame, logits, untracked in zip(keyframes, *findings, strict=True)
    }


def _follow_known(clip: Clip, keyframes: list[int]) -> dict[int, Entry]:
    """Track from the user's masks, and from where the window before left off."""
    side = _model(clip).size
    known = {t: clip.read("tracks.logit", t) for t in keyframes if t in clip.carried}
    for frame, mask in clip.given().items():
        known[frame] = 2 * _SURE * (_in_view(clip, frame, mask, side) - 0.5)
    followed = _follow(clip, [frame for frame in keyframes if frame not in known], known)
    lost = not any(logits.max() > 0 for logits in known.values())
    return {
        frame: {"logit": learned.views.as_square(logits, side // 4), "untracked": lost}
        for frame, logits in (known | followed).items()
    }


def _follow(clip: Clip, frames: list[int], known: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    """The logits in these frames of what other frames' logits mark, if they mark anything."""
    shapes = {t: learned.views.as_square(known[t], _model(clip).size) > 0 for t in known}
    shapes = {frame: shape for frame, shape in shapes.items() if shape.any()}
    if not (frames and shapes):
        return {}
    sam, order = models.load(_model(clip)), sorted([*frames, *shapes])
    embeddings = [_embedding(clip, frame) for frame in order]
    anchors = {
        index: sam.remember_mask(embeddings[index], shapes[frame])
        for index, frame in enumerate(order)
        if frame in shapes
    }
    guesses = learned.following.follow(sam, embeddings, anchors)
    return {order[index]: guess.logits for index, guess in guesses.items()}


def _model(clip: Clip) -> Embeddings:
    return Embeddings(**clip.settings_of("embeddings"))


def _embedding(clip: Clip, frame: int) -> "learned.sam.Embedding":
    return learned.sam.Embedding(*(clip.read(f"embeddings.{level}", frame) for level in _LEVELS))


def _in_view(clip: Clip, frame: int, score: np.ndarray, side: int) -> np.ndarray:
    return learned.views.cut_out(score.astype(np.float32), clip.read("views.box", frame), side)


STAGES = [
    Stage(
        name="views",
        version=1,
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
        unit=lambda settings: Windows(settings.window, settings.margin, chain="from given"),
    ),
    Stage(
        name="embeddings",
        version=1,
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
        pin=models.pin,
        gpu=True,
    ),
    Stage(
        name="tracks",
        version=1,
        reads=("views", "embeddings", "scores", "given"),
        writes={
            "keyframe": Array((), "uint8", "1 in keyframes. The other arrays count only there"),
            "logit": Array(
                ("row", "column"), "int8", "Log-odds of an object, over the view", scale=1 / 15
            ),
            "untracked": Array((), "uint8", "1 where motion that has no track stays in the mask"),
        },
        compute=compute_tracks,
        unit=lambda settings: Windows(settings.window, settings.margin, chain="from given"),
        gpu=True,
    ),
    Stage(
        name="infill",
        version=1,
        reads=("frames", "views", "embeddings", "tracks", "scores"),
        writes={"score": Array(("y", "x"), "uint8", "Foreground score, 0 to 1", scale=1 / 63)},
        compute=compute_infill,
        unit=lambda _: Blocks(reach=1),
        role="scores",
        gpu=True,
    ),
]
