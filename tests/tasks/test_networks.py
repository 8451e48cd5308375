"""The weights of the stage `evidence`: what they key, and what is said of unfit ones."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scenes import Sprite, film, line
from tiny import run_inline

from motionmask.configs.load import WEIGHTS
from motionmask.errors import UsageError
from motionmask.media.sources import Source
from motionmask.store.store import Store
from motionmask.tasks import networks
from motionmask.tasks.model_settings import Evidence
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings

FRAMES, [TRUTH] = film(8, Sprite(line((50, 50), (90, 60), 8)))
FROM_CONSENSUS = {
    "consensus",
    "outline",
    "subtraction",
    "scores",
    "masks",
    "objects",
    "mask_quality",
}


def ids(overrides, preset="default"):
    settings = load_settings(preset, overrides=overrides)
    return make_pipeline(Source.of_arrays(FRAMES), settings, Store.in_memory()).ids


def changed(before, after):
    return {stage for stage in before if before[stage] != after[stage]}


def evidence(overrides):
    settings = load_settings("default", overrides={"frames.enlarge": 1, **overrides})
    clip = run_inline(Source.of_arrays(FRAMES), settings, outputs=["masks"])
    return clip.stack("evidence.score", clip.frames), clip


def test_the_shipped_weights_are_small():
    assert WEIGHTS.keys() == {"default", "semantic", "subtraction"}
    assert max(file.stat().st_size for file in WEIGHTS.values()) < 4e6


def test_a_setting_of_consensus_reruns_neither_flow_nor_network():
    assert changed(ids({}), ids({"consensus.bias": 1})) == FROM_CONSENSUS


def test_the_bytes_of_the_weights_are_part_of_the_key(tmp_path):
    own = {"evidence.weights": str(shutil.copy(WEIGHTS["default"], tmp_path / "my@own.onnx"))}
    before, pinned = ids(own), networks.pin(Evidence(weights=own["evidence.weights"]))
    shutil.copy(WEIGHTS["semantic"], own["evidence.weights"])

    assert changed(before, ids(own)) == {"evidence", *FROM_CONSENSUS}
    with pytest.raises(UsageError, match=f"not {pinned.weights[-20:]}"):
        networks.run(pinned, {})


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing.onnx", "no file, nor one of default, semantic"),
        (__file__, "no ONNX network that takes picture, errors, motion"),
        ("semantic", "need --preset semantic"),
    ],
    ids=["missing", "no network", "for another preset"],
)
def test_unfit_weights_are_named(name, message):
    with pytest.raises(UsageError, match=message):
        evidence({"evidence.weights": name})


def test_threads_do_not_mix_their_inputs():
    weights, random = networks.pin(Evidence()), np.random.default_rng(0)
    shapes = {"picture": (3, 64, 96), "errors": (10, 64, 96), "motion": (28, 32, 48)}
    inputs = [{k: random.integers(0, 31, v) for k, v in shapes.items()} for _ in range(24)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(networks.run, [weights] * len(inputs), inputs))

    assert np.array_equal(together, [networks.run(weights, each) for each in inputs])


def test_the_evidence_follows_the_flow_to_frames_that_are_not_measured():
    scores, clip = evidence({"camera.every": 4})
    inside = TRUTH[:, np.arange(scores.shape[1]) * 120 // scores.shape[1]]

    assert clip.stack("camera.measured", clip.frames).tolist() == [1, 0, -1, -2, 1, 0, -1, -2]
    assert min(score[mask].mean() for score, mask in zip(scores, inside, strict=True)) > 0.8


def test_semantic_shares_the_stages_before_its_network(weights):
    assert changed(ids({}), ids({}, "semantic")) == {"evidence", *FROM_CONSENSUS}
