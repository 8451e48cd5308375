"""What Dask would wait for without a word."""

import pytest
from commands import wait_until
from distributed import LocalCluster

from motionmask.flows import cluster as module
from motionmask.flows.checks import Requirements
from motionmask.flows.cluster import Cluster


@pytest.fixture
def local(monkeypatch):
    monkeypatch.setattr(module, "WATCH_SECONDS", 0.1)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(n_workers=1, processes=False, **options) as cluster:
        yield cluster


def connect(local, store):
    return Cluster(local.scheduler_address, Requirements(store, None, frozenset(), frozenset()))


def test_a_paused_worker_is_named(local, tmp_path, caplog):
    [worker] = local.workers.values()
    with connect(local, tmp_path):
        worker.memory_manager.memory_pause_fraction = 1e-9
        wait_until(lambda: f"paused the worker {worker.address}" in caplog.text)


def test_jobs_wait_for_the_only_worker_with_a_gpu(local, tmp_path, caplog):
    def has_gpu(wanted):
        local.worker_spec.pop("gpu", None)
        if wanted:
            usual = local.new_spec
            options = usual["options"] | {"resources": {"GPU": 1}}
            local.worker_spec["gpu"] = usual | {"options": options}
        local.sync(local._correct_state)

    def name():
        from distributed import get_worker

        return get_worker().name

    has_gpu(True)
    with connect(local, tmp_path) as workers:
        workers.check()
        has_gpu(False)
        wait_until(lambda: "No worker has a GPU" in caplog.text)
        job = workers.submit("compute", name, gpu=True)
        assert workers.submit("compute", name).result() == 0
        has_gpu(True)
        assert job.result() == "gpu"
