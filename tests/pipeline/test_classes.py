"""Classes from the store to every reader. The preset is `fast` with a detector that is scripted."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import supervision
import yaml
from clips import read_video, write_video
from commands import contents
from PIL import Image
from pycocotools.coco import COCO
from reviews import CUT, LATER, LENGTH, LOWER, UPPER, two_shots
from scenes import Sprite, film, line

import motionmask
from motionmask.configs.corrections import Delete, Merge, Not, Place, Split, as_entry
from motionmask.configs.load import PRESETS
from motionmask.errors import UsageError
from motionmask.review import runs
from motionmask.review.history import ExportChoice, History
from motionmask.review.session import Session
from motionmask.review.work import Task
from motionmask.tasks.runs.exports import StoredSegmentation
from motionmask.tasks.runs.request import Request
from motionmask.tasks.stage import StageSettings
from motionmask.tasks.stages import STAGES

ODD = '=Bär: "#1" <b>'
NAMES = {1: "person", 3: "car", 10: "Traffic light", 12: ODD}
SETTINGS = {"frames.enlarge": 1}
PRESET = "--preset", "detecting", "--set", "frames.enlarge=1"
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")


def scripted(inputs, settings):
    """In every other frame. The upper object is first taken for a car, and the last is missed."""
    for t in inputs.frames:
        seen = [(UPPER, 3 if t < 6 else 10, 0.8), (LOWER, 12, 0.9)]
        centres = np.array([sprite.path[min(t, CUT - 1)] for sprite, _, _ in seen])
        boxes = np.hstack([centres - UPPER.radii, centres + UPPER.radii]) / np.tile((160, 120), 2)
        yield {
            "box": boxes * (t < CUT),
            "category": [category for _, category, _ in seen],
            "confidence": [confidence * (t % 2 == 0) for *_, confidence in seen],
        }


@pytest.fixture(scope="module", autouse=True)
def detecting(tmp_path_factory):
    """A folder with the clip, and a store that has its result."""
    folder = tmp_path_factory.mktemp("classes")
    preset = (
        PRESETS["fast"].read_text().replace('"objects",', '"objects", "detections", "class_votes",')
    )
    (folder / "preset.toml").write_text(preset)
    detector = replace(
        STAGES["detections"],
        settings=StageSettings,
        reads=("frames", "masks"),
        compute=scripted,
        pin=lambda settings: settings,
        class_names=lambda _: NAMES,
        gpu=False,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(PRESETS, "detecting", folder / "preset.toml")
        patch.setitem(STAGES, "detections", detector)
        solve(write_video(folder / "clip.mp4", two_shots()), store=str(folder / "store"))
        yield folder


@pytest.fixture
def segment(detecting, command):
    shutil.copytree(detecting, ".", dirs_exist_ok=True)
    return lambda *options, **how: command(
        "segment", "clip.mp4", "-o", "out", *PRESET, *options, **how
    )


def request_for(video="clip.mp4", corrections=(), **options):
    entries = list(map(as_entry, corrections))
    return Request(
        [str(video)], preset="detecting", settings=SETTINGS, corrections=entries, **options
    ).resolved()


def solve(*arguments, **options):
    runs.carry_out(run := runs.plan(request_for(*arguments, **options)))
    return run


def place(sprite, t):
    x, y = sprite.path[t - CUT * (sprite is LATER)]
    return {"frame": t, "x": x, "y": y}


def id_at(result, sprite, t):
    frame, x, y = place(sprite, t).values()
    return int(result.objects(frame)[round(y), round(x)])


def stored(run):
    return StoredSegmentation(run.store, run.pipeline.ids)


@pytest.fixture
def ids(segment):
    """Of the upper, the lower and the later object."""
    result = stored(solve())
    return [id_at(result, *each) for each in [(UPPER, 8), (LOWER, 8), (LATER, CUT + 5)]]


def test_tables_have_one_class_for_each_object_and_python_has_the_same(segment, ids):
    segment("--export", "tracks,events")
    files = "tracks/clip.csv", "tracks/clip/objects.csv", "events/clip.csv"
    tracks, objects, events = (
        pd.read_csv(Path("out", file), dtype={"name": str}) for file in files
    )

    classes = objects.set_index("object").loc[ids]
    assert classes["class"].fillna("").tolist() == ["Traffic light", f"'{ODD}", ""]
    assert classes.confidence.tolist() == pytest.approx([0.5, 0.9, np.nan], abs=0.03, nan_ok=True)
    assert len(tracks[["object", "class", "confidence"]].drop_duplicates()) == len(objects)
    assert events.iloc[0, 4:7].tolist() == [3, f"'{ODD}|Traffic light", "1|1"]
    assert events.confidences[0] == f"0.9|{classes.confidence.iloc[0]}"

    result = motionmask.segment("clip.mp4", "detecting", settings=SETTINGS)
    assert result.class_name.sel(object=ids[1]) == ODD
    makers = motionmask.track_table, motionmask.object_table, motionmask.event_table
    for make, table in zip(makers, (tracks, objects, events), strict=True):
        assert make(result).to_csv(index=False) == table.to_csv(index=False).replace("'=", "=")


def test_data_sets_number_all_classes_and_their_readers_take_them(segment, ids):
    segment("--export", "coco,yolo")

    coco = COCO("out/coco/clip.json")
    assert {n: each["name"] for n, each in coco.cats.items()} == NAMES | {90: "moving object"}
    found = {each["track_id"]: each for each in coco.anns.values()}
    assert [found[each]["category_id"] for each in ids] == [10, 12, 90]
    assert [found[each].get("score") for each in ids[1:]] == [0.9, None]

    folder = Path("out/yolo/clip")
    names = yaml.safe_load((folder / "data.yaml").read_text("utf-8"))["names"]
    assert names == dict(enumerate([*NAMES.values(), "moving object"]))
    places = (str(folder / name) for name in ("images", "labels", "data.yaml"))
    data = supervision.DetectionDataset.from_yolo(*places)
    labels = {Path(path).stem: each.class_id.tolist() for path, each in data.annotations.items()}
    confidences = np.loadtxt(folder / "confidences/00008.txt")
    assert dict(zip(labels["00008"], confidences, strict=True)) == {
        2: found[ids[0]]["score"],
        3: 0.9,
    }
    assert labels[f"{CUT + 5:05}"] == [4]


def test_a_later_range_has_the_classes_under_its_own_ids(segment):
    for frames in ("12:16", "0:12"):
        solve(frames=frames)
    segment("--export", "tracks", "--frames", "12:16")
    segment("--export", "tracks,coco", "--frames", "0:12", "--keep", "person," + ODD)
    table = pd.read_csv("out/tracks/clip.0-12/objects.csv")
    assert table["object"].item() > pd.read_csv("out/tracks/clip.csv")["object"].max()
    assert table["class"].item() == f"'{ODD}"
    assert {each["category_id"] for each in COCO("out/coco/clip.json").anns.values()} == {12}


def test_the_preview_and_the_report_name_the_classes(segment, ids, command):
    segment("--export", "preview")
    command(
        "segment", "clip.mp4", "-o", "plain", "--preset", "fast", *PRESET[2:], "--export", "preview"
    )
    ours, plain = (
        np.array(read_video(f"{out}/preview/clip.mp4")[0], int) for out in ("out", "plain")
    )
    differing = (np.abs(ours - plain).max(axis=-1) > 60).sum(axis=(1, 2))
    assert differing[8] > 300 > 10 * differing[CUT + 5]

    command("report", "clip.mp4", "-o", "out", *PRESET)
    page = Path("out/report/clip.html").read_text("utf-8")
    assert f"</svg>{ids[0]} Traffic light 0." in page
    assert f"id {ids[0]} Traffic light 0." in page
    assert "<b> 0.90" not in page


def test_keep_takes_classes_beside_ids(segment, ids):
    segment("--keep", f"traffic_light,{ids[2]}", "--export", "tracks,events")
    assert set(pd.read_csv("out/tracks/clip.csv")["object"]) == {ids[0], ids[2]}
    assert pd.read_csv("out/events/clip.csv").classes.tolist() == ["Traffic light"]

    for keep in (["Traffic Light", np.uint32(ids[2])], f"traffic light,{ids[2]}"):
        result = motionmask.segment("clip.mp4", "detecting", settings=SETTINGS, keep=keep)
        masks = [Image.open(path) for path in sorted(Path("out/masks/clip").iterdir())]
        assert np.array_equal(result.mask, np.array(masks) > 0)
        assert result["object"].values.tolist() == [ids[0]]


def test_a_class_that_a_video_lacks_gives_empty_exports_and_a_note(segment):
    said = " ".join(segment("--keep", "person", "--export", "tracks,events").err.split())
    assert "it has no person for --keep. Its classes are" in said
    assert not any(np.any(Image.open(path)) for path in Path("out/masks/clip").iterdir())
    assert pd.read_csv("out/tracks/clip.csv").empty
    assert pd.read_csv("out/events/clip.csv").empty


def test_a_wrong_class_is_refused_before_any_work(segment, command):
    shutil.rmtree("store/results")
    assert "Did you mean person?" in segment("--keep", "persn", expect=2).err
    assert "--preset best" in " ".join(
        command("segment", "clip.mp4", "--keep", "car", expect=2).err.split()
    )
    with pytest.raises(UsageError, match="There are person, car, traffic light"):
        motionmask.segment("clip.mp4", "detecting", keep="whale")
    assert not Path("store/results").exists()


def test_an_export_is_refreshed_with_its_class_and_never_without(segment, ids, command):
    segment("--keep", "traffic light", "--export", "tracks")
    before = contents("out")
    refused = command("segment", "clip.mp4", "-o", "out", "--preset", "hu2018", expect=2)
    assert "clip.csv is out of date" in " ".join(refused.err.split())
    assert contents("out") == before

    solve(corrections=[Split(**place(UPPER, 6))], out="out")
    table = pd.read_csv("out/tracks/clip/objects.csv")
    assert table[["first_frame", "class", "confidence"]].values.tolist() == [
        [6, "Traffic light", 0.8]
    ]


def test_id_edits_are_honoured_from_the_votes_alone(segment, ids):
    solve(drop_intermediates=True)

    def names(*edits):
        run = solve(corrections=edits, drop_intermediates=True)
        assert set(run.tally.computed) <= {"id_edits"}
        return {each: found.name for each, found in stored(run).classes.objects.items()}

    upper, lower, later = ids
    assert names() == {upper: "Traffic light", lower: ODD}
    assert names(Delete(**place(LOWER, 8))) == {upper: "Traffic light"}
    assert names(Split(**place(UPPER, 6))) == {upper: "car", lower: ODD, later + 1: "Traffic light"}
    assert names(Merge(**place(LOWER, 8), into=Place(**place(UPPER, 8)))) == {}  # They disagree.


def test_a_correction_that_renumbers_a_later_shot_renumbers_its_votes(segment, ids):
    run = solve(corrections=[Not(**place(LOWER, 8))])
    votes = run.store.result(run.pipeline.ids["class_votes"]).read("id", [LENGTH - 2])
    assert ids[2] != id_at(stored(run), LATER, LENGTH - 2) == votes[0, 0]


def test_idle_frames_cost_nothing(command):
    path = [(-40, 36)] * 40 + line((-20, 36), (116, 36), 20) + [(-40, 36)] * 60
    run = solve(write_video("clip.mp4", film(len(path), Sprite(path), size=(96, 72))[0]))
    assert 20 <= run.tally.computed["class_votes"] == run.tally.computed["masks"] < len(path)
    assert stored(run).classes.names == NAMES


def test_the_review_shows_and_keeps_classes(segment, ids):
    run = solve()
    with History.open(run.pipeline, Path("out")) as history:
        session = Session(request_for(), Path("out"), {}, history, Task(run, (), is_over=True))
        session._fill_timeline()
        shown = {e["id"]: e["class"] for e in session.picture(8, "overlay", draft=False)["objects"]}
        assert shown[ids[1]] == f"{ODD} 0.90"

        with pytest.raises(UsageError, match="Did you mean car"):
            session.choose(ExportChoice(keep=["cars"]))
        session.choose(ExportChoice(keep=["Traffic light", "99"]))
        timeline = json.loads(json.dumps(session.timeline()))
        assert timeline["events"] == [[0, CUT - 1]]
        assert {each.get("class") for each in timeline["objects"]} == {ODD, "Traffic light", None}
        assert "--keep 'traffic light,99'" in session.command()
