"""The best preset on a cluster. Its "GPU" is one in name only: the model falls to the CPU."""

import os
from contextlib import contextmanager

import pytest
from commands import Command, contents
from distributed import Client
from services import trusting
from tiny import clip

from motionmask.flows.cluster import private_cluster
from motionmask.flows.devices import with_workers_device
from motionmask.tasks import devices, models
from motionmask.tasks.runs.request import Request

pytestmark = pytest.mark.slow

NO_SUCH_GPU = "99"
BEST = (
    "--preset",
    "best",
    "--set",
    "embeddings.size=128",
    "--set",
    "frames.enlarge=1",
    "--set",
    "detections.pixels=6144",
)
FLOAT32 = ("--set", "embeddings.precision=float32")


@pytest.fixture(scope="module")
def address(weights):
    with private_cluster(2, [NO_SUCH_GPU]) as cluster, trusting(cluster):
        yield cluster.address()


@pytest.fixture
def mixed(address, command, prefect_url, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    return Command("--scheduler", address)


def test_only_the_gpu_worker_loads_the_model_and_only_once(mixed, address):
    video = clip(length=18)
    mixed("segment", video, *BEST, *FLOAT32, "--export", "objects")

    def report(dask_worker):
        import sys

        loads = [each.cache_info().misses for each in (models._sam_weights, models._detector)]
        return os.environ.get("CUDA_VISIBLE_DEVICES") == "99", (loads, "torch" in sys.modules)

    with Client(address, set_as_default=False) as client:
        assert dict(client.run(report).values()) == {True: ([1, 1], True), False: ([0, 0], False)}

    mixed("segment", video, *BEST, *FLOAT32, "--export", "objects", "--drop-intermediates",
          "--store", "lean", "-o", "lean-out")  # fmt: skip
    assert contents("lean-out") == contents("motionmask-out")


def test_a_precision_that_the_workers_lack_is_refused(mixed, address):
    with Client(address, set_as_default=False) as client:
        if all(client.run(devices.has_bfloat16, "cpu").values()):
            pytest.skip("needs a processor without bfloat16")
    refused = mixed("segment", clip(), *BEST, "--set", "embeddings.precision=bfloat16", expect=2)
    assert "has no bfloat16" in " ".join(refused.err.split())


@contextmanager
def seeing_a_gpu(address):
    """PyTorch on the declared worker counts one, on which no kernel can run."""

    def pretend(count, dask_worker):
        if dask_worker.state.total_resources:
            import torch

            torch.cuda.device_count = lambda: count

    with Client(address, set_as_default=False) as client:
        client.run(pretend, 1)
        try:
            yield
        finally:
            client.run(pretend, 0)


def test_the_workers_decide_the_device_and_not_this_machine(address):
    def settled(**settings):
        request = Request(["clip.mp4"], preset="best", settings=settings, scheduler=address)
        sections = with_workers_device(request.resolved()).load_settings().sections
        return sections["embeddings"].device, sections["detections"].device

    with seeing_a_gpu(address):
        assert settled() == ("cuda", "cuda")
        assert settled(**{"embeddings.device": "cpu"})[0] == "cpu"
    assert settled() == ("cpu", "cpu")


def test_a_worker_without_a_usable_gpu_is_refused_in_one_line(mixed, address):
    def refusal(*options):
        lines = mixed("segment", clip(), *BEST, *FLOAT32, *options, expect=2).err
        assert "Traceback" not in lines
        line = " ".join(lines.split())
        assert "--set embeddings.device=cpu" in line
        return line

    with seeing_a_gpu(address):
        assert "sees a GPU but cannot use it" in refusal()
    assert "has no GPU" in refusal("--set", "embeddings.device=cuda")
