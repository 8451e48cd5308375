"""MOTChallenge's layout and measures."""

import csv
from pathlib import Path

import numpy as np
import pytest
from clips import moving_square, write_frames

from motionmask.scoring.layouts import open_dataset

FRAMES = moving_square(30)[0]

# What TrackEval 1.3.0 gives for the files of `crowd`, in the order of `MEASURES`.
MEASURES = ["HOTA", "DetA", "AssA", "IDF1", "MOTA", "switches"]
TRACKEVAL = {
    "MOT15": [0.360181, 0.395912, 0.328847, 0.441176, 0.178571, 8],
    "MOT17": [0.374898, 0.428378, 0.329283, 0.465116, 0.303571, 8],
    "MOT20": [0.39154, 0.466411, 0.32991, 0.491803, 0.428571, 8],
}


def write_rows(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(",".join(f"{cell:g}" for cell in row) + "\r\n" for row in rows))


def crowd(root, predictions, year):
    """Two clips of walkers, and a tracker that misses, jitters, swaps ids and sees ghosts."""
    random = np.random.default_rng(0)
    for name, people in {f"{year}-01": 7, f"{year}-02": 3}.items():
        true, found = [], []
        for person in range(1, people + 1):
            start, speed = random.uniform(5, 60, 2), random.uniform(-1, 1, 2)
            kind = {4: 7, 5: 3, 6: 6}.get(person, 1)  # A still person, a car, a cart.
            more = [-4.5, 7.3, 0] if year == "MOT15" else [kind, 1]
            for t in range(1, 29):
                box = np.array([*(start + t * speed), 12, 24])
                true.append([t, person, *box, person < 4, *more])
                if random.random() < 0.85:
                    identity = person + 1000 * (t > 6 * person)
                    found.append([t, identity, *box + random.normal(0, 1.5, 4), 1, -1, -1, -1])
        write_frames(root / name / "img1", FRAMES)
        write_rows(root / name / "gt" / "gt.txt", true)
        write_rows(predictions / f"{name}.txt", [*found, [30, 99, 1, 1, 9, 9, 1, -1, -1, -1]])


@pytest.fixture
def walk(command):
    """One person in four frames."""
    write_frames("set/walk/img1", FRAMES[:4])
    write_rows(
        "set/walk/gt/gt.txt", [[t, 5, 10 * t, 9, 10, 20, 1, -1, -1, -1] for t in range(1, 5)]
    )
    write_rows("theirs/walk.txt", [])
    return lambda *more, **options: command(
        "evaluate", "set", "--predictions", "theirs", *more, **options
    )


@pytest.mark.parametrize("year", ["MOT15", "MOT17", "MOT20"])
def test_measures_are_those_of_trackeval(command, year):
    crowd(Path("set/train"), Path("theirs"), year)
    write_frames(f"set/test/{year}-03/img1", FRAMES[:1])  # Published without its truth.
    summary = command("evaluate", "set", "--predictions", "theirs", "--json").json

    assert (summary["dataset"], summary["split"]) == ("MOTChallenge", "train")
    assert [summary["MOT"][name] for name in MEASURES] == pytest.approx(TRACKEVAL[year], abs=1e-6)
    assert summary["headline"]["value"] == summary["MOT"]["HOTA"]


def test_an_id_that_changes_halfway(walk):
    write_rows("theirs/walk.txt", [[t, 1 + (t > 2), 10 * t, 9, 10, 20] for t in range(1, 5)])
    scores = walk("--json").json["sequences"]["walk"]["MOT"]
    assert list(scores.values()) == pytest.approx([0.5**0.5, 1, 0.5, 0.5, 0.75, 1, 2, 1])
    assert "HOTA: 0.707" in walk().out


def test_no_boxes_score_zero(walk):
    assert list(walk("--json").json["MOT"].values()) == [0, 0, 0, 0, 0, 0, 0, 1]
    rows = csv.DictReader(Path("motionmask-out/scores.csv").read_text().splitlines())
    assert [(row["frame"], row["missed"]) for row in rows] == [(str(t), "1") for t in range(4)]


def test_one_sequence_is_a_data_set_too(walk):
    assert [sequence.name for sequence in open_dataset("set/walk").sequences] == ["walk"]


@pytest.mark.parametrize(
    ("file", "text", "complaint"),
    [
        ("theirs/walk.txt", "frame,id,left,top,width,height", "line 1: must start with"),
        ("theirs/walk.txt", "\n1,1,5,5,nan,9", "line 2: must start with"),
        ("theirs/walk.txt", "0,1,5,5,9,9", "frames run from 1 to 4"),
        ("theirs/walk.txt", "1,-1,5,5,9,9", "-1 is not a track's id"),
        ("theirs/walk.txt", "1,1,5,5,9,9\n1 1 7 7 9 9", "second box in frame 1"),
        ("theirs/walk.txt", None, "walk.txt: missing"),
        ("set/walk/gt/gt.txt", "5,1,5,5,9,9,1", "frames run from 1 to 4"),
        ("set/walk/gt/gt.txt", "1,1,5,5,9,9,1,3,1", "no box to score"),
    ],
)
def test_a_faulty_file_is_named(walk, file, text, complaint):
    Path(file).unlink() if text is None else Path(file).write_text(text)
    error = walk(expect=1).err
    assert complaint in " ".join(error.split())
    assert "Traceback" not in error


def test_boxes_give_no_first_mask(walk):
    assert "only boxes" in walk("--first-mask", expect=2).err
