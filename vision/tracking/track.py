"""One followed object: its place, speed and looks. Lengths are in cells, and y comes first."""

from collections import deque
from math import sqrt

import numpy as np

from .appearance import Template, View, histogram

COASTING = 25
"""Frames for which a hidden object is taken to move on."""
_VIEWS = 6
"""Those that make a template."""
_WHOLE = 0.7
"""An object that shows less of its area is partly hidden, and its looks are not learned."""


class Track:
    """Made from an object's first cells. Then `advance` and, if it is in view, `see` each frame."""

    def __init__(
        self, place: np.ndarray, colour: np.ndarray, flow: np.ndarray, grid: tuple[int, ...]
    ) -> None:
        self._grid = grid
        self.centre = self.last_seen_at = place.mean(axis=0)
        self.velocity = self._flow = np.median(flow, axis=0)
        self.area = float(len(place))
        self.colours = histogram(place, colour)
        self.frames_unseen = 0
        """1 in the frame after it was seen."""
        self.was_alone = True
        """Whether it touched no other object when it was last seen."""
        self.has_left = False
        self._frames_alone, self._travel = 0, np.zeros(2)
        self._views: deque[View] = deque(maxlen=_VIEWS)
        self._template: Template | None = None

    @property
    def size(self) -> float:
        return sqrt(self.area)

    @property
    def is_hidden(self) -> bool:
        """Whether the last frame did not show it."""
        return self.frames_unseen > 1

    @property
    def has_travelled(self) -> bool:
        """Whether it has gone some way by itself, which a loose part of an object does not."""
        return self._frames_alone >= 3 and float(np.linalg.norm(self._travel)) > self.size / 2

    @property
    def template(self) -> Template:
        self._template = self._template or Template(self._views, self.colours)
        return self._template

    def footprint(self) -> np.ndarray:
        """The (cell, 2) places that it is expected to cover. They may lie outside the frame."""
        return np.rint(self._views[-1].offset + self.centre).astype(int)

    def shows_whole(self, area: int) -> bool:
        return area >= _WHOLE * self.area

    def advance(self) -> None:
        """Move to where it is expected in the next frame. Flow is less sure beside others."""
        trust = 0 if self.frames_unseen else 1 if self.was_alone else 0.5
        self.centre = self.centre + trust * self._flow + (1 - trust) * self.velocity
        self.frames_unseen += 1
        # One that vanished long before the picture's edge may have stopped instead.
        if self.frames_unseen < 10 and (self.is_hidden or not self.was_alone):
            place = self.footprint()
            self.has_left |= ((place >= 0) & (place < self._grid)).all(axis=1).mean() < 0.5

    def see(self, place: np.ndarray, colour: np.ndarray, flow: np.ndarray, *, alone: bool) -> None:
        """Learn from its cells. Unless it is alone and whole, `centre` must be right already."""
        area, is_whole = len(place), self.shows_whole(len(place))
        is_usual = is_whole and area * _WHOLE < self.area
        if alone and is_whole:
            self.centre = place.mean(axis=0)
        self._flow = np.median(flow, axis=0) if area > self.area / 2 else self.velocity
        if self.frames_unseen:
            # A centre jumps when parts come and go, and the flow does not.
            moved = (self.centre - self.last_seen_at) / self.frames_unseen
            rate = max(0.2, 1 / (self._frames_alone + 1)) if alone else 0.1
            self.velocity = _towards(self.velocity, moved if is_usual else self._flow, rate)
        if is_usual or (is_whole and alone):
            self._add_view(place, colour)
            self.area += (0.3 if alone else 0.05) * (area - self.area)
        elif alone:
            self.area += 0.03 * (area - self.area)
        if alone:
            self._frames_alone += 1
            self._travel += self._flow
        if alone and is_whole:
            rate = max(0.05, 1 / self._frames_alone)
            self.colours = _towards(self.colours, histogram(place, colour), rate)
        self.last_seen_at, self.frames_unseen = self.centre, 0
        self.was_alone, self.has_left = alone, False

    def shrink_to(self, place: np.ndarray, colour: np.ndarray) -> None:
        """Become one object of the group that it has followed so far."""
        self.centre = place.mean(axis=0)
        self.last_seen_at = self.centre - self.velocity * self.frames_unseen
        self.area, self.colours = float(len(place)), histogram(place, colour)
        self._views.clear()
        self._add_view(place, colour)

    def _add_view(self, place: np.ndarray, colour: np.ndarray) -> None:
        self._views.append(View(place - self.centre, colour))
        self._template = None


def _towards(old: np.ndarray, new: np.ndarray, rate: float) -> np.ndarray:
    return old + rate * (new - old)
