"""The Prefect flow: one run for a command, and in it one task for each video and phase."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from prefect import flow, get_run_logger, task
from prefect.artifacts import (
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.cache_policies import NO_CACHE
from prefect.runtime import task_run
from prefect.states import Completed, Failed, State
from prefect.task_runners import ThreadPoolTaskRunner

from .crew import Crew
from .orders import Order


def run_flow(
    orders: Sequence[Order], crew: Crew, command: str, parameters: Mapping[str, Any]
) -> None:
    @flow(
        name=f"motionmask {command}",
        flow_run_name=lambda: _title(orders),
        # One video more than workers, so that none idles while a video is between two phases.
        task_runner=ThreadPoolTaskRunner(max_workers=crew.workers + 1),  # pyright: ignore
        persist_result=False,
    )
    def run(request: dict[str, Any]) -> State:
        return process(orders, crew)

    state = run(dict(parameters), return_state=True)
    if not all(order.finished for order in orders):
        state.result()  # The flow itself broke: this raises its error.


def process(orders: Sequence[Order], crew: Crew) -> State:
    """The body of a flow."""
    # Orders for the same footage take turns, so that the stages they share are computed once.
    queues: dict[str, list[Order]] = defaultdict(list)
    for order in orders:
        queues[order.recipe.footage.key if order.recipe else order.name].append(order)

    progress: Any = create_progress_artifact(0, description="Videos finished")
    try:
        futures = [video.submit(queue[0].name, queue, crew) for queue in queues.values()]
        for count, future in enumerate(futures, 1):
            future.wait()
            if count * 20 // len(futures) > (count - 1) * 20 // len(futures):
                update_progress_artifact(progress, 100 * count / len(futures))
    except BaseException:
        # On Ctrl-C, Prefect waits for its threads, which would wait for their jobs.
        crew.executor.shutdown(wait=False)
        raise

    create_table_artifact([_row(order) for order in orders], description="Summary")
    failed = sum(order.error is not None for order in orders)
    return Failed(message=f"{failed} of {len(orders)} failed.") if failed else Completed()


@task(
    task_run_name=lambda: task_run.parameters["name"], cache_policy=NO_CACHE, persist_result=False
)
def video(name: str, queue: list[Order], crew: Crew) -> State | None:
    for order in queue:
        try:
            for title, action in order.phases(crew):
                phase(f"{title} {name}", order, action)
        except Exception as error:
            order.fail(error)
        order.finished = True
    errors = [order.error for order in queue if order.error]
    return Failed(message=errors[0]) if errors else None


@task(
    task_run_name=lambda: task_run.parameters["title"], cache_policy=NO_CACHE, persist_result=False
)
def phase(title: str, order: Order, action: Callable[[], object]) -> None:
    before = order.tally.computed.copy()
    action()
    for stage, frames in (order.tally.computed - before).items():
        get_run_logger().info("%s: computed %d frames", stage, frames)


def _title(orders: Sequence[Order]) -> str:
    first, *others = dict.fromkeys(order.name for order in orders)
    return f"{first} and {len(others)} more" if others else first


def _row(order: Order) -> dict[str, Any]:
    return {
        "video": order.name,
        "frames": order.tally.length,
        "CPU seconds": round(sum(order.tally.seconds.values()), 1),
        "outcome": order.error or "done",
    }
