"""Which model the best preset takes, and what that does to its keys."""

import os
import shutil
import subprocess
import sys

import pytest
from scenes import film
from tiny import clip

from motionmask.errors import UsageError
from motionmask.media.sources import Source
from motionmask.store.store import Store
from motionmask.tasks import models
from motionmask.tasks.pipeline import make_pipeline
from motionmask.tasks.settings import load_settings
from motionmask.tasks.stages.keyframes import Embeddings

FROM_EMBEDDINGS = {"embeddings", "tracks", "infill", "scores", "masks", "objects"}


def ids(preset="best", **embeddings):
    settings = load_settings(preset, overrides={"embeddings": embeddings})
    return make_pipeline(Source.of_arrays(film(2)[0]), settings, Store.in_memory()).ids


def changed(before, after):
    return {stage for stage in before if before[stage] != after[stage]}


@pytest.fixture
def folder(weights, tmp_path):
    """A model's folder, with weights that are not real."""
    folder = tmp_path / "my@model"
    folder.mkdir()
    shutil.copy(weights / "config.json", folder)
    (folder / "model.safetensors").write_bytes(b"first")
    return folder


def test_without_the_extra_the_error_gives_the_install_command(command, monkeypatch):

    monkeypatch.setitem(sys.modules, "torch", None)
    outcome = command("segment", clip(), "--preset", "best", expect=2)
    assert 'pip install ".[learned]"' in " ".join(outcome.err.split())


def test_best_shares_the_defaults_stages(weights):
    assert changed(ids("default"), ids()) == {"scores", "masks", "objects"}


def test_a_hub_name_is_pinned_to_its_commit(weights):
    pinned = models.pin(Embeddings())
    assert pinned.model == f"facebook/sam2.1-hiera-tiny@{weights.name}"
    assert models.pin(pinned) == pinned
    assert ids(model=pinned.model) == ids()


@pytest.mark.parametrize(("capable", "precision"), [(True, "bfloat16"), (False, "float32")])
def test_the_precision_in_use_is_part_of_the_key(weights, monkeypatch, capable, precision):
    monkeypatch.setattr(models, "has_bfloat16", lambda: capable)
    assert ids() == ids(precision=precision)
    assert changed(ids(precision="float32"), ids(precision="bfloat16")) == FROM_EMBEDDINGS


def test_other_weights_in_the_same_folder_change_the_key_and_are_not_loaded(folder):
    before, pinned = ids(model=str(folder)), models.pin(Embeddings(model=str(folder)))
    (folder / "model.safetensors").write_bytes(b"second")
    assert changed(before, ids(model=str(folder))) == FROM_EMBEDDINGS
    with pytest.raises(UsageError, match=f"not {pinned.model[-20:]}"):
        models.load(pinned)


def test_a_folder_loads_once(weights):
    settings = models.pin(Embeddings(model=str(weights), size=128))
    assert models.load(settings) is models.load(settings.model_copy())
    assert models.load(settings).side == 128


@pytest.mark.slow
def test_a_model_that_is_here_opens_no_connection(weights):
    program = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
from motionmask.tasks import models
from motionmask.tasks.stages.keyframes import Embeddings
for name in sys.argv[1:]:
    models.load(models.pin(Embeddings(model=name, size=128)))
"""
    online = {name: value for name, value in os.environ.items() if name != "HF_HUB_OFFLINE"}
    command = [sys.executable, "-c", program, weights, Embeddings().model]
    assert subprocess.run(command, env=online).returncode == 0


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("model.safetensors", None, "has no model.safetensors"),
        ("model.safetensors", b"cut short", "damaged"),
        ("model.safetensors", b"\2\0\0\0\0\0\0\0{}", "not all of SAM 2"),
        ("config.json", b"{", "not valid JSON"),
        ("config.json", b'{"model_type": "dinov2"}', "is a dinov2 model"),
    ],
)
def test_a_bad_folder_is_named_with_its_cause(folder, file, content, cause):
    if content:
        (folder / file).write_bytes(content)
    else:
        (folder / file).unlink()
    with pytest.raises(UsageError, match=cause):
        models.load(models.pin(Embeddings(model=str(folder))))


@pytest.mark.parametrize("name", ["./no/such/folder", "nobody/nothing"])
def test_a_model_that_is_nowhere_is_refused(weights, name):
    with pytest.raises(UsageError, match="is no folder"):
        models.pin(Embeddings(model=name))
