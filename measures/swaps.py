"""Where two objects lie so close upon each other that they may have swapped their ids."""

from collections.abc import Iterable
from typing import NamedTuple

from .ratings import Rating

_PAUSE = 5
"""Frames for which two may part, and still be in the same encounter."""


class Swap(NamedTuple):
    first_frame: int
    last_frame: int
    object: int
    other: int


def likely_swaps(ratings: Iterable[tuple[int, Rating]], step: int = 1) -> list[Swap]:
    """From each frame's number and rating, in order. `step` frames part one from the next."""
    found: list[Swap] = []
    latest: dict[tuple[int, int], int] = {}
    for frame, rating in ratings:
        for pair in rating.overlapping:
            at = latest.get(pair)
            if at is not None and frame - found[at].last_frame <= _PAUSE * step:
                found[at] = found[at]._replace(last_frame=frame)
            else:
                latest[pair] = len(found)
                found.append(Swap(frame, frame, *pair))
    return found
