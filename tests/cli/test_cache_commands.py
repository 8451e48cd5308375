import json
import os
import time
from pathlib import Path

import pytest
from commands import chunks, contents
from tiny import HU, STAGES, WINDOWS, run_inline, stored_clip

from motionmask.store.leases import lease
from motionmask.store.store import Store
from motionmask.tasks.pipeline.settings import load_settings


def listed(command):
    return command("cache", "ls", "--json").json["results"]


def age_store(days):
    then = time.time() - days * 86400
    for path in Path("store").rglob("*"):
        os.utime(path, (then, then))


def test_ls_shows_size_by_video_stage_and_settings(command):
    settings = load_settings("hu2018", overrides=WINDOWS | {"diffusion.iterations": 17})
    run_inline(stored_clip(), settings, store="store")
    entries = listed(command)

    assert sorted(entry["stage"] for entry in entries) == sorted([*STAGES, *STAGES[-5:]])
    assert {(entry["video"], entry["frames"]) for entry in entries} == {("clip", 20)}
    assert sum(e["size"] for e in entries) == sum(map(len, contents("store/results").values()))
    assert "iterations=17" in command("cache", "ls").out


def test_verify_finds_damage_and_the_next_run_mends_it(pipeline):
    stored_clip()
    sound = chunks("store")
    pipeline("cache", "verify")
    next(Path("store/results").glob("*/flow-*/backward/c.9.*")).write_bytes(b"")
    next(Path("store/results").glob("*/edges-*/strength/c.19.*")).unlink()

    found = pipeline("cache", "verify", expect=1).out

    assert "backward of frame 9" in found
    assert "strength of frame 19" in found
    assert pipeline("segment", "clip.mp4", "--json", *HU).computed == {"flow": 8, "edges": 4}
    assert chunks("store") == sound


def test_prune_by_stage_keeps_the_masks_usable(pipeline):
    stored_clip()
    before = contents("store")
    assert "Would free" in pipeline("cache", "prune", "--stage", "frames,flow", "--dry-run").err
    assert contents("store") == before

    pipeline("cache", "prune", "--stage", "frames,flow")

    assert {e["stage"] for e in listed(pipeline) if e["frames"]} == set(STAGES) - {"frames", "flow"}
    assert pipeline("segment", "clip.mp4", "--export", "preview", "--json", *HU).computed == {}
    changed = pipeline("segment", "clip.mp4", "--json", *HU, "--set", "masks.radius=1")
    assert set(changed.computed) == {"frames", "flow", "masks", "objects", "mask_quality"}


def test_prune_by_age_goes_by_the_last_use(command):
    stored_clip("old.mp4", 4, seed=1)
    stored_clip("wanted.mp4", 4)
    age_store(days=40)
    command("segment", "wanted.mp4", *HU)

    command("cache", "prune", "--older-than", "30d")

    assert [entry["video"] for entry in listed(command)] == ["wanted"] * len(STAGES)


def test_prune_by_size_takes_the_longest_unused_first(command):
    stored_clip("old.mp4", 4, seed=1)
    age_store(days=1)
    stored_clip("new.mp4", 4)
    limit = sum(entry["size"] for entry in listed(command)) - 1000

    command("cache", "prune", "--max-size", f"{limit}B")

    left = listed(command)
    assert sum(entry["size"] for entry in left) <= limit
    assert [entry["video"] for entry in left if entry["frames"]].count("new") == len(STAGES)


def test_prune_spares_running_jobs_and_foreign_files(command):
    stored_clip("busy.mp4", 4, seed=1)
    store = Store.open("store")
    busy = store.video_keys()
    stored_clip("idle.mp4", 4)
    flow = next(Path("store/results", e["id"]) for e in listed(command) if e["video"] == "idle")
    foreign = [Path("store/notes.txt"), Path("store/results/thesis.tex"), flow / "plot.png"]
    for path in foreign:
        path.write_text("mine")

    with lease(store, busy):
        command("cache", "prune", "--max-size", "0")
    assert [entry["video"] for entry in listed(command)] == ["busy"] * len(STAGES)

    command("cache", "prune", "--max-size", "0")
    assert listed(command) == []
    assert [path.read_text() for path in foreign] == ["mine"] * 3


@pytest.mark.parametrize("options", ["", "--max-size 20", "--older-than 3", "--stage flows"])
def test_prune_refuses_what_it_might_misread(command, options):
    stored_clip(length=2)
    command("cache", "prune", *options.split(), expect=2)
    assert len(listed(command)) == len(STAGES)


@pytest.mark.parametrize("arguments", ["segment clip.mp4", "cache ls", "cache prune --max-size 0"])
def test_a_newer_store_is_refused_untouched(command, arguments):
    stored_clip(length=2)
    assert json.loads(Path("store/motionmask.json").read_text()) == {"format": 3}
    Path("store/motionmask.json").write_text('{"format": 4}')
    before = contents("store")

    assert "has format 4" in command(*arguments.split(), expect=2).err
    assert contents("store") == before
