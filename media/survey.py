"""A look at a source before it is keyed, for all that decides how its frames are read."""

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from ..errors import InputError
from ..vision import common
from .analysed import AnalysedFrame, decode_analysed
from .area import Box
from .formats.colour import wide_space
from .formats.depth import find_levels
from .formats.images import is_deep, read_pixels
from .formats.stacks import read_stack
from .sources import (
    MAX_FRAMES,
    Size,
    Source,
    Survey,
    decode,
    frame_size,
    stated_length,
    too_long,
)

T = TypeVar("T")

_LEVEL_SAMPLES = 64
"""Frames from which the range of values is taken."""
_BAR_SAMPLES, _MOST_BAR_SPACING = 200, 8
_HIGH_RATE, _USUAL_RATE = 95, 30
_LATER_LOOKS = 0.5, 0.25, 0.75
"""Where among the frames slow motion is looked for, if they begin at normal speed."""
_LEAST_LATER_GAP = 6
"""A smaller one is also found in a lull of ordinary footage, whose motion shows without it."""


def survey(source: Source, taken: range) -> Survey:
    """A few frames settle most sources. One with bars or a narrow range is read through.

    Damage after the first frame only ends the look. Decoding reports it, if it gets that far.
    """
    length = stated_length(source)
    count = len(range(taken.start, min(taken.stop, length), taken.step))
    if count > MAX_FRAMES:
        raise too_long(source)
    source = replace(source, survey=_read_headers(source, length))
    # Converting a frame costs more than decoding it, so a long source is only sampled.
    sampled = taken[:: min(max(1, count // _BAR_SAMPLES), _MOST_BAR_SPACING)]
    try:
        source = replace(source, survey=replace(source.survey, picture=_picture(source, sampled)))
        size = common.pace.thumbnail_size(source.box.size)
    except InputError as error:  # Only the area can be at fault, and it knows no source.
        raise InputError(f"{source.path}: {error}") from None
    gap = _first_gap(source, taken, size) or _later_gap(source, taken[:count], length, size)
    return replace(source.survey, gap=gap)


def _read_headers(source: Source, length: int) -> Survey:
    # Levels come from the whole source, so that all ranges of its frames are scaled alike.
    samples = slice(0, None, max(1, length // _LEVEL_SAMPLES))
    if not source.is_video:
        levels = find_levels(_until_damage(_deep_images(source, samples)))
        return Survey(frame_size(source), ("stack",) * source.is_stack, levels)
    from .formats.video import describe, read_deep_frames

    info = describe(source.path)
    deep = read_deep_frames(source.path, samples) if info.is_deep else iter(())
    return Survey(
        info.size,
        info.corrections,
        find_levels(_until_damage(deep)),
        space=wide_space(*info.colours[1:]),
        unreadable_sound=info.unreadable_sound,
    )


def _deep_images(source: Source, taken: slice) -> Iterator[np.ndarray]:
    """The values as they are stored, if they have more than 8 bits."""
    if source.files and is_deep(source.files[0]):
        if source.is_stack:
            frames = (values for values, *_ in read_stack(source.path, taken, 0, deep=True))
        else:
            frames = (read_pixels(path, deep=True) for path in source.images[taken])
        yield from (frame for frame in frames if frame.dtype != np.uint8)


def _picture(source: Source, taken: range) -> Box | None:
    with closing(decode(source, taken.start, taken.stop, step=taken.step)) as frames:
        images = (frame.image for frame in _until_damage(frames))
        if (first := next(images, None)) is None:
            return None
        if source.area.ignore:  # A clock in a bar must not hide the bar.
            ignored = source.area.ignored(source.survey.size)[..., None]
            images = (np.where(ignored, first, image) for image in images)
        found = common.bars.find_picture(chain([first], images))
    return found and Box(*found)


def _first_gap(source: Source, taken: range, size: Size) -> int | None:
    """None if it begins at normal speed."""
    with closing(_pace_samples(source, taken, size)) as frames:
        first = list(islice(frames, 2))
        gap = common.pace.find_gap(frame.image for frame in chain(first, frames))
    # A high rate needs no motion at the start to show it.
    seconds = first[1].time - first[0].time if len(first) == 2 else 0
    rate = common.pace.SPACING / seconds if seconds else 0
    if rate >= _HIGH_RATE:
        gap = max(gap or 1, min(round(rate / _USUAL_RATE), common.pace.MOST_GAP))
    return gap


def _later_gap(source: Source, taken: range, length: int, size: Size) -> int:
    """Phones save slow motion between stretches at normal speed. It then has most of the frames."""
    span = common.pace.SPACING * (common.pace.LEAST_SAMPLES - 1) + 1
    for share in _LATER_LOOKS if len(taken) >= 2 * span else ():
        look = taken[round(share * len(taken) - span / 2) :][:span]
        if source.is_video:
            earliest = look.start - len(taken) * taken.step / 16
            source = replace(source, seek=(earliest / length, look.start / length))
            look = range(0, span * look.step, look.step)
        with closing(_pace_samples(source, look, size)) as frames:
            gap = common.pace.find_gap(frame.image for frame in frames) or 1
        if gap >= _LEAST_LATER_GAP:
            return gap
    return 1


def _pace_samples(source: Source, taken: range, size: Size) -> Generator[AnalysedFrame, None, None]:
    step = taken.step * common.pace.SPACING
    yield from _until_damage(decode_analysed(source, taken.start, taken.stop, size, step=step))


def _until_damage(frames: Iterator[T]) -> Iterator[T]:
    with suppress(InputError):
        yield from frames
