"""What a run's exports come from, and the one rule for what they may replace.

A run may not leave a delivered file with other footage, fewer frames or fewer corrections, nor
leave frames of other settings beside its own. `--replace` lets it take such files' place.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from math import lcm
from typing import NamedTuple

from ...media.sources import OPEN_END
from .manifest import Provenance
from .upgrade import History

_MOST_CORRECTIONS_NAMED = 3


class Loss(NamedTuple):
    difference: str
    """It continues a sentence that begins with the delivered file."""
    remedy: str = ""
    """How to run without the loss, if there is a way."""
    corrections: tuple[str, ...] = ()
    """Those that would be undone, if that is all."""
    is_footage: bool = False


@dataclass(frozen=True)
class Origin:
    video: str = ""
    """The key of the source's content."""
    location: str = ""
    """Its path or URL, with links followed."""
    settings: str = ""
    """The key of that and of all stages with their settings, whichever frames are taken."""
    corrections: tuple[str, ...] = ()
    """The `label` of each, masks too."""
    frames: range = range(OPEN_END)
    """Those that were asked for."""
    replace: bool = False
    """Whether the user has accepted any loss."""
    history: History = field(default=History(), compare=False)
    grown_from: Collection[str] = ()
    """The keys that a joined recording had with fewer files."""

    def has_footage(self, made: Provenance) -> bool:
        return made.video == self.video or made.video in self.grown_from

    def covers(self, made: Provenance) -> bool:
        return _count_shared(made.frames, self.frames) == len(made.frames)

    def loss(self, made: Provenance) -> Loss | None:
        """Why the files can neither stay beside this run's nor be written again from it."""
        if not self.has_footage(made):
            other = made.location or "other footage"
            cause = f"{other}, and {self.location} is another video of that name"
            if made.location == self.location:
                cause = f"other footage: {self.location} has changed since"
            return Loss(f"was made from {cause}", is_footage=True)
        if not self.covers(made):
            return self._loss_of_frames(made)
        own = {*self.corrections, self.history.corrections_label}
        if lacking := tuple(each for each in made.corrections if each not in own):
            named = "; ".join(lacking[:_MOST_CORRECTIONS_NAMED])
            if (more := len(lacking) - _MOST_CORRECTIONS_NAMED) > 0:
                named += f"; and {more} more"
            return Loss(
                f"has corrections that this run lacks ({named})", "Give them again", lacking
            )
        return None

    def _loss_of_frames(self, made: Provenance) -> Loss | None:
        theirs, ours = made.frames, self.frames
        has = f"has frames {_span(theirs)}" + f" with --step {theirs.step}" * (theirs.step > 1)
        both = range(min(theirs.start, ours.start), max(theirs.stop, ours.stop))
        changes = [f"--frames {_span(both)}"] * (both != range(ours.start, ours.stop))
        if ours.step > 1 and _count_shared(theirs, both[:: ours.step]) < len(theirs):
            changes.append("no --step")
        remedy = f"Take them all with {' and '.join(changes)}"
        if shared := _count_shared(theirs, ours):
            return Loss(f"{has}, and this run takes only {shared} of those", remedy)
        if made.settings and made.settings != self.settings:
            return Loss(f"{has}, made with other settings", remedy)
        return None


def _count_shared(a: range, b: range) -> int:
    within = a[max(0, -((a.start - b.start) // a.step)) :]
    first = next((frame for frame in within[: b.step] if frame in b), None)
    return 0 if first is None else len(range(first, min(a.stop, b.stop), lcm(a.step, b.step)))


def _span(frames: range) -> str:
    return f"{frames.start}:{frames.stop if frames.stop < OPEN_END else ''}"
