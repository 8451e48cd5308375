"""Following an object from frame to frame with SAM 2."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from .sam import Embedding, Guess, Memory, Sam


def follow(
    sam: Sam, frames: Sequence[Embedding], anchors: Mapping[int, Memory]
) -> dict[int, Guess]:
    """The anchors' object in every other frame, by index.

    It is followed outwards from the first and the last anchor. Between two, it is followed from
    both to the middle, with both in mind.
    """
    fixed = sorted(anchors)
    walks = [
        (range(fixed[0] - 1, -1, -1), fixed[:1]),
        (range(fixed[-1] + 1, len(frames)), fixed[-1:]),
    ]
    for ends in pairwise(fixed):
        middle = sum(ends) // 2
        walks += [(range(ends[0] + 1, middle + 1), ends), (range(ends[1] - 1, middle, -1), ends)]

    def walk(path: range, ends: Iterable[int]) -> Iterator[tuple[int, Guess]]:
        recent: list[Memory] = []
        for index in path:
            guess = sam.recall(frames[index], [(abs(index - i), anchors[i]) for i in ends], recent)
            yield index, guess
            # While the object is hidden, its last sight is worth more than the empty frames.
            if index != path[-1] and guess.logits.max() > 0:
                recent.append(sam.remember(frames[index], guess))

    return dict(step for path, ends in walks for step in walk(path, ends))
