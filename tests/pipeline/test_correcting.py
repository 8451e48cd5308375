"""Corrections in the pipeline: their file, what they run again, and id edits."""

import json
import os
import shutil
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from clips import write_video
from scenes import Sprite, film, line, overlaps

import motionmask
from motionmask.configs.corrections import (
    Box,
    Delete,
    Mask,
    Merge,
    Not,
    Place,
    Point,
    Split,
    Stroke,
    load_corrections,
    save_corrections,
)
from motionmask.errors import UsageError
from motionmask.media.formats.masks import read_mask
from motionmask.media.sources import Source
from motionmask.store.store import Store
from motionmask.store.upkeep import choose_for_pruning, inventory, prune, remove, verify
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.runs.exports import StoredSegmentation
from motionmask.tasks.runs.notes import notes_on
from motionmask.tasks.runs.request import Request
from motionmask.tasks.scheduling.loop import Loop

UPPER, LOWER = (
    Sprite(line((30, 30), (90, 30), 12)),
    Sprite(line((130, 90), (70, 90), 12), "chelsea"),
)
FIRST, TRUTHS = film(12, UPPER, LOWER, photo="rocket")
TWO_SHOTS = np.concatenate([FIRST, film(12, UPPER, LOWER)[0]])
SMALL = {"frames.enlarge": 1}


def on(sprite, frame):
    x, y = sprite.path[frame % 12]
    return {"frame": frame, "x": x, "y": y}


def run(store, *corrections, preset="default"):
    source, settings = Source.of_arrays(list(TWO_SHOTS)), load_settings(preset, overrides=SMALL)
    loop = Loop(make_pipeline(source, settings, store, corrections=corrections), store)
    loop.complete(loop.pipeline.steps)
    return loop


def read(loop, what):
    result = StoredSegmentation(loop.store, loop.pipeline.ids)
    return np.stack([getattr(result, what)(frame) for frame in result.frames])


def id_on(ids, sprite, frame):
    place = on(sprite, frame)
    return ids[frame, round(place["y"]), round(place["x"])]


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    return run(Store.open(tmp_path_factory.mktemp("solved"))).store.location


@pytest.fixture
def store(solved, tmp_path):
    return Store.open(shutil.copytree(solved, tmp_path / "copy"))


def test_a_correction_runs_only_its_own_shot_and_gives_what_a_fresh_run_does(store):
    early, late = Point(**on(UPPER, 3)), Not(**on(UPPER, 18))
    # The block of frames 8 to 15 lies across the cut.
    assert run(store, early).tally.computed == {
        "selection": 12,
        "redrawing": 12,
        "masks": 16,
        "objects": 24,  # Their numbers go on from the first shot's.
        "mask_quality": 24,
    }
    both = run(store, early, late)
    assert both.tally.computed == {
        "selection": 12,
        "redrawing": 12,
        "masks": 16,
        "objects": 12,
        "mask_quality": 16,
    }
    assert not run(store, early).tally.computed

    fresh = run(Store.in_memory(), early, late)
    for what in ("score", "objects"):
        assert np.array_equal(read(both, what), read(fresh, what))
    assert overlaps(read(both, "mask"), np.concatenate(TRUTHS)).min() > 0.7


def test_a_corrected_run_leaves_its_untouched_shots_to_the_automatic_result(store):
    fresh = Store.in_memory()
    corrected = run(fresh, Point(**on(UPPER, 15)))
    assert corrected.tally.computed["selection"] == 12

    plain = run(fresh)

    assert plain.tally.computed == {"masks": 16, "objects": 12, "mask_quality": 16}
    for what in ("score", "objects"):
        assert np.array_equal(read(plain, what), read(run(store), what))


def test_an_untouched_shot_is_mended_in_the_automatic_result(store):
    plain, point = run(store).pipeline, Point(**on(UPPER, 3))
    loop = run(store, point)
    before = read(loop, "score")
    assert [verify(store, entry) for entry in inventory(store) if verify(store, entry)] == []

    (store.location / "results" / plain.ids["masks"] / "score" / "c.20.0.0").write_bytes(b"bad")
    assert np.array_equal(loop.read(lambda: read(loop, "score"), ["masks"]), before)
    remove(store, plain.ids["subtraction"])
    assert run(store, point).tally.computed == {"subtraction": 24}

    for entry in inventory(store):
        remove(store, entry.id)
    assert list((store.location / "done").rglob("*")) == []


@pytest.mark.parametrize(
    "conditions",
    [{"older_than": timedelta(days=30)}, {"stages": ["idle"]}, {"max_size": 300_000}],
    ids=lambda conditions: next(iter(conditions)),
)
def test_pruning_takes_no_frames_from_masks_that_stay(store, conditions):
    then = time.time() - 40 * 86400
    for path in store.location.rglob("*"):
        os.utime(path, (then, then))
    loop = run(store, Point(**on(UPPER, 15)))
    before = {what: read(loop, what) for what in ("score", "objects")}
    for name in loop.pipeline.products:
        store.result(loop.pipeline.ids[name]).mark_used()

    list(prune(store, choose_for_pruning(store, **conditions)))

    assert store.result(loop.pipeline.ids["idle"]).done()
    for what, values in before.items():
        assert np.array_equal(read(loop, what), values)


def test_id_edits_apply_in_order_and_run_nothing_else(store):
    before = read(run(store), "objects")
    edits = [
        Merge(**on(UPPER, 15), into=Place(**on(UPPER, 2))),
        Split(**on(UPPER, 20)),
        Delete(**on(LOWER, 5)),
    ]
    loop = run(store, *edits)
    ids, first = read(loop, "objects"), id_on(before, UPPER, 0)

    assert set(loop.tally.computed) == {"id_edits"}
    assert id_on(before, UPPER, 15) != first
    assert [id_on(ids, UPPER, t) for t in range(24)] == [first] * 20 + [before.max() + 1] * 4
    assert not ids[:12, 60:].any()
    assert read(loop, "score")[:12, 60:].max() < 0.5
    assert not read(loop, "mask")[:12, 60:].any()
    assert np.array_equal(ids[12:, 60:], before[12:, 60:])


@pytest.mark.parametrize(
    "mark",
    [Point(**on(LOWER, 8)), Stroke(kind="paint", frame=8, path=[LOWER.path[8]], radius=4)],
    ids=["point", "paint"],
)
def test_of_a_deletion_and_a_mark_on_one_object_the_later_wins(store, mark):
    delete = Delete(**on(LOWER, 2))
    assert read(run(store, delete, mark), "mask")[:12][TRUTHS[1]].mean() > 0.8
    assert not read(run(store, mark, delete), "mask")[:12, 60:].any()
    assert not read(run(store, delete, mark, delete), "mask")[:12, 60:].any()


def test_an_id_edit_finds_its_object_after_renumbering_and_says_if_it_is_gone(store):
    edits = [Delete(**on(LOWER, 17)), Split(**on(LOWER, 5))]
    loop = run(store, Point(**on(UPPER, 3)), *edits)
    ids = read(loop, "objects")

    assert id_on(ids, UPPER, 17) not in (0, id_on(read(run(store), "objects"), UPPER, 17))
    assert not ids[:, 60:].any()
    notes = notes_on(loop.pipeline, store, Request([]).export_options())
    assert list(notes) == [
        "a merge, split, delete or name in frame 5 points at no object, and is ignored."
    ]


def test_a_papers_preset_takes_id_edits():
    store = Store.in_memory()
    masks = read(run(store, preset="zhang2016"), "mask")
    y, x = np.argwhere(read(run(store, preset="zhang2016"), "objects")[5])[0]
    after = read(run(store, Delete(frame=5, x=x, y=y), preset="zhang2016"), "mask")
    assert (masks[5, y, x], after[5, y, x]) == (True, False)


def test_the_options_the_file_and_python_give_one_result(pipeline, scheduler):
    write_video("clip.mp4", FIRST)
    segment = "segment", "clip.mp4", "-o", "out", "--json", "--set=frames.enlarge=1", "--frames=2:"
    pipeline(*segment, "--point", "4:52,30", "--not", "4:5,5")
    masks = np.stack([read_mask(path) for path in sorted(Path("out/masks/clip").glob("*.png"))])
    assert overlaps(masks > 0, TRUTHS[0, 2:]).min() > 0.7

    save_corrections(Path("c.json"), [Point(frame=4, x=52, y=30), Not(frame=4, x=5, y=5)])
    assert pipeline(*segment, "--corrections", "c.json").computed == {}
    options = {
        "settings": SMALL,
        "frames": slice(2, None),
        "points": (4, 52, 30),
        "nots": [(4, 5, 5)],
    }
    result = motionmask.segment("clip.mp4", scheduler=scheduler, **options)
    assert not any(stage["computed"] for stage in result.attrs["stages"].values())
    assert np.array_equal(result.mask, masks > 0)
    assert "ends at frame 11" in pipeline(*segment, "--point=12:5,5", "--replace", expect=1).err


def test_a_file_keeps_every_kind_and_finds_masks_beside_itself(tmp_path):
    place = {"frame": 3, "x": 1.5, "y": 2}
    corrections = [
        *(kind(**place) for kind in (Point, Not, Split, Delete)),
        Box(**place, width=4, height=5),
        Stroke(kind="erase", frame=0, path=[(1, 2), (3, 4)], radius=2),
        Merge(**place, into=Place(frame=9, x=0, y=0)),
        Mask(frame=7, file="masks/7.png"),
    ]
    save_corrections(path := tmp_path / "c.json", corrections)
    assert load_corrections(path) == corrections
    assert Request([], corrections=[str(path)]).mask_files == {7: tmp_path / "masks/7.png"}


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"version": 2, "corrections": []}, "has version 2"),
        ([], "must hold"),
        ({"version": 1, "corrections": [{"kind": "lasso"}]}, "correction 1 is wrong in 'kind'"),
        ({"version": 1, "corrections": [{"kind": "not", "frame": 0, "x": 1}]}, "in 'y'"),
        ({"version": 1, "corrections": [{"kind": "not", "frame": -1, "x": 1, "y": 1}]}, "'frame'"),
        ({"version": 1, "corrections": [7]}, "correction 1 is wrong"),
        ({"version": 1, "corrections": [7] * 10_001}, "The limit is 10000"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, document, cause):
    (tmp_path / "c.json").write_text(json.dumps(document))
    with pytest.raises(UsageError, match=cause):
        load_corrections(tmp_path / "c.json")
