"""The best preset on a cluster. Its "GPU" is one in name only: the model falls to the CPU."""

import os

import pytest
from commands import Command, contents
from distributed import Client
from services import trusting
from tiny import clip

from motionmask.flows.cluster import private_cluster
from motionmask.tasks import models

pytestmark = pytest.mark.slow

NO_SUCH_GPU = "99"
BEST = ("--preset", "best", "--set", "embeddings.size=128", "--set", "frames.enlarge=1")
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

        loads = models._load.cache_info().misses
        return os.environ.get("CUDA_VISIBLE_DEVICES") == "99", (loads, "torch" in sys.modules)

    with Client(address, set_as_default=False) as client:
        assert dict(client.run(report).values()) == {True: (1, True), False: (0, False)}

    mixed("segment", video, *BEST, *FLOAT32, "--export", "objects", "--drop-intermediates",
          "--store", "lean", "-o", "lean-out")  # fmt: skip
    assert contents("lean-out") == contents("motionmask-out")


def test_a_precision_that_the_workers_lack_is_refused(mixed, address):
    with Client(address, set_as_default=False) as client:
        if all(client.run(models.has_bfloat16).values()):
            pytest.skip("needs a processor without bfloat16")
    refused = mixed("segment", clip(), *BEST, "--set", "embeddings.precision=bfloat16", expect=2)
    assert "has no bfloat16" in " ".join(refused.err.split())
