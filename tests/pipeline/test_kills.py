"""Killing parts of what users run: the default preset, on the private cluster.

Each run must end in the same bytes as a clean one.
"""

import os
import random
import shutil
import signal

import psutil
import pytest
from commands import Command, chunks, contents, markers, wait_until
from tiny import clip, run_inline

from motionmask.store.leases import holders
from motionmask.store.store import Store
from motionmask.tasks.pipeline.settings import load_settings

pytestmark = pytest.mark.slow

LENGTH = 160
ALL_STAGES = "--set=probes.skip_motion=false"
SEGMENT = ("segment", "clip.mp4", "-o", "out", "--json", ALL_STAGES)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    path = clip(folder / "clip.mp4", LENGTH)
    run_inline(path, load_settings(overrides={"probes.skip_motion": False}), store=folder / "store")
    Command()("segment", path, "-o", folder / "out", "--store", folder / "store", ALL_STAGES)
    return folder


@pytest.fixture
def same_as_clean(clean, command):
    shutil.copy(clean / "clip.mp4", ".")

    def check():
        assert contents("out") == contents(clean / "out")
        assert chunks("store") == chunks(clean / "store")

    return check


def some_progress(seed):
    count = len(markers("store")) + random.Random(seed).randint(25, 60)
    return lambda: len(markers("store")) >= count


def private_scheduler(run):
    children = psutil.Process(run.process.pid).children()
    return next(child for child in children if "motionmask.flows.local_dask" in child.cmdline())


def resume(pipeline):
    """Run to the end, and check that nothing finished is computed again."""
    finished = markers("store")
    stages = pipeline(*SEGMENT).json["videos"][0]["stages"]
    assert finished.items() <= markers("store").items()
    assert 0 < sum(stage["computed"] for stage in stages.values()) < LENGTH * len(stages)


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_command_leaves_no_process_and_resumes(pipeline, same_as_clean, sent, status):
    with Command().start(*SEGMENT, "--workers", 1, PREFECT_API_URL="") as run:
        run.wait_for(some_progress(sent))
        sockets = [each for process in run.family() for each in process.net_connections()]
        os.killpg(run.process.pid, sent)
        assert "Traceback" not in run.finish(expect=status).err
        wait_until(lambda: not run.family())

    addresses = {end.ip for each in sockets for end in (each.laddr, each.raddr) if end}
    assert addresses == {"127.0.0.1"}
    store = Store.open("store")
    assert holders(store, *store.video_keys()) == 0
    resume(pipeline)
    same_as_clean()


def test_killed_workers_cost_only_their_unfinished_blocks(pipeline, same_as_clean):
    with Command().start(*SEGMENT, "--workers", 2) as run:
        run.wait_for(some_progress(1))
        children = private_scheduler(run).children(recursive=True)
        workers = [child for child in children if "spawn_main" in " ".join(child.cmdline())]
        for worker in workers:
            worker.kill()
        finished = markers("store")
        run.finish()

    assert len(workers) == 2
    assert finished.items() <= markers("store").items()
    same_as_clean()


def test_a_killed_scheduler_ends_the_run_and_the_same_command_resumes(pipeline, same_as_clean):
    with Command().start(*SEGMENT, "--workers", 1) as run:
        run.wait_for(some_progress(2))
        private_scheduler(run).kill()
        assert "cluster went away" in run.finish(expect=1).err
        wait_until(lambda: not run.family())

    resume(pipeline)
    same_as_clean()
