import os
import shutil
from pathlib import Path
from uuid import uuid4

import pytest
from batch import batch, stored_batch  # noqa: F401 (They are fixtures.)
from commands import Command
from playwright.sync_api import sync_playwright
from services import BUCKET, S3Server, s3_environment, trusting

from motionmask.flows.cluster import private_cluster
from motionmask.flows.server import QUIET, private_server
from motionmask.tasks import models
from motionmask.tasks.model_settings import Detections, Embeddings, Semantics
from motionmask.urls import Url

DATA = Path(os.environ.get("MOTIONMASK_DATA", Path(__file__).parents[2] / "shared" / "data"))


def pytest_configure():
    # Before anything imports Prefect. No test may reach the developer's own servers or accounts.
    for name in [name for name in os.environ if name.startswith(("PREFECT", "AWS_", "DASK"))]:
        del os.environ[name]
    os.environ |= QUIET
    # The tests get a cache folder of their own, but use the weights that are here, and fetch none.
    cache = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser()
    os.environ.setdefault("HF_HOME", str(cache / "huggingface"))
    os.environ["HF_HUB_OFFLINE"] = "1"


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("needs the benchmark data: set MOTIONMASK_DATA to its folder")
    return DATA


def cached_model(settings):
    if not models.is_installed():
        pytest.skip("needs the extra `learned` and its models: run `make learned`")
    from huggingface_hub import try_to_load_from_cache

    name, _, revision = settings.model.partition("@")
    if not (file := try_to_load_from_cache(name, "model.safetensors", revision=revision or None)):
        pytest.skip(f"needs the weights of {settings.model}: run `make learned`")
    return Path(file).parent


@pytest.fixture(scope="session")
def detector_weights():
    return cached_model(Detections())


@pytest.fixture(scope="session")
def weights(detector_weights):
    """The folder of the best preset's SAM. Its detector and DINOv2 are here too."""
    cached_model(Semantics())
    return cached_model(Embeddings())


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(cache))
        patch.setenv("PREFECT_HOME", str(cache / "prefect-client"))
        patch.setenv("MOTIONMASK_STORE", str(cache / "store"))
        yield


@pytest.fixture(scope="session")
def prefect_url(own_folders):
    """One server for most tests, as its start takes longer than any of them."""
    with private_server() as server:
        yield f"{server.address()}/api"


@pytest.fixture(scope="session")
def scheduler(own_folders):
    """Likewise, one cluster of real worker processes. It has the dummy keys of the S3 tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in s3_environment().items():
            patch.setenv(name, value)
        with private_cluster(2) as cluster:
            address = cluster.address()
            patch.undo()
            with trusting(cluster):
                yield address


@pytest.fixture
def command(tmp_path, monkeypatch):
    """The command line, in this process, in an empty folder, with a store of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MOTIONMASK_STORE", str(tmp_path / "store"))
    return Command()


@pytest.fixture
def pipeline(command, prefect_url, scheduler, monkeypatch):
    """As `command`, on the shared Prefect server and Dask cluster."""
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    return Command("--scheduler", scheduler)


@pytest.fixture(scope="session")
def s3_service(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's `weed` on the PATH, as an S3 server")
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def bucket(s3_service, monkeypatch):
    """An empty prefix on a real S3 server."""
    for name, value in s3_environment().items():
        monkeypatch.setenv(name, value)
    return Url(BUCKET, uuid4().hex)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium on the PATH")
    offline = ["background-networking", "component-update", "gpu", "quic", "sync"]
    flags = ["--no-first-run", *(f"--disable-{feature}" for feature in offline)]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)
