"""Following an object from frame to frame with SAM 2."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from .sam import Embedding, Memory, Prediction, Sam

_NEAR = 8
"""Between conditioning frames at most this many steps apart, no more memories are made."""


def follow(
    sam: Sam, frames: Sequence[Embedding], conditioning: Mapping[int, Memory]
) -> dict[int, Prediction]:
    """Propagate an object from the conditioning frames to all the others. Both go by index.

    It is followed outwards from the first and the last conditioning frame. Between two, it is
    followed from each to the middle, attending to both.
    """

    def walk(path: range, ends: Sequence[int]) -> Iterator[tuple[int, Prediction]]:
        recent: list[Memory] = []
        adds_memories = not 0 < ends[-1] - ends[0] <= _NEAR
        for index in path:
            at_ends = [(abs(index - end), conditioning[end]) for end in ends]
            prediction = sam.propagate(frames[index], at_ends, recent)
            yield index, prediction
            # Skip frames in which the object is hidden, so that its last view stays in memory.
            if adds_memories and index != path[-1] and prediction.logits.max() > 0:
                recent.append(sam.remember(frames[index], prediction))

    first, last = min(conditioning), max(conditioning)
    predictions = dict(walk(range(first - 1, -1, -1), [first]))
    predictions.update(walk(range(last + 1, len(frames)), [last]))
    for ends in pairwise(sorted(conditioning)):
        middle = sum(ends) // 2
        predictions.update(walk(range(ends[0] + 1, middle + 1), ends))
        predictions.update(walk(range(ends[1] - 1, middle, -1), ends))
    return predictions
