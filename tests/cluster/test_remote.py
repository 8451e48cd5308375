"""`dask scheduler` and `dask worker` over TLS, blind to the client's files."""

import subprocess
import sys

import dask
import pytest
from commands import Command, Running, chunks, contents
from distributed import Client, Security
from services import free_ports
from tiny import HU, SETTINGS, clip, run_inline

from motionmask.flows import checks

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Yields the address, a folder that the workers see and one that they do not."""
    if subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("needs the right to give workers a file system of their own")
    shared, private = tmp_path_factory.mktemp("shared"), tmp_path_factory.mktemp("private")
    security = Security.temporary()
    (shared / "cert.pem").write_text(security.tls_client_cert)
    (shared / "key.pem").write_text(security.tls_client_key)
    cert, key = str(shared / "cert.pem"), str(shared / "key.pem")
    port = free_ports(1)[0]
    address = f"tls://127.0.0.1:{port}"

    def dask_command(*arguments):
        hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', private]
        tls = ["--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key, "--protocol", "tls"]
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return Running([*hide, sys.executable, "-P", "-m", "dask", *arguments, *tls, *loopback])

    worker = ("worker", address, "--nthreads", "1", "--no-nanny")
    settings = {"ca-file": cert, "client.cert": cert, "client.key": key}
    with (
        dask_command("scheduler", "--port", str(port)),
        dask_command(*worker),
        dask_command(*worker),
        dask.config.set({f"distributed.comm.tls.{k}": value for k, value in settings.items()}),
    ):
        with Client(address, set_as_default=False, timeout=120) as client:
            client.wait_for_workers(2)
        yield address, shared, private


@pytest.fixture
def remote(cluster, command, prefect_url, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    return Command("--scheduler", cluster[0])


def test_files_that_workers_cannot_see_are_decoded_and_written_at_home(remote, cluster):
    address, shared, private = cluster
    videos = [clip(private / "hidden.mp4", 40), clip(shared / "seen.mp4", 10, seed=1)]
    options = ("--export", "preview", *HU)

    remote("segment", *videos, "-o", private / "out", "--store", shared / "store", *options)

    for video in videos:
        run_inline(video, SETTINGS, store="store")
    Command()("segment", *videos, "-o", "out", *options)
    assert contents(private / "out") == contents("out")
    assert chunks(shared / "store") == chunks("store")

    def tasks_done(dask_scheduler):
        return {name: p.state_counts["memory"] for name, p in dask_scheduler.task_prefixes.items()}

    with Client(address, set_as_default=False) as client:
        done = client.run_on_scheduler(tasks_done)
        by_worker = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert done["decode"] == 1
    assert not done.get("export")
    assert min(by_worker.values()) > 2


def test_a_store_out_of_reach_is_reported_before_any_work(remote, cluster):
    store = cluster[2] / "store"
    assert "cannot reach the store" in remote("segment", clip(), "--store", store, expect=2).err
    assert chunks(store) == {}


def test_another_version_is_reported_before_any_work(remote, cluster, monkeypatch):
    monkeypatch.setattr(checks, "build", lambda: "99.0")
    assert "Install the same version" in remote("segment", clip(), expect=2).err
    assert chunks("store") == {}


def test_servers_that_do_not_answer_are_named(command, prefect_url, monkeypatch):
    monkeypatch.setattr("motionmask.flows.cluster.CONNECT_SECONDS", 1)
    nobody = f"127.0.0.1:{free_ports(1)[0]}"
    segment = ("segment", clip(), "--scheduler", f"tcp://{nobody}")

    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    assert "Cannot reach a Dask scheduler" in command(*segment, expect=2).err
    monkeypatch.setenv("PREFECT_API_URL", f"http://{nobody}/api")
    assert "Prefect server at 127.0.0.1 does not answer" in command(*segment, expect=2).err
