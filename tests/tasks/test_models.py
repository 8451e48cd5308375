"""Which models the best preset takes, and what that does to its keys."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from scenes import film
from tiny import clip

import motionmask
from motionmask.errors import UsageError
from motionmask.media.search import find_sources
from motionmask.media.sources import Source
from motionmask.store.store import Store
from motionmask.tasks import devices, models
from motionmask.tasks.model_settings import Detections, Embeddings
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.scheduling.loop import Loop

MODELS = {"embeddings", "detections"}
SAM_2_0 = b'{"model_type": "sam2_video", "enable_occlusion_spatial_embedding": false}'
AFTER_MODELS = {
    "candidates",
    "choices",
    "tracks",
    "infill",
    "scores",
    "masks",
    "objects",
    "class_votes",
    "mask_quality",
}


def pipeline_of(preset="best", **overrides):
    settings = load_settings(preset, overrides=overrides)
    return make_pipeline(Source.of_arrays(film(2)[0]), settings, Store.in_memory())


def ids(preset="best", **embeddings):
    """DINOv2 keeps its settings, which would else follow SAM's."""
    semantics = {"device": "cpu", "precision": "float32"}
    return pipeline_of(preset, embeddings=embeddings, semantics=semantics).ids


def load_sam(model):
    return models.load_sam(models.pin(Embeddings(model=str(model))), 128)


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


@pytest.fixture
def detector(detector_weights, tmp_path):
    """Makes a folder with the detector's weights, and some changes to its configuration."""

    def make(**changes):
        config = json.loads((detector_weights / "config.json").read_text())
        (tmp_path / "config.json").write_text(json.dumps(config | changes))
        (tmp_path / "model.safetensors").symlink_to(detector_weights / "model.safetensors")
        return tmp_path

    return make


def test_without_the_extra_the_error_gives_the_install_command(command, monkeypatch):

    monkeypatch.setitem(sys.modules, "torch", None)
    outcome = command("segment", clip(), "--preset", "best", expect=2)
    assert 'pip install ".[learned]"' in " ".join(outcome.err.split())


def test_best_shares_the_stages_of_semantic(weights):
    shared = {name: key for name, key in ids("semantic").items() if name != "probes"}
    assert changed(shared, ids()) == {"subtraction", "scores", "masks", "objects", "mask_quality"}


def test_a_hub_name_is_pinned_to_its_commit(weights):
    pinned = models.pin(Embeddings())
    assert pinned.model == f"facebook/sam2.1-hiera-tiny@{weights.name}"
    assert models.pin(pinned) == pinned
    assert ids(model=pinned.model) == ids()


@pytest.mark.parametrize(("capable", "precision"), [(True, "bfloat16"), (False, "float32")])
def test_the_precision_in_use_is_part_of_the_key(weights, monkeypatch, capable, precision):
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: capable)
    assert ids() == ids(precision=precision)
    assert changed(ids(precision="float32"), ids(precision="bfloat16")) == MODELS | AFTER_MODELS


@pytest.mark.parametrize(("gpus", "device"), [(["0"], "cuda"), ([], "cpu")])
def test_the_kind_of_device_is_part_of_the_key(weights, monkeypatch, gpus, device):
    monkeypatch.setattr(devices, "gpus", lambda: gpus)
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: False)
    assert ids() == ids(device=device)
    assert changed(ids(device="cpu"), ids(device="cuda")) == MODELS | AFTER_MODELS
    assert pipeline_of().wants_gpu == bool(gpus)
    assert not pipeline_of(embeddings={"device": "cpu"}).wants_gpu


def test_the_detector_runs_as_sam_does_unless_told_otherwise(weights):
    sam = {"device": "cuda", "precision": "float32"}
    assert pipeline_of(embeddings=sam).model_devices == {("cuda", "float32")}
    apart = pipeline_of(embeddings=sam, detections={"device": "cpu"})
    assert apart.model_devices == {("cuda", "float32"), ("cpu", "float32")}


def test_open_finds_what_another_kind_of_device_computed(weights, command):
    [source] = find_sources([clip(length=2)])
    settings = load_settings("best", overrides={"embeddings.device": "cuda"})
    pipeline = make_pipeline(source, settings, store := Store.open("store"))
    Loop(pipeline, store).complete(["shots"])
    step = pipeline.steps["detections"]
    store.result(step.id).describe(step.description)
    entry = {"box": [[0, 0, 1, 1]], "category": [1], "confidence": [1]}
    store.result(step.id).write(range(2), [entry] * 2, step.writes, 2)

    assert motionmask.open("clip.mp4", "best")["detections"].attrs["settings"]["device"] == "cuda"


def test_the_detector_has_the_80_classes_of_coco(weights):
    names = pipeline_of().class_names
    assert (len(names), names[0], names[9], names[-1]) == (
        80,
        "person",
        "traffic light",
        "toothbrush",
    )


def test_other_weights_in_the_same_folder_change_the_key_and_are_not_loaded(folder):
    before, pinned = ids(model=str(folder)), models.pin(Embeddings(model=str(folder)))
    (folder / "model.safetensors").write_bytes(b"second")
    assert changed(before, ids(model=str(folder))) == {"embeddings", *AFTER_MODELS}
    with pytest.raises(UsageError, match=f"not {pinned.model[-20:]}"):
        models.load_sam(pinned, 128)


def test_a_folder_loads_once(weights):
    assert load_sam(weights) is load_sam(weights)
    assert load_sam(weights).side == 128


@pytest.mark.slow
def test_a_model_that_is_here_opens_no_connection(weights, detector):
    # With this, transformers itself would ask the hub what that backbone is.
    folder = detector(use_timm_backbone=False, backbone_kwargs={"out_indices": [4]})
    program = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
from motionmask.tasks import models
from motionmask.tasks.model_settings import Detections, Embeddings
for name in sys.argv[1:3]:
    models.load_sam(models.pin(Embeddings(model=name)), 128)
for name in sys.argv[3:]:
    models.load_detector(models.pin(Detections(model=name)))
"""
    online = {name: value for name, value in os.environ.items() if name != "HF_HUB_OFFLINE"}
    command = [
        sys.executable,
        "-c",
        program,
        weights,
        Embeddings().model,
        folder,
        Detections().model,
    ]
    assert subprocess.run(command, env=online).returncode == 0


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("model.safetensors", None, "has no model.safetensors"),
        ("model.safetensors", b"cut short", "damaged"),
        ("model.safetensors", b"\2\0\0\0\0\0\0\0{}", "do not fit"),
        ("config.json", b"{", "no model's configuration"),
        ("config.json", b"[1]", "no model's configuration"),
        ("config.json", SAM_2_0, "is SAM 2.0"),
        ("config.json", b'{"model_type": "dinov2"}', "is a dinov2 model"),
    ],
)
def test_a_bad_folder_is_named_with_its_cause(folder, file, content, cause):
    if content:
        (folder / file).write_bytes(content)
    else:
        (folder / file).unlink()
    with pytest.raises(UsageError, match=f"^embeddings.model: .*{cause}"):
        load_sam(folder)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"backbone": "resnet101"}, "backbone resnet101"),
        ({"dilation": True}, "backbone resnet50 with dilation"),
        ({"backbone_config": {"model_type": "timm_backbone", "backbone": "resnet18"}}, "resnet18"),
        ({"backbone_config": {"model_type": "resnet", "depths": [3, 4, 23, 3]}}, "resnet101"),
        ({"backbone_config": {"model_type": "convnext"}}, "backbone convnext"),
        ({"id2label": {"0": "cat"}, "label2id": {"cat": 0}}, "do not fit"),
    ],
)
def test_a_detector_that_cannot_be_loaded_is_named_with_its_cause(detector, changes, cause):
    with pytest.raises(UsageError, match=f"^detections.model: .*{cause}"):
        models.load_detector(models.pin(Detections(model=str(detector(**changes)))))


@pytest.mark.parametrize("name", ["./no/such/folder", "nobody/nothing"])
def test_a_model_that_is_nowhere_is_refused(weights, name):
    with pytest.raises(UsageError, match="is no folder"):
        models.pin(Embeddings(model=name))
