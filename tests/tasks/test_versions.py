"""A built-in stage's output may change only with its key, or stores would serve stale results.

`outputs.json` holds a fingerprint of each result, by key. After raising a version, record anew:

    PYTHONPATH=tests python tests/tasks/test_versions.py
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from clips import write_frames, write_video
from scenes import Sprite, film, line

import motionmask
from motionmask.configs.corrections import Box, Not, Point, Split, Stroke
from motionmask.configs.load import PRESETS
from motionmask.media.search import find_sources
from motionmask.media.sources import Source
from motionmask.store.keys import key_of, key_of_files, stage_of
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.pipeline.user_code import key_of_code
from motionmask.tasks.scheduling.loop import complete_inline
from motionmask.tasks.stages import STAGES

RECORD = Path(__file__).with_name("outputs.json")
ROOT = Path(motionmask.__file__).parent
BENEATH_THE_RESULTS = ("tasks", "measures", "store", "media", "vision", "configs")
SMALL_MODELS = {
    "best": {
        "embeddings.size": 128,
        "embeddings.precision": "float32",
        "embeddings.device": "cpu",
        "detections.pixels": 128 * 96,
        "frames.enlarge": 1,
    },
    "semantic": {"semantics.precision": "float32", "semantics.device": "cpu", "frames.enlarge": 1},
}
PATH = line((40, 50), (85, 60), 10)
TAKE_NO_MARKS = ("hu2018", "zhang2016")


def code_key():
    """Of all our own files that can change a fingerprint, presets and weights included."""
    tests = [ROOT / "tests" / name for name in ("scenes.py", "clips.py", "tasks/test_versions.py")]
    found = (file for folder in BENEATH_THE_RESULTS for file in (ROOT / folder).rglob("*"))
    files = sorted(f for f in [*ROOT.glob("*.py"), *found, *tests] if "__pycache__" not in f.parts)
    code = {file.relative_to(ROOT).as_posix(): file for file in files if file.suffix == ".py"}
    data = [file for file in files if file.is_file() and file.suffix != ".py"]
    return key_of(key_of_code(code), key_of_files(data))


def runs(preset, folder):
    """Each run's name, source, settings and corrections. Every kind of source is among them."""
    settings = SMALL_MODELS.get(preset, {})
    still, _ = film(10, Sprite(PATH), size=(128, 96))
    yield "still", Source.of_arrays(still), settings, {}

    panning, [truth] = film(10, Sprite(PATH), size=(128, 96), pan=(1, 0))
    [images] = find_sources([write_frames(folder / "panning", panning)])
    yield "panning", images, settings, {}
    edits = [Split(frame=7, x=PATH[7][0], y=PATH[7][1])]
    yield "given", images, settings, {"given": {2: truth[2]}, "corrections": edits}

    if preset not in TAKE_NO_MARKS:
        marks = [
            Point(frame=3, x=PATH[3][0], y=PATH[3][1]),
            Stroke(kind="erase", frame=6, path=[PATH[6], PATH[8]], radius=4),
        ]
        yield "marked", images, settings, {"corrections": marks}

    if preset == "fast":
        shots = [
            film(4, Sprite(PATH[:4]), size=(128, 96), photo=p)[0] for p in ("coffee", "rocket")
        ]
        yield "cut", Source.of_arrays(np.concatenate(shots)), settings, {}

    if preset == "default":  # Long enough for a background and idle stretches, and scaled down.
        path = [(-30, 36)] * 75 + line((-12, 30), (140, 60), 18) + [(-30, 36)] * 35
        frames, _ = film(len(path), Sprite(path), size=(128, 96))
        [video] = find_sources([write_video(folder / "idle.mp4", frames)])
        yield "idle", video, {"frames.pixels": 96 * 72}, {}
        marks = [Box(frame=84, x=48, y=30, width=40, height=32), Not(frame=86, x=86, y=58)]
        yield "idle and marked", video, {"frames.pixels": 96 * 72}, {"corrections": marks}


def fingerprints(preset, folder):
    """Each array's length along a fixed random direction."""
    found, store, seen = {}, Store.in_memory(), set()
    for run, source, overrides, options in runs(preset, folder):
        settings = load_settings(preset, overrides=overrides)
        pipeline = complete_inline(make_pipeline(source, settings, store, **options), store)
        for step in (step for step in pipeline.steps.values() if step.id not in seen):
            seen.add(step.id)
            result = store.result(step.id)
            for name in step.writes:
                values = np.nan_to_num(result.read(name, result.done_frames()).ravel() * 1.0)
                weights = np.random.default_rng(0).normal(size=len(values))
                found[f"{step.id.partition('/')[2]} {name}, {run}"] = round(values @ weights, 4)
    return found


def changed(found, recorded):
    known = found.keys() & recorded.keys()
    return [key for key in found if key in known and found[key] != pytest.approx(recorded[key])]


@pytest.mark.parametrize(
    "preset",
    [pytest.param(p, marks=pytest.mark.slow if p in SMALL_MODELS else ()) for p in PRESETS],
)
def test_an_output_changes_only_with_its_key(preset, request, tmp_path):
    if preset in SMALL_MODELS:
        request.getfixturevalue("weights")
    record, found = json.loads(RECORD.read_text()), fingerprints(preset, tmp_path)
    recorded = record["outputs"]
    if not found.items() <= recorded.items() and record["code"] == code_key():
        pytest.skip("the same code gives other values with this processor or these libraries")

    assert changed(found, recorded) == [], "Raise the version of the first of these stages."
    assert found.keys() <= recorded.keys(), "Keys have changed. Record them: see this file's head."


def test_the_runs_give_every_stage_something_to_do():
    """A stage that only ever writes zeros here could change unseen."""
    outputs = json.loads(RECORD.read_text())["outputs"]
    written = {
        f"{stage_of(f'/{key}')}.{key.split()[1].rstrip(',')}" for key in outputs if outputs[key]
    }

    assert {name.partition(".")[0] for name in written} == STAGES.keys()
    assert {"idle.idle", "shots.shot", "background.colour"} <= written


if __name__ == "__main__":
    before = json.loads(RECORD.read_text())["outputs"] if RECORD.exists() else {}
    outputs = {}
    for preset in PRESETS:
        with TemporaryDirectory() as folder:
            outputs |= fingerprints(preset, Path(folder))
    if stale := changed(outputs, before):
        raise SystemExit(f"{stale[0]} has changed under the same key. Raise the stage's version.")
    RECORD.write_text(json.dumps({"code": code_key(), "outputs": outputs}, indent=0) + "\n")
