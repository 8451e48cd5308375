"""`segment` as a flow that Prefect can deploy and schedule.

`python -m motionmask.flows.deployment` serves it on the server that `PREFECT_API_URL` names.
"""

import os
from typing import Any

from .orchestrator import QUIET, named_server

os.environ.update(QUIET)  # Prefect reads these on import.

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.states import Failed
from prefect.types.entrypoint import EntrypointType

from ..configs.exports import parse_exports
from ..configs.load import load_settings
from ..store.store import Store
from ..urls import locate, storage_errors
from .launch import engagement
from .orders import Request, Site, place_orders
from .videos import process


@flow(name="motionmask segment", persist_result=False)
def segment(
    inputs: list[str],
    out: str,
    preset: str = "default",
    settings: dict[str, Any] | None = None,
    exports: list[str] | None = None,
    drop_intermediates: bool = False,
    store: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> State | None:
    """Write one mask per frame. The parameters are the options of `motionmask segment`."""
    request = Request(
        load_settings(preset, overrides=settings),
        locate(out),
        parse_exports(exports or ()),
        intermediates="drop" if drop_intermediates else "keep",
    )
    with storage_errors():
        site = Site(Store.open(store), workers, scheduler)
        orders = place_orders(inputs, request, site.store)
    with engagement(orders, site) as muster:
        if muster:
            process(muster())
    errors = [order.error for order in orders if order.error]
    return Failed(message=f"{len(errors)} of {len(orders)} failed. {errors[0]}") if errors else None


if __name__ == "__main__":
    if not named_server():
        raise SystemExit("Set PREFECT_API_URL to the server that is to hold the deployment.")
    # Under its own name, by which Prefect will import it for each run.
    from motionmask.flows import deployment  # pyright: ignore[reportMissingImports]

    deployment.segment.serve("segment", limit=1, entrypoint_type=EntrypointType.MODULE_PATH)
