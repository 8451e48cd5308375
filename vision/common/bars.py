"""Finding the bars around a picture: letterbox, pillarbox, or a margin on any side."""

from collections.abc import Iterable
from itertools import chain
from math import ceil

import cv2
import numpy as np

_LINES = 640
"""Larger frames are measured at about this size, which also evens out their noise."""
_THINNEST = 0.015
"""As a share of the frame. A thinner bar misleads nothing."""
_NOISE = 28
"""Levels by which compression may change a single pixel of a bar."""
_FLAT = 4
"""Levels by which the median pixel of a bar's line may differ from the bar's colour."""
_STEP = 10
"""Levels by which the median pixel of the picture's edge must."""
_BLUR = 3
"""Lines over which scaling and compression may spread that edge."""
_RINGING, _REACH = 0.2, 12
"""Compression leaves up to this share of an edge's contrast in the bar, over this many lines."""
_PATIENCE = 200
"""Frames in which an edge is looked for. Later ones can only show that a bar is none."""


def find_picture(frames: Iterable[np.ndarray]) -> tuple[int, int, int, int] | None:
    """Left, top, width and height of what lies within bars, or None if there are none.

    A bar has exactly one colour, apart from marks that never change, and ends at a straight edge.
    So a wall or a clear sky is none, nor is a plain backdrop over which something moves. The
    (y, x, 3) uint8 frames are read only for as long as a bar remains possible.
    """
    frames = iter(frames)
    first = next(frames)
    shrink = max(1, round(max(first.shape[:2]) / _LINES))
    sides = [_Side(view) for view in _from_each_side(first, shrink)]
    for number, frame in enumerate(chain([first], frames), 1):
        views = _from_each_side(frame, shrink)
        for side, view in zip(sides, views, strict=True):
            side.narrow(view)
        if not any(side.depth for side in sides):
            return None
        for index, (side, view) in enumerate(zip(sides, views, strict=True)):
            side.measure(view, between=(sides[index - 1].depth, sides[index - 3].depth))
            if number == _PATIENCE and side.depth < len(view) and not side.edge():
                side.depth = 0

    edges = [side.edge() for side in sides]
    for index in range(4):
        # Measured between false bars, the outline of an object would pass for a straight edge.
        if any(sides[other].depth and not edges[other] for other in (index - 1, index - 3)):
            edges[index] = sides[index].edge(whole=True)
    top, right, bottom, left = (edge * shrink for edge in edges)
    height, width = first.shape[0] - top - bottom, first.shape[1] - left - right
    return (left, top, width, height) if any(edges) and min(width, height) >= 16 else None


class _Side:
    """What the frames have shown at one side. Each comes turned, so that this side is its top."""

    def __init__(self, first: np.ndarray) -> None:
        self._first = first
        self.depth = len(first)
        """Lines that have looked like a bar in every frame so far."""
        self._contrasts: list[np.ndarray] = []
        self._unevenness: list[float] = []
        """Of the outermost line, where compression leaves a bar as it was."""
        self._change = np.zeros(len(first))
        """The largest change of a pixel in each line, to something other than the bar's colour."""

    def narrow(self, view: np.ndarray) -> None:
        if not self.depth:
            return
        fewest = ceil(max(_BLUR, _THINNEST * len(view)))
        # Most sides have no bar, and their first few lines show that.
        for lines in (fewest, self.depth + _REACH):
            distance = _distance(view[:lines], _bar_colour(view))
            change = np.minimum(distance, _distance(view[:lines], self._first[:lines])).max(axis=1)
            self._change[:lines] = np.maximum(self._change[:lines], change)
            is_bar = (change <= _NOISE) & (np.median(distance, axis=1) <= _STEP)
            is_bar[0] &= np.percentile(distance[0], 90) <= _NOISE
            depth = int(np.append(is_bar[: self.depth], False).argmin())
            if depth < fewest:
                self.depth = 0
                return
        self.depth = depth

    def measure(self, view: np.ndarray, *, between: tuple[int, int]) -> None:
        """Note each line's contrast to the bar: between the bars beside it, and as a whole."""
        # A blank frame shows no edge.
        if 0 < self.depth < len(view) and len(self._contrasts) < _PATIENCE:
            distance = _distance(view[: self.depth + _REACH], _bar_colour(view))
            inner = distance[:, between[0] : distance.shape[1] - between[1]]
            self._unevenness.append(_unevenness(view))
            parts = inner if inner.size else distance, distance
            self._contrasts.append(np.array([np.percentile(p, [50, 97], axis=1) for p in parts]))

    def edge(self, *, whole: bool = False) -> int:
        """The first line of the picture, or 0 unless the bar ends at one sharp, straight edge."""
        if not (self.depth and self._contrasts) or np.median(self._unevenness) > _FLAT:
            return 0
        frames = np.array([each[int(whole), :, : self.depth + _REACH] for each in self._contrasts])
        (contrast, peaks), high = np.median(frames, axis=0), np.percentile(frames[:, 0], 85, axis=0)
        clear = int((contrast > max(_STEP, 2 * _RINGING * contrast.max())).argmax())
        flat = max(_FLAT, _RINGING * contrast.max())
        bar = np.s_[: clear - _BLUR + 1]
        if clear < _BLUR or high[bar].max() > flat:
            return 0
        if peaks[clear - _BLUR] > max(_STEP, 0.4 * peaks.max()):
            return 0  # Something stands across the edge, as a tree does on a horizon.
        if self._change[bar].max() > max(_NOISE, 0.7 * contrast.max()):
            return 0  # Something moves there, just beyond a straight horizon.
        rise = contrast[clear : clear + _BLUR]
        if rise.max() < 2.5 * contrast[bar].max():
            return 0  # A gradient, and no step.
        # A line that is part bar would still be an edge that does not move with the picture.
        return clear + int((rise >= 0.7 * rise.max()).argmax())


def _from_each_side(frame: np.ndarray, shrink: int) -> list[np.ndarray]:
    """With its top, right, bottom and left side uppermost."""
    if shrink > 1:
        size = max(1, frame.shape[1] // shrink), max(1, frame.shape[0] // shrink)
        frame = cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
    return [np.rot90(frame, turns) for turns in range(4)]


def _bar_colour(view: np.ndarray) -> np.ndarray:
    return np.median(view[0], axis=0).astype(np.int16)


def _unevenness(view: np.ndarray) -> float:
    """Of the outermost line. A tape's noise averages out along it, unlike a wall's shading."""
    line, colour = view[:1].astype(np.float32), _bar_colour(view)
    averaged = np.abs(cv2.blur(line, (25, 1)) - colour).max(axis=2)
    return float(
        min(np.percentile(_distance(view[:1], colour), 90), 2 * np.percentile(averaged, 90))
    )


def _distance(lines: np.ndarray, other: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(np.abs(np.subtract(lines, other, dtype=np.int16)), 2, 0)
    return np.maximum(np.maximum(red, green), blue)
