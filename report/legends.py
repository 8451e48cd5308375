"""What the colours of a picture mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..exports.overlay import NO_OBJECT
from . import drawing
from .drawing import Colour, Scale

RAMP_STEPS = 32


@dataclass(frozen=True)
class Legend:
    keys: Mapping[str, Colour] = field(default_factory=dict)
    ramp: Sequence[Colour] = ()
    """Colours in even steps."""
    ticks: Sequence[str] = ()
    """The values along the ramp, evenly spaced from end to end."""
    remark: str = ""


COMPARISON = Legend({"found": drawing.FOUND, "missed": drawing.MISSED, "extra": drawing.EXTRA})
BORDERS = Legend({"border": drawing.BORDER})
NOT_ZERO = Legend({"not 0": drawing.MASK})
MASK = Legend({"mask": drawing.MASK})
OBJECTS = Legend({"mask with no id": NO_OBJECT})


def flow_legend(full: float) -> Legend:
    shifts = {"→": (1, 0), "↓": (0, 1), "←": (-1, 0), "↑": (0, -1), "moves with the scene": (0, 0)}
    keys = {name: drawing.shift_colour(*shift) for name, shift in shifts.items()}
    return Legend(keys, remark=f"full colour at {full:.0f} px")


def heat_legend(scale: Scale) -> Legend:
    low, high = scale
    ticks = [f"{value:.3g}".replace("-", "−") for value in (low, (low + high) / 2, high)]
    return Legend(ramp=drawing.heat_colours(scale, RAMP_STEPS), ticks=ticks)
