"""Which object each one is that comes out of hiding, by one assignment over the whole window.

The follower must decide at the first glimpse. Here each side of a gap is known by its whole life.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import log, sqrt

import numpy as np
from scipy.optimize import linear_sum_assignment

from .appearance import colour_distance, summed_histogram
from .blobs import Frame, members_by_label

_HIDDEN = 8
"""Frames. Over a shorter gap, the follower is trusted."""
_SAMPLES = 12
"""Frames of a tracklet that give its looks."""
_OTHER_COLOUR, _OTHER_SIZE = 0.48, 3
"""A distance and a ratio, either of which alone makes another object."""
_FOLLOWED = 0.1
"""Taken off the cost of the follower's own choice, which is always allowed."""


class _Tracklet:
    """A track from one gap to the next. `members` has its cells in each frame that shows it."""

    def __init__(
        self, frames: Sequence[Frame], number: int, members: dict[int, np.ndarray]
    ) -> None:
        self.number, self.members = number, members
        self.first, self.last = min(members), max(members)
        self.resumes: _Tracklet | None = None
        """The one before it in its track."""
        places = [frames[index].cells.place[own] for index, own in members.items()]
        self.centres = np.array([place.mean(axis=0) for place in places])
        self.size = sqrt(np.median(list(map(len, places))))
        steps = np.hypot(*np.diff(self.centres, axis=0).T) / np.diff(list(members))
        self.speed = float(np.median(steps)) if len(steps) else 0
        corner = np.subtract(frames[self.first].cells.shape, 1)
        self.enters, self.leaves = (
            bool(((p == 0) | (p == corner)).any()) for p in (places[0], places[-1])
        )
        sampled = list(members.items())[:: 1 + len(members) // _SAMPLES]
        views = ((frames[index].cells, own) for index, own in sampled)
        self.colours = summed_histogram((c.place[own], c.colour[own]) for c, own in views)


def stitch(
    frames: Sequence[Frame], labels: Sequence[np.ndarray], start: int, *, memory: int, last: int
) -> list[np.ndarray]:
    """The labels from frame `start` on. New ones lie above `last`, and above all of these."""
    ends = _tracklets(frames, labels)
    starts = [each for each in ends if each.first >= start]
    costs = np.array([[_cost(old, new, memory) for new in starts] for old in ends])
    costs = costs.reshape(len(ends), len(starts)).clip(max=1)
    pairs = zip(*linear_sum_assignment(costs), strict=True)
    before = {starts[column]: ends[row] for row, column in pairs if costs[row, column] < 1}
    stitched, last = [each.copy() for each in labels], max([last, *(e.number for e in ends)])
    for tracklet in starts:
        if tracklet in before:
            tracklet.number = before[tracklet].number
        elif tracklet.resumes:
            tracklet.number = last = last + 1
        for index, own in tracklet.members.items():
            stitched[index][own] = tracklet.number
    return stitched[start:]


def _tracklets(frames: Sequence[Frame], labels: Sequence[np.ndarray]) -> list[_Tracklet]:
    """In order of appearance."""
    pieces: dict[int, list[dict[int, np.ndarray]]] = {}
    for index, each in enumerate(labels):
        for number, own in members_by_label(each).items() if len(each) else ():
            track = pieces.setdefault(number, [])
            if not track or index - next(reversed(track[-1])) > _HIDDEN:
                track.append({})
            track[-1][index] = own
    tracks = [[_Tracklet(frames, n, members) for members in own] for n, own in pieces.items()]
    for old, new in (pair for track in tracks for pair in pairwise(track)):
        new.resumes = old
    return sorted((each for track in tracks for each in track), key=lambda each: each.first)


def _cost(old: _Tracklet, new: _Tracklet, memory: int) -> float:
    """Below 1 if they may be one object. Under cover it may turn, so its heading does not count."""
    hidden, is_followed = new.first - old.last, new.resumes is old
    if not is_followed and (not 0 < hidden <= memory or old.leaves or new.enters):
        return 1
    reach = old.size + new.size + hidden * max(old.speed, new.speed)
    if (way := np.hypot(*(new.centres[0] - old.centres[-1])) / reach) >= 1 and not is_followed:
        return 1
    colour = colour_distance(old.colours, new.colours) / _OTHER_COLOUR
    cost = way**2 / 2 + log(new.size / old.size, _OTHER_SIZE) ** 2 + colour**2
    return min(cost, 1) - _FOLLOWED if is_followed else cost
