"""What users stored must open in every later release. This store is written without motionmask."""

import json

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

import motionmask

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
