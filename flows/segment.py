"""The Prefect flow. It has a task for each video, and in that one for each phase."""

import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields
from functools import partial
from pathlib import PurePath
from typing import Any

import prefect
from distributed import KilledWorker
from httpx import HTTPError
from prefect.artifacts import (
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run, task_run
from prefect.states import Completed, Failed

from ..errors import MotionmaskError
from ..tasks import devices
from ..tasks.runs.request import Request
from ..tasks.runs.space import fit_into_store
from ..tasks.runs.summary import summarising
from ..tasks.runs.video import Phase, VideoRun
from ..tasks.runs.videos import due_phases, holding, longest_first, plan_runs
from . import watch
from .checks import Requirements, raise_if_unfit
from .cluster import Cluster, private_cluster
from .devices import with_workers_device
from .process import Kept

RETRIES = 2
PROGRESS_STEPS = 20
SUMMARY_ROWS = 500
"""Prefect limits an artifact's size. Failures come first."""


def _run_name() -> str:
    first, *others = flow_run.parameters["inputs"] or [""]
    return PurePath(first).stem + (f" and {len(others)} more" if others else "")


def _with_requests_parameters(function: Callable[..., State]) -> Callable[..., State]:
    """Prefect builds its form and checks values by the signature. None stands for the default."""
    kind = inspect.Parameter.KEYWORD_ONLY
    own = [p for p in inspect.signature(function).parameters.values() if p.kind != p.VAR_KEYWORD]
    options: Any = (each for each in fields(Request) if each.name not in ("inputs", "out"))
    shared = [
        inspect.Parameter(e.name, kind, default=e.default, annotation=e.type | None)
        for e in options
    ]
    function.__dict__["__signature__"] = inspect.Signature([*own, *shared])
    function.__annotations__ = {each.name: each.annotation for each in [*own, *shared]}
    return function


@prefect.flow(name="motionmask segment", flow_run_name=_run_name, persist_result=False)
@_with_requests_parameters
def segment(inputs: list[str], out: str | None = None, **options: Any) -> State:
    """Write one mask per frame. The parameters are the options of `motionmask segment`."""
    request = with_workers_device(Request.of(inputs, out=out, **options))
    runs = plan_runs(request)
    for run in runs:
        run.finished = not run.remaining_phases()
    watch.WATCHER.get(lambda _: None)(runs)  # By its module, as Prefect pickles this function.
    with holding(runs) as lease, summarising(runs):
        if waiting := [run for run in runs if not run.finished]:
            _run_on_cluster(request, waiting, lease)
    ranked = sorted(runs, key=lambda run: run.error is None)[:SUMMARY_ROWS]
    with suppress(HTTPError):  # The masks do not depend on the server.
        create_table_artifact([_summary_row(run) for run in ranked], description="Summary")
    if errors := [run.error_message for run in runs if run.error]:
        return Failed(message=f"{len(errors)} of {len(runs)} failed. {errors[0]}")
    return Completed()


def _run_on_cluster(request: Request, runs: Sequence[VideoRun], lease: str) -> None:
    plans = [run.pipeline for run in runs if run.pipeline]
    needs = Requirements(
        runs[0].store.location,
        lease if plans else None,
        frozenset(s for pipeline in plans for s in pipeline.settings.user_stages.values()),
        frozenset(each for pipeline in plans for each in pipeline.model_devices),
    )
    with ExitStack() as stack:
        address, kept = request.scheduler, None
        if not address:
            gpus = devices.gpus() if any(pipeline.wants_gpu for pipeline in plans) else []
            start = partial(private_cluster, request.workers, gpus)
            kept = stack.enter_context(Kept("dask", start, (request.workers, gpus)))
            address = kept.child
        fit_into_store(runs)  # Meanwhile, the workers start.
        cluster = stack.enter_context(Cluster(address, needs))
        cluster.check()
        _run_videos(longest_first(runs), cluster)
        if kept:  # Workers would hold on to models, to a user's code, or to a failed run's jobs.
            failed = any(run.error for run in runs)
            kept.is_reusable = not (failed or needs.stages or needs.model_devices)
            cluster.close_videos()


def _run_videos(videos: Sequence[list[VideoRun]], cluster: Cluster) -> None:
    """One video more than there are workers, so that none idles while a video changes phase."""
    progress: Any = create_progress_artifact(0, description="Videos finished")
    waiting, turns, reported = list(reversed(videos)), Turns(), 0
    running: dict[Future[Any], Any] = {}
    while waiting or running:
        while waiting and len(running) <= cluster.count():
            task: Any = video.submit(waiting.pop(), cluster, turns)
            running[task.wrapped_future] = task
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            raise_if_unfit(running.pop(future).result(raise_on_failure=False))
        step = PROGRESS_STEPS * (len(videos) - len(waiting) - len(running)) // len(videos)
        if step > reported:
            with suppress(HTTPError):
                update_progress_artifact(progress, 100 * step / PROGRESS_STEPS)
            reported = step


class Turns:
    """Lets phases run side by side, or one alone."""

    def __init__(self) -> None:
        self._entry, self._change, self._running = threading.Lock(), threading.Condition(), 0

    @contextmanager
    def take(self, *, alone: bool) -> Iterator[None]:
        with ExitStack() as entry:
            entry.enter_context(self._entry)
            with self._change:
                self._change.wait_for(lambda: not (alone and self._running))
                self._running += 1
            if not alone:
                entry.close()
            try:
                yield
            finally:
                with self._change:
                    self._running -= 1
                    self._change.notify_all()


@prefect.task(
    task_run_name=lambda: task_run.parameters["runs"][0].name,
    cache_policy=NO_CACHE,
    persist_result=False,
)
def video(runs: list[VideoRun], cluster: Cluster, turns: Turns) -> State | None:
    """The runs of one video, in turn. A video that fails stops no other."""
    for run in runs:
        try:
            for name in due_phases(run):
                phase(name, run, cluster, turns)
        except KilledWorker:
            run.fail(MotionmaskError("every worker that processed it died. Do they lack memory?"))
        except CancelledError:
            run.fail(
                MotionmaskError("the Dask cluster went away. Run the command again to resume.")
            )
        except Exception as error:
            raise_if_unfit(error)
            run.fail(error)
        run.finished = True
    errors = [run.error_message for run in runs if run.error]
    return Failed(message=errors[0]) if errors else None


@prefect.task(
    task_run_name=lambda: f"{task_run.parameters['name']} {task_run.parameters['run'].name}",
    retries=RETRIES,
    retry_condition_fn=lambda task, task_run, state: isinstance(state.data, KilledWorker),
    cache_policy=NO_CACHE,
    persist_result=False,
)
def phase(name: Phase, run: VideoRun, cluster: Cluster, turns: Turns) -> None:
    # A worker that crashes takes other videos' jobs with it. Alone, only the culprit fails again.
    with turns.take(alone=task_run.run_count > 1):
        computed = run.run_phase(name, cluster)
    if computed:
        counts = ", ".join(f"{stage} {frames}" for stage, frames in computed.items())
        prefect.get_run_logger().info("Frames computed: %s", counts)


def _summary_row(run: VideoRun) -> dict[str, Any]:
    # The UI renders cells as Markdown, and a name must stay text.
    def code(text: str) -> str:
        return f"`{text.replace('`', chr(39))}`"

    return {
        "video": code(run.name),
        "frames": run.tally.length,
        "CPU seconds": round(sum(run.tally.seconds.values()), 1),
        "outcome": code(run.error_message) if run.error_message else "done",
    }
