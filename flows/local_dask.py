"""The program behind the private Dask cluster: `python -m motionmask.flows.local_dask WORKERS`.

Dask's workers import the main module again. As that is this one, users' scripts need no guard.
"""

import multiprocessing
import shutil
import sys
import tempfile
import threading

from .children import announce, when_parent_leaves


def main(workers: int) -> None:
    scratch = tempfile.mkdtemp(prefix="motionmask-dask-")

    def stop() -> None:
        # Jobs are safe to kill, and Dask's own shutdown would wait for them.
        for worker in multiprocessing.active_children():
            worker.kill()
            worker.join()
        shutil.rmtree(scratch, ignore_errors=True)

    when_parent_leaves(stop)

    import dask.config
    from distributed import LocalCluster

    # Idle profilers and health checks cost several percent of a core.
    dask.config.set(
        {
            "temporary-directory": scratch,
            "distributed.worker.profile.enabled": False,
            "distributed.admin.system-monitor.interval": "5s",
            "distributed.admin.tick.interval": "500ms",
        }
    )
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        # Results live in the store, so there is nothing that Dask could spill.
        memory_limit=0,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    announce(cluster.scheduler_address)
    threading.Event().wait()


if __name__ == "__main__":
    main(int(sys.argv[1]))
