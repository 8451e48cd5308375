"""The two ways to run: the flow where a stage must be computed, and else this process."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ..media.search import expand_lists, printable
from ..tasks.model_settings import unsettled_devices
from ..tasks.runs.request import Request
from ..tasks.runs.video import COMPUTING, VideoRun
from ..tasks.runs.videos import holding, run_inline
from ..urls import storage_errors
from . import server

MOST_INPUTS = 1000
"""More go into a list file, since Prefect limits the size of a flow's parameters.

So do names that are not UTF-8, which JSON cannot hold.
"""

WATCHER: ContextVar[Callable[[list[VideoRun]], None]] = ContextVar("watcher")
"""The flow shows its runs here to a caller in the same process, for progress and the outcome."""


def with_workers_device(request: Request) -> Request:
    """Settle a model's device by the user's cluster. It is in the keys, so this precedes a plan."""
    if not request.scheduler or (request.benchmark and request.benchmark.predictions):
        return request
    if not (unsettled := unsettled_devices(request.load_settings().sections)):
        return request
    from .checks import Requirements
    from .cluster import Cluster

    with Cluster(
        request.scheduler, Requirements(Path(), None, frozenset(), frozenset())
    ) as cluster:
        cluster.check()
        device = "cuda" if cluster.has_gpu() else "cpu"
    return replace(
        request, settings={**(request.settings or {}), **dict.fromkeys(unsettled, device)}
    )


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
    with holding(runs):
        for run in runs:
            if remaining[run]:
                run_inline(run)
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
        _with_few_inputs(request) as short,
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
