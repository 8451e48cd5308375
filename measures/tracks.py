"""The rows of the two tables of tracks: for each object and frame, and for each object."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import atan2, degrees, dist, hypot
from typing import Any, NamedTuple, Self

import numpy as np

from ..media.area import Box
from .classes import CLASS_COLUMNS, ObjectClasses, class_cells
from .places import Scale
from .regions import Region

TRACK_COLUMNS = {
    **{"frame": int, "name": str, "time": float, "object": int},
    **{"left": int, "top": int, "width": int, "height": int},
    **{"centre_x": float, "centre_y": float, "area": int, "speed": float, "heading": float},
}
OBJECT_COLUMNS = {
    **{"object": int, "first_frame": int, "last_frame": int},
    **{"first_time": float, "last_time": float, "frames": int, "path_length": float},
    **{"mean_width": float, "mean_height": float, "mean_area": float},
}

STEP = 0.2
"""Seconds over which movement is measured, so that the outline's jitter does not count."""

Row = tuple[Any, ...]


class Measures(NamedTuple):
    """Of one object in one frame."""

    id: int
    box: Box
    centre: tuple[float, float]
    area: int
    length: float
    axis: float

    @classmethod
    def of(cls, region: Region) -> Self:
        return cls(region.id, region.box, region.centre, region.area, *region.body)


class Sighting(NamedTuple):
    """One object in one frame, with its movement."""

    frame: int
    name: str
    time: float
    seen: Measures
    speed: float | None
    heading: float | None
    travelled: float
    """Pixels since its first frame."""


class _Frame(NamedTuple):
    number: int
    name: str
    time: float
    objects: dict[int, Measures]
    travelled: dict[int, float]


@dataclass
class _Totals:
    first: tuple[int, float]
    """A frame's number and time."""
    last: tuple[int, float]
    centre: tuple[float, float]
    corner: tuple[float, float]
    """The path is measured in straight steps. The latest ended here, at `corner_time`."""
    corner_time: float
    length: float = 0
    frames: int = 0
    sizes: np.ndarray = field(default_factory=lambda: np.zeros(3))

    def add(self, number: int, time: float, seen: Measures) -> None:
        self.last, self.centre, self.frames = (number, time), seen.centre, self.frames + 1
        self.sizes += (*seen.box.size, seen.area)
        if time - self.corner_time >= STEP - 1e-6:
            self.length += dist(self.corner, seen.centre)
            self.corner, self.corner_time = seen.centre, time

    @property
    def travelled(self) -> float:
        return self.length + dist(self.corner, self.centre)

    @property
    def row(self) -> Row:
        length = round(self.travelled, 2)
        times = round(self.first[1], 6), round(self.last[1], 6)
        means = (self.sizes / self.frames).round(2).tolist()
        return self.first[0], self.last[0], *times, self.frames, length, *means


class Tracks:
    """Takes the frames in order, and holds only the few that a speed is measured over."""

    def __init__(
        self, times: np.ndarray, classes: ObjectClasses | None = None, scale: Scale | None = None
    ) -> None:
        def scaled(*names: str) -> dict[str, type]:
            return {f"{name}_{scale.unit}": float for name in names} if scale else {}

        further = {} if classes is None else CLASS_COLUMNS
        body = {"length": float, "axis": float} | scaled("x", "y", "speed", "length")
        self.track_columns = TRACK_COLUMNS | further | body | {"quality": float}
        self.object_columns = OBJECT_COLUMNS | further | scaled("path_length")
        self._classes, self._scale = classes, scale
        interval = float(np.median(np.diff(times))) if len(times) > 1 else STEP
        self._reach = max(1, round(STEP / max(interval, 1e-3)))
        self._window = deque([_NO_FRAME] * (2 * self._reach + 1), 2 * self._reach + 1)
        self._totals: dict[int, _Totals] = {}

    def add(
        self, number: int, name: str, time: float, objects: Iterable[Measures]
    ) -> list[Sighting]:
        """Returns the sightings of an earlier frame, whose speeds are now known."""
        frame = _Frame(number, name, time, {seen.id: seen for seen in objects}, {})
        for seen in frame.objects.values():
            if seen.id not in self._totals:
                when = number, time
                self._totals[seen.id] = _Totals(when, when, seen.centre, seen.centre, time)
            self._totals[seen.id].add(number, time, seen)
            frame.travelled[seen.id] = self._totals[seen.id].travelled
        return self._advance(frame)

    def finish(self) -> list[Sighting]:
        """Those of the last frames."""
        return [each for _ in range(self._reach) for each in self._advance(_NO_FRAME)]

    def row(self, sighting: Sighting, quality: float) -> Row:
        frame, name, time, seen, speed, heading, _ = sighting
        return (
            *(frame, name, round(time, 6), seen.id, *seen.box),
            *(round(seen.centre[0], 2), round(seen.centre[1], 2), seen.area, speed, heading),
            *class_cells(self._classes, seen.id),
            *(round(seen.length, 2), round(seen.axis, 1) % 180),
            *self._scaled(*seen.centre, speed, seen.length),
            quality,
        )

    def object_rows(self) -> Iterator[Row]:
        for object_id, totals in sorted(self._totals.items()):
            further = *class_cells(self._classes, object_id), *self._scaled(totals.travelled)
            yield object_id, *totals.row, *further

    def _scaled(self, *pixels: float | None) -> list[float | None]:
        return [each and self._scale.of(each) for each in pixels] if self._scale else []

    def _advance(self, frame: _Frame) -> list[Sighting]:
        self._window.append(frame)
        number, name, time, objects, travelled = self._window[self._reach]
        return [
            Sighting(number, name, time, seen, *self._speed_and_heading(each), travelled[each])
            for each, seen in objects.items()
        ]

    def _speed_and_heading(self, object_id: int) -> tuple[float | None, float | None]:
        frames = [frame for frame in self._window if object_id in frame.objects]
        first, last = frames[0], frames[-1]
        if last.time <= first.time:
            return None, None
        (x0, y0), (x1, y1) = first.objects[object_id].centre, last.objects[object_id].centre
        speed = round(hypot(x1 - x0, y1 - y0) / (last.time - first.time), 2)
        return speed, round(degrees(atan2(y1 - y0, x1 - x0)) % 360, 1) % 360 if speed else None


_NO_FRAME = _Frame(0, "", 0, {}, {})
