"""What `segment` does and says."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from rich.filesize import decimal
from rich.table import Table

from ..errors import InputError, UsageError
from ..flows.launch import fulfil
from ..flows.orders import Order, Request, Site
from ..media.images import read_mask
from ..store.result import DamagedError
from ..store.store import Store
from ..tasks.delivery import StoredSegmentation
from ..tasks.explain import explain
from .console import StageBars, complain, messages, results


def read_given(files: Mapping[int, Path]) -> dict[int, np.ndarray]:
    try:
        return {frame: read_mask(path) for frame, path in files.items()}
    except InputError as error:
        raise UsageError(str(error)) from None


def run_orders(orders: Sequence[Order], site: Site, command: str, request: Request) -> bool:
    """Fulfil the orders under progress bars, and name those that fail. True if none does."""
    refused = [order for order in orders if order.error]
    for order in refused:
        complain(order.error)
    parameters = {"preset": request.settings.preset, "settings": request.settings.as_dict()}
    with StageBars(orders):
        fulfil(orders, site, command, parameters)
    for order in orders:
        if order.error and order not in refused:
            complain(order.error)
    return not any(order.error for order in orders)


def summarise(orders: Sequence[Order], request: Request, store: Store, *, as_json: bool) -> None:
    for order in orders:
        if order.recipe and not order.error:
            computed = ", ".join(name for name in order.tally.stored if order.tally.computed[name])
            work = f"computed {computed}" if computed else "all stored already"
            messages.print(f"{order.name}: {order.tally.length} frames; {work}.")
            with suppress(DamagedError):  # The next run mends it, and the masks are out already.
                if StoredSegmentation(store, order.recipe.ids).is_empty():
                    messages.print(
                        f"{order.name}: nothing moves, so every mask is empty. "
                        "To mark an object yourself, add --mask INDEX=FILE.",
                        style="yellow",
                    )
    failed = sum(order.error is not None for order in orders)
    if failed and len(orders) > 1:
        messages.print(f"{failed} of {len(orders)} videos failed. A rerun does only those.")
    if failed < len(orders):
        for kind in dict.fromkeys(kind.partition(":")[0] for kind in request.exports.kinds):
            messages.print(f"{kind.capitalize()}: {request.out and request.out / kind}")
        describe_store(store, hurried=not any(order.tally.computed for order in orders))
    if as_json:
        print(json.dumps({"videos": [order.as_json() for order in orders]}))


def describe_store(store: Store, *, hurried: bool = False) -> None:
    """Counting a large store must not take longer than a command that computed nothing."""
    size, exact = store.size(patience=0.5 if hurried else 2)
    messages.print(f"Store: {store.location} ({'' if exact else 'over '}{decimal(size)})")


def forecast(orders: Sequence[Order], store: Store, *, as_json: bool) -> bool:
    """Say what a run would compute and why. True if every input could be planned."""
    videos = []
    for order in orders:
        if order.error or not order.recipe:
            complain(order.error)
            videos.append(order.as_json())
            continue
        order.next_phase()  # Fills in the tally.
        video: dict[str, Any] = order.as_json() | {"status": "planned"}
        table = Table("stage", "stored", "to compute", "why", title=order.name, box=None)
        for stage in explain(order.recipe, store):
            video["stages"][stage.stage] |= {"missing": stage.missing, "reason": stage.reason}
            missing = "all" if stage.missing is None else str(stage.missing)
            table.add_row(stage.stage, str(stage.cached), missing, stage.reason)
        videos.append(video)
        (messages if as_json else results).print(table, soft_wrap=False)
    if as_json:
        print(json.dumps({"videos": videos}))
    return not any(order.error for order in orders)
