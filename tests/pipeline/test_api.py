import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from clips import moving_square, write_video
from commands import PATIENCE, Running, contents
from jupyter_client.manager import run_kernel
from tiny import HU, STAGES, WINDOWS, clip, stored_clip

import motionmask
from motionmask.media.images import list_images, read_mask
from motionmask.store.result import CorruptChunk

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

    assert set(tree.children) == set(STAGES) - {"objects"}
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


def test_masks_as_one_zarr_array(command):
    command("segment", stored_clip(), "-o", "out", "--export", "masks:zarr", *HU)
    stored = xr.open_zarr("out/masks/clip.zarr", consolidated=False)

    xr.testing.assert_equal(stored.mask, motionmask.segment("clip.mp4", **ARGUMENTS).mask)
    assert not list(Path("out").rglob("*.png"))
