"""Fulfilling orders: plan first, and start Prefect and Dask only if there is work for them."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from .crew import THIS_PROCESS, Crew, connect, private_cluster
from .orchestrator import orchestrator
from .orders import Order, Site

LIGHT_WORK_FRAMES = 1000
"""Exporting or scoring this many frames takes no longer than starting the servers does."""


def fulfil(
    orders: Sequence[Order], site: Site, command: str, parameters: Mapping[str, Any]
) -> None:
    """Run one flow, which shows `parameters` in Prefect. A video that fails stops no other."""
    waiting = {}
    for order in orders:
        if phase := order.next_phase():
            waiting[order] = phase
        else:
            order.finished = True
    nothing_to_compute = set(waiting.values()) <= {"export", "score"}
    frames = sum(order.tally.length for order in waiting)
    if nothing_to_compute and frames <= LIGHT_WORK_FRAMES:
        for order in waiting:
            _fulfil_here(order)
        return

    with ExitStack() as stack:
        # Both servers start side by side.
        cluster = None if site.scheduler else stack.enter_context(private_cluster(site.workers))
        stack.enter_context(orchestrator())
        client = stack.enter_context(connect(cluster.address() if cluster else str(site.scheduler)))
        crew = Crew(client.get_executor(pure=False), sum(client.nthreads().values()))

        from .videos import run_flow

        run_flow(list(waiting), crew, command, parameters)


def _fulfil_here(order: Order) -> None:
    try:
        for _, action in order.phases(THIS_PROCESS):
            action()
    except Exception as error:
        order.fail(error)
    order.finished = True
