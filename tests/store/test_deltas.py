"""Arrays stored as differences, and what plain xarray makes of every stored array."""

import json
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
import zarr
from scenes import Sprite, film, line

from motionmask import STAGES
from motionmask.configs.load import PRESETS
from motionmask.media.search import find_sources
from motionmask.media.sources import Source
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.scheduling.loop import Loop

pytestmark = pytest.mark.filterwarnings("ignore:Numcodecs codecs are not in")

ARRAYS = {f"{s.name}.{name}": array for s in STAGES.values() for name, array in s.writes.items()}
IMAGE = ARRAYS["frames.image"]
RELEASED_IMAGE = replace(IMAGE, deltas=(), compressor="lz4")


def noise(array, count, seed=0):
    """Values over the whole range, so that differences wrap around."""
    sizes = {"y": 33, "x": 42, "row": 5, "column": 7, "superpixel": 37, "channel": 3}
    shape, limits = (count, *(sizes.get(dim, 2) for dim in array.dims)), np.iinfo(array.dtype)
    return np.random.default_rng(seed).integers(limits.min + 1, limits.max, shape, array.dtype)


@pytest.mark.parametrize("name", [name for name, array in ARRAYS.items() if array.deltas])
def test_differences_are_those_that_zarr_itself_reads(tmp_path, name):
    array = replace(ARRAYS[name], scale=None)
    values, result = noise(array, 11), Store.open(tmp_path).result("video/stage-key")
    result.write(range(11), [{"a": each} for each in values], {"a": array}, 11)
    folder = tmp_path / "results/video/stage-key/a"

    assert np.array_equal(result.read("a", range(11)), values)
    assert np.array_equal(zarr.open_array(folder)[:], values)


@pytest.mark.parametrize("metadata_lost", [False, True])
def test_an_array_that_was_begun_without_differences_is_finished(tmp_path, metadata_lost):
    values, store = noise(IMAGE, 4), Store.open(tmp_path)
    entries = [{"image": each} for each in values]
    store.result("video/frames-key").write(range(2), entries[:2], {"image": RELEASED_IMAGE}, 4)
    if metadata_lost:
        (tmp_path / "results/video/frames-key/image/zarr.json").write_text("{")

    result = store.result("video/frames-key")
    result.write(range(2, 4), entries[2:], {"image": IMAGE}, 4)

    done = result.done_frames()
    assert done == ([2, 3] if metadata_lost else [0, 1, 2, 3])
    assert np.array_equal(result.read("image", done), values[done])


@pytest.mark.parametrize(
    "preset", [pytest.param(p, marks=pytest.mark.slow if p == "best" else ()) for p in PRESETS]
)
def test_plain_xarray_reads_every_result_as_we_do(tmp_path, preset, request):
    small_model = {
        "embeddings.size": 128,
        "embeddings.precision": "float32",
        "detections.pixels": 128 * 96,
    }
    if preset in ("best", "semantic"):
        request.getfixturevalue("weights")
    overrides = {"frames.enlarge": 1, **(small_model if preset == "best" else {})}
    frames, truth = film(4, Sprite(line((40, 50), (55, 55), 4)), size=(128, 96))
    store, settings = Store.open(tmp_path), load_settings(preset, overrides=overrides)
    pipeline = make_pipeline(Source.of_arrays(frames), settings, store, given={0: truth[0][0]})
    Loop(pipeline, store).complete(pipeline.steps)

    for result in map(store.result, store.result_ids(pipeline.video_key)):
        plain, done = (
            xr.open_zarr(tmp_path / "results" / result.id, consolidated=False),
            result.done_frames(),
        )
        for name in result.group.array_names():
            np.testing.assert_allclose(plain[name][done], result.read(name, done), rtol=1e-6)


def test_a_store_of_format_1_is_upgraded_when_it_is_written_to(tmp_path):
    result = Store.open(tmp_path).result("video/consensus-key")
    result.describe({})
    result.write(range(1), [{"score": [0, 1]}], {"score": ARRAYS["consensus.score"]}, 1)
    folder, marker = tmp_path / "results" / result.id, tmp_path / "motionmask.json"
    metadata = json.loads((folder / "score/zarr.json").read_text())
    metadata["attributes"]["scale_factor"] = 1
    (folder / "score/zarr.json").write_text(json.dumps(metadata))
    marker.write_text('{"format": 1}')

    Store.open(tmp_path, create=False)
    assert json.loads(marker.read_text()) == {"format": 1}
    Store.open(tmp_path)
    assert json.loads(marker.read_text()) == {"format": 3}
    assert xr.open_zarr(folder, consolidated=False).score.values.tolist() == [[0, 1]]


@pytest.mark.slow
def test_default_stores_at_most_900_kb_a_frame_of_davis(data):
    """Its first frames, which take the most: every second one gives a snapshot."""
    sizes, store = [], Store.in_memory()
    for source in find_sources([data / "davis2016-train/JPEGImages/480p"])[::6]:
        pipeline = make_pipeline(source, load_settings(), store, span=(0, 8))
        Loop(pipeline, store).complete(pipeline.steps)
        sizes.append(
            sum(store.result(step.id).group.size() for step in pipeline.steps.values()) / 8
        )

    assert np.mean(sizes) <= 900_000, sizes
