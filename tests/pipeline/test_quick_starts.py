"""What a command spares itself when little is left to do, and what it still promises then."""

import os
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest
from commands import Running, chunks, markers, wait_until
from prefect.client.orchestration import SyncPrefectClient
from tiny import HU, SETTINGS, SOLVING, WINDOWS, clip, stored_clip

from motionmask.configs.load import load_settings
from motionmask.errors import InputError, MotionmaskError
from motionmask.flows.assignments import Assignment, Roster
from motionmask.flows.crew import Crew
from motionmask.flows.helper import Helper
from motionmask.flows.orders import Order, Request, place_orders
from motionmask.flows.workload import is_light
from motionmask.store.store import Store
from motionmask.tasks.inline import run_inline

HEAVY = {"av", "cv2", "dask", "numba", "prefect", "scipy", "skimage", "sklearn", "torch", "zarr"}
CHANGE = {"diffusion.iterations": 9}
RERUN = (*HU, "--set", "diffusion.iterations=9", "--json")


def libraries_loaded(*arguments):
    argv = [sys.executable, "-X", "importtime", "-m", "motionmask", *map(str, arguments)]
    log = subprocess.run(argv, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_a_cached_command_and_help_load_no_heavy_library(command):
    command("segment", stored_clip(length=4), *HU)

    cached = libraries_loaded("segment", "clip.mp4", *HU)
    assert "numpy" in cached
    assert cached & HEAVY == set()
    assert libraries_loaded("--help") & {*HEAVY, "numpy", "pydantic"} == set()


def test_libraries_first_loaded_within_a_job_get_one_thread_and_then_the_usual():
    program = """
import numpy
from threadpoolctl import threadpool_info
from motionmask.tasks.threads import one_thread
def show():
    print({pool["num_threads"] for pool in threadpool_info() if "scipy" in pool["prefix"]})
show()
with one_thread():
    import scipy.linalg
    show()
show()
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    shown = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    before, within, after = shown.splitlines()
    assert (within, after) == ("{1}", before)


def next_is_light(**changes):
    settings = load_settings("hu2018", overrides=WINDOWS | changes)
    [order] = place_orders(["clip.mp4"], Request(settings), Store.open("store"))
    return is_light({order: order.next_phase()})


def test_only_solving_that_was_quick_before_is_light(command):
    run_inline(clip(length=8), SETTINGS, store="store", until="neighbours")
    assert not next_is_light()
    run_inline("clip.mp4", SETTINGS, store="store")
    for marker in markers("store"):
        marker.write_text("0.1")
    assert next_is_light(**CHANGE)
    assert not next_is_light(**{"superpixels.size": 9})

    next(Path("store/done").glob("*/diffusion-*/0*")).write_text("60")
    assert not next_is_light(**CHANGE)


@pytest.fixture
def solved(command, prefect_url, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    path = stored_clip("solved.mp4")
    for marker in markers("store"):  # Not the time that Numba may have taken to compile.
        marker.write_text("0.1")
    return path


def programs(run):
    return {part for process in run.family() for part in process.cmdline() if "flows." in part}


def test_a_light_rerun_is_a_flow_run_with_no_cluster_and_the_same_bytes(
    command, solved, prefect_url
):
    with command.start("segment", solved, *RERUN) as run:
        run.wait_for(lambda: programs(run))
        assert programs(run) == {"motionmask.flows.local_helper"}
        assert set(run.finish().computed) == SOLVING

    for settings in (SETTINGS, load_settings("hu2018", overrides=WINDOWS | CHANGE)):
        run_inline(solved, settings, store="inline")
    assert chunks("store") == chunks("inline")
    with SyncPrefectClient(prefect_url) as client:
        assert any(r.name == "solved" and r.state.is_completed() for r in client.read_flow_runs())


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_light_rerun_leaves_no_process(command, solved, sent, status):
    before = len(markers("store"))
    with command.start("segment", solved, *RERUN) as run:
        run.wait_for(lambda: len(markers("store")) > before, every=0.01)
        os.killpg(run.process.pid, sent)
        assert "Traceback" not in run.finish(expect=status).err
        wait_until(lambda: not run.family())


def test_a_function_that_crashes_the_helper_fails_alone():
    def refuse():
        print("Noise on standard output.")
        raise InputError("refused")

    with Helper() as helper:
        crash, refusal = helper.submit(os._exit, 1), helper.submit(refuse)
        with pytest.raises(MotionmaskError, match="kills the workers"):
            crash.result()
        with pytest.raises(InputError, match="refused"):
            refusal.result()
        os.kill(helper.submit(os.getpid).result(), signal.SIGKILL)
        assert helper.submit(divmod, 7, 2).result() == (3, 1)


def test_a_helper_stops_in_the_middle_of_a_function_when_its_parent_dies(command):
    program = """
import pathlib, time
from motionmask.flows.helper import Helper
Helper().submit(lambda: (pathlib.Path("begun").touch(), time.sleep(1000))).result()
"""
    with Running([sys.executable, "-c", program]) as run:
        run.wait_for(Path("begun").exists)
        run.process.kill()
        wait_until(lambda: not run.family())


def test_phases_begun_early_are_handed_over_with_their_outcomes_and_run_once():
    ran, reached, go_on = [], Event(), Event()

    class Scripted(Order):
        def phases(self, *_):
            for title in "abc":
                yield title, lambda title=title: self.act(title)

        def act(self, title):
            ran.append(title)
            if title == "b":
                reached.set()
                go_on.wait()
            return Counter(title)

    order = Scripted("clip", None)
    assignment = Assignment([order], Crew(), Crew())
    with ThreadPoolExecutor(1) as threads:
        assignment.begin(threads)
        reached.wait()
        phases = assignment.phases(order)
        first = next(phases)
        go_on.set()
        outcomes = [(title, action()) for title, action in [first, *phases]]

    assert outcomes == [(title, Counter(title)) for title in "abc"]
    assert ran == list("abc")


def test_the_longest_video_goes_first(command):
    for name, length in {"a": 4, "b": 40, "c": 12}.items():
        clip(f"videos/{name}.mp4", length)
    orders = place_orders(["videos"], Request(SETTINGS), Store.in_memory())

    assert [each.name for each in Roster(orders, Crew(), Crew()).assignments] == list("bca")
