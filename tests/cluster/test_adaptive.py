"""A cluster that starts with no worker, and gains them during the run."""

import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from commands import Command, Running, chunks, markers
from distributed import Client, LocalCluster
from services import free_ports
from tiny import HU, SETTINGS, clip, run_inline

from motionmask.flows.checks import Requirements
from motionmask.flows.cluster import Cluster
from motionmask.store.store import Store

pytestmark = pytest.mark.slow

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}

MEETING = """
import time
from pathlib import Path

from motionmask import Array, Stage, WholeVideo


def compute(inputs, settings):
    '''Returns only once three videos are here together.'''
    folder = Path(__file__).parent
    (folder / f"{len(inputs.frames)}.here").touch()
    while len(list(folder.glob("*.here"))) < 3:
        time.sleep(0.1)
    return [{"zero": 0} for _ in inputs.frames]


MEETING = Stage(
    name="meeting",
    reads=["frames"],
    writes={"zero": Array((), "int8", "Nothing")},
    compute=compute,
    unit=WholeVideo(),
)
"""


@pytest.fixture
def scheduler_alone(command, prefect_url, monkeypatch):
    """Yields its address, and a function that starts a worker."""
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    port = free_ports(1)[0]
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def dask(*arguments, **environment):
            flags = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            argv = [sys.executable, "-P", "-m", "dask", *arguments, *flags]
            stack.enter_context(Running(argv, environment))

        dask("scheduler", "--port", str(port))
        Client(address, set_as_default=False, timeout=120).close()
        yield address, lambda **env: dask("worker", address, "--nthreads=1", "--no-nanny", **env)


def test_dasks_own_adaptive_cluster_grows_from_nothing(command, prefect_url, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    with LocalCluster(n_workers=0, threads_per_worker=1, **LOOPBACK) as cluster:
        cluster.adapt(minimum=0, maximum=2)
        command("segment", clip(), *HU, "--scheduler", cluster.scheduler_address)

    run_inline("clip.mp4", SETTINGS, store="inline")
    assert chunks("store") == chunks("inline")


def test_more_videos_are_taken_on_as_workers_arrive(scheduler_alone):
    address, add_worker = scheduler_alone
    Path("meeting.py").write_text(MEETING)
    for length in (3, 4, 5):
        clip(f"videos/{length}.mp4", length)

    options = ("--stage", "meeting:MEETING", "--scheduler", address, *HU)
    with Command().start("segment", "videos", *options) as run:
        add_worker()
        run.wait_for(lambda: list(Path().glob("*.here")))
        assert len({path.parts[2] for path in markers("store")}) <= 2
        for _ in range(3):
            add_worker()
        run.finish()


def test_a_job_outlives_the_only_worker_though_it_prefers_that(scheduler_alone, tmp_path):
    address, add_worker = scheduler_alone

    def crash_once():
        if not (tmp_path / "crashed").exists():
            (tmp_path / "crashed").touch()
            os._exit(1)
        return "done"

    add_worker()
    needs = Requirements(Store.open(tmp_path / "store").location, None, frozenset(), frozenset())
    with Client(address, set_as_default=False) as client, Cluster(address, needs) as cluster:
        client.wait_for_workers(1)
        job = cluster.submit("decode", crash_once, affinity="clip")
        while client.nthreads():
            time.sleep(0.1)
        add_worker()
        assert job.result(timeout=120) == "done"


def test_a_late_worker_is_checked_as_the_first_was(scheduler_alone):
    address, add_worker = scheduler_alone
    Path("meeting.py").write_text(f"import os\nassert 'UNFIT' not in os.environ\n{MEETING}")
    for length in (3, 4, 5):
        clip(f"videos/{length}.mp4", length)

    options = ("--stage", "meeting:MEETING", "--scheduler", address, *HU)
    with Command().start("segment", "videos", *options) as run:
        add_worker()
        run.wait_for(lambda: list(Path().glob("*.here")))
        add_worker(UNFIT="1")
        assert "cannot import" in run.finish(expect=2).err
