"""What `segment` does and says."""

import json
import traceback
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from rich.filesize import decimal
from rich.table import Table

from ..errors import InputError
from ..exports.summary import FILE
from ..flows.launch import launch
from ..media.search import describe_left_out
from ..store.result import CorruptChunk
from ..store.store import Store
from ..tasks.runs.explain import explain
from ..tasks.runs.notes import notes_on
from ..tasks.runs.request import Request
from ..tasks.runs.video import VideoRun
from ..urls import locate
from .console import StageBars, complain, messages, results


def carry_out(request: Request, planned: list[VideoRun]) -> list[VideoRun]:
    """Launch a request under progress bars, and name each video that fails."""
    refusals = [run.error_message for run in planned if run.error]
    for message in refusals:
        complain(message)
    with StageBars() as bars:
        runs = launch(request, planned, bars.follow)
    failures = [run for run in runs if run.error and run.error_message not in refusals]
    # A bug is likely the same in all videos, so one traceback will do.
    if bug := next((run.error for run in failures if not isinstance(run.error, InputError)), None):
        messages.print("".join(traceback.format_exception(bug)), end="")
    for run in failures:
        complain(run.error_message)
    return runs


def succeeded(runs: Sequence[VideoRun]) -> bool:
    return not any(run.error for run in runs)


def summarise(runs: Sequence[VideoRun], *, as_json: bool) -> None:
    done = [run for run in runs if not run.error]
    for run in done:
        _describe_video(run)
    name_left_out(runs)
    if len(done) < len(runs) > 1:
        failed = len(runs) - len(done)
        messages.print(
            f"{failed} of {len(runs)} videos failed. Run the command again to retry only those."
        )
    if done and (exports := done[0].exports):
        out = locate(done[0].request.out or exports.out)
        for kind in dict.fromkeys(kind.partition(":")[0] for kind in exports.options.kinds):
            messages.print(f"{kind.capitalize()}: {out / kind}")
        if len(runs) > 1:
            messages.print(f"Summary: {out / FILE}")
        describe_store(done[0].store, hurried=not any(run.tally.computed for run in runs))
    if as_json:
        print(json.dumps({"videos": [run.as_json() for run in runs], "left_out": runs[0].left_out}))


def describe_store(store: Store, *, hurried: bool = False) -> None:
    """Counting a large store must not take longer than a command that computed nothing."""
    size, exact = store.size(patience=0.5 if hurried else 2)
    messages.print(f"Store: {store.location} ({'' if exact else 'over '}{decimal(size)})")


def forecast(runs: Sequence[VideoRun], *, as_json: bool) -> None:
    """Say what a run would compute, and why."""
    videos = []
    for run in runs:
        if run.error or not run.pipeline:
            complain(run.error_message)
            videos.append(run.as_json())
            continue
        if run.saved:
            messages.print(f"{run.name}: {run.saved}")
        run.tally.look(run.pipeline, run.store)
        video: dict[str, Any] = run.as_json() | {"status": "planned"}
        table = Table("stage", "stored", "to compute", "why", title=run.name, box=None)
        for stage in explain(run.pipeline, run.store):
            video["stages"][stage.stage] |= {"missing": stage.missing, "reason": stage.reason}
            missing = "all" if stage.missing is None else str(stage.missing)
            table.add_row(stage.stage, str(stage.cached), missing, stage.reason)
        videos.append(video)
        (messages if as_json else results).print(table, soft_wrap=False)
    name_left_out(runs)
    if as_json:
        print(json.dumps({"videos": videos, "left_out": runs[0].left_out}))


def name_left_out(runs: Sequence[VideoRun]) -> None:
    if runs[0].left_out:
        messages.print(describe_left_out(runs[0].left_out), style="yellow")


def _describe_video(run: VideoRun) -> None:
    assert run.pipeline
    computed = ", ".join(name for name in run.tally.stored if run.tally.computed[name])
    work = f"computed {computed}" if computed else "all stored already"
    masked = f", {run.summary.masked:.1%} masked" if run.summary else ""
    messages.print(f"{run.name}: {run.tally.length} frames{masked}; {work}.")
    for note in run.delivery_notes():
        messages.print(f"{run.name}: {note}")
    with suppress(CorruptChunk):
        for note in notes_on(run.pipeline, run.store, run.request.export_options()):
            messages.print(f"{run.name}: {note}", style="yellow")
