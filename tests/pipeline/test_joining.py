"""A recording in several files, through the store and the commands."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from batch import OPTIONS as BATCH_OPTIONS
from clips import write_video
from scenes import Sprite, film, line
from tiny import load_settings, run_inline

import motionmask
from motionmask.media.search import find_sources
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.scheduling.loop import Loop

SMALL = {"frames.enlarge": 1, "consensus.rounds": 1, "background.horizon": 100}
SETTINGS = load_settings("fast", overrides=SMALL)
OPTIONS = ("--join", "--preset=fast", *(f"--set={name}={value}" for name, value in SMALL.items()))
KEYWORDS = {"join": True, "preset": "fast", "settings": SMALL}
CROSSING = line((12, 30), (84, 40), 30)


def crossings(count):
    path = [*CROSSING, *CROSSING[::-1]] * count
    return film(30 * count, Sprite(path, radii=(11, 10)), size=(96, 72))[0]


def write(name, frames):
    return write_video(name, frames, options={"crf": "0"})


def solve(store, folder="cam", *, drops=False):
    [source], store = find_sources([folder], join=True), Store.open(store)
    loop = Loop(make_pipeline(source, SETTINGS, store), store, drops=drops)
    loop.complete(loop.pipeline.products)
    if drops:
        loop.drop_intermediates()
    return loop


def products(loop):
    frames, ids = range(loop.tally.length), loop.pipeline.ids
    return {
        (stage, array): loop.store.result(ids[stage]).read(array, frames)
        for stage in loop.pipeline.products
        for array in loop.pipeline.steps[stage].writes
    }


def test_it_gives_the_masks_and_ids_of_the_uncut_video(command):
    frames = crossings(1)
    for number, part in enumerate(np.split(frames, [11, 13])):
        write(f"cam/{number}.mp4", part)
    whole = run_inline(write("whole.mp4", frames), SETTINGS)
    found = products(solve("store"))
    assert found["masks", "mask"].any()
    for (stage, array), values in found.items():
        np.testing.assert_array_equal(values, whole.stack(f"{stage}.{array}", whole.frames))


def test_a_further_file_leaves_the_earlier_ones_computed(command):
    away, crossing = [(-30, 36)], line((-12, 30), (108, 40), 18)
    path = away * 40 + crossing + away * 700 + crossing + away * 4
    frames, _ = film(len(path), Sprite(path, radii=(13, 12)), size=(96, 72))
    for number, part in enumerate(np.split(frames, [701, 765])):
        write(f"cam/{number}.mp4", part)
        grown = solve("store", drops=True)
    fresh = solve("fresh")
    for stage in ("probes", "subtraction", "masks", "objects"):
        assert 0 < grown.tally.computed[stage] <= fresh.tally.computed[stage] - 18

    np.testing.assert_equal(products(grown), products(fresh))


def test_tables_have_the_file_and_the_clock_and_follow_a_growing_recording(command):
    frames = crossings(2)
    write("cam/2026-05-04_09-30-00.mp4", frames[:12])
    write("cam/2026-05-04_09-30-01.mp4", frames[12:30])
    solve("store")
    tables = "--export=tracks,events,crossings", "--line=gate=48,0,48,72"
    command("segment", "cam", "-o", "out", *OPTIONS, *tables)
    tracks = pd.read_csv("out/tracks/cam.csv").set_index("frame")
    assert set(tracks.object) == {1}
    assert tracks.loc[14, ["file", "file_time", "clock"]].tolist() == [
        "2026-05-04_09-30-01.mp4",
        0.08,
        "2026-05-04 09:30:01.080",
    ]

    write("cam/2026-05-04_10-30-01.mp4", frames[30:])
    solve("store")
    assert (
        "stops before 2026-05-04_10-30-01.mp4"
        in command("segment", "cam", "-o", "out", *OPTIONS).err
    )
    assert len(list(Path("out/masks/cam").iterdir())) == 60
    crossed = pd.read_csv("out/crossings/cam.csv")
    assert crossed.object.tolist() == [1, 2]
    assert crossed.clock.str[11:19].tolist() == ["09:30:01", "10:30:01"]
    result = motionmask.segment("cam", **KEYWORDS)
    for table, name in [(motionmask.track_table, "tracks"), (motionmask.event_table, "events")]:
        columns, written = ["file", "file_time", "clock"], pd.read_csv(f"out/{name}/cam.csv")
        assert table(result)[columns].values.tolist() == written[columns].values.tolist()

    started = motionmask.segment("cam", start="2030-01-01 00:00", **KEYWORDS)
    assert motionmask.event_table(started.isel(frame=slice(35, None))).clock.tolist() == [
        "2030-01-01 01:00:00.680"
    ]

    shutil.move("cam/2026-05-04_09-30-01.mp4", ".")
    refused = command("segment", "cam", "-o", "out", *OPTIONS, expect=2)
    assert "other footage" in refused.err


def test_any_video_takes_a_clock_and_keeps_it_when_its_tables_are_written_again(batch):
    run = "segment", "clips/pair.mp4", "-o", "out", *BATCH_OPTIONS
    batch(*run, "--export=tracks", "--class=dog", "--start=2026-05-04T23:59:59.9")
    other = {"frames.enlarge": 1, "objects.window": 24}
    run_inline("clips/pair.mp4", load_settings("fast", overrides=other), store="store")
    assert "tracks/pair.csv again" in batch(*run, "--set=objects.window=24").err
    tracks = pd.read_csv("out/tracks/pair.csv").set_index("frame")
    assert "file" not in tracks
    assert set(tracks["class"]) == {"dog"}
    assert set(tracks.clock[3]) == {"2026-05-05 00:00:00.020"}
    assert "--start" in batch(*run, "--export=tracks", "--start=9:30", expect=2).err
