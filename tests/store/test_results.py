import os
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest
import zarr
from clips import moving_square, write_frames
from commands import contents
from tiny import clip

from motionmask.errors import InputError
from motionmask.media.search import find_sources
from motionmask.media.sources import decode
from motionmask.store import keys
from motionmask.store import store as store_module
from motionmask.store.result import CorruptChunk
from motionmask.store.schema import Array
from motionmask.store.store import Store
from motionmask.tasks.pipeline.source import identify

ARRAYS = {"shift": Array(("x",), "int16", "A shift", "pixel", scale=1 / 32)}


def written(folder, values):
    result = Store.open(folder).result("video/stage-key")
    result.write(range(len(values)), [{"shift": row} for row in values], ARRAYS, len(values))
    return result


def test_scaled_values_come_back_rounded_and_never_as_the_fill_value(tmp_path):
    result = written(tmp_path, [[0, 0, 0], [1.26, -5000, 5000]])
    limit = 32767 / 32
    assert result.read("shift", range(2)).tolist() == [[0, 0, 0], [1.25, -limit, limit]]


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
@pytest.mark.parametrize(("shape", "frames_per_chunk"), [((), 8), ((5, 3), 8), ((700, 900), 1)])
def test_chunks_are_those_that_zarr_itself_writes(tmp_path, dtype, shape, frames_per_chunk):
    schema = Array(("y", "x")[: len(shape)], dtype, "Noise", frames_per_chunk=frames_per_chunk)
    values = np.random.default_rng(0).integers(9, size=(11, *shape)).astype(dtype)
    result = Store.open(tmp_path).result("video/stage-key")
    result.write(range(11), [{"noise": each} for each in values], {"noise": schema}, 11)
    folder = tmp_path / "results/video/stage-key/noise"
    ours = contents(folder)
    assert np.array_equal(zarr.open_array(folder)[:], values)

    for chunk in folder.glob("c.*"):
        chunk.unlink()
    zarr.open_array(folder)[:] = values
    assert contents(folder) == ours


def test_a_frame_of_another_shape_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"stage.shift has the shape \(1,\) in one frame"):
        written(tmp_path, [[1, 2, 3], [1]])


def test_a_stage_that_fails_midway_marks_nothing(tmp_path):
    result = Store.open(tmp_path).result("video/stage-key")
    with pytest.raises(ValueError, match="shorter"):
        result.write(range(20), [{"shift": [1]}] * 12, ARRAYS, 20)
    assert result.done() == []


def test_two_pieces_cannot_share_a_chunk(tmp_path):
    arrays = {"area": Array((), "int32", "An area", frames_per_chunk=8)}
    with pytest.raises(ValueError, match="two writers"):
        Store.open(tmp_path).result("video/stage-key").write(range(3, 4), [{"area": 1}], arrays, 9)


@pytest.mark.parametrize("seed", range(20))
def test_any_flipped_bit_is_reported_and_reading_changes_nothing(tmp_path, seed):
    random = np.random.default_rng(seed)
    result = written(tmp_path, random.normal(size=(2, 100)))
    chunk = tmp_path / "results/video/stage-key/shift/c.1.0"
    data = bytearray(chunk.read_bytes())
    data[random.integers(len(data))] ^= 1 << int(random.integers(8))
    chunk.write_bytes(data)

    with pytest.raises(CorruptChunk, match="shift of frame 1") as raised:
        result.read("shift", range(2))
    assert result.done() == [range(2)]
    result.unmark(raised.value)
    assert result.done() == []


def test_a_sources_key_is_remembered_until_it_is_touched(tmp_path, monkeypatch):
    store, path, reads = Store.open(tmp_path / "store"), tmp_path / "clip", []
    key_of_file = keys.key_of_file
    monkeypatch.setattr(keys, "key_of_file", lambda p: reads.append(p) or key_of_file(p))
    monkeypatch.setattr(store_module, "SETTLED_SECONDS", -1)
    path.write_bytes(b"first")
    first, status = store.key_of_files([path]), path.stat()

    assert store.key_of_files([path]) == first
    assert len(reads) == 1
    while path.stat().st_ctime_ns == status.st_ctime_ns:  # Same size and modification time.
        path.write_bytes(b"other")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert store.key_of_files([path]) != first


@pytest.mark.parametrize(
    "touch",
    [
        lambda path: path.chmod(path.stat().st_mode ^ 0o040),
        lambda path: os.link(path, path.parents[1] / uuid4().hex),
        Path.touch,
    ],
    ids=["chmod", "link", "touch"],
)
@pytest.mark.parametrize("is_folder", [False, True])
def test_a_source_whose_content_stays_is_read_to_its_end(tmp_path, touch, is_folder):
    path = tmp_path / "in" / ("frames" if is_folder else "clip.mp4")
    write_frames(path, moving_square(4)[0]) if is_folder else clip(path, 4)
    source, _ = identify(find_sources([path])[0], Store.in_memory())
    frames = decode(source)
    next(frames)

    for file in source.files:
        before = file.stat().st_ctime_ns
        while file.stat().st_ctime_ns == before:
            touch(file)

    assert len(list(frames)) == 3
    source.check_unchanged()


def test_a_source_that_changes_after_its_key_was_taken_is_not_stored(tmp_path):
    [source] = find_sources([clip(tmp_path / "clip.mp4", 4)])
    source, _ = identify(source, Store.in_memory())
    clip(source.path, 6)

    with pytest.raises(InputError, match="changed while it was read"):
        next(decode(source))
