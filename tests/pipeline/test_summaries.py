"""What a batch says of its videos: quality, classes, the summary and the index."""

import json
from pathlib import Path

import cv2
import numpy as np
import OpenEXR
import pandas as pd
import pytest
from batch import KEYWORDS, LENGTH, LOWER, OPTIONS, UPPER, VIDEOS, place
from clips import write_video
from PIL import Image
from scenes import film
from tiny import run_inline

import motionmask
from motionmask.measures.classes import COCO_NUMBERS, Classes, ObjectClass, coco_numbers
from motionmask.tasks.pipeline.settings import load_settings


def test_the_summary_has_a_row_for_every_video_that_was_ever_run(batch):
    Path("clips/broken.mp4").write_bytes(b"no video")
    batch("segment", "clips", "--only", "pair", "-o", "out", *OPTIONS)
    outcome = batch(
        "segment",
        "clips/a",
        "clips/still.mp4",
        "clips/broken.mp4",
        "-o",
        "out",
        *OPTIONS,
        "--json",
        expect=1,
    )

    table = pd.read_csv("out/summary.csv", index_col="name")
    assert table.status.to_dict() == {
        "'=1+1 <b>#?": "done",
        "broken": "failed",
        "pair": "done",
        "still": "done",
    }
    assert "broken.mp4" in table.error["broken"]
    columns = ["frames", "shots", "moves", "objects", "events"]
    assert table.loc["pair", columns].tolist() == [LENGTH, 1, True, 2, 1]
    assert table.loc["still", [*columns, "masked"]].tolist() == [LENGTH, 1, False, 0, 0, 0]
    result = motionmask.segment("clips/pair.mp4", **KEYWORDS)
    assert table.masked["pair"] == pytest.approx(float(result["mask"].mean()), rel=0.02)
    assert table.quality["pair"] == pytest.approx(float(result["quality"].mean()), abs=0.001)
    in_python = motionmask.summary_table("out").set_index("name")
    assert in_python.loc["pair", "quality"] == table.quality["pair"]
    [still] = [each for each in outcome.json["videos"] if each["name"] == "still"]
    assert [still[each] for each in columns] == table.loc["still", columns].tolist()


def test_a_summary_of_the_users_own_is_left_and_named(batch):
    Path("out").mkdir()
    Path("out/summary.csv").write_text("mine")
    outcome = batch("segment", "clips/pair.mp4", "-o", "out", *OPTIONS)
    assert "summary.csv is not up to date" in outcome.err
    assert Path("out/summary.csv").read_text() == "mine"
    assert len(list(Path("out/masks/pair").iterdir())) == LENGTH


def test_exports_and_python_agree_on_quality_and_a_corrected_frame_has_1(batch):
    point = place(UPPER, 4).values()
    options = {"points": [*point], "out": "out", "exports": ["tracks", "coco"], "workers": 1}
    result = motionmask.segment("clips/pair.mp4", **KEYWORDS, **options)

    tracks = pd.read_csv("out/tracks/pair.csv")
    coco = json.loads(Path("out/coco/pair.json").read_text())
    assert tracks.quality.tolist() == [each["quality"] for each in coco["annotations"]]
    assert tracks.quality.tolist() == motionmask.track_table(result).quality.tolist()
    assert result["quality"].values.tolist() == [each["quality"] for each in coco["images"]]
    assert tracks.frame[tracks.quality == 1].tolist() == [4]
    # The other mover was left out on purpose, and is no sign of error.
    assert result["quality"].min() > 0.65


def test_a_frame_that_loses_its_object_has_the_lowest_quality(command):
    Path("losing.py").write_text(
        "from dataclasses import replace\n"
        "from motionmask import STAGES\n"
        "def lose(inputs, settings):\n"
        "    for frame, entry in zip(inputs.frames, STAGES['masks'].compute(inputs, settings)):\n"
        "        yield {name: values * (frame != 5) for name, values in entry.items()}\n"
        "MASKS = replace(STAGES['masks'], compute=lose)\n"
    )
    video = write_video("clip.mp4", film(LENGTH, UPPER, pan=(1, 0))[0])
    settings = load_settings("fast", overrides=KEYWORDS["settings"], stages=["losing:MASKS"])
    doubt = run_inline(video, settings).stack("mask_quality.doubt", range(LENGTH))
    assert doubt[5] > 0.6
    assert np.delete(doubt, 5).max() < 0.45


def test_names_overrule_the_class_and_follow_merges_and_splits(batch):
    def classes(*corrections, **options):
        result = motionmask.segment(
            "clips/pair.mp4", corrections=corrections, workers=1, **KEYWORDS, **options
        )
        tracks = motionmask.track_table(result).fillna({"class": ""})
        return tracks.groupby([tracks.centre_y > 60, "object"])["class"].first().tolist()

    cat, fox = ({"kind": "name", "name": name, **place(LOWER, 2)} for name in ("cat", " Red  fox"))
    assert classes(class_name="dog") == ["dog", "dog"]
    assert classes(cat, {"kind": "split", **place(LOWER, 6)}, class_name="dog") == [
        "dog",
        "cat",
        "cat",
    ]
    assert classes(cat, fox, keep="red_fox") == ["Red fox"]
    assert classes(cat, {"kind": "merge", **place(LOWER, 2), "into": place(UPPER, 2)})[0] == "cat"


def test_all_exports_follow_the_class(batch):
    exports = "--export", "tracks,coco,yolo,events,mot:zip"
    batch(
        "segment",
        "clips/pair.mp4",
        "-o",
        "out",
        *OPTIONS,
        *exports,
        "--class",
        "=dog",
        "--keep",
        "=dog",
    )
    assert set(pd.read_csv("out/tracks/pair.csv")["class"]) == {"'=dog"}
    assert pd.read_csv("out/events/pair.csv").class_counts.tolist() == [2]
    coco = json.loads(Path("out/coco/pair.json").read_text())
    names = {each["id"]: each["name"] for each in coco["categories"]}
    assert {names[each["category_id"]] for each in coco["annotations"]} == {"=dog"}
    assert '0: "=dog"' in Path("out/yolo/pair/data.yaml").read_text()

    batch(
        "segment", "clips/pair.mp4", "-o", "out", *OPTIONS, "--export", "tracks", "--class", "cat"
    )
    assert set(pd.read_csv("out/tracks/pair.csv")["class"]) == {"cat"}


def test_further_classes_take_numbers_that_converters_know():
    detected = {1: ObjectClass("class 90", 0.9), 2: ObjectClass("otter", 1)}
    numbers = coco_numbers(Classes({n: f"class {n}" for n in COCO_NUMBERS}, detected))
    assert sorted(numbers.values()) == COCO_NUMBERS
    assert [numbers[each] for each in ("class 90", "moving object", "otter")] == [90, 89, 88]
    assert coco_numbers(None) == {"moving object": 1}


def test_the_index_lists_failures_and_then_the_lowest_quality(batch, browser):
    Path("clips/broken.mp4").write_bytes(b"no video")
    batch("segment", "clips", "-o", "out", *OPTIONS, expect=1)
    batch("report", "clips", "-o", "out", *OPTIONS, expect=1)

    page = browser.new_page(viewport={"width": 1200, "height": 1600})
    page.goto(Path("out/index.html").absolute().as_uri())
    table = (
        motionmask.summary_table("out").dropna(subset="quality").sort_values(["quality", "name"])
    )
    assert "broken" in page.locator("h2").first.inner_text()
    assert page.locator("h2 a").all_inner_texts() == table.name.tolist()
    page.wait_for_load_state("networkidle")
    widths = [each.evaluate("image => image.naturalWidth") for each in page.locator("img").all()]
    assert len(widths) == len(VIDEOS)
    assert min(widths) > 4 * 160
    page.get_by_role("link", name="a/=1+1 <b>#?", exact=True).click()
    assert page.locator("h1").inner_text() == "a/=1+1 <b>#?"


@pytest.mark.slow
def test_no_decoder_speaks_without_the_files_name(command):
    """In a process of its own, since the libraries write to the terminal themselves."""
    frames = film(24, pan=(1, 0))[0]
    Path("clips").mkdir()
    for suffix in ("mp4", "mkv", "ts", "avi"):
        write_video(f"clips/torn {suffix}.{suffix}", frames)
    for suffix in ("jpg", "png", "exr"):
        Path(f"clips/torn {suffix}").mkdir()
    for number, frame in enumerate(frames[:4]):
        Image.fromarray(frame).save(f"clips/torn jpg/{number}.jpg")
        cv2.imwrite(f"clips/torn png/{number}.png", frame * np.uint16(257))
        OpenEXR.File({}, {"RGB": np.float16(frame / 255)}).write(f"clips/torn exr/{number}.exr")
    for path in [*Path("clips").glob("*.*"), *Path("clips").glob("*/2.*")]:
        content = bytearray(path.read_bytes())
        middle = len(content) // 2
        content[middle : middle + 300] = np.random.default_rng(0).bytes(300)
        path.write_bytes(content)

    with command.start(
        "segment", "clips", *OPTIONS, "--workers", 1, "--export", "preview"
    ) as running:
        outcome = running.finish(expect=1)

    lines = (outcome.err + outcome.out).splitlines()
    own = ("Masks:", "Preview:", "Summary:", "Store:", "Progress:")
    others = [each for each in lines if "torn" not in each and not each.startswith(own)]
    assert [each for each in others if "videos failed" not in each] == []
