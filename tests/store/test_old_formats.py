"""What users stored must open in every later release."""

import json
from pathlib import Path

import numpy as np
import pytest
import zarr
from clips import write_video
from commands import chunks, contents
from scenes import Sprite, film, line
from zarr.codecs import BloscCodec, Crc32cCodec

import motionmask
from motionmask.review import runs
from motionmask.store.keys import key_of
from motionmask.store.store import Store
from motionmask.tasks.runs.request import Request

VIDEO = "a" * 20
FRAMES, MASKS = f"{VIDEO}/frames-{'b' * 20}", f"{VIDEO}/masks-{'c' * 20}"


def write_result(store, result_id, arrays, **attributes):
    stage = result_id.split("/")[1].split("-")[0]
    described = {"stage": stage, "version": 1, "arrays": list(arrays), **attributes}
    group = zarr.create_group(store / "results" / result_id, attributes=described)
    for name, (dims, values, chunk, extra) in arrays.items():
        group.create_array(
            name,
            data=values,
            chunks=(chunk, *values.shape[1:]),
            dimension_names=dims,
            attributes={"long_name": name, "units": "1", **extra},
            compressors=[BloscCodec(cname="zstd"), Crc32cCodec()],
            chunk_key_encoding={"name": "default", "separator": "."},
            config={"write_empty_chunks": True},
        )
    (store / "done" / result_id).mkdir(parents=True)
    (store / "done" / result_id / "00000000-00000002").write_text("0.125")


def test_a_store_of_format_1_opens_whole(command, tmp_path):
    """This store is written without motionmask."""
    store = tmp_path / "store"
    image = np.arange(2 * 4 * 5 * 3, dtype=np.uint8).reshape(2, 4, 5, 3)
    score = np.arange(2 * 4 * 5, dtype=np.uint8).reshape(2, 4, 5)
    frames = {
        "image": (["frame", "y", "x", "channel"], image, 1, {}),
        "time": (["frame"], np.array([0.28, 0.32]), 8, {}),
    }
    source = {"name": "old", "size": [10, 8], "first_frame": 7}
    write_result(store, FRAMES, frames, settings={}, inputs={}, source=source)
    scores = {"score": (["frame", "y", "x"], score, 1, {"scale_factor": 0.25})}
    write_result(store, MASKS, scores, settings={"retired": 3}, inputs={"frames": FRAMES})
    (store / "done" / FRAMES / "length-2").touch()
    (store / "motionmask.json").write_text(json.dumps({"format": 1}))

    tree = motionmask.open(MASKS)

    assert np.array_equal(tree["frames"].image, image)
    assert np.array_equal(tree["masks"].score, score / 4)
    assert tree["masks"].frame.values.tolist() == [7, 8]
    assert tree["masks"].time.values.tolist() == [0.28, 0.32]
    assert tree["masks"].attrs["complete"]
    assert tree.attrs["settings"]["masks"] == {"retired": 3}
    assert f"{MASKS} " in command("cache", "ls").out
    command("cache", "verify")


def test_results_of_stages_that_are_gone_open_and_can_be_pruned(command, tmp_path):
    """`consensus` is still a stage's name, but has other settings and arrays."""
    store, gone, changed = (
        tmp_path / "store",
        f"{VIDEO}/gone-{'d' * 20}",
        f"{VIDEO}/consensus-{'e' * 20}",
    )
    values = np.arange(6, dtype=np.uint8).reshape(2, 3)
    table = {"former": (["frame", "point"], values, 1, {})}
    time = {"time": (["frame"], np.array([0, 0.04]), 8, {})}
    source = {"name": "old", "size": [10, 8], "first_frame": 0}
    write_result(store, FRAMES, time, settings={}, inputs={}, source=source)
    write_result(store, gone, table, settings={"count": 9}, inputs={"frames": FRAMES})
    write_result(store, changed, table, settings={"retired": 3}, inputs={"gone": gone})
    write_result(store, MASKS, table, settings={}, inputs={"frames": FRAMES, "scores": changed})
    (store / "done" / FRAMES / "length-2").touch()
    (store / "motionmask.json").write_text(json.dumps({"format": 2}))
    Store.open(store)

    tree, listed = motionmask.open(MASKS), command("cache", "ls").out

    assert all(np.array_equal(tree[name].former, values) for name in ("gone", "consensus"))
    assert "count=9" in listed
    assert "retired=3" in listed
    assert "Read 4 results. None is damaged." in command("cache", "verify").err
    pruned = command("cache", "prune", "--stage=gone,consensus", "--json").json["results"]
    assert {each["id"] for each in pruned} == {gone, changed}
    assert np.array_equal(motionmask.open(MASKS)["masks"].former, values)


def id_of_format_2(video_key, stage, *parts):
    if stage == "masks":
        parts = parts[0], {"ignore": [], **parts[1]}, parts[2]
    return f"{video_key}/{stage}-{key_of(video_key, stage, *parts)}"


def finished(corrections):
    run = runs.plan(Request(["clip.mp4"], preset="fast", settings=SMALL, corrections=corrections))
    runs.carry_out(run)
    return run


SMALL = {"frames.enlarge": 1, "consensus.rounds": 1}


def test_a_store_of_format_2_opens_whole_with_borrowed_shots_and_idle_frames(command):
    path, size = line((14, 20), (50, 26), 8), (64, 48)
    first = film(8, Sprite(path, radii=(9, 8)), photo="rocket", size=size)[0]
    away = [(-30, 20)] * 8
    second = film(56, Sprite(away + path + away * 5, radii=(9, 8)), size=size)
    write_video("clip.mp4", np.concatenate([first, second[0]]))
    early = [{"kind": "point", "frame": 3, "x": 29, "y": 23}]
    both = [*early, {"kind": "not", "frame": 20, "x": 34, "y": 23}]
    both.append({"kind": "split", "frame": 4, "x": 34, "y": 23})

    def opened():
        tree = motionmask.open("clip.mp4", "fast", settings=SMALL, corrections=both)
        return {name: tree[name].to_dataset().load() for name in ("masks", "objects", "id_edits")}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("motionmask.tasks.pipeline.keys.result_id_of", id_of_format_2)
        # Format 2 kept a shot in whichever result had it first, and later ones borrowed it there.
        patch.setattr("motionmask.tasks.scheduling.progress.homes_of", lambda *_: {})
        lender, borrower = (finished(each) for each in (early, both))
        masks = borrower.store.result(borrower.pipeline.ids["masks"])
        masks.drop([range(8)])
        name = lender.pipeline.ids["masks"].partition("/")[2]
        Path("store/done", masks.id, "borrowed").mkdir()
        Path("store/done", masks.id, "borrowed", f"0-8.{name}").touch()
        before = opened()
    Path("store/motionmask.json").write_text('{"format": 2}')
    stored, files = chunks("store"), contents("store")
    assert masks.skips(55)
    assert before["masks"].attrs["complete"]
    assert before["masks"]["mask"][:8].any()

    assert all(dataset.identical(before[name]) for name, dataset in opened().items())
    assert contents("store") == files

    assert finished(both).tally.computed == {}
    assert json.loads(Path("store/motionmask.json").read_text()) == {"format": 3}
    assert all(dataset.identical(before[name]) for name, dataset in opened().items())
    assert chunks("store") == stored
