"""Which stored arrays can be looked at, and how. Their dimensions and type decide."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Literal

import numpy as np

from ..measures.classes import ObjectClasses
from . import drawing, legends
from .drawing import Picture, Size
from .guides import GUIDES, UNIT
from .legends import Legend

Reader = Callable[[int], np.ndarray]
"""From a frame's index in the source to its entry of an array."""
Kind = Literal["flow", "heat", "borders", "regions", "objects"]
Painter = Callable[[np.ndarray, Size], Picture]

LABELS, MASK, IDS = "superpixels.labels", "masks.mask", "objects.id"
LEFT_OUT = {
    "tracks.number",
    "infill.number",
    "touch_up.number",
    "flow.backward",
    "links.openness",
    "looks.on_border",
}
"""These would only repeat another panel, or look the same in every video."""


@dataclass(frozen=True)
class Panel:
    title: str
    expected: str
    """What it looks like when all is well."""
    draw: Callable[[int, Size], Picture | None]
    """None where the frame has nothing to show."""
    legend: Legend = field(default_factory=Legend)
    over_frame: bool = False
    absent: str = ""
    """The note for a frame with nothing to show."""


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
    idle: frozenset[int] = frozenset()
    """The frames for which it was not computed."""

    @property
    def kind(self) -> Kind | None:
        if self.name in LEFT_OUT:
            return None
        if self.name == LABELS:
            return "borders"
        if self.name == IDS:
            return "objects"
        if self.dims == ("component", "y", "x"):
            return "flow"
        if self.dims not in [("y", "x"), ("map_y", "map_x"), ("superpixel",)]:
            return None
        if self.dtype.kind == "f":
            return "heat"
        return "regions" if self.dtype == np.uint8 else None


def frame_panel(read: Reader) -> Panel:
    expected = "Should be upright, with no black bars. The stages see only this."
    return Panel("frame", expected, lambda t, size: drawing.photograph(read(t), size))


def stage_panels(
    arrays: Iterable[StoredArray], sample: Sequence[int], classes: ObjectClasses | None = None
) -> list[Panel]:
    """A panel for each array that is a picture, or a value for each superpixel.

    Each has one scale for all frames. Where that is not known, the frames of `sample` set it.
    """
    by_name = {array.name: array for array in arrays}
    labels = lru_cache(1)(lambda frame: by_name[LABELS].read(frame))

    def panel(array: StoredArray, kind: Kind) -> Panel:
        if kind == "objects":
            return objects_panel(array.read, by_name[MASK].read, classes)
        paint, legend = _painter(array, kind, [t for t in sample if t not in array.idle])
        needed = [array, by_name[LABELS]] if array.dims == ("superpixel",) else [array]

        def draw(frame: int, size: Size) -> Picture | None:
            if any(frame in each.idle for each in needed):
                return None
            values = labels(frame) if array.name == LABELS else array.read(frame)
            return paint(values.take(labels(frame)) if values.ndim == 1 else values, size)

        expected = GUIDES[array.name].expected if array.name in GUIDES else array.description
        return Panel(array.name, expected, draw, legend, kind in ("borders", "regions"), "idle")

    return [panel(array, kind) for array in by_name.values() if (kind := array.kind)]


def objects_panel(ids: Reader, mask: Reader, classes: ObjectClasses | None) -> Panel:
    def draw(frame: int, size: Size) -> Picture:
        return drawing.objects(ids(frame), mask(frame), size, classes)

    return Panel(IDS, GUIDES[IDS].expected, draw, legends.OBJECTS, over_frame=True)


def _painter(array: StoredArray, kind: Kind, sample: Sequence[int]) -> tuple[Painter, Legend]:
    match kind:
        case "flow":
            full = drawing.full_speed(map(array.read, sample))
            return partial(drawing.flow_colours, full=full), legends.flow_legend(full)
        case "heat":
            if array.name in GUIDES:
                scale = GUIDES[array.name].scale
            elif array.name.endswith(".score"):
                scale = UNIT
            else:
                scale = drawing.heat_scale(map(array.read, sample))
            return partial(drawing.heat, scale=scale), legends.heat_legend(scale)
        case "borders":
            return drawing.borders, legends.BORDERS
        case _:
            return drawing.regions, legends.MASK if array.name == MASK else legends.NOT_ZERO


def background_panel(read: Callable[[int], np.ndarray | None]) -> Panel:
    """`read` gives the empty scene behind a frame, if it has one."""

    def draw(frame: int, size: Size) -> Picture | None:
        image = read(frame)
        return None if image is None else drawing.photograph(image, size)

    expected = "Should be the empty scene, with no trace of what passes."
    return Panel("background.colour", expected, draw, absent="none here")


def truth_panel(compare: Callable[[int], tuple[np.ndarray, np.ndarray, str] | None]) -> Panel:
    """`compare` gives a labelled frame's mask, its true mask and a note."""

    def draw(frame: int, size: Size) -> Picture | None:
        if (compared := compare(frame)) is None:
            return None
        mask, truth, note = compared
        return drawing.comparison(mask, truth, size, note)

    expected = "Should be green, with at most a thin rim of blue or red."
    return Panel("mask against truth", expected, draw, legends.COMPARISON, True, "not labelled")
