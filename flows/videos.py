"""The Prefect flow: one run for a command, and in it one task for each video and phase."""

from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from prefect import flow, get_run_logger, task
from prefect.artifacts import (
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.runtime import task_run
from prefect.states import Completed, Failed
from prefect.task_runners import ThreadPoolTaskRunner

from ..errors import MotionmaskError
from ..urls import storage_errors
from .assignments import Assignment, Roster
from .crew import DEADLY
from .orders import Order

PROGRESS_STEPS = 20

SUMMARY_ROWS = 500
"""Prefect limits an artifact's size. Failures come first."""


def run_flow(roster: Roster, command: str, parameters: Mapping[str, Any]) -> None:
    orders = roster.orders

    @flow(name=f"motionmask {command}", flow_run_name=lambda: _title(orders), persist_result=False)
    def run(request: dict[str, Any]) -> State:
        return process(roster)

    state = run(dict(parameters), return_state=True)
    if not all(order.finished for order in orders):
        state.result()  # The flow itself broke: this raises its error.


def process(roster: Roster) -> State:
    """The body of a flow."""
    with ThreadPoolTaskRunner(max_workers=roster.in_flight) as runner, roster.dismissing():
        _work_through(roster.assignments, runner)
        # A worker that crashes takes other videos' jobs with it. Alone, only the culprit fails.
        for assignment in roster.assignments:
            if not all(order.finished for order in assignment.orders):
                assignment.alone = True
                runner.submit(video, {"assignment": assignment}).wait()

    orders = roster.orders
    ranked = sorted(orders, key=lambda order: order.error is None)[:SUMMARY_ROWS]
    create_table_artifact([_row(order) for order in ranked], description="Summary")
    failed = sum(order.error is not None for order in orders)
    return Failed(message=f"{failed} of {len(orders)} failed.") if failed else Completed()


def _work_through(assignments: Sequence[Assignment], runner: ThreadPoolTaskRunner) -> None:
    progress: Any = create_progress_artifact(0, description="Videos finished")
    futures = deque(runner.submit(video, {"assignment": each}) for each in assignments)
    reported = 0
    while futures:
        futures.popleft().wait()
        step = PROGRESS_STEPS * (len(assignments) - len(futures)) // len(assignments)
        if step > reported:
            update_progress_artifact(progress, 100 * step / PROGRESS_STEPS)
            reported = step


@task(
    task_run_name=lambda: task_run.parameters["assignment"].name,
    cache_policy=NO_CACHE,
    persist_result=False,
)
def video(assignment: Assignment) -> State | None:
    for order in assignment.orders:
        if order.finished:
            continue
        try:
            with storage_errors():
                for title, action in assignment.phases(order):
                    phase(f"{title} {order.name}", action)
        except Exception as error:
            if not assignment.cluster.lost_workers_to(error):
                order.fail(error)
            elif assignment.alone:
                order.fail(MotionmaskError(DEADLY))
            else:
                return Failed(message="Its workers died. It will be tried again, alone.")
        order.finished = True
    errors = [order.error for order in assignment.orders if order.error]
    return Failed(message=errors[0]) if errors else None


@task(
    task_run_name=lambda: task_run.parameters["title"], cache_policy=NO_CACHE, persist_result=False
)
@storage_errors()
def phase(title: str, action: Callable[[], Counter[str]]) -> None:
    if computed := action():
        counts = ", ".join(f"{stage} {frames}" for stage, frames in computed.items())
        get_run_logger().info("Frames computed: %s", counts)


def _title(orders: Sequence[Order]) -> str:
    first, *others = dict.fromkeys(order.name for order in orders)
    return f"{first} and {len(others)} more" if others else first


def _row(order: Order) -> dict[str, Any]:
    # The UI renders cells as Markdown, and a name must stay text.
    def code(text: str) -> str:
        return f"`{text.replace('`', chr(39))}`"

    return {
        "video": code(order.name),
        "frames": order.tally.length,
        "CPU seconds": round(sum(order.tally.seconds.values()), 1),
        "outcome": code(order.error) if order.error else "done",
    }
