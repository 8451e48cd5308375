"""Who does the work: this process, a private Dask cluster, or the user's own."""

import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import UsageError
from ..tasks.inline import InlineExecutor
from .children import Child

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")

CONNECT_SECONDS = 15

GPU = {"GPU": 1}
"""The Dask resource that a worker with a GPU declares, and that a model's job takes."""

DEADLY = "it kills the workers that take it. Do they lack memory?"


class Crew:
    """Runs functions in this process."""

    executor: Executor = InlineExecutor()

    def workers(self) -> int:
        return 1

    def decoder(self, video_key: str) -> Executor:
        """Where to decode this video."""
        return self.executor

    def gpus(self) -> Executor | None:
        """The workers that declare a GPU, if any do."""
        return None

    def lost_workers_to(self, error: Exception) -> bool:
        """Whether a job ended so because its workers died, perhaps of another video's job."""
        return False

    def dismiss(self) -> None:
        """Cancel what is running, and refuse anything more."""


class DaskCrew(Crew):
    def __init__(self, client: "Client") -> None:
        self.client = client
        self.executor = client.get_executor(pure=False)

    def workers(self) -> int:
        return max(1, sum(self._threads().values()))

    def decoder(self, video_key: str) -> Executor:
        """By preference always the same worker, which may have kept its place in the video."""
        addresses = sorted(self._threads())
        chosen = [addresses[zlib.crc32(video_key.encode()) % len(addresses)]] if addresses else None
        placement = {"workers": chosen, "allow_other_workers": True} if chosen else {}
        return _Placed(self.executor, **placement)

    def gpus(self) -> Executor | None:
        return _Placed(self.executor, resources=GPU) if self.gpu_workers() else None

    def gpu_workers(self) -> list[str]:
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        return [
            address for address, its in workers.items() if GPU.keys() <= its["resources"].keys()
        ]

    def lost_workers_to(self, error: Exception) -> bool:
        from distributed import KilledWorker

        return isinstance(error, KilledWorker)

    def dismiss(self) -> None:
        self.executor.shutdown(wait=False)

    def _threads(self) -> dict[str, int]:
        threads: Any = self.client.nthreads()
        return threads


class _Placed(Executor):
    def __init__(self, executor: Executor, **placement: Any) -> None:
        self._executor, self._placement = executor, placement

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return self._executor.submit(fn, *args, **kwargs, **self._placement)


def private_cluster(workers: int | None, gpus: Sequence[str] = ()) -> Child:
    """One worker takes each of `gpus`, named as in `CUDA_VISIBLE_DEVICES`.

    It is given none of the user's Dask settings, which are meant for another cluster.
    """
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DASK")}
    environment |= {"DASK_CONFIG": os.devnull}
    return Child(f"{__package__}.local_dask", str(workers or 0), *gpus, environment=environment)


@contextmanager
def connect(cluster: Child | str) -> Iterator[DaskCrew]:
    """Connect to a private cluster, or to an address with Dask's own settings for TLS."""
    from distributed import Client, Security

    address = cluster.address() if isinstance(cluster, Child) else cluster
    security = Security(require_encryption=False) if isinstance(cluster, Child) else None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False, security=security)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise UsageError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    try:
        yield DaskCrew(client)
    finally:
        client.close()
