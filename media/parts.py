"""The files of a recording that was cut into several: whether they fit, and when each one plays."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from itertools import pairwise

from ..errors import InputError
from .files import File

_LEAST_PAUSE = 2
"""Seconds. Recorders state whole ones, so less may be only rounding."""
_MOST_RATE_RATIO = 1.2
_NAMED_TIME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)\D?(\d\d)\D?(\d\d)\D{0,4}(\d\d)\D?(\d\d)\D?(\d\d)", re.ASCII
)


@dataclass(frozen=True)
class Header:
    """What a video file says of itself."""

    size: tuple[int, int]
    rate: Fraction
    origin: Fraction
    """When its first frame is shown, in seconds on its own timestamps."""
    space: tuple[int, int] | None
    sound: str
    """The formats of its sound tracks."""
    created: datetime | None


@dataclass(frozen=True)
class Part:
    """One file's place in the recording."""

    file: File
    header: Header
    frames: range
    start: Fraction
    """Seconds from the recording's first frame to its own."""
    paused: Fraction
    """How many of those lie between the files."""
    clock: datetime | None
    """When it began, if the files say."""


def check_fit(files: Sequence[File], headers: Sequence[Header], *, has_rate: bool) -> None:
    """`has_rate` says that the user states one, which overrules the files' rates and times."""
    first = headers[0]
    for file, header in zip(files, headers, strict=True):
        slower, faster = sorted([first.rate, header.rate])
        if header.size != first.size:
            sizes = (f"{each.size[0]}×{each.size[1]}" for each in (header, first))
            difference = "is {}, and not {}".format(*sizes)
        elif header.space != first.space:
            difference = "has another colour space"
        elif faster > _MOST_RATE_RATIO * slower and not has_rate:
            rates = (float(each.rate) for each in (header, first))
            difference = "has {:.4g} frames a second, and not {:.4g}".format(*rates)
        else:
            continue
        raise InputError(
            f"{file} cannot be joined to {files[0].name}: it {difference}. Move it out."
        )
    clocks = [] if has_rate else _stated_clocks(files, headers)
    for (file, following), (clock, later) in zip(pairwise(files), pairwise(clocks), strict=False):
        if (clock - later).total_seconds() > _LEAST_PAUSE:
            raise InputError(
                f"{following} follows {file.name} by its name, but was recorded before it. Rename "
                "them, or state their rate with --fps to ignore their times."
            )


def place(
    files: Sequence[File],
    headers: Sequence[Header],
    lengths: Sequence[tuple[int, Fraction]],
    rate: Fraction | None,
) -> tuple[Part, ...]:
    """`lengths` are in frames and seconds. At a `rate` that the user states, there is no pause."""
    clocks = _stated_clocks(files, headers)
    if not all(a < b for a, b in pairwise(clocks)):  # Some cameras give all chapters one time.
        clocks = []
    stamps = [Fraction((each - clocks[0]).total_seconds()) for each in clocks]
    stamps = stamps or [header.origin for header in headers]
    parts, first, played, paused = [], 0, Fraction(0), Fraction(0)
    for at, (file, header, (count, seconds)) in enumerate(
        zip(files, headers, lengths, strict=True)
    ):
        if at and not rate:
            pause = _pause(stamps[at] - stamps[at - 1], lengths[at - 1][1], seconds)
            paused += round(pause * header.rate) / header.rate
        frames, clock = range(first, first + count), clocks[at] if clocks else None
        parts.append(Part(file, header, frames, played + paused, paused, clock))
        first, played = frames.stop, played + (count / rate if rate else seconds)
    return tuple(parts)


def _pause(interval: Fraction, earlier: Fraction, later: Fraction) -> Fraction:
    """Between two files of these lengths. Some recorders state a file's end, and not its start."""
    is_seamless = interval - earlier <= _LEAST_PAUSE or abs(interval - later) <= _LEAST_PAUSE
    return Fraction(0) if is_seamless else interval - earlier


def _stated_clocks(files: Sequence[File], headers: Sequence[Header]) -> list[datetime]:
    """Those in their names, or else in their headers. Empty unless every file has one."""
    for clocks in [_named_clock(file.stem) for file in files], [each.created for each in headers]:
        if all(clocks):
            return list(filter(None, clocks))
    return []


def _named_clock(name: str) -> datetime | None:
    with suppress(ValueError):
        if found := _NAMED_TIME.search(name):
            return datetime.strptime(" ".join(found.groups()), "%Y %m %d %H %M %S")
    return None
