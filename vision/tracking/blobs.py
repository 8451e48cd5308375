"""The separate pieces of each frame's mask, and their runs from frame to frame."""

from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from math import prod, sqrt

import cv2
import numpy as np

from ..common.boxes import box_of, sides
from .appearance import summed_histogram
from .cells import Cells

MINOR = 0.12
"""A blob with less of a close one's area is a part of the same object."""
_SMALLEST = 3
"""Cells in a blob. Smaller regions are ignored."""
_LARGE = 0.005
"""The share of the frame from which a blob is no speck, however briefly it is seen."""
_CLEFT = 0.7
"""A region is cut at a column that is this much lower than the highest on either side."""
_STEADY = 0.65
"""A blob that keeps less of its area from one frame to the next has split or joined another."""
_SHORTEST_RUN = 4
_USUAL_INTERVAL, _MOST_PACE = 0.1, 4
"""A frame that lasts for more seconds counts as several, up to so many."""
_LONG_RUN = 25
_DESCRIBED = 15
"""The first blobs of a run, by which it is recognised."""


@dataclass
class Run:
    """A blob through the frames in which it neither joins nor leaves another: a tracklet."""

    start: int
    pace: float
    length: int = 0
    total_area: int = 0
    travel: float = 0
    """The farthest that it gets from where it starts."""
    first_blobs: list["Blob"] = field(default_factory=list)

    def add(self, blob: "Blob") -> None:
        if self.length < _DESCRIBED:
            self.first_blobs.append(copy(blob))  # A cycle would keep its cells in memory.
        blob.run = self
        self.length += 1
        self.total_area += blob.area
        self.travel = max(self.travel, np.hypot(*(blob.centre - self.first_blobs[0].centre)))

    @property
    def lasts(self) -> bool:
        return self.length * self.pace >= _SHORTEST_RUN

    def colours(self) -> np.ndarray:
        return summed_histogram((blob.place, blob.colour) for blob in self.first_blobs)

    def velocity(self) -> np.ndarray:
        return np.mean([np.median(blob.flow, axis=0) for blob in self.first_blobs[:5]], axis=0)


class Blob:
    run: Run

    def __init__(self, cells: Cells, members: np.ndarray, region: int) -> None:
        self._cells = cells
        self.members = members
        """The indices of its cells."""
        self.region = region
        """The connected region that it is, or was cut from."""
        self.instance = int(cells.instance[members[0]])
        """Unless it is 0, a model has outlined this blob as one whole object."""
        self.area = len(members)
        self.centre, self.box = self.place.mean(axis=0), box_of(self.place)
        self.is_large = is_large(self.area, cells)

    @property
    def place(self) -> np.ndarray:
        return self._cells.place[self.members]

    @property
    def colour(self) -> np.ndarray:
        return self._cells.colour[self.members]

    @property
    def flow(self) -> np.ndarray:
        return self._cells.flow[self.members].astype(np.float32)

    @property
    def is_steady(self) -> bool:
        """Whether it goes on as an object would, and not as noise does."""
        run = self.run
        moves = run.travel >= max(3, 0.3 * sqrt(self.area))
        return run.lasts and (self.is_large or moves or run.length >= _LONG_RUN)


class Frame:
    """`is_given` says that the mask is the user's, so that nothing in it is noise.

    `pace` is the number of frames that it counts as in a lifetime: more than 1 at a low rate.
    """

    def __init__(self, cells: Cells, index: int, *, is_given: bool, pace: float) -> None:
        self.cells, self.index, self.is_given, self.pace = cells, index, is_given, pace
        self.blobs = [
            Blob(cells, members, number)
            for number, region in enumerate(_regions(cells))
            for members in (
                [region] if cells.instance[region[0]] else _cut_at_clefts(cells.place, region)
            )
        ]

    def blob_numbers(self) -> np.ndarray:
        """Each cell's index among the blobs plus 1, or 0."""
        numbers = np.zeros(len(self.cells), np.int32)
        for number, blob in enumerate(self.blobs, 1):
            numbers[blob.members] = number
        return numbers

    def overlaps(self, shapes: Sequence[np.ndarray]) -> np.ndarray:
        """How many of each shape's (cell, 2) places fall on each blob: (shape, blob)."""
        grid = self.cells.picture(self.blob_numbers())
        counts = np.zeros((len(shapes), 1 + len(self.blobs)), int)
        for row, shape in zip(counts, shapes, strict=True):
            place = np.rint(shape).astype(int)
            inside = ((place >= 0) & (place < grid.shape)).all(axis=1)
            row[:] = np.bincount(grid[*place[inside].T], minlength=len(row))
        return counts[:, 1:]


def find_blobs(cells: Sequence[Cells], given: Collection[int], interval: float) -> list[Frame]:
    """Of consecutive frames. `given` are the indices of those whose masks are the user's."""
    pace = min(max(interval / _USUAL_INTERVAL, 1), _MOST_PACE)
    frames = [
        Frame(each, index, is_given=index in given, pace=pace) for index, each in enumerate(cells)
    ]
    for frame in frames:
        runs = dict(_continued_runs(frames[frame.index - 1], frame)) if frame.index else {}
        for index, blob in enumerate(frame.blobs):
            runs.get(index, Run(frame.index, pace)).add(blob)
    return frames


def is_large(area: float, cells: Cells) -> bool:
    return area > _LARGE * prod(cells.shape)


def members_by_label(labels: np.ndarray) -> dict[int, np.ndarray]:
    """The indices that hold each label but 0."""
    order = np.argsort(labels, kind="stable").astype(np.int32)
    values, starts = np.unique(labels[order], return_index=True)
    groups = zip(values.tolist(), np.split(order, starts)[1:], strict=True)
    return {value: members for value, members in groups if value}


def _regions(cells: Cells) -> list[np.ndarray]:
    if not len(cells):
        return []
    regions = cv2.connectedComponents(cells.picture((cells.instance == 0).view(np.uint8)))[1]
    found = [
        *members_by_label(regions[*cells.place.T]).values(),
        *members_by_label(cells.instance).values(),
    ]
    return [members for members in found if len(members) >= _SMALLEST]


def _cut_at_clefts(place: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
    """Part upright figures that touch, by the heights of their columns.

    This only proposes objects. Pieces that never behave as two are joined again later.
    """
    column = place[members, 1] - place[members, 1].min()
    heights = np.bincount(column)
    lower_peak = np.minimum(
        np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1]
    )
    depth = np.where(lower_peak >= max(8, 0.3 * heights.max()), heights / lower_peak, 1)
    if depth[cut := depth.argmin()] > _CLEFT:
        return [members]
    halves = members[column < cut], members[column >= cut]
    if all(width > 0.8 * height for width, height in (sides(box_of(place[h])) for h in halves)):
        return [members]
    return [part for half in halves for part in _cut_at_clefts(place, half)]


def _continued_runs(before: Frame, after: Frame) -> Iterator[tuple[int, Run]]:
    """The blobs of `after` that continue a run, by index."""
    if not (before.blobs and after.blobs):
        return
    overlap = after.overlaps([blob.place + blob.flow for blob in before.blobs])
    centres = [np.array([blob.centre for blob in frame.blobs]) for frame in (before, after)]
    distance = np.linalg.norm(centres[0][:, None] - centres[1], axis=2)
    # The flow misses small, fast objects, so nearness breaks ties.
    affinity = overlap + 1 / (2 + distance)
    for row, column in enumerate(affinity.argmax(axis=1).tolist()):
        smaller, larger = sorted([before.blobs[row].area, after.blobs[column].area])
        with_others = overlap[row].sum() + overlap[:, column].sum() - 2 * overlap[row, column]
        if (
            affinity[:, column].argmax() == row
            and smaller + 4 >= _STEADY * larger
            and with_others <= 0.15 * larger
            and (overlap[row, column] or distance[row, column] <= 3 * sqrt(smaller) + 4)
        ):
            if not overlap[row, column]:  # The flow has missed this jump, and tracks go by it.
                jump = centres[1][column] - centres[0][row]
                before.cells.flow[before.blobs[row].members] = jump
                after.cells.flow[after.blobs[column].members] = jump
            yield column, before.blobs[row].run
