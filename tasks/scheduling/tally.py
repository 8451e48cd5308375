"""What progress bars and summaries show of one video's run."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ...store.store import Store
from ..pipeline.steps import Pipeline
from .jobs import Work
from .progress import Progress


@dataclass
class Tally:
    """One video's frames by stage: how many are stored, and what this run did towards that."""

    length: int = 0
    stored: dict[str, int] = field(default_factory=dict)
    """With the idle frames that need not be."""
    skipped: dict[str, int] = field(default_factory=dict)
    """Those idle frames."""
    computed: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def look(self, pipeline: Pipeline, store: Store) -> Progress:
        """List the markers, and bring the counts in line with them."""
        self.update(progress := Progress.look(pipeline, store))
        return progress

    def update(self, progress: Progress) -> None:
        self.length = progress.timeline.length
        self.stored = {name: progress.frames_done(name) for name in progress.stored}
        self.skipped = {n: done - progress.frames_stored(n) for n, done in self.stored.items()}

    def add(self, done: list[Work]) -> None:
        for work in done:
            self.seconds[work.stage] += work.seconds
            if work.frames:
                self.computed[work.stage] += work.frames
                self.stored[work.stage] = self.stored.get(work.stage, 0) + work.frames
