"""Which counted animal is which after they have shared a blob, seen from both sides in time."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.optimize import linear_sum_assignment

from .blobs import members_by_label
from .cells import Cells

_STEPS = 4
"""Sightings that give a velocity."""
_GROWTH, _TURN, _STAYING = 3, 2, 0.3
"""Of the log of a change in area, of a reversal, and of no swap: in body sizes of detour."""
_UNKNOWN = 3
"""The cost of a swap with one that is hardly seen alone."""


def untangle(
    cells: Sequence[Cells],
    labels: Sequence[np.ndarray],
    blobs: Sequence[Sequence[np.ndarray]],
    count: int,
    start: int,
) -> list[np.ndarray]:
    """The labels from 1 to `count`, swapped from frame `start` on where that fits better."""
    homes, sightings = np.full((len(cells), count), -1), np.full((len(cells), count, 3), np.nan)
    for frame, (numbers, found) in enumerate(zip(labels, blobs, strict=True)):
        for index, members in enumerate(found):
            if len(sharing := np.setdiff1d(numbers[members], 0)) > 1:
                homes[frame, sharing - 1] = index
        for number, own in members_by_label(numbers).items():
            if homes[frame, number - 1] < 0:
                sightings[frame, number - 1] = *cells[frame].place[own].mean(axis=0), len(own)

    animals = np.tile(np.arange(count), (len(cells), 1))
    for spans in _encounters(homes):
        first, parting = max(s.start for s in spans.values()), min(s.stop for s in spans.values())
        if not (0 < first < parting and start <= parting):
            continue
        present, entering = list(spans), animals[parting - 1, list(spans)]
        before = [
            sightings[animals == each][: span.start]
            for each, span in zip(entering, spans.values(), strict=True)
        ]
        after = [_until_next(sightings[:, k], homes[:, k], span.stop) for k, span in spans.items()]
        rows, columns = linear_sum_assignment(_costs(before, after, list(spans.values())))
        animals[parting:, np.take(present, columns)] = entering[rows]
    renamed = np.pad(animals + 1, [(0, 0), (1, 0)]).astype(np.uint32)
    return [names[numbers] for names, numbers in zip(renamed, labels, strict=True)]


def _encounters(homes: np.ndarray) -> list[dict[int, range]]:
    """In order of time, each with the frames in which each of its animals takes part."""
    shared = DisjointSet(map(tuple, np.argwhere(homes >= 0).tolist()))
    for frame, label in shared:
        mates = [(frame, k) for k in np.flatnonzero(homes[frame] == homes[frame, label]).tolist()]
        for other in [(frame - 1, label), (frame - 2, label), *mates]:
            if other in shared:
                shared.merge((frame, label), other)

    def spans(members: set[tuple[int, int]]) -> dict[int, range]:
        frames = {
            k: [t for t, each in members if each == k] for k in sorted({k for _, k in members})
        }
        return {label: range(min(each), max(each) + 1) for label, each in frames.items()}

    return list(map(spans, sorted(shared.subsets(), key=min)))


def _until_next(sightings: np.ndarray, homes: np.ndarray, start: int) -> np.ndarray:
    return sightings[start : start + np.append(homes[start:] >= 0, True).argmax()]


def _costs(
    before: Sequence[np.ndarray], after: Sequence[np.ndarray], spans: Sequence[range]
) -> np.ndarray:
    """(entering, leaving). Sightings are (frame, 3): y, x and area, or NaN."""
    costs = np.zeros((len(spans), len(spans)))
    for row, column in np.ndindex(costs.shape):
        old, new = (each[~np.isnan(each[:, 0])] for each in (before[row], after[column]))
        frames = spans[column].stop - spans[row].start + 1
        if min(len(old), len(new)) < 2:
            costs[row, column] = _UNKNOWN * (row != column)
            continue
        going, coming = (
            np.diff(e[:, :2], axis=0).mean(axis=0) for e in (old[-_STEPS:], new[:_STEPS])
        )
        areas = np.median(old[:, 2]), np.median(new[:, 2])
        detour = np.hypot(*(new[0, :2] - old[-1, :2] - frames * (going + coming) / 2))
        turn = np.hypot(*(going - coming)) / (np.hypot(*going) + np.hypot(*coming) + 0.5)
        costs[row, column] = (
            detour / np.sqrt(areas[0])
            + _GROWTH * abs(np.log(areas[1] / areas[0]))
            + _TURN * turn
            - _STAYING * (row == column)
        )
    return costs
