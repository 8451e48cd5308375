"""The recipe on a few generated frames, for a few steps."""

import json
import shutil
from functools import partial

import numpy as np
import pytest
from clips import write_frames
from scenes import Sprite, film, line
from scipy.special import expit

pytest.importorskip("onnx", reason="needs the extra `training`: run `make learned`")

import torch

from motionmask.configs.load import read_fitted
from motionmask.tasks import networks
from motionmask.tasks.model_settings import Evidence, Subtraction
from motionmask.training import batches, corpus, network, train
from motionmask.training.batches import draw_batch, list_samples
from motionmask.training.choosing import recipe as choosing
from motionmask.training.corrections import recipe as mending
from motionmask.training.corrections import shots
from motionmask.training.materials import Materials
from motionmask.training.recipe import DEFAULT, Recipe
from motionmask.training.samples import generated_sample
from motionmask.training.scenes import draw_traits
from motionmask.training.subtraction import recipe as subtraction
from motionmask.training.things import Dice
from motionmask.vision.best.choosing import log_odds
from motionmask.vision.best.records import CUES
from motionmask.vision.fixed.subtraction import network_inputs


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With samples of generated scenes, of a labelled clip, and of one that is set aside."""
    footage, samples = tmp_path_factory.mktemp("footage"), tmp_path_factory.mktemp("samples")
    frames, [truth] = film(6, Sprite(line((60, 60), (80, 62), 6), radii=(30, 26)))
    for name in ("walk", "swing"):
        write_frames(footage / "davis" / "own" / "frames" / name, frames)
        write_frames(footage / "davis" / "own" / "masks" / name, truth * np.uint8(255))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(corpus, "load_materials", lambda *_: Materials.built_in())
        patch.setitem(corpus._PER_CLIP, "davis", 2)
        corpus.make_generated(footage, samples, 2)
        corpus.make_real(footage, samples)
    return samples


def fresh(semantic=False):
    torch.manual_seed(0)
    made = network.Network(semantic=semantic)
    made.trunk.randomise()
    return made


def test_set_aside_clips_are_not_trained_on(folder):
    used = batches.list_samples(folder, semantic=False, set_aside=[False])
    assert {kind: [path.parent.name for path in paths] for kind, paths in used.items()} == {
        "generated": ["scenes"] * 2,
        "davis": ["walk"] * 2,
    }


def test_a_mirrored_sample_moves_the_other_way(folder):
    """Reversed in time too, so the next frame's residual x tells only one of the two."""
    sample = batches.read_sample(next(folder.glob("davis/walk/*.npz")), False)
    motion = np.zeros_like(sample["motion"])
    motion[:, 0], motion[:, 2] = 5, np.arange(motion.shape[-1]) // 4
    varied = [batches._vary(Dice(seed), sample | {"motion": motion})["motion"] for seed in range(8)]
    found = {(each[0, 0, 0, 0], each[0, 2, 0, 0] < each[0, 2, 0, -1]) for each in varied}
    assert found == {(5, True), (-5, False)}


def test_training_learns_and_a_killed_one_ends_with_the_same_weights(folder, tmp_path, monkeypatch):
    samples = {"davis": sorted(folder.glob("davis/walk/*.npz"))}
    monkeypatch.setattr(train, "_BATCH", 2)
    monkeypatch.setattr(train, "_CHECKPOINT_EVERY", 4)
    whole, resumed = fresh(), fresh()
    draw = partial(batches.draw_batch, samples, semantic=False)
    before = train.mean_overlap(whole, samples["davis"])
    train.train(whole, draw, tmp_path / "whole.pt", 20, 0.05)

    draws = iter(range(18))
    with monkeypatch.context() as patch:
        patch.setattr(train, "Dice", lambda seed: next(draws) * 0 or Dice(seed))
        with pytest.raises(StopIteration):
            train.train(fresh(), draw, tmp_path / "killed.pt", 20, 0.05)
    train.train(resumed, draw, tmp_path / "killed.pt", 20, 0.05)

    assert train.mean_overlap(whole, samples["davis"]) > before + 0.1
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("semantic", [False, True])
def test_opencv_runs_the_exported_network_at_another_size(semantic, tmp_path):
    made, random = fresh(semantic), np.random.default_rng(0)
    network.export(made, made.example(), tmp_path / "weights.onnx")
    inputs = {
        name: random.integers(0, 31, (channels, 96 // stride, 64 // stride)).astype(np.float32)
        for name, (channels, stride) in list(network.CHANNELS.items())[: 3 + semantic]
    }
    with torch.inference_mode():
        expected = made(**{name: torch.tensor(each[None]) for name, each in inputs.items()})

    found = expit(networks.run(Evidence(weights=str(tmp_path / "weights.onnx")), inputs))

    assert found == pytest.approx(expected.sigmoid()[0, 0].numpy(), abs=0.01)
    assert found.std() > 0.02
    assert (tmp_path / "weights.onnx").stat().st_size < 4e6


def test_a_portrait_sample_is_upright_and_batches_never_mix_the_two(folder):
    seed = next(each for each in range(99) if "portrait" in draw_traits(each))
    assert generated_sample(seed, Materials.built_in())["truth"].shape == (256, 144)

    samples = list_samples(folder, semantic=False, set_aside=[False])
    batches = (draw_batch(samples, Dice(seed), 3, semantic=False)[1] for seed in range(24))
    assert {truth.shape for truth in batches} == {(3, 1, 128, 224), (3, 1, 224, 128)}


def test_the_recipe_teaches_and_resumes_from_its_checkpoints(folder, tmp_path, monkeypatch):
    shutil.copytree(folder, samples := tmp_path / "samples")
    shutil.copytree(samples / "davis" / "walk", unlabelled := samples / "unlabelled" / "walk")
    for path in samples.glob("*/*/*.npz"):
        grid = np.floor_divide(np.load(path)["truth"].shape, 8)
        np.save(path.with_suffix(corpus.FEATURES), np.ones((384, *grid), np.int8))
    monkeypatch.setattr(train, "_BATCH", 2)
    recipe = Recipe(tmp_path, effort=0, pretrained=False)

    trained = recipe.trained(DEFAULT)
    monkeypatch.setattr(train, "Dice", None)  # Nothing is left to train.

    torch.testing.assert_close(recipe.trained(DEFAULT).state_dict(), trained.state_dict())
    assert len(list(unlabelled.glob(f"*{corpus.TEACHER}"))) == 2
    made = {path.stem for path in tmp_path.glob("*.onnx")}
    assert made == {"default-trial", "semantic-trial", "student", "student-rare", "default"}


def test_the_subtraction_learns_and_opencv_runs_it(tmp_path, monkeypatch):
    frames, [truth] = film(9, Sprite(line((30, 60), (130, 62), 9), radii=(20, 18)))
    for name in ("walk", "HighwayI"):
        write_frames(tmp_path / "fixed" / "own" / "frames" / name, frames)
        write_frames(tmp_path / "fixed" / "own" / "masks" / name, truth * np.uint8(255))
    monkeypatch.setattr(subtraction, "load_materials", lambda *_: Materials.built_in())
    monkeypatch.setitem(subtraction._PER_CLIP, "fixed", 2)
    monkeypatch.setattr(train, "_BATCH", 4)
    subtraction.make_generated(tmp_path, samples := tmp_path / "samples", 3)
    subtraction.make_real(tmp_path, samples)
    for path in samples.glob("fixed/HighwayI/*.npy"):
        path.write_bytes(b"It is set aside, and must not be read.")

    subtraction.train_until(subtraction.TRIAL, samples, tmp_path, effort=0.004)

    sample = np.load(samples / "fixed" / "walk" / "0.npy")
    moves = sample[-1] > 127
    inputs = network_inputs(sample[:-2], np.float32(moves), np.zeros(moves.shape, np.float32))
    weights = Subtraction(weights=str(tmp_path / "subtraction-trial.onnx"))
    log_odds = networks.run(weights, inputs)[:, : moves.shape[1]]
    assert log_odds[moves].mean() > log_odds[~moves].mean() + 1


def test_choosing_learns_the_cue_that_tells_and_keeps_its_signs():
    random = np.random.default_rng(0)
    records, cues = random.random((300, len(CUES))), list(CUES)
    moves = records[:, cues.index("belief")] - records[:, cues.index("own speed")] > 0
    rows = [
        choosing.Row("blob", record, bool(each), 1)
        for record, each in zip(records, moves, strict=True)
    ]

    weights = choosing.fit(rows)

    assert max(weights["blob"]["weight"].items(), key=lambda each: each[1])[0] == "belief"
    assert weights["blob"]["weight"]["own speed"] == 0, "it cannot speak against a candidate"
    assert np.mean([(log_odds(each, "", weights) > 0) for each in records] == moves) > 0.7


def test_mending_learns_from_simulated_clicks_with_the_shipped_cues(tmp_path, monkeypatch):
    monkeypatch.setattr(shots, "load_materials", lambda *_: Materials.built_in())
    monkeypatch.setattr(shots, "_SCENE_FRAMES", 6)
    for name, value in {"_ROUNDS": 2, "_STEPS": 20}.items():
        monkeypatch.setattr(mending, name, value)
    shots.make_shots(tmp_path, tmp_path / "shots", 3, only_free=True)
    mending.train(tmp_path / "shots", file := tmp_path / "mending.json", with_set_aside=True)

    fitted, shipped = json.loads(file.read_text()), read_fitted("mending")
    assert {name: each["cues"] for name, each in fitted.items()} == {
        name: each["cues"] for name, each in shipped.items()
    }
    assert all(np.isfinite(each["hidden"]).all() for each in fitted.values())
