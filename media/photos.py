"""What the headers of a folder's photographs say of their times and their orientation."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from .files import File
from .formats.images import open_image

VOTERS = 5
"""The first photographs, most of which have the folder's orientation."""
_QUARTER_TURNS = {3: 2, 6: -1, 8: 1}
"""Counter-clockwise, by EXIF orientation."""


class Header(NamedTuple):
    size: tuple[int, int]
    orientation: int
    taken: datetime | None


def read_header(path: File) -> Header:
    with open_image(path) as image:
        return Header(image.size, image.orientation, image.taken)


def read_headers(images: Sequence[File]) -> list[Header]:
    """Up to the first that is damaged. In S3, frames with no EXIF time are not all fetched."""
    headers = [read_header(images[0])]
    with suppress(InputError):
        for path in images[1:] if isinstance(images[0], Path) or headers[0].taken else ():
            headers.append(read_header(path))
    return headers


def usual(headers: Sequence[Header]) -> Header:
    """One that has the size of the folder's frames."""
    alike = [each for each in headers[:VOTERS] if sorted(each.size) == sorted(headers[0].size)]
    [(size, _)] = Counter(each.size for each in alike).most_common(1)
    return next(each for each in alike if each.size == size)


def turns(headers: Sequence[Header]) -> dict[int, int]:
    """By index, the quarter turns that make a portrait photograph lie as landscape ones do.

    Or the other way round. A camera that points down or up tags its photographs at random.
    """
    size, orientation, _ = usual(headers)
    wanted = _QUARTER_TURNS.get(orientation, 0)
    return {
        index: (wanted - _QUARTER_TURNS.get(each.orientation, 0)) % 4 | 1
        for index, each in enumerate(headers)
        if size != each.size == size[::-1]
    }


def times(headers: Sequence[Header]) -> tuple[float, ...]:
    """Seconds since the first. Empty unless all have a time, and those run forwards."""
    taken = [each.taken for each in headers if each.taken]
    if len(taken) < len(headers) or taken != sorted(taken) or taken[0] == taken[-1]:
        return ()
    # Most cameras state whole seconds, which the photographs of a burst then share.
    stamps = [((at - taken[0]).total_seconds(), len(list(run))) for at, run in groupby(taken)]
    ends = [at for at, _ in stamps[1:]] + [stamps[-1][0] + 1]
    return tuple(
        start + min(end - start, 1) * place / count
        for (start, count), end in zip(stamps, ends, strict=True)
        for place in range(count)
    )
