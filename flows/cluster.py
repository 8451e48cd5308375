"""The Dask cluster that runs the jobs: a private one, or the user's own."""

import logging
import os
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, Self, TypeVar
from uuid import uuid4

from distributed import Client, Security

from ..errors import UsageError
from ..media.sources import RECORDS, Source
from ..tasks import devices
from ..tasks.scheduling.decode import close_paused
from ..tasks.scheduling.workers import Workers
from ..urls import Location
from .checks import (
    OutOfReach,
    Requirements,
    check_worker,
    on_same_build,
    raise_if_unfit,
    run_checked,
)
from .local_dask import GPU
from .process import Child

T = TypeVar("T")

CONNECT_SECONDS = 15
WATCH_SECONDS = 5

LOCAL_WORKERS = 2
"""Processes on this machine that decode and export for a cluster that cannot see the files."""


def private_cluster(workers: int | None, gpus: Sequence[str] = ()) -> Child:
    """One worker takes each of `gpus`, named as in `CUDA_VISIBLE_DEVICES`.

    It is given none of the user's Dask settings, which are meant for another cluster.
    """
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DASK")}
    if "NO_PROXY" in environment:  # `server.connect` may have switched proxies off, for Prefect.
        environment["no_proxy"] = environment["NO_PROXY"]
    return Child(f"{__package__}.local_dask", str(workers or 0), *gpus, environment=environment)


def _security(cluster: Child) -> Security:
    cert, key = cluster.announcement["cert"], cluster.announcement["key"]
    unset = dict.fromkeys(("tls_ciphers", "tls_min_version", "tls_max_version"))
    return Security(True, tls_ca_file=cert, tls_client_cert=cert, tls_client_key=key, **unset)


class Cluster(Workers):
    """Its workers may come and go. Leaving the context cancels all jobs."""

    def __init__(self, cluster: Child | str, needs: Requirements) -> None:
        self._is_private, self._needs = isinstance(cluster, Child), needs
        address = cluster.address() if isinstance(cluster, Child) else cluster
        # The user's own cluster takes its TLS settings from Dask's configuration.
        security = _security(cluster) if isinstance(cluster, Child) else None
        try:
            client = Client(
                address, timeout=CONNECT_SECONDS, set_as_default=False, security=security
            )
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise UsageError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        self._client, self._executor = client, client.get_executor(pure=False)
        self._info_at = lru_cache(1)(lambda _second: client.scheduler_info(n_workers=-1))
        self._waiting = ThreadPoolExecutor(2**16)  # Threads that only wait, one for each video.
        self._local: Cluster | None = None
        self._starting, self._children = threading.Lock(), ExitStack()
        self._has_had_gpu, self._ended = False, threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._waiting.shutdown(wait=False)
        with self._starting, self._children:
            self._client.close()

    def check(self) -> None:
        """Wait for a first worker, and raise UnfitWorker unless all those present are fit."""
        if not self._workers():
            logging.getLogger("motionmask").warning("Waiting for the cluster's first worker.")
            # A job, since an adaptive cluster starts no worker while it has none.
            raise_if_unfit(self.submit("check", lambda: None).exception())
            self._info_at.cache_clear()
        self._ask(partial(check_worker, self._needs, False))
        self._expects_gpu()
        if self._needs.model_devices:
            self._ask(partial(check_worker, self._needs, True), self._gpu_workers() or None)

    def close_videos(self) -> None:
        """Those that the workers have kept open, to decode more of them."""
        self._ask(close_paused)

    def has_gpu(self) -> bool:
        """Whether any of the workers that would take a model's jobs has one."""
        answers = self._ask(devices.gpus, self._gpu_workers() or None)
        return any(isinstance(gpus, list) and gpus for gpus in answers)

    def count(self) -> int:
        return max(1, sum(worker["nthreads"] for worker in self._workers().values()))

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
        def send(files: Sequence[Source | Location]) -> Future[T]:
            call = on_same_build(partial(run_checked, job, self._needs, gpu, files))
            if affinity:
                return self._waiting.submit(self._run_with_affinity, name, call, affinity)
            needs = {"resources": GPU} if gpu and self._expects_gpu() else {}
            return self._executor.submit(call, key=_new_key(name), **needs)

        def there_or_here() -> T:
            with suppress(OutOfReach), _probe(writes) as probe:
                return send([*reads, *probe]).result()
            return self._local_cluster().submit(name, job, affinity=affinity).result()

        if self._is_private or not (reads or writes):
            return send([])
        return self._waiting.submit(there_or_here)

    def _run_with_affinity(self, name: str, call: Callable[[], T], affinity: str) -> T:
        """If all workers go at once, Dask waits for the preferred one for ever, so we do not."""
        if addresses := sorted(self._workers()):
            key, chosen = _new_key(name), addresses[zlib.crc32(affinity.encode()) % len(addresses)]
            job = self._executor.submit(call, key=key, workers=[chosen], allow_other_workers=True)
            while not job.cancelled() and not wait([job], 1).done:
                if chosen not in self._workers() and not self._is_running(key):
                    job.cancel()
            if not job.cancelled():
                return job.result()
        return self._executor.submit(call, key=_new_key(name)).result()

    def _is_running(self, key: str) -> bool:
        keys_by_worker: Any = self._client.processing()
        return any(key in keys for keys in keys_by_worker.values())

    def _ask(self, function: Callable[[], Any], workers: list[str] | None = None) -> list[Any]:
        """The answers of these workers, or of all. That of one which has just left is an error."""
        answers: Any = self._client.run(on_same_build(function), workers=workers, on_error="return")
        for answer in answers.values():
            raise_if_unfit(answer)
        return list(answers.values())

    def _workers(self) -> dict[str, Any]:
        """As of at most a second ago."""
        return self._info_at(int(time.monotonic())).get("workers", {})

    def _gpu_workers(self) -> list[str]:
        return [name for name, its in self._workers().items() if "GPU" in its["resources"]]

    def _expects_gpu(self) -> bool:
        """Also while the only worker with one restarts. Its jobs must wait for it."""
        self._has_had_gpu |= bool(self._gpu_workers())
        return self._has_had_gpu

    def _watch(self) -> None:
        """Say once what holds the run up, if it is seen twice in a row. Dask only waits."""
        before: set[str] = set()
        said: set[str] = set()
        while not self._ended.wait(WATCH_SECONDS):
            with suppress(Exception):  # The jobs report a scheduler that has gone.
                now = set(self._hold_ups())
                for message in sorted(now & before - said):
                    logging.getLogger("motionmask").warning(message)
                before, said = now, said | now & before

    def _hold_ups(self) -> Iterator[str]:
        for address, worker in self._workers().items():
            if worker["status"] == "paused":
                yield (
                    f"Dask has paused the worker {address}, which is near its memory limit of "
                    f"{worker['memory_limit'] / 1e9:.1f} GB. Start it with a higher --memory-limit."
                )
        if self._has_had_gpu and not self._gpu_workers():
            yield "No worker has a GPU any more. The jobs that need one wait for it."

    def _local_cluster(self) -> "Cluster":
        with self._starting:
            if not self._local:
                child = self._children.enter_context(private_cluster(LOCAL_WORKERS))
                self._local = self._children.enter_context(Cluster(child, self._needs))
            return self._local


def _new_key(name: str) -> str:
    return f"{name}-{uuid4().hex}"


@contextmanager
def _probe(out: Location | None) -> Iterator[list[Location]]:
    """What a worker must see to write there. It may have another folder of the same name."""
    if not isinstance(out, Path):
        yield [out] if out else []
        return
    (out / RECORDS).mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(prefix="probe-", dir=out / RECORDS) as file:
        yield [Path(file.name)]
