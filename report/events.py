"""A video's events as a page lists them."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..exports.overlay import object_colour
from ..measures.classes import ObjectClasses, label_of
from ..measures.events import Event
from .drawing import Colour

MOST_IDS = 6


@dataclass(frozen=True)
class ListedEvent:
    event: Event
    frame: int
    """The one that stands for it."""
    classes: ObjectClasses

    @classmethod
    def of(
        cls, event: Event, frames: range, areas: Mapping[int, float], classes: ObjectClasses
    ) -> "ListedEvent":
        """It is shown where its mask is largest. At its ends, objects are half out of view."""
        within = range(event.first_frame, event.last_frame + 1, frames.step)
        return cls(event, max(within, key=areas.__getitem__), classes)

    @property
    def time(self) -> str:
        return f"{clock(self.event.start)} to {clock(self.event.end)}"

    @property
    def colours(self) -> dict[str, Colour]:
        """Those of its first few objects, by id and class."""
        ids = sorted(self.event.ids)[:MOST_IDS]
        return {label_of(each, self.classes.get(each)): object_colour(each) for each in ids}


def clock(seconds: float) -> str:
    """As a player shows it: 0:03.24, or 1:02:03.24."""
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{hundredths / 100:05.2f}"
