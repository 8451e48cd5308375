"""Following an object from frame to frame with SAM 2."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from .sam import Embedding, Guess, Memory, Sam

_NEAR = 8
"""Anchors this few steps apart need no help from the frames between them."""


def follow(
    sam: Sam, frames: Sequence[Embedding], anchors: Mapping[int, Memory]
) -> dict[int, Guess]:
    """The anchors' object in every other frame, by index.

    It is followed outwards from the first and the last anchor. Between two, it is followed from
    both to the middle, with both in mind.
    """

    def walk(path: range, ends: Sequence[int]) -> Iterator[tuple[int, Guess]]:
        recent: list[Memory] = []
        learns = not 0 < ends[-1] - ends[0] <= _NEAR
        for index in path:
            guess = sam.recall(frames[index], [(abs(index - i), anchors[i]) for i in ends], recent)
            yield index, guess
            # While the object is hidden, its last sight is worth more than the empty frames.
            if learns and index != path[-1] and guess.logits.max() > 0:
                recent.append(sam.remember(frames[index], guess))

    first, last = min(anchors), max(anchors)
    guesses = dict(walk(range(first - 1, -1, -1), [first]))
    guesses.update(walk(range(last + 1, len(frames)), [last]))
    for ends in pairwise(sorted(anchors)):
        middle = sum(ends) // 2
        guesses.update(walk(range(ends[0] + 1, middle + 1), ends))
        guesses.update(walk(range(ends[1] - 1, middle, -1), ends))
    return guesses
