"""A review's runs: those of `segment`, planned for some corrections and run in this process."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from ..configs.corrections import as_entry, beside
from ..errors import UsageError
from ..tasks.runs.request import Request
from ..tasks.runs.space import fit_into_store
from ..tasks.runs.summary import summarising
from ..tasks.runs.video import VideoRun
from ..tasks.runs.videos import plan_runs, run_inline
from ..tasks.scheduling.jobs import Work
from ..tasks.scheduling.tally import Tally
from .history import Corrections


class Superseded(Exception):
    """Ends a run whose result nobody waits for any more. What it has finished stays stored."""


@dataclass
class _StoppingTally(Tally):
    is_wanted: Callable[[], bool] = lambda: True

    def add(self, done: list[Work]) -> None:
        super().add(done)
        if not self.is_wanted():
            raise Superseded


def plan(request: Request) -> VideoRun:
    """Raises whatever `segment` would refuse before any work."""
    run, *others = plan_runs(request)
    if others:
        raise UsageError("Further videos have come into the inputs. Start the review again.")
    if run.error:
        raise run.error
    return run


def with_corrections(request: Request, corrections: Corrections, file: Path) -> Request:
    """As if `file` held them, which it may not yet or no longer."""
    return replace(request, corrections=list(map(as_entry, beside(file, corrections))))


def carry_out(run: VideoRun, is_wanted: Callable[[], bool] = lambda: True) -> None:
    """It keeps to the store's limit, and raises the run's error, or `Superseded`."""
    run.tally, run.error = _StoppingTally(is_wanted=is_wanted), None
    if run.is_computing():
        fit_into_store([run])
    with summarising([run]) if run.exports else nullcontext():
        run_inline(run)
    if run.error:
        raise run.error


def progress(run: VideoRun) -> float:
    """The share that is done of the frames that it has to compute, over all stages."""
    tally, computed = run.tally, run.tally.computed.copy()
    # Intermediates that have been dropped again still count as done.
    done = (max(count, computed[name]) for name, count in dict(tally.stored).items())
    left = sum(max(0, tally.length - count) for count in done)
    return computed.total() / max(1, computed.total() + left)
