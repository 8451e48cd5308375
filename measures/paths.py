"""Each object's whole path, from which crossings, visits and bouts are measured."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .classes import CLASS_COLUMNS, ObjectClasses, class_cells
from .events import end_times
from .places import Scale
from .tracks import Measures, Row, Sighting, Tracks

Table = tuple[dict[str, type], list[Row]]
"""Its columns, and its rows."""

SPAN_COLUMNS = {
    "first_frame": int,
    "last_frame": int,
    "start": float,
    "end": float,
    "seconds": float,
}


@dataclass(frozen=True)
class Path:
    """Each array has an entry for every frame that shows the object."""

    id: int
    frames: np.ndarray
    times: np.ndarray
    ends: np.ndarray
    """Seconds at which that frame ends."""
    centres: np.ndarray
    areas: np.ndarray
    lengths: np.ndarray
    """Of the body."""
    speeds: np.ndarray
    travelled: np.ndarray
    """Pixels since its first frame."""

    def span(self, run: range) -> Row:
        """The `SPAN_COLUMNS` of some of its entries."""
        start, end = float(self.times[run[0]]), float(self.ends[run[-1]])
        times = (round(each, 6) for each in (start, end, end - start))
        return int(self.frames[run[0]]), int(self.frames[run[-1]]), *times


class Paths:
    """Takes the frames in order, and holds 56 bytes for each object in each."""

    def __init__(
        self,
        frames: Sequence[int],
        times: np.ndarray,
        size: tuple[int, int],
        classes: ObjectClasses | None = None,
    ) -> None:
        self.frames, self.times, self.ends = np.asarray(frames), times, end_times(times)
        self.size, self._classes = size, classes
        self._tracks, self._count = Tracks(times), 0
        self._values: dict[int, array[float]] = defaultdict(lambda: array("d"))

    def add(self, objects: Iterable[Measures]) -> None:
        self._keep(self._tracks.add(self._count, "", float(self.times[self._count]), objects))
        self._count += 1
        if self._count == len(self.times):
            self._keep(self._tracks.finish())

    def __iter__(self) -> Iterator[Path]:
        for object_id, values in sorted(self._values.items()):
            places, x, y, areas, lengths, speeds, travelled = np.reshape(values, (-1, 7)).T
            at = places.astype(int)
            # Within a step, the way so far is a straight line, and may shrink again.
            travelled = np.minimum(np.maximum.accumulate(travelled), travelled[-1])
            when = self.frames[at], self.times[at], self.ends[at]
            yield Path(object_id, *when, np.column_stack([x, y]), areas, lengths, speeds, travelled)

    def table(self, columns: dict[str, type], rows: Iterable[Row]) -> Table:
        """With each object's class, where objects have any."""
        at = list(columns).index("object")
        further = {} if self._classes is None else CLASS_COLUMNS
        return columns | further, [(*row, *class_cells(self._classes, row[at])) for row in rows]

    def _keep(self, sightings: Iterable[Sighting]) -> None:
        for frame, _, _, seen, speed, _, travelled in sightings:
            values = frame, *seen.centre, seen.area, seen.length, speed or 0, travelled
            self._values[seen.id].extend(values)


def runs_of(values: np.ndarray) -> list[range]:
    """The stretches of equal values."""
    changes = np.flatnonzero(values[1:] != values[:-1]) + 1
    return [range(*pair) for pair in pairwise([0, *changes.tolist(), len(values)])]


def path_columns(scale: Scale | None) -> dict[str, type]:
    return dict.fromkeys(["path_length", *([f"path_length_{scale.unit}"] if scale else [])], float)


def path_cells(pixels: float, scale: Scale | None) -> Row:
    return round(float(pixels), 2), *([scale.of(pixels)] if scale else [])
