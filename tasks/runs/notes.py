"""What a user should know of a finished video, besides that it has its masks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...configs.options import ExportOptions, plain_name
from ...exports import list_exports, with_class
from ...exports.kind import VIDEO_FORMATS
from ...media.area import Area
from ...media.sources import FOLDER_RATE, Source
from ...store.store import Store
from ...vision import common
from ..pipeline.steps import Pipeline
from .exports import StoredSegmentation

_UNRELIABLE, _LOST = 0.4, 0.2
"""Medians of `shots.change` at which any masks are in doubt, and which explain empty ones."""
_JUMP_FRAMES = 8


def notes_on(pipeline: Pipeline, store: Store, options: ExportOptions) -> Iterator[str]:
    result = StoredSegmentation(store, pipeline.ids)
    yield from notes_on_source(pipeline.source, options)

    if "id_edits" in pipeline.ids:
        missed = store.result(pipeline.ids["id_edits"]).read("missed", range(len(result.frames)))
        for index in np.flatnonzero(missed):
            yield (
                f"a merge, split, delete or name in frame {result.frames[index]} points at no "
                "object, and is ignored."
            )

    if wanted := [each for each in options.keep if isinstance(each, str)]:
        classes = with_class(result, options.class_name).classes
        present = sorted(map(plain_name, classes.occurring)) if classes else []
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
    elif _has_no_object(pipeline, store, len(result.frames)):
        yield "the masks hold only specks and flickers, so it has no objects, tracks or events."


def notes_on_source(source: Source, options: ExportOptions) -> Iterator[str]:
    survey = source.survey
    if survey.streams > 1:
        yield (
            f"the file holds {survey.streams} videos, and this is number {source.stream + 1}. "
            "Take another with --stream N and another -o."
        )
    if survey.picture or survey.surround:
        box = ",".join(map(str, replace(source, area=Area()).box))
        around = "black or transparent surround" if survey.surround else "bars or still screen"
        yield f"its picture is at {box} (X,Y,W,H). The rest is {around}, and is ignored."
    if survey.unknown_unit and not source.rate:
        yield (
            f"its frames' interval is in the unknown unit {survey.unknown_unit!r:.40}, so they "
            f"play at {FOLDER_RATE} a second. State their rate with --fps."
        )
    formats = {each.format for each in list_exports(source, options)}.intersection(VIDEO_FORMATS)
    parts = source.parts
    if paused := [b.file.name for a, b in pairwise(parts) if b.paused > a.paused]:
        yield f"the recording stops before {first_few(paused)}, so ids begin anew there."
    unlike = [each.file.name for each in parts if each.header.sound != parts[0].header.sound]
    if formats and unlike:
        names = first_few(unlike)
        yield f"the sound of {names} is unlike the first file's, so the videos lack it."
    for number, track in enumerate(survey.sound if formats else (), 1):
        if not track.codec:
            yield f"sound track {number} has no decoder, so the exported videos lack it."
        elif mixed := sorted(filter(track.is_mixed, formats)):
            yield (
                f"{' and '.join(mixed)} cannot hold the {track.channels} channels of sound track "
                f"{number}, so they are mixed to stereo there. A mov export keeps each."
            )


def first_few(names: Sequence[str], most: int = 3) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + f" and {more} more" * (more > 0)


def _has_no_object(pipeline: Pipeline, store: Store, length: int) -> bool:
    if "objects" not in pipeline.ids:
        return False
    objects = store.result(pipeline.ids["objects"])
    return not objects.read("last_id", range(length)).any()


def _has_jumps(pipeline: Pipeline, store: Store) -> bool:
    """Judged by some frames from the middle, if they are still stored."""
    frames = store.result(pipeline.ids["frames"])
    stored = frames.done_frames()
    middle = stored[max(0, (len(stored) - _JUMP_FRAMES) // 2) :][:_JUMP_FRAMES]
    return bool(middle) and common.pace.has_jumps(list(frames.read("image", middle)))
