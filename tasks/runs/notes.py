"""What a user should know of a finished video, besides that it has its masks."""

from collections.abc import Iterator
from math import ceil
from statistics import fmean

import numpy as np

from ...configs.options import ExportOptions, plain_name
from ...exports import list_exports
from ...exports.kind import VIDEO_FORMATS
from ...store.store import Store
from ...vision import common
from ..pipeline.steps import Pipeline
from .exports import StoredSegmentation

_UNRELIABLE, _LOST = 0.4, 0.2
"""Medians of `shots.change` at which any masks are in doubt, and which explain empty ones."""
_JUMP_FRAMES = 8
_SHARE_FRAMES = 48


def masked_share(pipeline: Pipeline, store: Store) -> float:
    """Of the analysed picture, over some frames that are spread evenly through the video."""
    result = StoredSegmentation(store, pipeline.ids)
    frames = result.frames[:: ceil(len(result.frames) / _SHARE_FRAMES)]
    return fmean(result.mask(index).mean() for index in frames)


def notes_on(pipeline: Pipeline, store: Store, options: ExportOptions) -> Iterator[str]:
    survey, result = pipeline.source.survey, StoredSegmentation(store, pipeline.ids)
    if picture := survey.picture:
        box = ",".join(map(str, picture))
        yield f"the bars around its picture are ignored. The picture is at {box} (X,Y,W,H)."
    if any(each.format in VIDEO_FORMATS for each in list_exports(pipeline.source, options)):
        for track in survey.unreadable_sound:
            yield f"sound track {track + 1} has no decoder, so the exported videos lack it."

    if "id_edits" in pipeline.ids:
        missed = store.result(pipeline.ids["id_edits"]).read("missed", range(len(result.frames)))
        for index in np.flatnonzero(missed):
            yield (
                f"a merge, split or delete in frame {result.frames[index]} points at no object, "
                "and is ignored."
            )

    if wanted := [each for each in options.keep if isinstance(each, str)]:
        found = result.classes.objects.values() if result.classes else ()
        present = sorted({plain_name(each.name) for each in found})
        if absent := [name for name in wanted if name not in present]:
            there = f" Its classes are {', '.join(present)}." if present else ""
            yield f"it has no {' and no '.join(absent)} for --keep.{there}"

    changes = store.result(pipeline.ids["shots"]).read("change", range(1, len(result.frames)))
    change, is_empty = np.median(changes) if changes.size else 0, result.is_empty()
    if change >= _UNRELIABLE or (is_empty and (change >= _LOST or _has_jumps(pipeline, store))):
        way_out = "a smaller --step" if result.frames.step > 1 else "frames that overlap more"
        yield (
            "its frames are too far apart for optical flow to match them, as photographs and "
            f"time-lapse often are, so the masks are {'empty' if is_empty else 'unreliable'}. "
            f"Use {way_out}."
        )
    elif is_empty and pipeline.corrections:
        yield "the corrections leave every mask empty."
    elif is_empty:
        option = "--point FRAME:X,Y or " * ("subtraction" in pipeline.steps)
        yield (
            "nothing moves, so every mask is empty. "
            f"To mark an object yourself, add {option}--mask FRAME=FILE."
        )


def _has_jumps(pipeline: Pipeline, store: Store) -> bool:
    """Judged by some frames from the middle, if they are still stored."""
    frames = store.result(pipeline.ids["frames"])
    stored = frames.done_frames()
    middle = stored[max(0, (len(stored) - _JUMP_FRAMES) // 2) :][:_JUMP_FRAMES]
    return bool(middle) and common.pace.has_jumps(list(frames.read("image", middle)))
