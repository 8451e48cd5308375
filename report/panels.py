"""Which stored arrays can be looked at, and how. Their dimensions and type decide."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from . import drawing
from .drawing import Picture, Size

Reader = Callable[[int], np.ndarray]
"""From a frame's index in the source to its entry of an array."""
Kind = Literal["photograph", "flow", "heat", "borders", "regions", "comparison"]

LABELS = "superpixels.labels"
REDUNDANT = {"flow.backward", "links.openness"}
"""These would only repeat another panel."""

_PAINTERS: dict[Kind, Callable[[np.ndarray, Size], Picture]] = {
    "flow": drawing.flow_colours,
    "heat": drawing.heat,
    "borders": drawing.borders,
    "regions": drawing.regions,
}


@dataclass(frozen=True)
class Panel:
    title: str
    description: str
    kind: Kind
    draw: Callable[[int, Size], Picture | None]
    """None where the frame has nothing to show."""
    absent: str = ""
    """The note for such a frame."""

    @property
    def over_frame(self) -> bool:
        return self.kind in ("borders", "regions", "comparison")


@dataclass(frozen=True)
class StoredArray:
    name: str
    """Such as "saliency.score"."""
    description: str
    dims: tuple[str, ...]
    """The dimensions after `frame`."""
    dtype: np.dtype
    """As it is read, so scaled integers are floats."""
    read: Reader

    @property
    def kind(self) -> Kind | None:
        if self.name in REDUNDANT:
            return None
        if self.name == LABELS:
            return "borders"
        if self.dims == ("component", "y", "x"):
            return "flow"
        if self.dims not in [("y", "x"), ("superpixel",)]:
            return None
        if self.dtype.kind == "f":
            return "heat"
        return "regions" if self.dtype == np.uint8 else None


def frame_panel(read: Reader) -> Panel:
    return Panel("frame", "", "photograph", lambda t, size: drawing.photograph(read(t), size))


def stage_panels(arrays: Iterable[StoredArray]) -> list[Panel]:
    """A panel for each array that is a picture, or a value for each superpixel."""
    by_name = {array.name: array for array in arrays}
    labels = lru_cache(1)(lambda frame: by_name[LABELS].read(frame))

    def panel(array: StoredArray, kind: Kind) -> Panel:
        def draw(frame: int, size: Size) -> Picture:
            values = labels(frame) if array.name == LABELS else array.read(frame)
            return _PAINTERS[kind](values.take(labels(frame)) if values.ndim == 1 else values, size)

        return Panel(array.name, array.description, kind, draw)

    return [panel(array, kind) for array in by_name.values() if (kind := array.kind)]


def background_panel(read: Callable[[int], np.ndarray | None]) -> Panel:
    """`read` gives the empty scene behind a frame, if it has one."""

    def draw(frame: int, size: Size) -> Picture | None:
        image = read(frame)
        return None if image is None else drawing.photograph(image, size)

    return Panel("background.colour", "The empty scene", "photograph", draw, "none here")


def truth_panel(compare: Callable[[int], tuple[np.ndarray, np.ndarray, str] | None]) -> Panel:
    """`compare` gives a labelled frame's mask, its true mask and a note."""

    def draw(frame: int, size: Size) -> Picture | None:
        if (compared := compare(frame)) is None:
            return None
        mask, truth, note = compared
        return drawing.comparison(mask, truth, size, note)

    return Panel("mask against truth", "", "comparison", draw, "not labelled")
