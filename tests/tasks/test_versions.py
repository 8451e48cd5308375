"""A built-in stage's output may change only with its key, or stores would serve stale results.

`outputs.json` holds a fingerprint of each result, by key. After raising a version, record anew:

    PYTHONPATH=tests python tests/tasks/test_versions.py
"""

import json
from pathlib import Path

import numpy as np
import pytest
from scenes import Sprite, film, line

import motionmask
from motionmask.configs.load import PRESETS
from motionmask.media.sources import Source
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.pipeline.user_code import key_of_code
from motionmask.tasks.scheduling.loop import Loop

RECORD = Path(__file__).with_name("outputs.json")
SMALL_MODEL = {
    "embeddings.size": 128,
    "embeddings.precision": "float32",
    "embeddings.device": "cpu",
    "detections.pixels": 128 * 96,
    "frames.enlarge": 1,
}


def code_key():
    root = Path(motionmask.__file__).parent
    files = [*root.glob("vision/**/*.py"), *root.glob("tasks/**/*.py"), *root.glob("store/*.py")]
    return key_of_code({file.relative_to(root).as_posix(): file for file in files})


def fingerprints(preset):
    """Each array's length along a fixed random direction, for a still and a panning camera."""
    found = {}
    for camera, pan in {"still": (0, 0), "panning": (1, 0)}.items():
        sprite = Sprite(line((40, 50), (85, 60), 10))
        frames, _ = film(10, sprite, size=(128, 96), pan=pan)
        settings = load_settings(preset, overrides=SMALL_MODEL if preset == "best" else {})
        store = Store.in_memory()
        pipeline = make_pipeline(Source.of_arrays(frames), settings, store)
        Loop(pipeline, store).complete(pipeline.steps)
        for step in pipeline.steps.values():
            for name in step.writes:
                values = np.nan_to_num(store.result(step.id).read(name, range(10)).ravel() * 1.0)
                weights = np.random.default_rng(0).normal(size=len(values))
                found[f"{step.id.partition('/')[2]} {name}, {camera}"] = round(values @ weights, 4)
    return found


def changed(found, recorded):
    known = found.keys() & recorded.keys()
    return [key for key in found if key in known and found[key] != pytest.approx(recorded[key])]


@pytest.mark.parametrize(
    "preset", [pytest.param(p, marks=pytest.mark.slow if p == "best" else ()) for p in PRESETS]
)
def test_an_output_changes_only_with_its_key(preset, request):
    if preset == "best":
        request.getfixturevalue("weights")
    record, found = json.loads(RECORD.read_text()), fingerprints(preset)
    recorded = record["outputs"]
    if not found.items() <= recorded.items() and record["code"] == code_key():
        pytest.skip("the same code gives other values with this processor or these libraries")

    assert changed(found, recorded) == [], "Raise the version of the first of these stages."
    assert found.keys() <= recorded.keys(), "Keys have changed. Record them: see this file's head."


if __name__ == "__main__":
    before = json.loads(RECORD.read_text())["outputs"] if RECORD.exists() else {}
    outputs = {key: value for preset in PRESETS for key, value in fingerprints(preset).items()}
    if stale := changed(outputs, before):
        raise SystemExit(f"{stale[0]} has changed under the same key. Raise the stage's version.")
    RECORD.write_text(json.dumps({"code": code_key(), "outputs": outputs}, indent=0) + "\n")
