"""Crossings, zones, bouts and bins, on objects whose paths are known."""

import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from clips import read_video, texture, write_video
from outputs import exported
from PIL import Image
from results import KnownResult

import motionmask
from motionmask.errors import InputError, UsageError
from motionmask.exports import export, is_current, parse_exports
from motionmask.measures.classes import Classes, ObjectClass
from motionmask.media.sources import Source

GATE = "gate=50,10,50,50"


def moving(*paths, size=(8, 4)):
    """At ten frames a second. Each path has the x and y of a box's corner, or None while hidden."""
    labels = np.zeros((max(map(len, paths)), 80, 100), np.uint8)
    for number, path in enumerate(paths, 1):
        for frame, place in zip(labels, path, strict=False):
            if place:
                frame[place[1] :, place[0] :][: size[1], : size[0]] = number
    return KnownResult(list(labels), rate=10)


def along(xs, y=30):
    return [None if x is None else (x, y) for x in xs]


@pytest.fixture
def measure(tmp_path):
    def measure(kind, result, file=".csv", **options):
        export(Source("a", tmp_path / "a.mp4"), result, parse_exports([kind], **options), tmp_path)
        return pd.read_csv(tmp_path / kind / f"a{file}")

    return measure


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (along(range(20, 80, 5)), [(6, "right")]),
        (along([70, 60, 30, 20, 30, 70]), [(2, "left"), (5, "right")]),
        (along([20, 40, 46, 47, 45, 48, 46, 47, 60]), [(7, "right")]),
        (along([20, 40, 46, 47, 45, 48, 40, 20]), []),
        (along([20, 40, 47]), [(2, "right")]),
        (along([20, None, None, None, 70]), [(4, "right")]),
        (along(range(20, 80, 5), y=60), []),
        ([(20, 30), (20, 70), (70, 70), (70, 30), (20, 30)], [(4, "left")]),
    ],
    ids=["once", "and back", "lingers", "turns round", "ends there", "hidden", "beside", "around"],
)
@pytest.mark.parametrize("line", [GATE, "gate=50,50 50,10"])
def test_a_crossing_counts_once_and_only_within_the_line(measure, path, expected, line):
    table = measure("crossings", moving(path), lines=[line])
    assert list(zip(table.frame, table.direction, strict=True)) == expected
    assert table.time.tolist() == [frame / 10 for frame, _ in expected]


def test_crossings_come_in_order_with_their_line_and_class(measure):
    falling = [(10, y) for y in range(0, 70, 10)]
    result = moving(along(range(20, 80, 5)), falling, falling[::-1][:1])
    result = replace(result, classes=Classes({1: "dog"}, {2: ObjectClass("dog", 0.9)}))
    table = measure("crossings", result, lines=[GATE, "+stairs=30,35,0,35"]).fillna({"class": ""})
    assert table[["object", "line", "direction", "class"]].values.tolist() == [
        [2, "'+stairs", "down", "dog"],
        [1, "gate", "right", ""],
    ]


def test_visits_outlast_hiding_and_brief_absences(measure, tmp_path):
    xs = [60] * 5 + [10] * 5 + [60] * 2 + [10, None, None, 10] + [60] * 10 + [10] * 4
    picture = np.zeros((80, 100), np.uint8)
    picture[:, 50:] = 255
    Image.fromarray(picture).save(tmp_path / "right.png")
    zones = ["left=0,0,50,80", f"right={tmp_path}/right.png", "corner=0,0 9,0 0,9"]

    visits = measure("zones", moving(along(xs)), zones=zones)
    totals = measure("zones", moving(along(xs)), "/objects.csv", zones=zones)

    left = visits[visits.zone == "left"]
    assert left[["first_frame", "last_frame", "seconds"]].values.tolist() == [
        [5, 15, 1.1],
        [26, 29, 0.4],
    ]
    assert totals[["zone", "visits"]].values.tolist() == [["left", 2], ["right", 2], ["corner", 0]]
    assert totals.seconds.tolist() == [1.5, 2.1, 0]


WALK = along([10] * 30 + list(range(10, 70, 2)) + [70] * 5 + [71, 73, 75] + [75] * 22)


def test_bouts_last_and_their_ways_add_up(measure):
    bouts = measure("bouts", moving(WALK))
    assert bouts.state.tolist() == ["rest", "move", "rest"]
    assert bouts.first_frame.tolist() == pytest.approx([0, 30, 67], abs=3)
    assert (bouts.start[1:].tolist(), bouts.end.max()) == (bouts.end[:-1].tolist(), 9)
    assert bouts.path_length.sum() == measure("tracks", moving(WALK), "/objects.csv").path_length[0]
    assert len(measure("bouts", moving(WALK), min_bout=0)) == 5
    assert measure("bouts", moving(WALK), rest_speed=30).state.tolist() == ["rest"]
    slow = measure("bouts", moving(WALK), rest_speed=3, scale="0,0,100,0=10cm")
    assert slow[["state", "path_length_cm"]].values.tolist() == [["rest", 6.5]]


def test_bins_sum_the_same_by_interval(measure):
    bins = measure("bins", moving([None] * 15 + WALK), bin=4, zones=["left=0,0,44,80"])
    assert bins[["start", "end", "seconds"]].values.tolist() == [
        [0, 4, 2.5],
        [4, 8, 4],
        [8, 12, 2.5],
    ]
    assert bins.seconds_in_left.tolist() == [2.5, 2, 0]
    assert (bins.path_length[0], bins.path_length.sum(), bins.rest_seconds[0]) == (0, 65, 2.5)


def test_tracks_have_the_body_and_the_scales_unit(measure):
    result = moving(along(range(10, 60, 5)), size=(3, 21))
    row = measure("tracks", result, scale="0,0,30,40=2.5 mm").iloc[4]
    assert (row.length, row.axis, row.speed) == (21, 90, 50)
    assert (row.x_mm, row.y_mm, row.speed_mm, row.length_mm) == (1.55, 2, 2.5, 1.05)


def test_python_gives_the_tables_of_the_files(measure):
    result = moving(WALK, along(range(80, 20, -1), y=12))
    frames = {"frame": list(result.frames), "time": ("frame", result.times())}
    dataset = xr.Dataset({"objects": (("frame", "y", "x"), np.array(result.labels))}, frames)
    lines, zones = {"gate": [(50, 10), (50, 50)]}, {"left": (0, 0, 44, 80)}
    typed = {"zones": ["left=0,0,44,80"]}
    pairs = [
        (motionmask.crossing_table(dataset, lines), measure("crossings", result, lines=[GATE])),
        (motionmask.visit_table(dataset, zones), measure("zones", result, **typed)),
        (motionmask.zone_table(dataset, zones), measure("zones", result, "/objects.csv", **typed)),
        (
            motionmask.bout_table(dataset, scale=(0, 0, 9, 0, 1, "m")),
            measure("bouts", result, scale="0,0,9,0=1m"),
        ),
        (motionmask.bin_table(dataset, 2, zones=zones), measure("bins", result, bin=2, **typed)),
    ]
    for table, file in pairs:
        assert len(table)
        pd.testing.assert_frame_equal(table, file, check_dtype=False)
    with pytest.raises(InputError, match="--zone far has nothing of its 100×80"):
        motionmask.zone_table(dataset, {"far": (200, 0, 5, 5)})
    with pytest.raises(InputError, match="--line far lies outside"):
        motionmask.crossing_table(dataset, {"far": (200, 0, 200, 50)})


def test_a_new_result_is_measured_with_the_recorded_places(measure, tmp_path):
    Image.new("1", (100, 80), 1).save(tmp_path / "all.png")
    options = {"bin": 9, "zones": [f"all={tmp_path}/all.png", "a=0,0,9,9"], "scale": "0,0,1,0=2m"}
    measure("bins", moving(WALK), **options)
    asked, later = (
        parse_exports([], **options),
        replace(moving(WALK[:40] * 2 + WALK[:10]), stamp="b"),
    )
    (tmp_path / "all.png").unlink()

    export(source := Source("a", tmp_path / "a.mp4"), later, parse_exports([]), tmp_path)

    assert pd.read_csv(tmp_path / "bins/a.csv").seconds_in_all.tolist() == [9]
    assert is_current(source, "b", asked, tmp_path)


@pytest.mark.parametrize(
    ("kinds", "options", "message"),
    [
        (["crossings"], {}, "needs --line NAME="),
        (["bins"], {}, "needs --bin"),
        ([], {"lines": [GATE]}, "no effect without --export preview or crossings"),
        (["crossings"], {"lines": ["1,2,3,4"]}, "write it as NAME="),
        (["crossings"], {"lines": ["a=1,2,1,2"]}, "two different points"),
        (["crossings"], {"lines": [GATE, GATE]}, "given twice"),
        (["zones"], {"zones": ["a=1,2,3"]}, "--zone a: give X,Y,W,H"),
        (["zones"], {"zones": ["a=gone.png"]}, "--zone a: gone.png"),
        (["tracks"], {"scale": "0,0,9,0=50"}, "such as 20,300,620,300=50cm"),
    ],
)
def test_wrong_options_are_named(kinds, options, message):
    with pytest.raises(UsageError, match=message):
        parse_exports(kinds, **options)


def test_movement_has_a_row_for_every_frame(measure, tmp_path):
    measure("movement", moving([None, *along([10, 20]), None], [None] * 3 + along([50])))
    table = pd.read_csv(tmp_path / "movement/a.csv", header=[0, 1, 2, 3], index_col=0)
    assert table.columns.names == ["scorer", "individuals", "bodyparts", "coords"]
    x = table["motionmask"].xs("x", level="coords", axis=1).fillna(0)
    assert x.values.tolist() == [[0, 0], [13.5, 0], [23.5, 0], [0, 53.5]]


def test_the_package_movement_opens_it(measure, tmp_path):
    loading = pytest.importorskip("movement.io", reason="needs `pip install movement`")
    measure("movement", moving([None, *along([10, 20]), None], [None] * 3 + along([50])))
    position = loading.load_dataset(tmp_path / "movement/a.csv", "DeepLabCut", fps=10).position
    assert position.time.values.tolist() == [0, 0.1, 0.2, 0.3]
    assert position.values[2, :, 0, 0].tolist() == [23.5, 31.5]


def test_mot_for_cvat_is_a_zip_with_classes(tmp_path):
    result = moving(along([10]), along([50]))
    result = replace(result, classes=Classes({3: "car", 18: "dog"}, {2: ObjectClass("dog", 0.9)}))
    source = Source("a", tmp_path / "a.mp4")
    path = exported(source, result, parse_exports(["mot:zip"]), tmp_path)[-1]
    with zipfile.ZipFile(path) as archive:
        assert archive.read("gt/labels.txt") == b"car\ndog\nmoving object\n"
        assert archive.read("gt/gt.txt") == b"1,1,10,30,8,4,1,3,1\n1,2,50,30,8,4,1,2,1\n"


def test_the_preview_draws_lines_and_zones_with_their_counts(tmp_path):
    source = Source("a", write_video(tmp_path / "a.mp4", np.zeros((12, 80, 100, 3), np.uint8)))
    options = parse_exports(["preview"], lines=["g=50,30,50,79"], zones=["z=70,70,20,9"])
    result = moving(along(range(20, 80, 5), y=55))
    frames = np.array(read_video(exported(source, result, options, tmp_path / "out")[-1])[0], int)

    assert frames[0, 70, 50, 0] > 150 < frames[0, 78, 80, 2]
    count_changes = np.abs(np.diff(frames[:, 14:30], axis=0)).max(axis=(1, 2, 3)) > 100
    assert np.flatnonzero(count_changes).tolist() == [5]


def test_blur_leaves_no_detail_where_an_object_is_or_just_was(tmp_path):
    frame = (
        np.random.default_rng(0).integers(0, 255, (80, 100, 1)).astype(np.uint8) // 2
        + texture(100, 80) // 2
    )
    source = Source("a", write_video(tmp_path / "a.mov", [frame] * 8, codec="png", pix_fmt="rgb24"))
    result = moving(along([40, 40, None, 40, None, None, None, None], y=20), size=(20, 40))
    folder = exported(source, result, parse_exports(["blur:png"], margin=4), tmp_path / "out")[-1]
    written = np.array([Image.open(path) for path in sorted(folder.iterdir())], int)

    assert np.abs(np.diff(written[:6, 20:60, 37:63], axis=1)).max() < 10
    assert (written[:, :, :35] == frame[:, :35]).all()
    assert (written[6:] == frame).all()
