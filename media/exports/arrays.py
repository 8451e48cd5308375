"""The masks of a video as one Zarr array, in place of a file for each frame."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

from .pictures import MaskedFrame
from .segmentation import Segmentation

CHUNK_PIXELS = 2**25


@contextmanager
def zarr_writer(path: Path, segmentation: Segmentation) -> Iterator[Callable[[MaskedFrame], None]]:
    """A group that xarray opens: `mask`, with `frame` and `time` as its coordinates."""
    frames, (width, height) = segmentation.frames, segmentation.size
    group = zarr.create_group(path)
    group.create_array("frame", data=np.array(frames), dimension_names=["frame"])
    group.create_array(
        "time", data=segmentation.times(), dimension_names=["frame"], attributes={"units": "s"}
    )
    masks = group.create_array(
        "mask",
        shape=(len(frames), height, width),
        chunks=(min(len(frames), max(1, CHUNK_PIXELS // (width * height))), height, width),
        dtype=bool,
        dimension_names=["frame", "y", "x"],
        attributes={"coordinates": "time"},
        compressors=[ZstdCodec(level=3), Crc32cCodec()],
        chunk_key_encoding={"name": "default", "separator": "."},
        config={"write_empty_chunks": True},
    )
    pending: list[np.ndarray] = []

    def write(frame: MaskedFrame) -> None:
        pending.append(frame.mask)
        stop = frames.index(frame.index) + 1
        if len(pending) == masks.chunks[0] or stop == len(frames):
            masks[stop - len(pending) : stop] = np.stack(pending)
            pending.clear()

    yield write
