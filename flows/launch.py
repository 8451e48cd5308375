"""Fulfilling orders: plan first, and start Prefect and Dask only if there is work for them."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from rich.filesize import decimal

from ..store.leases import lease
from ..tasks import models
from ..tasks.space import free_space, space_needed
from ..urls import storage_errors
from ..vision import common
from .assignments import Roster
from .crew import Crew, connect, private_cluster
from .helper import Helper, HelperCrew
from .orchestrator import orchestrator
from .orders import Order, Site
from .preflight import check_cluster, check_model_workers, survey_reach
from .workload import is_light, only_chores

HOME_WORKERS = 2
"""Processes on this machine that decode and export for a cluster that cannot see the files."""


def fulfil(
    orders: Sequence[Order], site: Site, command: str, parameters: Mapping[str, Any]
) -> None:
    """Run one flow, which shows `parameters` in Prefect. A video that fails stops no other."""
    with engagement(orders, site) as muster:
        if not muster:
            return
        with orchestrator() as connected, (roster := muster()).head_start(), connected():
            from .videos import run_flow

            run_flow(roster, command, parameters)


@contextmanager
def engagement(orders: Sequence[Order], site: Site) -> Iterator[Callable[[], Roster] | None]:
    """Hold the orders' videos in the store, do chores here, and start workers for the rest.

    If orders are left, it yields a function that waits for the workers. Private ones start at once,
    so that the caller can start Prefect meanwhile.
    """
    store = site.store
    recipes = [order.recipe for order in orders if order.recipe]
    with storage_errors(), ExitStack() as stack:
        keys = [recipe.footage.key for recipe in recipes]
        lease_path = stack.enter_context(lease(store, keys)) if keys else None
        next_phases = _sort_out(orders)
        waiting = list(next_phases)
        if only_chores(next_phases):
            _do_here(waiting)
            yield None
            return
        uses_model = any(order.recipe and order.recipe.wants_gpu for order in waiting)
        gpus = models.gpus() if uses_model else []
        cluster = site.scheduler or stack.enter_context(
            Helper() if is_light(next_phases) else private_cluster(site.workers, gpus)
        )
        common.opencv.require_contrib_opencv()
        _warn_of_space(waiting, site)

        def muster() -> Roster:
            if isinstance(cluster, Helper):
                return Roster(waiting, HelperCrew(cluster), HelperCrew(cluster))
            crew = home = stack.enter_context(connect(cluster))
            if site.scheduler:
                check_cluster(crew.client, store, lease_path)
                if uses_model:
                    check_model_workers(crew, waiting)
                survey_reach(crew.client, waiting)
                if any(order.decodes_at_home or order.exports_at_home for order in waiting):
                    home_cluster = stack.enter_context(private_cluster(HOME_WORKERS))
                    home = stack.enter_context(connect(home_cluster))
            return Roster(waiting, crew, home)

        yield muster


def _sort_out(orders: Sequence[Order]) -> dict[Order, str]:
    """The orders that are not finished, each with its next phase."""
    waiting = {}
    for order in orders:
        if phase := order.next_phase():
            waiting[order] = phase
        order.finished = not phase
        if order.recipe and order.tally.length:
            order.store.result(order.recipe.ids[order.recipe.stage_names[-1]]).mark_used()
    return waiting


def _do_here(orders: Sequence[Order]) -> None:
    for order in orders:
        try:
            with storage_errors():
                for _, action in order.phases(Crew(), Crew()):
                    action()
        except Exception as error:
            order.fail(error)
        order.finished = True


def _warn_of_space(orders: Sequence[Order], site: Site) -> None:
    free = free_space(site.store)
    if free is None:
        return
    plans = [(order.recipe, order.tally) for order in orders if order.recipe]
    lean = all(order.intermediates == "drop" for order in orders)
    if (needed := space_needed(plans, lean=lean)) > free:
        way_out = "" if lean else " add --drop-intermediates,"
        logging.getLogger("motionmask").warning(
            f"This run will not fit: it needs about {decimal(needed)}, and {site.store.location} "
            f"has {decimal(free)} free. Run `motionmask cache prune`,{way_out} or choose another "
            "--store. Whatever is finished when the disk fills up is kept."
        )
