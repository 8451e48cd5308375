"""A recording in several files: where each lies in it, and the keys that it has had as it grew."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

from ...media.parts import Header, check_fit, place
from ...media.sources import Source
from ...store.keys import key_of
from ...store.store import Store
from .source import identify, remembered

T = TypeVar("T")

VERSION = 1
"""Raise it whenever the same bytes could give another header or length."""


def joined(source: Source, store: Store) -> tuple[Source, list[str]]:
    """The source with its `parts`, and the key of its first file, of its first two, and so on."""
    files = [replace(source, path=video, videos=(), pinned=None) for video in source.videos]
    files, keys = zip(*(identify(each, store) for each in files), strict=True)

    def of_each(name: str, kind: Any, find: Callable[[Source], T]) -> list[T]:
        memos = (f"{name}-{key_of(VERSION, key, source.stream)}" for key in keys)
        pairs = zip(memos, files, strict=True)
        return [remembered(file, memo, kind, partial(find, file), store) for memo, file in pairs]

    headers = of_each("header", Header, _header)
    check_fit(source.videos, headers, has_rate=bool(source.rate))
    lengths = of_each("length", tuple[int, Fraction], _length)
    source = replace(source, parts=place(source.videos, headers, lengths, source.rate))
    return source, list(accumulate(keys, key_of, initial="joined"))[1:]


def _header(file: Source) -> Header:
    from ...media.formats.video import read_header

    return read_header(file.path, file.stream)


def _length(file: Source) -> tuple[int, Fraction]:
    from ...media.formats.video import measure

    return measure(file.path, file.stream)
