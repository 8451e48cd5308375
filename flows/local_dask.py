"""The program behind the private Dask cluster: `python -m motionmask.flows.local_dask WORKERS`.

Any further arguments name GPUs, which get a worker each.
Dask's workers import the main module again. As that is this one, users' scripts need no guard.
"""

import gc
import multiprocessing
import os
import shutil
import sys
import tempfile
import threading
from typing import Any

import dask.config

if __name__ in ("__main__", "__mp_main__"):
    # The user's configuration files are meant for another cluster. `distributed` reads on import.
    dask.config.paths.clear()
    dask.config.refresh()
    gc.set_threshold(10_000)  # Or imports spend a fifth of their time on looking for garbage.

from dask.system import CPU_COUNT
from distributed import LocalCluster, Security, Worker
from distributed.system import MEMORY_LIMIT

from .process import announce, when_parent_leaves

GPU = {"GPU": 1}
"""The Dask resource that a worker with a GPU declares, and that a model's job takes."""

KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**27), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
"""Or workers hand every freed frame back to the system, and spend a third of their time on that."""

MEMORY_PER_WORKER = 1.5e9
"""Bytes. A laptop with many cores and little memory gets fewer workers than cores."""


def main(workers: int, gpus: list[str]) -> None:
    scratch = tempfile.mkdtemp(prefix="motionmask-dask-")
    os.environ["TMPDIR"] = scratch  # So that what killed workers leave there goes with it.

    def stop() -> None:
        # Jobs are safe to kill, and Dask's own shutdown would wait for them.
        for worker in multiprocessing.active_children():
            worker.kill()
            worker.join()
        shutil.rmtree(scratch, ignore_errors=True)

    when_parent_leaves(stop)

    dask.config.set(
        {
            "temporary-directory": scratch,
            # HTTP has no certificates. Its servers cannot be switched off, only stopped again.
            "distributed.scheduler.http.routes": [],
            "distributed.worker.http.routes": [],
            "distributed.worker.preload": [f"{__package__}.local_dask"],
            # Prefect retries the phase of a job whose workers die.
            "distributed.scheduler.allowed-failures": 1,
            **{
                f"distributed.nanny.pre-spawn-environ.{name}": value
                for name, value in KEEP_FREED_MEMORY.items()
            },
            # Or a dead worker that is slow to restart, on a busy machine, is given up for good.
            "distributed.deploy.lost-worker-timeout": "24h",
            # Idle profilers and health checks cost several percent of a core.
            "distributed.worker.profile.enabled": False,
            "distributed.admin.system-monitor.interval": "5s",
            "distributed.admin.tick.interval": "500ms",
        }
    )
    workers = workers or max(1, min(CPU_COUNT, int(MEMORY_LIMIT / MEMORY_PER_WORKER)))
    security = Security.temporary()  # Whoever can connect can run code as this user.
    cluster = LocalCluster(
        n_workers=max(0, workers - len(gpus)),
        threads_per_worker=1,
        # Results live in the store, so there is nothing that Dask could spill.
        memory_limit=0,
        host="127.0.0.1",
        protocol="tls://",
        security=security,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    scheduler: Any = cluster.scheduler
    scheduler.loop.add_callback(scheduler.http_server.stop)
    plain: Any = cluster.new_spec
    for gpu in gpus[:workers]:
        equipment = {"resources": GPU, "env": {"CUDA_VISIBLE_DEVICES": gpu}}
        cluster.new_spec = plain | {"options": plain["options"] | equipment}
        cluster.scale(len(cluster.worker_spec) + 1)
        cluster.wait_for_workers(len(cluster.worker_spec))
    announce(cluster.scheduler_address, cert=security.tls_client_cert, key=security.tls_client_key)
    threading.Event().wait()


def dask_setup(worker: Worker) -> None:
    """Dask calls this in each worker that it has started."""
    worker.http_server.stop()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
