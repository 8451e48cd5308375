"""What a command loads, and in which order it takes its videos."""

import os
import subprocess
import sys

from tiny import HU, clip, stored_clip

from motionmask.tasks.runs.request import Request
from motionmask.tasks.runs.videos import longest_first, plan_runs

HEAVY = {"av", "cv2", "dask", "numba", "prefect", "scipy", "skimage", "sklearn", "torch", "zarr"}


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


def test_the_longest_video_goes_first(command):
    for name, length in {"a": 4, "b": 40, "c": 12}.items():
        clip(f"videos/{name}.mp4", length)
    videos = longest_first(plan_runs(Request(["videos"])))

    assert [run.name for [run] in videos] == list("bca")
