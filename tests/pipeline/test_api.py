import inspect
import json
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import typer
import xarray as xr
from clips import moving_square, write_video
from commands import PATIENCE, Running, contents
from jupyter_client.manager import run_kernel
from tiny import HU, STAGES, WINDOWS, clip, run_inline, stored_clip

import motionmask
from motionmask import api
from motionmask.cli.app import app
from motionmask.media.formats.masks import read_mask
from motionmask.media.formats.names import list_images
from motionmask.store.result import CorruptChunk
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.runs import videos
from motionmask.tasks.runs.request import Request

ARGUMENTS = {"preset": "hu2018", "settings": WINDOWS}


def test_segment_returns_lazy_masks_at_the_sources_size(pipeline, scheduler):
    write_video("large.mp4", moving_square(10, 193, 129)[0], rate=10)
    result = motionmask.segment(
        "large.mp4",
        "hu2018",
        settings={"frames.pixels": 96 * 64},
        frames=range(2, 9),
        out="out",
        scheduler=scheduler,
    )

    assert result.mask.dims == ("frame", "y", "x")
    assert result.mask.shape == (7, 129, 193)
    assert result.mask.chunks is not None
    assert result.frame.values.tolist() == list(range(2, 9))
    assert result.time.values == pytest.approx(np.arange(2, 9) / 10)
    assert result.attrs["settings"]["frames"]["pixels"] == 96 * 64
    assert result.mask.any()
    assert np.array_equal(result.mask, [read_mask(p) for p in list_images(Path("out/masks/large"))])


class Planned(Exception):
    pass


def test_every_option_of_the_command_has_a_keyword_that_asks_for_the_same(command, monkeypatch):
    def stop(request, dry):
        raise Planned(request, dry)

    monkeypatch.setattr(api, "plan_runs", stop)
    monkeypatch.setattr(videos, "plan_runs", stop)
    Path("mine.toml").write_text("superpixels.size = 21")
    Path("mine.py").write_text("from motionmask import STAGES\nFLOW = STAGES['flow']")
    typed_and_passed = {
        "out": ("there", "there"),
        "frames": ("2:9", range(2, 9)),
        "ignore": ("1,2,3,4,5,9", [(1, 2), (3, 4), (5, 9)]),
        "roi": ("1,2,30,40", (1, 2, 30, 40)),
        "step": ("2", 2),
        "fps": ("12.5", 12.5),
        "exports": ("composite,colmap,events,preview,stages",) * 2,
        "count": ("nest=3", {"nest": 3}),
        "include": ("flow", "flow"),
        "lines": ("gate=1,2,3,40", {"gate": [(1, 2), (3, 40)]}),
        "zones": ("nest=1,2,30,40", {"nest": (1, 2, 30, 40)}),
        "scale": ("0,0,10,0=2.5cm", ((0, 0), (10, 0), 2.5, "cm")),
        "stream": ("1", 1),
        "start": ("2026-05-04 09:30:00", datetime(2026, 5, 4, 9, 30)),
        "only": ("a/clip", "a/clip"),
        "empty_scene": ("empty.png", Path("empty.png")),
        "class_name": ("dog", "dog"),
        **dict.fromkeys(["rest_speed", "min_bout", "bin"], ("3.5", 3.5)),
        "keep": ("3,70000,Hot_dog", [np.array([3, 70000]), "hot dog"]),
        "corrections": ("fixes.json", "fixes.json"),
        "points": ("2:5,6", [(2, 5, 6)]),
        "nots": ("2:7,8", [(2, 7, 8)]),
        "boxes": ("2:1,2,30,40", [(2, 1, 2, 30, 40)]),
        "background": ("rgb(1, 2, 3)", (1, 2, 3)),
        "margin": ("4", 4),
        **dict.fromkeys(["choke", "feather"], ("1.5", 1.5)),
        **dict.fromkeys(["min_event", "event_gap", "event_padding"], ("2.5", 2.5)),
        "preset": ("fast", "fast"),
        "config": ("mine.toml", Path("mine.toml")),
        "settings": ("flow.stride=5", {"flow.stride": 5}),
        "stages": ("mine:FLOW", ["mine:FLOW"]),
        "flow": ("flows", Path("flows")),
        "store": ("kept", Path("kept")),
        "store_limit": ("1GB", "1GB"),
        "workers": ("3", 3),
        "scheduler": ("tcp://127.0.0.1:1", "tcp://127.0.0.1:1"),
        **dict.fromkeys(["dry_run", "drop_intermediates", "replace", "join"], (None, True)),
    }
    options = typer.main.get_command(app).commands["segment"].params
    flags = {option.name: option.opts[0] for option in options}
    # The JSON is in the result's attributes, and masks and `always` have tests of their own.
    assert flags.keys() - {"inputs", "as_json", "masks", "always"} == typed_and_passed.keys()
    assert "masks" in inspect.signature(motionmask.segment).parameters

    for left_out in ("workers", "scheduler"):  # They exclude each other.
        values = {name: pair for name, pair in typed_and_passed.items() if name != left_out}
        typed = [flags[name] + (f"={text}" if text else "") for name, (text, _) in values.items()]
        with pytest.raises(Planned) as by_command:
            command("segment", "clip.mp4", *typed)
        with pytest.raises(Planned) as by_call:
            motionmask.segment("clip.mp4", **{name: value for name, (_, value) in values.items()})
        assert by_call.value.args == by_command.value.args


def test_always_is_for_best_alone_and_switches_skipping_off(command):
    settings = Request(["clip.mp4"], preset="best", always=["Hot_dog"]).load_settings().as_dict()
    assert list(settings["tracks"]["always"]) == ["hot dog"]
    assert (settings["keyframes"]["everywhere"], settings["idle"]["skip"]) == (True, False)

    assert "--preset best" in command("segment", clip(), "--always", "person", expect=2).err
    with pytest.raises(motionmask.UsageError, match="--preset best"):
        motionmask.segment("clip.mp4", always="person")


def test_python_gets_the_ids_scores_and_tables_that_are_exported(command):
    exports = ["objects:zarr", "tracks", "events"]
    result = motionmask.segment(stored_clip(length=12), out="out", exports=exports, **ARGUMENTS)

    assert np.array_equal(result.score >= 0.5, result.mask)
    assert len(np.unique(result.score)) > 20
    stored = xr.open_zarr("out/objects/clip.zarr", consolidated=False)
    xr.testing.assert_equal(stored.objects, result.objects)
    for table, name in [
        (motionmask.track_table, "tracks/clip.csv"),
        (motionmask.object_table, "tracks/clip/objects.csv"),
        (motionmask.event_table, "events/clip.csv"),
    ]:
        expected = pd.read_csv(f"out/{name}", dtype={"name": str})
        assert len(expected)
        pd.testing.assert_frame_equal(table(result), expected)
        assert table(result.assign(objects=result.objects * 0)).shape == (0, expected.shape[1])
    assert motionmask.event_table(result, min_event=5).empty
    assert motionmask.track_table(result.sel(frame=slice(4, 6))).frame.max() == 6

    kept = motionmask.segment("clip.mp4", keep=1, **ARGUMENTS)
    assert np.array_equal(kept.mask, result.objects == 1)
    assert np.array_equal(kept.mask, kept.score >= 0.5)
    with pytest.raises(motionmask.InputError, match="no object 99"):
        motionmask.segment("clip.mp4", keep=[1, 99], **ARGUMENTS)


def test_events_respect_the_regions(command):
    frames = moving_square(10)[0]
    write_video("clip.mp4", [np.vstack([frame, frames[0]]) for frame in frames])
    top, bottom = (0, 0, 96, 64), (0, 64, 96, 64)

    def events(**regions):
        overrides = {f"frames.{name}": [region] for name, region in regions.items()}
        run_inline("clip.mp4", load_settings(overrides=overrides), store="store")
        return len(motionmask.event_table(motionmask.segment("clip.mp4", **regions)))

    assert (events(roi=top), events(ignore=top), events(roi=bottom)) == (1, 0, 0)


def test_a_dry_run_says_what_is_missing(command):
    plan = motionmask.segment(
        stored_clip(length=4), "hu2018", settings=WINDOWS | {"masks.radius": 1}, dry_run=True
    )
    assert plan.stage[plan.missing > 0].values.tolist() == ["masks", "objects", "mask_quality"]
    assert "radius" in plan.reason.sel(stage="masks").item()


def test_segment_takes_masks_as_arrays(pipeline, scheduler):
    given = np.zeros((64, 96), bool)
    given[5:20, 70:90] = True
    result = motionmask.segment(stored_clip(), masks={3: given}, scheduler=scheduler, **ARGUMENTS)

    assert np.array_equal(result.mask[3], given)
    assert motionmask.open("clip.mp4", masks={3: given}, **ARGUMENTS)["masks"].attrs["complete"]


@pytest.mark.slow
def test_a_script_needs_no_main_guard_and_starts_its_own_servers(command):
    clip(length=6)
    Path("dask.py").touch()  # Not on the script's path, so the servers must not import it either.
    Path("scripts").mkdir()
    Path("scripts/plain.py").write_text(
        "import motionmask\n"
        "print('once')\n"
        "print(motionmask.segment('clip.mp4', 'hu2018', workers=1).mask.shape)\n"
    )
    proxy = {"http_proxy": "http://127.0.0.1:1", "HTTP_PROXY": "http://127.0.0.1:1"}
    with Running([sys.executable, "scripts/plain.py"], proxy) as script:
        outcome = script.finish()
        assert not script.family()

    assert outcome.out == "once\n(6, 64, 96)\n"
    assert outcome.err == ""


@pytest.mark.slow
def test_segment_works_in_a_notebook(pipeline, scheduler):
    clip(length=6)
    code = f"""
import motionmask
result = motionmask.segment("clip.mp4", "hu2018", scheduler="{scheduler}")
assert result.mask.values.shape == (6, 64, 96)
"""
    with run_kernel() as kernel:
        reply = kernel.execute_interactive(code, timeout=PATIENCE)
    assert reply["content"]["status"] == "ok"


def test_a_bad_input_raises(command):
    Path("clip.mp4").write_text("no video")
    with pytest.raises(motionmask.InputError, match=r"clip\.mp4"):
        motionmask.segment("clip.mp4")


def test_segment_frames_touches_no_file(command):
    frames, truth = moving_square(10)
    masks = motionmask.segment_frames(frames, masks={0: truth[0]})

    assert masks.dtype == bool
    assert np.array_equal(masks[0], truth[0])
    assert (masks & truth).sum() / (masks | truth).sum() > 0.7
    assert contents(".") == {}


@pytest.mark.parametrize("preset", ["default", "hu2018", "zhang2016"])
@pytest.mark.parametrize("shape", [(1, 40, 50, 3), (2, 9, 7, 3), (3, 33, 201), (3, 1, 1, 4)])
def test_every_preset_takes_few_tiny_and_grey_frames(preset, shape):
    frames = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert motionmask.segment_frames(frames, preset).shape == shape[:3]


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ([], "no frames"),
        (np.zeros((2, 40, 40, 3)), "float64"),
        ([np.zeros((40, 40), np.uint8), np.zeros((40, 41), np.uint8)], "Frame 1"),
    ],
)
def test_segment_frames_refuses_what_it_would_misread(frames, message):
    with pytest.raises(motionmask.UsageError, match=message):
        motionmask.segment_frames(frames)


def test_open_gives_a_described_tree(command):
    tree = motionmask.open(stored_clip(), **ARGUMENTS)

    assert set(tree.children) == set(STAGES)
    assert tree.attrs["settings"]["diffusion"]["window"] == 16
    assert tree["diffusion"].attrs["settings"]["window"] == 16
    forward = tree["flow"].forward
    assert forward.dims == ("frame", "component", "y", "x")
    assert forward.units == "pixel"
    assert forward.time.units == "s"
    assert forward.time.values == pytest.approx(np.arange(20) / 25)
    square = moving_square(20)[1][5]
    assert np.median(forward.sel(frame=5)[0].values[square]) == pytest.approx(2.7, abs=0.8)
    for node in tree.children.values():
        assert node.attrs["complete"]
        for array in node.data_vars.values():
            assert array.long_name
            assert array.values.shape[0] == 20


def test_plain_xarray_opens_a_result(command):
    flow = motionmask.open(stored_clip(), **ARGUMENTS)["flow"]
    plain = xr.open_zarr(f"store/results/{flow.attrs['id']}", consolidated=False)

    assert np.allclose(plain.forward, flow.forward)


def test_an_id_opens_without_the_source(command):
    expected = motionmask.open(stored_clip(), **ARGUMENTS)["masks"].mask.values
    Path("clip.mp4").unlink()
    entries = command("cache", "ls", "--json").json["results"]

    tree = motionmask.open(next(entry["id"] for entry in entries if entry["stage"] == "masks"))

    assert set(tree.children) == set(STAGES) - {"objects", "mask_quality"}
    assert np.array_equal(tree["masks"].mask, expected)


def test_unfinished_frames_are_absent_and_lost_ones_raise(command):
    stored_clip()
    next(Path("store/done").glob("*/masks-*/00000008-00000016")).unlink()
    next(Path("store/results").glob("*/masks-*/mask/c.2.*")).unlink()

    masks = motionmask.open("clip.mp4", **ARGUMENTS)["masks"]

    assert not masks.attrs["complete"]
    assert masks.frame.values.tolist() == [*range(8), *range(16, 20)]
    with pytest.raises(CorruptChunk, match="mask of frame 2"):
        masks.mask.sel(frame=2).load()
    plain = xr.open_zarr(f"store/results/{masks.attrs['id']}", consolidated=False)
    assert (plain.mask[2] == 255).all()


def test_open_says_when_nothing_is_stored(command):
    with pytest.raises(motionmask.InputError, match="Segment it first"):
        motionmask.open(clip())


def test_the_graph_of_a_window(command):
    frames, graph = motionmask.graph(stored_clip(), frame=19, settings=WINDOWS)
    count = motionmask.open("clip.mp4", **ARGUMENTS)["superpixels"].sizes["superpixel"]

    assert frames == range(7, 20)
    for matrix in graph:
        assert matrix.shape == (13 * count, 13 * count)
        assert matrix.sum(axis=1) == pytest.approx(1, abs=1e-4)


@pytest.mark.filterwarnings("error:.*[cC]onsolidated")
def test_masks_as_one_zarr_array(command):
    command("segment", stored_clip(), "-o", "out", "--export", "masks:zarr", *HU)
    stored = xr.open_zarr("out/masks/clip.zarr")

    xr.testing.assert_equal(stored.mask, motionmask.segment("clip.mp4", **ARGUMENTS).mask)
    assert not list(Path("out").rglob("*.png"))


def test_frames_may_come_in_one_buffer_that_is_reused():
    frames = moving_square(6)[0]

    def reading(buffer):
        for frame in frames:
            buffer[...] = frame
            yield buffer

    masks = motionmask.segment_frames(reading(np.empty_like(frames[0])), "zhang2016")
    assert masks.any()
    assert np.array_equal(masks, motionmask.segment_frames(frames, "zhang2016"))


@pytest.mark.slow
def test_a_further_run_of_a_script_starts_no_servers_and_none_outlives_it(tmp_path):
    script = """
import sys, psutil, motionmask
for last in (4, 6):
    motionmask.segment(sys.argv[1], "fast", frames=range(last), workers=1, store=sys.argv[2])
    print(sorted(each.pid for each in psutil.Process().children(recursive=True)))
"""
    command = [sys.executable, "-c", script, clip(tmp_path / "clip.mp4"), tmp_path / "store"]
    first, second = map(json.loads, subprocess.check_output(command).splitlines())

    assert first == second
    assert len(first) >= 3
    assert not psutil.wait_procs([psutil.Process(p) for p in first if psutil.pid_exists(p)], 5)[1]
