"""A look at a source before it is keyed, for all that decides how its frames are read."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from ..errors import InputError
from ..vision import camera, common, fixed
from . import photos
from .analysed import AnalysedFrame, decode_analysed
from .area import Bitmap, Box
from .formats.colour import wide_space
from .formats.depth import find_levels
from .formats.image_file import check_stream
from .formats.images import open_image, read_pixels
from .formats.scaling import resize
from .formats.stacks import read_stack
from .sources import (
    MAX_FRAMES,
    Frame,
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
_LINES = 640
"""About the longer side at which a window or a surround is looked for."""
_SPECK_LINES, _MOVER_SAMPLES = 1280, 5
_HIGH_RATE, _USUAL_RATE = 95, 30
_LATER_LOOKS = 0.5, 0.25, 0.75
"""Where among the frames slow motion is looked for, if they begin at normal speed."""
_LEAST_LATER_GAP = 6
"""A smaller one is also found in a lull of ordinary footage, whose motion shows without it."""


def survey(source: Source, taken: range) -> Survey:
    """A few frames settle most sources. One with bars or a narrow range is read through.

    Damage after the first frame only ends the look. Decoding reports it, if it gets that far.
    """
    check_stream(source.path, source.stream if source.length else 0, 1)
    length = stated_length(source)
    count = len(range(taken.start, min(taken.stop, length), taken.step))
    if count > MAX_FRAMES:
        raise too_long(source)
    source = replace(source, survey=_read_headers(source, length))
    if source.is_video and not source.parts and taken.start:
        from .formats.decoding import find_landmark

        landmark = find_landmark(source.path, source.stream, taken.start)
        source = replace(source, survey=replace(source.survey, landmark=landmark))
    # Converting a frame costs more than decoding it, so a long source is only sampled.
    sampled = taken[:: min(max(1, count // _BAR_SAMPLES), _MOST_BAR_SPACING)]
    try:
        source = replace(source, survey=_with_picture(source, sampled))
        size = common.pace.thumbnail_size(source.box.size)
    except InputError as error:  # Only the area can be at fault, and it knows no source.
        raise InputError(f"{source.path}: {error}") from None
    gap = _first_gap(source, taken, size) or _later_gap(source, taken[:count], length, size)
    return replace(_with_movers(source, taken), gap=gap)


def _read_headers(source: Source, length: int) -> Survey:
    # Levels come from the whole source, so that all ranges of its frames are scaled alike.
    samples = slice(0, None, max(1, length // _LEVEL_SAMPLES))
    if source.arrays:
        return Survey(frame_size(source))
    if source.is_video:
        return _read_video_headers(source, samples)
    with open_image(source.files[0], stream=source.stream) as first:
        deep = _deep_images(source, samples) if first.is_deep else iter(())
        found = Survey(first.size, levels=find_levels(_until_damage(deep)))
    if source.is_stack:
        tags, unit = ("stack", *first.corrections), first.unknown_unit
        return replace(found, corrections=tags, streams=first.streams, unknown_unit=unit)
    headers = photos.read_headers(source.images)
    times = photos.times(headers) if len(headers) == length and not source.rate else ()
    found = replace(found, size=photos.usual(headers).size, turns=photos.turns(headers))
    return replace(found, times=times, corrections=("EXIF times",) * bool(times))


def _read_video_headers(source: Source, samples: slice) -> Survey:
    from .formats.video import describe, read_deep_frames

    info = describe(source.files[0], source.stream)
    files = source.files if info.is_deep else ()
    deep = chain.from_iterable(read_deep_frames(each, source.stream, samples) for each in files)
    return Survey(
        info.size,
        info.corrections,
        find_levels(_until_damage(deep)),
        space=wide_space(*info.colours[1:]),
        sound=info.sound,
        streams=info.streams,
    )


def _deep_images(source: Source, taken: slice) -> Iterator[np.ndarray]:
    """The values as they are stored, if they have more than 8 bits."""
    if source.is_stack:
        pages = read_stack(source.path, taken, 0, stream=source.stream, deep=True)
        frames = (picture.values for picture, *_ in pages)
    else:
        frames = (read_pixels(path, deep=True) for path in source.images[taken])
    yield from (frame for frame in frames if frame.dtype != np.uint8)


def _with_picture(source: Source, taken: range) -> Survey:
    """Its survey, with the part of the frames that is the picture."""
    found, whole = source.survey, source.survey.size
    with _frames(source, taken) as frames:
        if (first := next(frames, None)) is None:
            return found
        if (visible := first.visible()) is not None:
            found = replace(found, corrections=(*found.corrections, "transparent"))
            # Where it changes, it cuts out what moves.
            if all(np.array_equal(visible, frame.visible()) for frame in frames):  # pyright: ignore[reportArgumentType]
                return replace(found, surround=Bitmap.of(~visible))

    with _frames(source, taken) as frames:
        images = (frame.image for frame in frames)
        if source.area.ignore:  # A clock in a bar must not hide the bar.
            ignored = source.area.ignored(whole)[..., None]
            images = (np.where(ignored, first.image, image) for image in images)
        bars = common.bars.find_picture(images)
    box = Box(*bars) if bars else Box(0, 0, *whole)
    shrink = max(1, round(max(whole) / _LINES))
    small = max(whole[0] // shrink, 1), max(whole[1] // shrink, 1)
    inside = Box(*(value // shrink for value in box)).slices

    with _frames(source, taken) as frames:
        black = common.surround.find_surround(f.render(small, rough=True)[inside] for f in frames)
    if black is not None:
        surround = np.zeros(whole[::-1], bool)
        surround[box.slices] = resize(black.view(np.uint8), box.size) > 0
        return replace(found, picture=bars and box, surround=Bitmap.of(surround))
    with _frames(source, taken) as frames:
        window = common.screen.find_window(f.render(small, rough=True)[inside] for f in frames)
    if window:
        left, top, width, height = (shrink * value for value in window)
        return replace(found, picture=Box(box.left + left, box.top + top, width, height))
    return replace(found, picture=bars and box)


@contextmanager
def _frames(source: Source, taken: range) -> Iterator[Iterator[Frame]]:
    with closing(decode(source, taken.start, taken.stop, step=taken.step)) as frames:
        yield _until_damage(frames)


def _with_movers(source: Source, taken: range) -> Survey:
    """Its survey, with whether the camera stays in place at first, and only small things move."""
    shrink = max(1, max(source.box.size) / _SPECK_LINES)
    width, height = (max(round(side / shrink), 1) for side in source.box.size)
    small, pictures, view = common.pace.thumbnail_size((width, height)), [], None
    with closing(_pace_samples(source, taken, (width, height))) as frames:
        for frame in islice(frames, _MOVER_SAMPLES):
            view = view or camera.alignment.View(frame.thumbnail(small))
            if view.align(frame.thumbnail(small)) is not camera.alignment.IDENTITY:
                return replace(source.survey, starts_fixed=len(pictures) > 1)
            pictures.append(frame.image)
    side = round(fixed.specks.mover_side(pictures) * shrink)
    return replace(source.survey, starts_fixed=True, mover_side=side)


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
        if source.is_video and not source.parts:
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
