"""From the masks of consecutive frames to the ids of their objects."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from .blobs import find_blobs
from .cells import Cells
from .following import Follower
from .identities import identify
from .stitching import stitch


def link(
    cells: Sequence[Cells],
    earlier: Sequence[np.ndarray] = (),
    *,
    gap: float,
    memory: int,
    interval: float = 0,
    last_id: int = 0,
    given: Collection[int] = (),
) -> list[np.ndarray]:
    """The uint32 id of each cell, or 0, for frames of one shot.

    The first frames have the ids `earlier` already, and keep them. Other objects are numbered from
    `last_id` + 1 as they appear. `given` are the indices of the frames with a user's pick.
    A piece within `gap` times an object's size may be part of it, and an object may be hidden for
    `memory` frames. `interval` is the usual number of seconds between frames.
    """
    frames, start = find_blobs(cells, given, interval), len(earlier)
    forward = Follower(gap=gap, memory=memory, last=last_id)
    labels = [forward.revise(frames[index], ids) for index, ids in enumerate(earlier)]
    labels += [forward.label(frame) for frame in frames[start:]]

    known = _first_frames(earlier)
    owners = identify(frames, labels, known, gap=gap)
    labels[start:] = [_renamed(each, owners) for each in labels[start:]]
    labels[start:] = stitch(frames, labels, start, memory=memory, last=last_id)

    # Objects that come into view together got their own tracks only when they parted.
    first_frames = _first_frames(labels)
    backward = Follower(gap=gap, memory=memory, direction=-1)
    for index in reversed(range(start, min(len(frames), _last_needed(first_frames, start)))):
        later = {number for number, first in first_frames.items() if first > index}
        labels[index] = backward.revise(frames[index], labels[index], later)

    new = [number for number in _first_frames(labels) if number not in known]
    ids = {number: number for number in known} | {n: i for i, n in enumerate(new, last_id + 1)}
    return [*earlier, *(_renamed(each, ids) for each in labels[start:])]


def _last_needed(first_frames: Mapping[int, int], start: int) -> int:
    """Where the way back begins: far enough beyond the last new track to have learned its looks."""
    return max((first + 30 for first in first_frames.values() if first > start), default=start)


def _first_frames(labels: Sequence[np.ndarray]) -> dict[int, int]:
    """By label, in order of appearance."""
    first: dict[int, int] = {}
    for index, each in enumerate(labels):
        for number in np.unique(each[each > 0]).tolist() if len(each) else ():
            first.setdefault(number, index)
    return first


def _renamed(labels: np.ndarray, names: Mapping[int, int]) -> np.ndarray:
    if not len(labels):
        return labels
    values, inverse = np.unique(labels, return_inverse=True)
    return np.array([names.get(value, 0) for value in values.tolist()], np.uint32)[inverse]
