"""Values by frame as the geometry of a plot. Places are percentages of its width and height."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, cycle

import numpy as np

from .drawing import Colour

LINE_COLOURS = ((216, 27, 96), (25, 118, 210))
MOST_POINTS = 600
"""In one line, or cuts in one plot."""
MOST_DOTS = 24
"""A line of up to this many points marks each of them."""

Series = Mapping[int, float]
"""Values by frame, in order."""


@dataclass(frozen=True)
class Line:
    name: str
    colour: Colour
    points: list[tuple[float, float]]

    @property
    def dots(self) -> list[tuple[float, float]]:
        return self.points if len(self.points) <= MOST_DOTS else []


@dataclass(frozen=True)
class Plot:
    title: str
    frames: range
    series: Mapping[str, Series]
    top: float | None = None
    """The upper end of the scale. By default a round number that holds all values."""
    unit: str = ""
    cuts: Sequence[int] = ()
    """The first frames of new shots."""
    worst: Sequence[int] = ()
    """The frame with the lowest score, if any is scored."""
    colours: Sequence[Colour] = LINE_COLOURS

    def lines(self) -> Iterator[Line]:
        bottom, top = self._scale()
        for (name, values), colour in zip(self.series.items(), cycle(self.colours)):
            points = thin(list(values.items()))
            heights = ((t, (value - bottom) / (top - bottom)) for t, value in points)
            yield Line(
                name, colour, [(self.x(t), round(100 - 100 * height, 1)) for t, height in heights]
            )

    def cut_places(self) -> list[float]:
        places = np.array([self.x(cut - 0.5) for cut in self.cuts])
        _, apart = np.unique((places * MOST_POINTS / 100).astype(int), return_index=True)
        return places[apart].tolist()

    def x_ticks(self) -> list[tuple[float, int]]:
        step = round(_round_up(max(len(self.frames) / 8, 1)))
        ticks = self.frames[-(self.frames.start // self.frames.step) % step :: step]
        return [(self.x(frame), frame) for frame in ticks]

    def y_ticks(self) -> list[tuple[float, str]]:
        bottom, top = self._scale()
        values = {share: bottom + share * (top - bottom) for share in (0, 0.5, 1)}
        return [(100 - 100 * share, f"{value:g}{self.unit}") for share, value in values.items()]

    def x(self, frame: float) -> float:
        return round(100 * (frame - self.frames[0]) / max(self.frames[-1] - self.frames[0], 1), 2)

    def _scale(self) -> tuple[float, float]:
        values = [0, *(value for series in self.series.values() for value in series.values())]
        bottom = -_round_up(-min(values)) if min(values) < 0 else 0
        return bottom, self.top or _round_up(max(values) or -bottom or 1)


def thin(points: list[tuple[int, float]]) -> list[tuple[int, float]]:
    """Keep the lowest and highest point of each stretch, so that one bad frame still shows."""
    if len(points) <= MOST_POINTS:
        return points
    values = np.array([value for _, value in points])
    stretches = np.array_split(np.arange(len(points)), MOST_POINTS // 2)
    kept = {each[pick(values[each])] for each in stretches for pick in (np.argmin, np.argmax)}
    return [points[index] for index in sorted(kept)]


def _round_up(value: float) -> float:
    """The next of 0.01, 0.02, 0.05, 0.1, 0.2 and so on."""
    steps = (digit * 10.0**power for power in count(-2) for digit in (1, 2, 5))
    return next(step for step in steps if step >= value)
