"""`motionmask dataset`, as the programs that train on it read it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import supervision
from batch import KEYWORDS, LENGTH, LOWER, OPTIONS, UPPER, VIDEOS, place
from commands import contents
from pycocotools.coco import COCO
from scenes import overlaps

import motionmask
from motionmask.configs.options import DataSet
from motionmask.exports.dataset.selection import Selection, choose_sides, limit_empty


def frames(folder="set"):
    table = pd.read_csv(f"{folder}/frames.csv")
    return table.assign(video=table.video.str.removeprefix("'"))


def save(name, *corrections, folder="set"):
    Path(folder, "corrections").mkdir(parents=True, exist_ok=True)
    document = {"version": 1, "corrections": corrections}
    Path(folder, "corrections", f"{name}.json").write_text(json.dumps(document))


def true_mask(row):
    result = motionmask.segment(f"clips/{row.video}.mp4", **KEYWORDS)
    return result["mask"].sel(frame=row.frame).values


def read(form, split):
    sets, images = supervision.DetectionDataset, f"set/{split}/images"
    if form == "yolo":
        return sets.from_yolo(images, f"set/{split}/labels", "set/data.yaml", force_masks=True)
    return sets.from_coco(images, f"set/{split}/instances_{split}.json", force_masks=True)


@pytest.mark.parametrize("form", ["yolo", "coco"])
def test_supervision_reads_both_splits_with_the_masks(batch, form):
    outcome = batch("dataset", "clips", "-o", "set", *OPTIONS, "--format", form, "--json")

    assert not any(s["computed"] for v in outcome.json["videos"] for s in v["stages"].values())
    table = frames()
    assert set(table.split) == {"train", "val"}
    assert table.groupby("video").split.nunique().max() == 1
    for split, rows in table.groupby("split"):
        found = {Path(path).name: labels for path, _, labels in read(form, split)}
        assert found.keys() == {Path(each).name for each in rows.image}
        assert [len(found[Path(row.image).name]) for row in rows.itertuples()] == [*rows.objects]
        row = next(rows[rows.objects > 0].itertuples())
        mask = found[Path(row.image).name].mask.any(axis=0)
        assert overlaps(mask[None], true_mask(row)[None]) > 0.88


def test_pycocotools_reads_unique_ids_and_few_corners(batch):
    batch("dataset", "clips", "-o", "set", *OPTIONS, "--format", "coco", "--class", "dog")

    splits = [COCO(f"set/{each}/instances_{each}.json") for each in ("train", "val")]
    images = [image for each in splits for image in each.dataset["images"]]
    annotations = [(coco, each) for coco in splits for each in coco.dataset["annotations"]]
    assert len({e["id"] for e in images}) == len({e["file_name"] for e in images}) == len(frames())
    assert len({each["id"] for _, each in annotations}) == frames().objects.sum()
    assert [[(c["id"], c["name"]) for c in each.cats.values()] for each in splits] == [
        [(1, "dog")]
    ] * 2
    for coco, each in annotations:
        assert int(coco.annToMask(each).sum()) == pytest.approx(each["area"], rel=0.08)
        assert len(each["segmentation"][0]) < 2 * 40


def test_classes_have_one_number_throughout(batch):
    save("pair", {"kind": "name", "name": "Cat", **place(LOWER, 3)})
    table = motionmask.dataset("clips", "set", class_name="dog", workers=1, **KEYWORDS)

    assert read("yolo", "train").classes == ["Cat", "dog"]
    labels = table.image.str.replace("images", "labels").str.replace(".jpg", ".txt")
    numbers = [sorted(row[0] for row in Path("set", e).read_text().splitlines()) for e in labels]
    by_video = pd.Series(numbers).groupby(table.video).sum().map(set)
    assert by_video.drop("still").to_dict() == {
        name: {"0", "1"} if name == "pair" else {"1"} for name in VIDEOS if name != "still"
    }
    pd.testing.assert_frame_equal(table, frames(), check_dtype=False)


def test_frames_are_thinned_after_the_analysis(batch):
    def taken(*options):
        batch("dataset", "clips", "-o", "set", *OPTIONS, *options)
        assert {*contents("set")} >= {*frames().image}
        assert len(list(Path("set").glob("*/images/*"))) == len(frames())
        return frames()

    everything = taken("--duplicates", "--max-empty", 1)
    assert len(everything) == len(VIDEOS) * LENGTH
    assert set(taken("--duplicates", "--every", 5).frame) == {0, 5, 10}
    least = everything.quality.median()
    sure = taken("--duplicates", "--max-empty", 1, "--min-quality", least)
    assert sure.equals(everything[everything.quality >= least].reset_index(drop=True))
    shutil.copy("clips/pair.mp4", "clips/the same.mp4")
    usual = taken()
    assert 0 < (usual.objects == 0).mean() <= 0.1
    assert "the same" not in set(usual.video)


def test_a_further_video_leaves_the_others_files_alone(batch):
    batch("dataset", "clips", "--only", "pair", "-o", "set", *OPTIONS)
    label = next(Path("set").glob("*/labels/*"))
    label.write_text("0 0.1 0.1 0.2 0.2 0.1 0.2\n")
    before = contents("set/train")

    batch("dataset", "clips", "-o", "set", *OPTIONS)

    assert contents("set/train").items() > before.items()
    refusal = batch("dataset", "clips", "-o", "set", *OPTIONS, "--every", 2, expect=2)
    assert f"{label} is not motionmask's, or was edited" in refusal.err
    assert contents("set/train").items() > before.items()


def test_videos_and_corrections_go_only_with_replace(batch):
    save("pair", {"kind": "delete", **place(UPPER, 3)}, folder="reviewed")
    arguments = "dataset", "clips", "-o", "set", *OPTIONS, "--workers", 1
    batch(*arguments, "--reviewed", "reviewed")
    before = contents("set")
    assert set(frames().query("video == 'pair'").objects) == {1}

    assert "pair has corrections that this run lacks" in batch(*arguments, expect=2).err
    assert "is not among the inputs" in batch(*arguments, "--only", "still", expect=2).err
    Path("clips/pair.mp4").write_bytes(b"no video")
    assert "left as it was" in batch(*arguments, expect=1).err
    assert contents("set") == before

    batch(*arguments, "--replace", "--format", "coco", expect=1)
    assert "pair" not in set(frames().video)
    others = {"frames.csv", "train/instances_train.json", "val/instances_val.json"}
    assert contents("set").keys() == {*frames().image, *others}


def test_a_data_set_may_lie_among_its_videos_or_in_s3(batch, bucket):
    for _ in range(2):
        batch("dataset", "clips", "-o", "clips/set", *OPTIONS)
    batch("dataset", "clips", "-o", bucket, *OPTIONS, "--only", "pair")

    assert set(frames("clips/set").video) == set(VIDEOS)
    listed = [entry["path"] for entry in bucket.objects().list("train").collect()]
    assert len(listed) == 2 * (frames("clips/set").video == "pair").sum()


@pytest.mark.parametrize(
    "option", ["--val=1", "--every=0", "--min-quality=nan", "--class=7", "--reviewed=x"]
)
def test_wrong_options_are_refused(batch, option):
    assert option.partition("=")[0] in batch("dataset", "clips", *OPTIONS, option, expect=2).err


def test_a_video_keeps_its_side_and_no_side_stays_empty():
    videos, options = [f"video {number}" for number in range(2000)], DataSet()
    sides = choose_sides(videos, {}, options)
    assert np.mean([side == "val" for side in sides.values()]) == pytest.approx(0.2, abs=0.03)
    assert choose_sides(videos[:50], {}, options).items() <= sides.items()
    assert choose_sides(videos, {}, DataSet(seed=1)) != sides
    for first in range(0, 60, 2):
        pair = choose_sides(videos[first : first + 2], {}, options)
        assert set(pair.values()) == {"train", "val"}
        assert choose_sides(videos, pair, options).items() >= pair.items()


def test_empty_frames_are_shared_out_among_the_videos():
    selections = [Selection([*range(90)], [0]), *(Selection([], [*range(100)]) for _ in range(3))]
    limit_empty(selections, 0.1)
    assert [each.empty for each in selections] == [[0], *[[16, 50, 83]] * 3]
