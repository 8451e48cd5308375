"""Messages and progress bars, on standard error."""

import logging
import re
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn
from rich.text import Text

if TYPE_CHECKING:
    from ..tasks.runs.video import VideoRun

VIDEOS = "videos done"
LINE_SECONDS = 30
"""Between lines of progress, where there is no terminal to draw bars on."""


class _PlainConsole(Console):
    """A file name must not steer the terminal, so control characters are shown as in a URL."""

    def render_str(self, text: str, **options: Any) -> Text:
        shown = re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda c: f"%{ord(c[0]):02X}", text)
        return super().render_str(shown, **options)


# File names are text: "[red].mp4" is no markup, and a long path must stay on one line.
messages = _PlainConsole(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
results = _PlainConsole(markup=False, highlight=False, emoji=False)


def complain(error: object) -> None:
    messages.print(f"Error: {error}", style="red")


class Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        messages.print(record.getMessage(), style="yellow")


class StageBars(Progress):
    """A bar for each stage, over all videos. It reads the runs' tallies at each refresh."""

    def __init__(self) -> None:
        self._runs: Sequence[VideoRun] = ()
        self._bars: dict[str, TaskID] = {}
        super().__init__(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            console=messages,
            transient=True,
            refresh_per_second=4,
            disable=not messages.is_terminal,
        )
        self._starting = self.add_task("starting", total=None)
        self._stopped = threading.Event()

    def start(self) -> None:
        super().start()
        if not messages.is_terminal:
            threading.Thread(target=self._print_lines, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        super().stop()

    def follow(self, runs: Sequence["VideoRun"]) -> None:
        self._runs = runs
        self.remove_task(self._starting)
        stages = (name for run in runs if run.pipeline for name in run.pipeline.steps)
        for name in [*dict.fromkeys(stages), VIDEOS]:
            self._bars[name] = self.add_task(name, total=None)

    def get_renderables(self) -> Iterable[RenderableType]:
        self._count()
        return super().get_renderables()

    def _print_lines(self) -> None:
        while not self._stopped.wait(LINE_SECONDS):
            self._count()
            counts = (
                f"{bar.description} {bar.completed:.0f}/{bar.total or '?'}" for bar in self.tasks
            )
            messages.print(f"Progress: {', '.join(counts) if self._bars else 'starting'}")

    def _count(self) -> None:
        stored = Counter({VIDEOS: sum(run.finished for run in self._runs)})
        for run in self._runs:
            # Dropped intermediates still count as done, and frames decoded again count once.
            done = Counter(dict(run.tally.stored)) | run.tally.computed.copy()
            stored.update({name: min(n, run.tally.length or n) for name, n in done.items()})
        frames = sum(run.tally.length for run in self._runs)
        for name, bar in list(self._bars.items()):
            total = len(self._runs) if name == VIDEOS else frames or None
            self.update(bar, completed=stored[name], total=total)
