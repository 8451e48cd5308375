"""What tells one run's exports from those of other videos, frames and settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf

from ..kind import Export
from ..segmentation import Segmentation
from .manifest import Provenance


@dataclass(frozen=True)
class Origin:
    video: str = ""
    """The key of the source's content."""
    location: str = ""
    """Its path or URL, with links followed."""
    settings: str = ""
    """The key of that and of all stages with their settings, whichever frames are taken."""
    given: str = ""
    """The key of the user's masks."""
    start: int = 0
    stop: int | None = None
    """The frames that were asked for."""
    stored_stamps: tuple[str, ...] = ()
    """The video's results in the store, one of which an earlier release may have exported."""
    step: int = 1
    all_stamps: Callable[[], Sequence[str]] = field(default=tuple, compare=False)
    """Lists those of every video in the store, which takes a request for each."""

    def covers(self, made: Provenance) -> bool:
        within = self.start <= made.start and made.stop <= (self.stop or inf)
        return within and not self._alternates_with(made)

    def overlaps(self, made: Provenance) -> bool:
        meets = self.start < made.stop and made.start < (self.stop or inf)
        return meets and not self._alternates_with(made)

    def agrees_with(self, made: Provenance) -> bool:
        """Whether those files can stay beside this run's. A mask steers only its own range."""
        if not made.settings:  # Not recorded.
            return True
        same_masks = made.given == self.given or not self.overlaps(made)
        return made.settings == self.settings and same_masks

    def provenance(self, export: Export, segmentation: Segmentation) -> Provenance:
        frames, stamp, options = segmentation.frames, segmentation.stamp, export.recorded_options()
        keys = stamp, self.settings, self.given
        return Provenance(frames[0], frames[-1] + 1, *keys, options, export.id_offset)

    def _alternates_with(self, made: Provenance) -> bool:
        """Whether the same step took those frames from between this run's."""
        return made.settings == self.settings and (made.start - self.start) % self.step != 0


WHOLE_VIDEO = Origin()
