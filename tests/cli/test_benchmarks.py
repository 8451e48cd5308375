"""`evaluate`, `sweep` and `demo`."""

import csv
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from clips import moving_square, read_video, write_frames
from PIL import Image
from tiny import HU, WINDOWS, run_inline

from motionmask.tasks.pipeline.settings import load_settings


@pytest.fixture
def dataset(command):
    for seed, name in enumerate(["one", "two"]):
        frames, masks = moving_square(6, seed=seed)
        write_frames(f"set/frames/{name}", frames)
        write_frames(f"set/masks/{name}", [mask * np.uint8(255) for mask in masks])
    return "set"


def test_evaluate_scores_the_masks_that_it_writes(pipeline, dataset):
    scores = pipeline("evaluate", dataset, "-o", "out", "--json", *HU).json
    again = pipeline(
        "evaluate", dataset, "-o", "again", "--predictions", "out/masks", "--json"
    ).json

    assert 0.5 < scores["J"]["mean"] < 1
    assert scores["sequences"].keys() == {"one", "two"}
    assert [again[measure] for measure in "JFT"] == [scores[measure] for measure in "JFT"]
    rows = list(csv.DictReader(Path("out/scores.csv").read_text("utf-8-sig").splitlines()))
    assert np.mean([float(row["J"]) for row in rows]) == pytest.approx(
        scores["J"]["mean"], abs=1e-5
    )

    given = pipeline("evaluate", dataset, "-o", "given", "--first-mask", "--json", *HU)
    assert set(given.computed) == {"diffusion", "focus", "masks"}
    assert given.json["sequences"]["one"]["frames"] == scores["sequences"]["one"]["frames"] - 1


MANY_IDS = """
from dataclasses import replace
import numpy as np
from motionmask import STAGES

def compute(inputs, settings):
    for frame in inputs.frames:
        mask = inputs.read("masks.mask", frame)
        yield {"id": mask * np.uint32(1 if frame < 3 else 255), "last_id": 255}

STAGE = replace(STAGES["objects"], compute=compute)
"""


def test_objects_that_share_a_palette_index_are_scored_apart(command):
    frames, masks = moving_square(6)
    folder = write_frames("set/JPEGImages/480p/square", frames, "{:05d}.jpg")
    (truth := Path("set/Annotations_unsupervised/480p/square")).mkdir(parents=True)
    for frame, mask in enumerate(masks):
        image = Image.fromarray(mask * np.uint8(1 + frame // 3))
        image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
        image.save(truth / f"{frame:05d}.png")
    Path("set/ImageSets/2017").mkdir(parents=True)
    Path("set/ImageSets/2017/val.txt").write_text("square")
    Path("many_ids.py").write_text(MANY_IDS)
    settings = load_settings("hu2018", overrides=WINDOWS, stages=["many_ids:STAGE"])
    run_inline(folder, settings, store="store")

    scores = command("evaluate", "set", "--stage", "many_ids:STAGE", "--json", *HU).json

    objects = scores["sequences"]["square"]["objects"].values()
    assert [each["match"] for each in objects] == [1, 255]
    assert scores["J"]["mean"] > 0.8


def test_tracks_are_exported_scored_and_swept(pipeline):
    frames, masks = moving_square(6)
    write_frames("set/square/img1", frames)
    Path("set/square/gt").mkdir()
    boxes = [cv2.boundingRect(mask.astype(np.uint8)) for mask in masks]
    rows = [(t, 1, x + 1, y + 1, w, h, 1) for t, (x, y, w, h) in enumerate(boxes, 1)]
    np.savetxt("set/square/gt/gt.txt", rows, "%d", ",")

    scores = pipeline("evaluate", "set", "-o", "out", "--json", *HU).json["MOT"]
    again = pipeline("evaluate", "set", "-o", "again", "--predictions", "out/mot", "--json").json
    assert (scores["IDF1"], scores["ids"]) == (1, 1)
    assert again["MOT"] == scores
    pipeline("sweep", "set", "--grid", "masks.radius=0,8", "-o", "swept", *HU)
    assert Path("swept/sweep.csv").read_text().startswith("masks.radius,score,HOTA,IDF1,MOTA,")


def test_davis_2017_scores_the_exported_objects(pipeline):
    frames, masks = moving_square(6)
    write_frames("set/JPEGImages/480p/square", frames)
    write_frames("set/Annotations_unsupervised/480p/square", masks)
    Path("set/ImageSets/2017").mkdir(parents=True)

    scores = pipeline("evaluate", "set", "-o", "out", "--json", *HU).json
    assert scores["sequences"]["square"]["objects"]["1"]["match"] == 1
    assert scores["J&F"] > 0.5


def test_a_missing_prediction_is_an_error_that_names_the_file(command, dataset):
    shutil.copytree("set/masks", "predicted")
    assert "J: 1.000" in command("evaluate", dataset, "--predictions", "predicted").out

    Path("predicted/two/00003.png").unlink()
    outcome = command("evaluate", dataset, "--predictions", "predicted", expect=1)
    assert "two/00003.png" in outcome.err
    assert outcome.out == ""


def test_predictions_of_over_a_thousand_frames_are_scored_with_no_server(command, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", "http://127.0.0.1:1/api")
    frames, masks = moving_square(1010, 24, 16)
    write_frames("set/frames/long", frames)
    write_frames("set/masks/long", [mask * np.uint8(255) for mask in masks])

    scores = command("evaluate", "set", "--predictions", "set/masks", "--json").json

    assert scores["J"]["mean"] == 1
    assert scores["sequences"]["long"]["frames"] > 1000


def test_a_foreign_table_is_not_overwritten(command, dataset):
    Path("out").mkdir()
    Path("out/scores.csv").write_text("mine")
    command("evaluate", dataset, "--predictions", "set/masks", "-o", "out", expect=2)
    assert Path("out/scores.csv").read_text() == "mine"


def test_davis_predictions_score_as_published(command, data):
    predictions = data / "davis2016-reference" / "fst-masks"
    options = ("--predictions", predictions, "--sequences", "dog-agility", "--json")
    scores = command("evaluate", data / "davis2016-train", *options).json

    with (data / "davis2016-reference" / "published-scores.csv").open() as file:
        rows = {(row["method"], row["sequence"]): row for row in csv.DictReader(file)}
    for measure in "JF":
        published = float(rows["fst", "dog-agility"][f"{measure}_mean"])
        assert scores[measure]["mean"] == pytest.approx(published, abs=6e-4)


def test_a_sweep_ranks_its_points_and_computes_shared_stages_once(pipeline, dataset):
    grid = ("--grid", "diffusion.iterations=1,4", "--grid", "masks.radius=0,8")
    points = pipeline("sweep", dataset, *grid, "-o", "out", "--json", *HU).json["points"]

    def computed(stage):
        return sum(v["stages"][stage]["computed"] for point in points for v in point["videos"])

    assert [computed(stage) for stage in ("flow", "diffusion", "masks")] == [12, 24, 48]
    scores = [point["J"]["mean"] for point in points]
    assert scores == sorted(scores, reverse=True)
    assert scores[0] > scores[-1]
    assert len(Path("out/sweep.csv").read_text().splitlines()) == 5
    assert "Best first" in pipeline("sweep", dataset, *grid, "-o", "out", *HU).out


def test_a_sweep_checks_every_point_first(command, dataset):
    error = command("sweep", dataset, "--grid", "superpixels.size=10,-1", expect=2).err
    assert "superpixels.size cannot be -1" in error


@pytest.mark.slow
def test_the_demo_finds_its_cat(command, prefect_url, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    outcome = command("demo")

    assert float(re.search(r"IoU\): (\S+)", outcome.out)[1]) > 0.88
    assert len(list(Path("motionmask-demo/masks/demo").iterdir())) == 36
    assert len(read_video("motionmask-demo/preview/demo.mp4")[0]) == 36


def test_the_report_of_a_limited_run_computes_no_dropped_stage_again(pipeline, dataset):
    pipeline("evaluate", dataset, "--sequences=one", "-o", "out", "--store-limit=1kB", *HU)

    assert Path("out/report.html").exists()
    assert not list(Path("store/results").glob("*/flow-*"))
