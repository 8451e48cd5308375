import csv
import json
import pickle
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

from motionmask.errors import InputError, UsageError
from motionmask.report.tables import score_tables
from motionmask.scoring.layouts import open_dataset
from motionmask.scoring.predictions import predicted_ids
from motionmask.scoring.scores import score_sequence
from motionmask.scoring.summary import frames_csv, summarise

FRAME = np.zeros((40, 60, 3))


def columns(start, stop, value=255, background=0):
    """A mask that covers whole columns, so that each IoU is a ratio of widths."""
    mask = np.full((40, 60, *np.shape(value)), background)
    mask[:, start:stop] = value
    return mask


def save(path, pixels, *, palette=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(np.uint8(pixels))
    if palette:
        image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, *[224] * 759])
    image.save(path)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def predict(dataset, folder, ids=None):
    """The same for every frame: the left half, or these ids."""
    mask = columns(0, 30) if ids is None else ids
    for sequence in dataset.sequences:
        for image in sequence.images:
            save(folder / sequence.name / f"{image.stem}.png", mask, palette=ids is not None)
    return folder


def evaluate(root, first_mask=False, ids=None, **choice):
    dataset = pickle.loads(pickle.dumps(open_dataset(root, **choice)))
    predictions = predict(dataset, root / ".predictions", ids)
    scores = [score_sequence(s, predictions, first_mask=first_mask) for s in dataset.sequences]
    return json.loads(
        json.dumps(summarise(dataset, scores, first_mask=first_mask), allow_nan=False)
    )


@pytest.fixture
def davis(tmp_path):
    for name, split, width, length in [("bear", "train", 30, 4), ("swan", "val", 15, 6)]:
        lines = ""
        for t in range(length):
            image, mask = (
                f"JPEGImages/480p/{name}/{t:05}.jpg",
                f"Annotations/480p/{name}/{t:05}.png",
            )
            save(tmp_path / image, FRAME)
            save(tmp_path / mask, columns(0, width) if 0 < t < length - 1 else columns(40, 60))
            lines += f"/{image} /{mask} \n"
        write(tmp_path / f"ImageSets/480p/{split}.txt", lines)
    write(
        tmp_path / "Annotations/db_info.yml",
        "sequences:\n- {name: bear, attributes: [DEF], eval_t: True}\n"
        "- {name: swan, attributes: [DEF, OCC], eval_t: False}\n",
    )
    return tmp_path


def test_davis_skips_both_ends_and_weighs_sequences_equally(davis):
    summary = evaluate(davis, split="all")
    assert summary["J"] == {"mean": 0.75, "recall": 0.5, "decay": 0}
    assert summary["headline"] == {"name": "J", "value": 0.75, "higher_is_better": True}
    assert [each["T"]["mean"] for each in summary["sequences"].values()] == [0, None]
    by_attribute = {name: each["J"]["mean"] for name, each in summary["attributes"].items()}
    assert by_attribute == {"DEF": 0.75, "OCC": 0.5}
    assert evaluate(davis, split="all", first_mask=True) == summary


def test_the_default_split_is_the_usual_one_if_it_is_there(davis):
    assert open_dataset(davis).split == "val"
    assert [s.name for s in open_dataset(davis, sequences=["bear", "bear"]).sequences] == ["bear"]
    shutil.rmtree(davis / "JPEGImages/480p/swan")
    assert open_dataset(davis).split == "train"
    with pytest.raises(UsageError, match="lacks the frames of swan"):
        open_dataset(davis, "val")


@pytest.mark.parametrize(
    ("folder", "choice", "message"),
    [
        (".", {"split": "trian"}, "Did you mean 'train'"),
        (".", {"split": "x"}, "train, val, all"),
        (".", {"sequences": ["baer"]}, "Did you mean 'bear'"),
        (".", {"split": "val", "sequences": ["bear"]}, "split val has no sequence 'bear'"),
        ("JPEGImages", {}, "not a known layout; it holds 480p"),
        ("nowhere", {}, "no such folder"),
    ],
)
def test_a_wrong_request_says_what_is_there(davis, folder, choice, message):
    with pytest.raises(UsageError, match=message):
        open_dataset(davis / folder, **choice)


def test_a_bad_prediction_or_a_missing_annotation_is_named(davis):
    dataset = open_dataset(davis)
    predictions = predict(dataset, davis / "out")
    (predictions / "swan/00003.png").unlink()
    with pytest.raises(InputError, match=r"00003\.png: missing"):
        score_sequence(dataset.sequences[0], predictions)
    save(predictions / "swan/00003.png", columns(0, 30).T)
    with pytest.raises(InputError, match=r"00003\.png: the mask is 40×60, but its frame is 60×40"):
        score_sequence(dataset.sequences[0], predictions)
    (davis / "Annotations/480p/swan/00002.png").unlink()
    with pytest.raises(InputError, match=r"no mask for 00002\.jpg"):
        open_dataset(davis)


def write_davis_2017(root, clips, folder="Annotations_unsupervised"):
    write(root / "ImageSets/2017/val.txt", "\r\n".join(clips))
    for name, masks in clips.items():
        for t, labels in enumerate(masks):
            save(root / f"JPEGImages/480p/{name}/{t:05}.jpg", FRAME)
            save(root / f"{folder}/480p/{name}/{t:05}.png", labels, palette=True)


def test_davis_2017_matches_objects_one_to_one_and_ignores_void(tmp_path):
    dogs = columns(0, 15, 1) + columns(15, 20, 2) + columns(20, 50, 255)
    write_davis_2017(tmp_path, {"dogs": [dogs] * 3, "cat": [columns(0, 30, 1)] * 3})
    summary = evaluate(tmp_path)  # One mask over both dogs can be only one of them.

    objects = summary["sequences"]["dogs"]["objects"]
    # The larger dog has the better J, but no F at all.
    assert [(o["match"], o["J"]["mean"]) for o in objects.values()] == [(None, 0), (255, 0.25)]
    assert summary["J"]["mean"] == pytest.approx((0 + 0.25 + 1) / 3)  # By object, not by clip.
    assert summary["merged"]["J"]["mean"] == 1
    both = (summary["J"]["mean"] + summary["F"]["mean"]) / 2
    assert summary["headline"].items() >= {"name": "J&F", "value": both}.items()
    assert np.array_equal(open_dataset(tmp_path).sequences[0].first_mask()[1], columns(0, 20) > 0)

    # Neither the numbers matter, nor a further object.
    ids = columns(0, 15, 9) + columns(15, 40, 4) + columns(55, 60, 1)
    assert evaluate(tmp_path, ids=ids, sequences=["dogs"])["J&F"] == 1


def test_davis_2017_scores_both_ends_and_says_where_it_is_not_official(tmp_path):
    write_davis_2017(tmp_path, {"cat": [columns(0, 15, 1)] * 3}, "Annotations")
    assert "Annotations_unsupervised" in evaluate(tmp_path)["headline"]["not_official"]
    write_davis_2017(tmp_path, {"cat": [columns(40, 60, 1), columns(0, 30, 1), columns(0, 0)]})
    assert evaluate(tmp_path)["J"]["mean"] == pytest.approx(1 / 3)
    given = evaluate(tmp_path, first_mask=True)
    assert given["J&F"] == 1
    assert "--first-mask" in given["headline"]["not_official"]


def test_ids_that_davis_would_refuse_are_named(tmp_path):
    write_davis_2017(tmp_path, {"cat": [columns(0, 30, 1)] * 3})
    assert "not_official" not in evaluate(tmp_path, ids=columns(0, 30, 20))["headline"]
    refused = evaluate(tmp_path, ids=columns(0, 30, 21))["headline"]["not_official"]
    assert "ids above 20, as in cat" in refused


def test_davis_2017_takes_the_twenty_largest_proposals(tmp_path):
    write_davis_2017(tmp_path, {"post": [columns(59, 60, 1)]})
    for others, expected in [(19, 1), (20, 0)]:
        ids = sum(columns(2 * i, 2 * i + 2, i + 1) for i in range(others)) + columns(59, 60, 99)
        assert evaluate(tmp_path, ids=ids)["J&F"] == expected


@pytest.mark.parametrize(
    ("pixels", "objects"),
    [
        (np.uint8(columns(0, 9, 1) + columns(9, 30, 2)), 2),
        (np.uint16(columns(0, 9, 300) + columns(9, 30, 556)), 2),
        (np.uint8(columns(0, 9, [128, 0, 0]) + columns(9, 30, [0, 128, 0])), 2),
        (cv2.blur(np.uint8(columns(0, 30)), (5, 5)), 1),
        (columns(0, 30) > 0, 1),
    ],
    ids=["grey", "16 bits", "colours", "soft edge", "1 bit"],
)
def test_predicted_ids_however_they_are_saved(tmp_path, pixels, objects):
    write_davis_2017(tmp_path, {"cat": [columns(0, 30, 1)]})
    (tmp_path / "theirs/cat").mkdir(parents=True)
    Image.fromarray(pixels).save(tmp_path / "theirs/cat/00000.png")
    ids = predicted_ids(tmp_path / "theirs", open_dataset(tmp_path).sequences[0], 0)
    assert np.array_equal(ids > 0, columns(0, 30) > 0)
    assert len(np.unique(ids)) == objects + 1


def test_segtrack_v1_pairs_in_numeric_order_and_counts_wrong_pixels(tmp_path):
    for name, folder in [("girl", "ground-truth"), ("penguin", "ground_truth")]:
        for t, width in [(9, 20), (10, 30)]:
            save(tmp_path / name / f"5117-8_{t + 100}.bmp", FRAME)
            save(tmp_path / name / folder / f"{t}.bmp", columns(0, width, [128] * 3, 127))
    summary = evaluate(tmp_path)
    assert summary["headline"] == {"name": "wrong pixels", "value": 200, "higher_is_better": False}
    assert evaluate(tmp_path, first_mask=True)["wrong_pixels"] == 0
    (tmp_path / "girl/ground-truth/9.bmp").unlink()
    with pytest.raises(InputError, match="1 masks for 2 frames"):
        open_dataset(tmp_path)


def test_segtrack_v2_merges_objects_and_ignores_strays(tmp_path):
    for stem in ("f1", "f2"):
        save(tmp_path / f"JPEGImages/bmx/{stem}.png", FRAME)
        save(tmp_path / f"GroundTruth/bmx/1/{stem}.bmp", columns(0, 10))
        save(tmp_path / f"GroundTruth/bmx/2/{stem}.png", columns(10, 30))
    save(tmp_path / "JPEGImages/bmx/a_stray.png", FRAME[:9])
    save(tmp_path / "JPEGImages/worm/1.bmp", FRAME)
    save(tmp_path / "GroundTruth/worm/0.png", columns(0, 60))
    save(tmp_path / "GroundTruth/worm/1.png", columns(0, 15))
    assert [len(sequence.images) for sequence in open_dataset(tmp_path).sequences] == [2, 1]
    summary = evaluate(tmp_path)
    assert summary["IoU"] == 0.75
    assert "each object by itself" in summary["headline"]["not_official"]


def write_fbms(folder, masks, regions=(0, 255)):
    for t in range(5):
        save(folder / f"{folder.name}_{t + 454}.jpg", FRAME)
    text = "Ground truth definition file; do not change!\r\n"
    text += "".join(f"Scale of region {i}:\r\n{value}\r\n" for i, value in enumerate(regions))
    for t, (name, mask) in masks.items():
        save(folder / "GroundTruth" / name, mask)
        text += f"Frame number:\r\n{t}\r\nFile name:\r\n{name}\r\nInput file name:\r\nx.ppm\r\n"
    write(folder / f"GroundTruth/{folder.name}Def.dat", text)


def test_fbms_reads_both_styles_and_averages_over_labelled_frames(tmp_path):
    yellow = columns(0, 15, [255, 255, 0], 255)
    write_fbms(tmp_path / "Trainingset/bear01", {1: ("a_gt.ppm", yellow), 4: ("b_gt.ppm", yellow)})
    save(tmp_path / "Trainingset/bear01/GroundTruth/aPROB_gt.ppm", FRAME)
    write_fbms(tmp_path / "Testset/cars1", {0: ("a.pgm", columns(0, 9, 51) + columns(9, 30))})
    write_fbms(tmp_path / "Testset/marple2", {0: ("a.pgm", columns(0, 30, 153, 102))})
    write_fbms(tmp_path / "Testset/marple7", {0: ("a.pgm", columns(0, 30, 25, 10))})
    assert (open_dataset(tmp_path).split, evaluate(tmp_path)["IoU"]) == ("Testset", 1)
    assert evaluate(tmp_path / "Trainingset")["IoU"] == 0.5
    assert evaluate(tmp_path, split="all")["IoU"] == pytest.approx(4 / 5)
    assert open_dataset(tmp_path, "train").sequences[0].first_mask()[0] == 1
    assert evaluate(tmp_path, first_mask=True)["IoU"] is None


def test_fbms_matches_regions_one_to_one_with_the_background_among_them(tmp_path):
    # Two cars taken for one. The grey level 10 is not listed, so it is background.
    cars = columns(0, 20) + columns(20, 30, 51) + columns(50, 60, 10)
    write_fbms(tmp_path / "cars", {0: ("a.pgm", cars), 3: ("b.pgm", cars)}, (0, 255, 51, 99))
    bear = columns(0, 15, [0, 255, 255], 255)
    write_fbms(tmp_path / "bear", {1: ("a_gt.ppm", bear)}, (0xFFFFFF, 0x00FFFF))
    save(tmp_path / "bear/GroundTruth/a_gt.pgm", columns(15, 30, 51, 255))  # These count a fifth.
    summary = evaluate(tmp_path)

    def measures(precision, recall, *counts):
        return pytest.approx([precision, recall, 2 / (1 / precision + 1 / recall), *counts])

    by_sequence = {name: list(each["FBMS"].values()) for name, each in summary["sequences"].items()}
    cars, bear = ((1 + 2 / 3 + 1) / 3, 2 / 3), ((1 + 15 / 18) / 2, (30 / 33 + 1) / 2)
    assert by_sequence == {"cars": measures(*cars, 1, 2), "bear": measures(*bear, 1, 1)}
    assert list(summary["FBMS"].values()) == measures(*np.mean([cars, bear], axis=0), 2, 3)
    assert "by region" in summary["headline"]["not_official"]
    assert score_tables(summary)[-1].footer[-2:] == ["2", "3"]
    apart = evaluate(tmp_path, ids=columns(0, 20, 7) + columns(20, 30, 3), sequences=["cars"])
    assert list(apart["FBMS"].values()) == [1, 1, 1, 2, 2]


def test_youtube_objects_enlarges_masks_and_averages_by_class(tmp_path):
    for kind, shot, width in [("cat", "001", 30), ("cat", "002", 30), ("dog", "001", 60)]:
        folder = tmp_path / kind / "data/0001/shots" / shot
        for number in (10, 11, 12):
            save(folder / f"images/frame{number:04}.jpg", FRAME)
        save(folder / "labels/00011.jpg", columns(0, width)[::2, ::2])
    save(tmp_path / "dog/data/0001/shots/002/images/frame0001.jpg", FRAME)
    summary = evaluate(tmp_path)
    assert list(summary["sequences"]) == ["cat/0001/001", "cat/0001/002", "dog/0001/001"]
    assert {kind: each["J"]["mean"] for kind, each in summary["classes"].items()} == {
        "cat": 1,
        "dog": 0.5,
    }
    assert summary["IoU"] == 0.75


@pytest.mark.parametrize(
    ("frames", "masks", "name"),
    [
        ("frames/=clip", "masks/=clip", "=clip"),
        ("frames/cam1/clip", "masks/cam1/clip", "cam1/clip"),
        ("clip/images", "clip/labels", "clip"),
        ("frames", "masks", "mine"),
    ],
)
def test_own_folders_may_be_sparsely_labelled(tmp_path, frames, masks, name):
    root = tmp_path / "mine"
    for t in (8, 9, 10):
        save(root / frames / f"{t}.jpg", FRAME)
    save(root / masks / "10.png", columns(0, 15, 1))
    dataset = open_dataset(root)
    scores = score_sequence(dataset.sequences[0], predict(dataset, tmp_path / "out"))
    (row,) = csv.DictReader(frames_csv([scores]).splitlines())
    assert row["sequence"] == name.replace("=", "'=")
    assert (row["frame"], row["J"], row["T"], row["wrong_pixels"]) == ("2", "0.5", "", "600")
    save(root / masks / "11.png", columns(0, 15))
    with pytest.raises(InputError, match=r"11\.png: matches no frame"):
        open_dataset(root)


def test_own_folders_may_be_links_and_a_loop_adds_none(tmp_path):
    root = tmp_path / "mine"
    for name, frames in [("here", root / "frames/here"), ("linked", tmp_path / "elsewhere")]:
        save(frames / "0.jpg", FRAME)
        save(root / "masks" / name / "0.png", columns(0, 15))
    (root / "frames/linked").symlink_to(tmp_path / "elsewhere")
    (root / "frames/here/up").symlink_to(root / "frames")
    assert [each.name for each in open_dataset(root).sequences] == ["here", "linked"]


@pytest.mark.parametrize(
    ("folder", "name", "sequences", "scored"),
    [
        ("davis2016-train", "DAVIS 2016", 30, 2079 - 60),
        ("segtrack-v1", "SegTrack v1", 6, 244),
        ("segtrack-v2-part", "SegTrack v2", 5, 200),
        ("fbms-part", "FBMS-59", 2, 10),
        ("youtube-objects-part", "YouTube-Objects", 1, 7),
    ],
)
def test_real_downloads(data, folder, name, sequences, scored):
    dataset = open_dataset(data / folder)
    assert (dataset.name, len(dataset.sequences)) == (name, sequences)
    assert sum(len(sequence.scored_frames()) for sequence in dataset.sequences) == scored
    assert all(0 < sequence.first_mask()[1].mean() < 0.3 for sequence in dataset.sequences)


def test_cdnet_scores_only_its_scored_frames_and_pixels(tmp_path):
    labels = np.repeat(np.uint8([[255, 255, 255, 50, 0, 0, 0, 0, 85, 170]]), 10, axis=0)
    guesses = {"a/one": [1, 1, 0, 1, 0, 0, 0, 0, 1, 1], "a/two": [1] * 3 + [0] * 7}
    guesses["b/three"] = [1] + [0] * 9
    for name, row in guesses.items():
        for folder in (f"set/{name}/input", f"set/{name}/groundtruth", f"masks/{name}"):
            (tmp_path / folder).mkdir(parents=True)
        (tmp_path / "set" / name / "temporalROI.txt").write_text("2 3\r\n")
        for number in (1, 2, 3):
            guess = np.repeat(np.uint8([row]), 10, axis=0) * np.uint8(255 * (number > 1))
            cv2.imwrite(tmp_path / f"set/{name}/input/in{number:06}.jpg", labels)
            cv2.imwrite(tmp_path / f"set/{name}/groundtruth/gt{number:06}.png", labels)
            cv2.imwrite(tmp_path / f"masks/{name}/in{number:06}.png", guess)

    dataset = open_dataset(tmp_path / "set")
    summary = summarise(dataset, [score_sequence(s, tmp_path / "masks") for s in dataset.sequences])

    expected = [2 / 3, 4 / 5, 1 / 5, 1 / 3, 25, 2 / 3, 2 / 3]
    assert list(summary["sequences"]["a/one"]["CDnet"].values()) == pytest.approx(expected)
    assert summary["headline"]["value"] == pytest.approx(((2 / 3 + 1) / 2 + 1 / 2) / 2)
    assert [row[0] for row in score_tables(summary)[-1].rows] == [*guesses, "a", "b"]
