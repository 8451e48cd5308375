"""The user's surroundings are neither read nor changed, and their faults end in one line."""

import os
import re
import shlex
import socket
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import psutil
import pytest
from commands import Command, Running, contents, markers, wait_until
from distributed import Client, Security
from tiny import HU, clip, stored_clip

import motionmask
from motionmask.cli import console
from motionmask.environment import environment
from motionmask.flows import server
from motionmask.flows.process import Child
from motionmask.store.store import Store
from motionmask.tasks.runs.request import Request
from motionmask.tasks.runs.videos import plan_runs
from motionmask.urls import cache_folder

PACKAGE = Path(motionmask.__file__).parent

DASK_SITE = """
distributed:
  comm: {require-encryption: true, tls: {ca-file: /no/ca.pem, ciphers: NONE, min-version: 9}}
  scheduler: {preload: [no_such_module]}
  worker: {preload: [no_such_module]}
  client: {preload: [no_such_module]}
"""


@contextmanager
def mounted(folder, *arguments):
    Path(folder).mkdir(exist_ok=True)
    if subprocess.run(["mount", *arguments, folder]).returncode:
        pytest.skip("needs the right to mount a disk")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def child_named(run, module):
    children = psutil.Process(run.process.pid).children()
    return next(child for child in children if f"motionmask.flows.{module}" in child.cmdline())


@pytest.mark.slow
def test_a_run_ignores_what_is_meant_for_other_tools_and_outlives_its_server(command):
    """One run has all of these, since starting the private servers is what takes the time."""
    files = {
        ".env": f"PREFECT_API_DATABASE_CONNECTION_URL=sqlite+aiosqlite:///{Path.cwd()}/mine.db",
        "prefect.toml": "[broken",
        "pyproject.toml": "[broken",
        "home/.config/dask/site.yaml": DASK_SITE,
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    proxies = {"no_proxy": "localhost,::1/128", "ALL_PROXY": "socks5://127.0.0.1:1"}
    segment = ("segment", clip(length=48), "-o", "out", "--workers", 1, *HU)

    with Command().start(*segment, HOME=str(Path("home").absolute()), **proxies) as run:
        run.wait_for(lambda: markers("store"))
        child_named(run, "local_prefect").kill()
        lines = run.finish().err.splitlines()

    assert len(contents("out")) == 48
    assert not Path("mine.db").exists()
    said = [line.partition(":")[0] for line in lines if not line.startswith("Progress")]
    died = "The private Prefect server died. Only the run's history is lost."
    assert said == [died, "clip", "Masks", "Store"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statement", "cause"),
    [("BEGIN EXCLUSIVE", "database is locked"), ("DROP TABLE flow_run", "server failed: 500")],
)
def test_a_run_goes_on_without_the_history(command, prefect_url, scheduler, statement, cause):
    """The session's server has migrated a database, which this test copies."""
    home = Path("cache/motionmask/prefect")
    home.mkdir(parents=True)
    (home / "migrated").touch()
    segment = ("segment", clip(length=3), "-o", "out", "--scheduler", scheduler, *HU)
    with (
        closing(sqlite3.connect(cache_folder("prefect") / "prefect.db")) as migrated,
        closing(sqlite3.connect(home / "prefect.db")) as database,
    ):
        migrated.backup(database)
        database.execute(statement)
        with Command().start(*segment, XDG_CACHE_HOME=str(Path("cache").absolute())) as run:
            said = run.finish().err

    assert len(contents("out")) == 3
    assert cause in said
    assert "disk" not in said


@pytest.mark.parametrize(
    ("url", "proxied"), [("http://127.0.0.1:1/api", False), ("http://prefect.invalid/api", True)]
)
def test_a_named_server_keeps_its_proxy_whatever_no_proxy_holds(url, proxied, monkeypatch):
    monkeypatch.setenv("no_proxy", "localhost,::1/128,[::1],10.0.0.0/8")
    monkeypatch.setenv("all_proxy", "http://127.0.0.1:1" if proxied else "socks://127.0.0.1:1")
    with environment(server._proxy_variables(url)), httpx.Client() as client:
        assert (client._transport_for_url(httpx.URL(url)) is not client._transport) == proxied


def test_the_private_cluster_takes_no_stranger_and_serves_no_page(scheduler):
    plain = scheduler.replace("tls://", "tcp://")
    for address, security in ((plain, Security(False)), (scheduler, Security.temporary())):
        with pytest.raises((OSError, RuntimeError)):
            Client(address, timeout=0.5, set_as_default=False, security=security)

    with Client(scheduler, set_as_default=False) as client:
        info = client.scheduler_info(n_workers=-1)
    nodes = [info, *info["workers"].values()]
    assert {name.partition(":")[0] for name in info["workers"]} == {"tls"}
    for node in nodes:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", node["services"]["dashboard"]))


def test_the_default_store_is_private_and_a_named_one_follows_the_umask(command, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    monkeypatch.delenv("MOTIONMASK_STORE")
    before = os.umask(0o002)
    try:
        Path("cache/motionmask/store").mkdir(parents=True)  # As an earlier release left it.
        stores = Store.open(), Store.open("named")
    finally:
        os.umask(before)
    assert [stat.S_IMODE(store.location.stat().st_mode) for store in stores] == [0o700, 0o775]


def test_a_read_only_store_is_named(command):
    stored_clip(length=2)
    with mounted("read-only", "--bind", "-o", "ro", "store"):
        [line] = command("segment", "clip.mp4", "--store=read-only", *HU, expect=2).err.splitlines()
        command("cache", "verify", "--store=read-only")
    assert "Read-only file system. Choose another --store." in line


@pytest.mark.parametrize("name", ["segment", "report"])
def test_a_read_only_output_folder_is_named(command, name):
    with mounted("out", "-t", "tmpfs", "-o", "ro", "none"):
        [line] = command(name, clip(length=2), "-o", "out", *HU, expect=2).err.splitlines()
    assert "out is not writable" in line


@pytest.mark.parametrize("full", ["store", "out"])
def test_a_disk_that_is_full_from_the_start_is_named(command, full):
    stored_clip(length=2, store="store" if full == "out" else "other")
    with mounted(full, "-t", "tmpfs", "-o", "size=4k", "none"):
        Path(full, "filler").write_bytes(bytes(4096))
        [line] = command("segment", "clip.mp4", "-o", "out", *HU, expect=1).err.splitlines()
    assert re.search("No space left on device.* Make room", line)


def test_a_cache_folder_that_cannot_be_written_is_named(command, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(clip(length=2).absolute()))
    [line] = command("segment", "clip.mp4", expect=2).err.splitlines()
    assert "Set XDG_CACHE_HOME" in line


def test_a_read_only_installation_needs_no_home(command):
    Path("site").mkdir()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), os.devnull)
    variables = nowhere | {"PYTHONPATH": str(Path("site").absolute()), "NUMBA_CACHE_DIR": ""}
    program = "import motionmask.vision.common.union_find as module; print(module.__file__)"
    with (
        mounted("site/motionmask", "--bind", "-o", "ro", PACKAGE),
        Running([sys.executable, "-c", program], variables) as run,
    ):
        assert "/site/motionmask/" in run.finish().out


def test_a_log_gets_lines_of_progress(command, monkeypatch, capsys):
    monkeypatch.setattr(console, "LINE_SECONDS", 0.01)
    [run] = plan_runs(Request([str(clip(length=4))]))
    run.tally.length, run.tally.stored = 4, {"frames": 3}
    with console.StageBars() as bars:
        bars.follow([run])
        wait_until(lambda: "Progress: frames 3/4, idle 0/4" in capsys.readouterr().err)


@pytest.mark.parametrize("store", ["typo", "."])
def test_verify_refuses_a_store_that_is_not_there(command, store):
    assert "There is no store at" in command("cache", "verify", "--store", store, expect=2).err
    assert not Path("typo").exists()


def test_a_child_blocks_on_no_standard_input(tmp_path):
    """On Windows, that would deadlock its imports."""
    (tmp_path / "waiting.py").write_text(
        "import os, threading\n"
        "from motionmask.flows.process import announce, when_parent_leaves\n"
        "when_parent_leaves(lambda: None)\n"
        "announce(str(os.path.samestat(os.fstat(0), os.stat(os.devnull))))\n"
        "threading.Event().wait()\n"
    )
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    with Child("waiting", environment=os.environ | {"PYTHONPATH": path}) as child:
        assert child.address() == "True"
    assert child._process.returncode == 0


def test_the_manuals_worker_command_gives_one_worker_for_each_core():
    """Dask's own command, on a machine of 16 cores, up to the point where workers would start."""
    program = """
import os, sys, dask.system
dask.system.CPU_COUNT = 16
from distributed.cli import dask_worker
dask_worker.Nanny = lambda *_, nthreads, **__: print(nthreads, flush=True)
dask_worker.asyncio.wait = lambda *_, **__: os._exit(0)
dask_worker.main(["tcp://127.0.0.1:1", *sys.argv[1:]])
"""
    manual = (PACKAGE / "docs/cluster.md").read_text("utf-8")
    arguments = shlex.split(re.search("`dask worker ADDRESS (.*?)`", manual)[1])
    with Running([sys.executable, "-c", program, *arguments]) as run:
        assert run.finish().out.split() == ["1"] * 16
