"""Corrections and kept objects in an output folder, through further runs of the real method."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from clips import write_video
from commands import contents
from PIL import Image
from scenes import Sprite, film, line

from motionmask.configs.corrections import Mask, Merge, Not, Point, save_corrections
from motionmask.review.history import History
from motionmask.tasks.runs.request import Request
from motionmask.tasks.runs.videos import plan_runs, run_inline

LENGTH, ROWS = 12, (22, 60, 98)
MOVERS = [
    Sprite(line((30 + row / 2, row), (75 + row / 2, row), LENGTH), radii=(15, 12)) for row in ROWS
]
SMALL = {"preset": "fast", "settings": {"frames.enlarge": 1}}
SAVED = Path("out/corrections/clip.json")


def on(mover, frame=4):
    x, y = MOVERS[mover].path[frame]
    return {"frame": frame, "x": round(x), "y": round(y)}


def mark(mover):
    return "{frame}:{x},{y}".format(**on(mover))


def save(*corrections):
    SAVED.parent.mkdir(parents=True, exist_ok=True)
    save_corrections(SAVED, corrections)


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("solved")
    video = write_video(folder / "clip.mp4", film(LENGTH, *MOVERS)[0])
    run_inline(*plan_runs(Request([str(video)], store=str(folder / "store"), **SMALL)))
    return folder


@pytest.fixture
def segment(command, solved, monkeypatch):
    """The command, with its stages run in this process."""

    def launch(request, runs, watch):
        for run in runs:
            run_inline(run)
        return runs

    def run(*options, inputs=("clip.mp4",), expect=0):
        small = "--preset=fast", "--set=frames.enlarge=1"
        return command("segment", *inputs, "-o", "out", *small, *options, expect=expect).err

    shutil.copytree(solved, ".", dirs_exist_ok=True)
    monkeypatch.setattr("motionmask.cli.segmenting.launch", launch)
    return run


def movers_in(folder):
    picture = np.array(Image.open(f"out/{folder}/00004.png"))
    alpha = picture[..., 3] if picture.ndim == 3 else picture
    return [mover for mover in range(3) if alpha[on(mover)["y"], on(mover)["x"]]]


def ids_by_mover():
    rows = pd.read_csv("out/tracks/clip.csv").query("frame == 4")
    return {int(row.centre_y // 40): row.object for row in rows.itertuples()}


def test_a_run_that_lacks_a_delivered_correction_is_refused(segment):
    segment("--point", mark(1), "--export=cutout:png")
    before = contents("out")

    error = segment("--export=tracks", expect=2)

    assert f"has corrections that this run lacks (point {mark(1)})" in error
    assert contents("out") == before
    assert "again" not in segment("--point", mark(1), "--export=tracks")
    assert movers_in("cutout/clip") == [1]
    assert "wrote masks/clip, cutout/clip, tracks/clip.csv again" in segment("--replace")
    assert movers_in("cutout/clip") == [0, 1, 2]


def test_saved_corrections_apply_to_a_batch(segment):
    shutil.copy("clip.mp4", "other.mp4")
    save(Not(**on(0)), Point(frame=500, x=1, y=1))

    said = segment("--export=tracks", "--frames=:12", inputs=["clip.mp4", "other.mp4"])

    assert f"clip: takes 1 correction saved in {SAVED}. Outside the frames taken, it has 1" in said
    assert (movers_in("masks/clip"), movers_in("masks/other")) == ([1, 2], [0, 1, 2])
    segment("--frames=:12", "--not", mark(2))
    assert movers_in("masks/clip") == [1]


def test_a_mask_option_overrules_a_file_and_two_files_both_apply(segment):
    for mover, truth in enumerate(film(LENGTH, *MOVERS)[1]):
        Image.fromarray(truth[4]).save(f"{mover}.png")
    save(Mask(frame=4, file="../../0.png"))
    save_corrections(Path("a.json"), [Mask(frame=4, file="1.png")])
    save_corrections(Path("b.json"), [Not(**on(1))])
    save_corrections(Path("c.json"), [Not(**on(2))])

    for mover, options in enumerate(
        [[], ["--corrections=a.json"], ["--corrections=a.json", "--mask=4=2.png"]]
    ):
        segment(*options)
        assert movers_in("masks/clip") == [mover]
    SAVED.unlink()
    segment("--corrections=b.json", "--corrections=c.json", "--replace")
    assert movers_in("masks/clip") == [0]


@pytest.mark.parametrize("is_reviewed", [True, False])
def test_saved_corrections_are_not_applied_to_other_footage(segment, is_reviewed):
    if is_reviewed:
        [run] = plan_runs(Request(["clip.mp4"], **SMALL))
        with History.open(run.pipeline, Path("out")) as history:
            history.push((Not(**on(0)),))
    else:
        save(Not(**on(0)))
        segment()
    write_video("clip.mp4", film(LENGTH, *MOVERS, photo="rocket")[0])

    assert f"{SAVED} was saved for other footage" in segment("--replace", expect=2)


def test_a_kept_object_is_followed_through_other_settings_or_its_export_is_left(segment):
    segment("--export=tracks")
    ids = ids_by_mover()
    first, kept = sorted(ids, key=ids.get)[:2]
    keep = "--export=cutout:png", f"--keep={ids[kept]}"
    segment(*keep)

    without_first = f"--ignore=0,{ROWS[first] - 18},160,36"
    assert "cutout/clip, tracks/clip.csv again" in segment(without_first)
    assert movers_in("cutout/clip") == [kept]
    assert ids_by_mover()[kept] == ids[kept]
    segment(without_first, *keep)
    assert movers_in("masks/clip") == movers_in("cutout/clip") == [kept]

    before, without_kept = contents("out/cutout"), f"--ignore=0,{ROWS[kept] - 18},160,36"
    assert f"has no object {ids[kept]} for --keep" in segment(without_kept, *keep, expect=1)
    assert "cutout/clip shows an earlier result" in segment(without_kept)
    assert contents("out/cutout") == before
    assert ids[kept] not in ids_by_mover().values()


def test_a_correction_leaves_the_other_objects_ids_alone_in_later_shots_too(segment):
    def ids():
        rows = pd.read_csv("out/tracks/clip.csv").query(f"frame in (4, {LENGTH + 4})")
        return {(row.frame, int(row.centre_y // 40)): row.object for row in rows.itertuples()}

    write_video("clip.mp4", [*film(LENGTH, *MOVERS)[0], *film(LENGTH, *MOVERS, photo="rocket")[0]])
    segment("--export=tracks")
    before = ids()
    first, kept, last = sorted(range(3), key=lambda mover: before[4, mover])
    assert max(before.values()) > 3
    segment("--export=cutout:png", f"--keep={before[4, kept]}")

    save(Not(**on(first)))
    assert "cutout/clip, tracks/clip.csv again" in segment()
    del before[4, first]
    assert (ids(), movers_in("cutout/clip")) == (before, [kept])

    save(Not(**on(first)), Merge(**on(last), into=on(kept)))
    segment()
    assert set(ids().values()) == set(before.values()) - {before[4, last]}
    assert movers_in("cutout/clip") == sorted([kept, last])

    save(Not(**on(kept)))
    assert "cutout/clip was removed" in segment("--replace")
    assert before[4, kept] not in ids().values()
