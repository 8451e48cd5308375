"""Who does the work: a Dask cluster, private or the user's own."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..tasks.inline import InlineExecutor
from .children import Child

if TYPE_CHECKING:
    from distributed import Client

MEMORY_PER_WORKER = 1.5e9
"""Bytes. A laptop with many cores and little memory gets fewer workers than cores."""


@dataclass(frozen=True)
class Crew:
    executor: Executor
    workers: int

    @property
    def capacity(self) -> int:
        """Jobs in flight for one video: enough that no worker waits for its next."""
        return 2 * self.workers


THIS_PROCESS = Crew(InlineExecutor(), workers=1)


def default_workers() -> int:
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    return max(1, min(CPU_COUNT, int(MEMORY_LIMIT / MEMORY_PER_WORKER)))


def private_cluster(workers: int | None) -> Child:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DASK")}
    count = workers or default_workers()
    return Child(f"{__package__}.local_dask", str(count), environment=environment)


@contextmanager
def connect(address: str) -> Iterator["Client"]:
    from distributed import Client

    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with ExitStack() as stack:
        stack.callback(client.close)
        yield client
