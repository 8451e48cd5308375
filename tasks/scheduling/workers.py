"""Where jobs run."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar

from ...media.sources import Source
from ...urls import Location, storage_errors
from ..threads import one_thread

T = TypeVar("T")


class Workers:
    """Runs each job at once, in this process. A Dask cluster has the same two methods."""

    def count(self) -> int:
        return 1

    def submit(
        self,
        name: str,
        job: Callable[[], T],
        *,
        gpu: bool = False,
        reads: Sequence[Source | Path] = (),
        writes: Location | None = None,
        affinity: str | None = None,
    ) -> Future[T]:
        """`reads` and `writes` are what the job needs outside the store.

        Jobs of one `affinity` go to the same worker where they can.
        """
        future: Future[T] = Future()
        try:
            future.set_result(run_job(job))
        except Exception as error:
            future.set_exception(error)
        return future


def run_job(job: Callable[[], T]) -> T:
    with storage_errors(), one_thread():
        return job()
