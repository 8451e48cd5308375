"""The two ways to run: the flow where a stage must be computed, and else this process."""

import json
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ..configs.corrections import beside, save_corrections
from ..media.search import expand_lists, printable
from ..tasks.runs.request import Request
from ..tasks.runs.summary import summarising
from ..tasks.runs.video import COMPUTING, VideoRun
from ..tasks.runs.videos import holding, run_inline
from ..urls import storage_errors
from . import server
from .watch import WATCHER

MOST_BYTES = 100_000
"""Of corrections among the flow's parameters. More go into a file."""
MOST_INPUTS = 1000
"""More go into a list file, since Prefect limits the size of a flow's parameters.

So do names that are not UTF-8, which JSON cannot hold.
"""


@storage_errors()
def launch(
    request: Request,
    runs: list[VideoRun],
    watch: Callable[[list[VideoRun]], None] = lambda _: None,
) -> list[VideoRun]:
    """Carry out a request, of which `runs` is the plan. `watch` is shown the runs that are made."""
    remaining = {run: run.remaining_phases() for run in runs}
    if any(phase in COMPUTING for phases in remaining.values() for phase in phases):
        try:
            return _run_flow(request, watch, keeps_history=True)
        except server.ServerFailed as failure:  # Other commands share the history's database.
            message = f"{failure} The run goes on, but `motionmask ui` will not show it."
            logging.getLogger("motionmask").warning(message)
        return _run_flow(request, watch, keeps_history=False)
    watch(runs)
    with holding(runs), summarising(runs):
        for run in runs:
            if remaining[run]:
                run_inline(run)
            run.finished = True
    return runs


def _run_flow(
    request: Request, watch: Callable[[list[VideoRun]], None], *, keeps_history: bool
) -> list[VideoRun]:
    from .dask_config import dask_defaults

    runs: list[VideoRun] = []

    def is_finished() -> bool:
        return bool(runs) and all(run.finished for run in runs)

    with (
        server.connect(is_finished, keeps_history=keeps_history),
        nullcontext() if request.scheduler else dask_defaults(),
        _with_few_inputs(request) as listed,
        _with_few_corrections(listed) as short,
    ):
        from .segment import segment

        WATCHER.set(lambda planned: runs.extend(planned) or watch(planned))
        state = segment(**asdict(short), return_state=True)
        if not is_finished():
            state.result()  # The flow itself broke: this raises its error.
    return runs


@contextmanager
def _with_few_inputs(request: Request) -> Iterator[Request]:
    if len(request.inputs) <= MOST_INPUTS and all(
        printable(each) == each for each in request.inputs
    ):
        yield request
        return
    locations = expand_lists(request.inputs)
    lines = (f'"{each.absolute() if isinstance(each, Path) else each}"' for each in locations)
    with TemporaryDirectory(prefix="motionmask-") as folder:
        file = Path(folder, f"{len(locations)} inputs.txt")
        file.write_bytes(os.fsencode("\n".join(lines)))
        yield replace(request, inputs=[str(file)])


@contextmanager
def _with_few_corrections(request: Request) -> Iterator[Request]:
    marks = dict.fromkeys(("points", "boxes", "nots"))
    if len(json.dumps([request.corrections, *(getattr(request, n) for n in marks)])) <= MOST_BYTES:
        yield request
        return
    with TemporaryDirectory(prefix="motionmask-") as folder:
        file = Path(folder, "corrections.json")
        save_corrections(file, beside(Path.cwd() / file.name, request.read_corrections()))
        yield replace(request, corrections=[str(file)], **marks)
