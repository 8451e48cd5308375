"""The masks or ids of a video as one Zarr array, in place of a file for each frame."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

from ..frames import MaskedFrame
from ..segmentation import Segmentation

CHUNK_BYTES = 2**25


@contextmanager
def zarr_writer(
    path: Path, segmentation: Segmentation, name: str, dtype: np.dtype
) -> Iterator[Callable[[MaskedFrame], None]]:
    """A group that xarray opens: each frame's attribute `name`, by `frame` and `time`."""
    frames, (width, height) = segmentation.frames, segmentation.size
    group = zarr.create_group(path)
    group.create_array("frame", data=np.array(frames), dimension_names=["frame"])
    group.create_array(
        "time", data=segmentation.times(), dimension_names=["frame"], attributes={"units": "s"}
    )
    length = min(len(frames), max(1, CHUNK_BYTES // (width * height * dtype.itemsize)))
    array = group.create_array(
        name,
        shape=(len(frames), height, width),
        chunks=(length, height, width),
        dtype=dtype,
        dimension_names=["frame", "y", "x"],
        attributes={"coordinates": "time"},
        compressors=[ZstdCodec(level=3), Crc32cCodec()],
        chunk_key_encoding={"name": "default", "separator": "."},
        config={"write_empty_chunks": True},
    )
    # xarray warns unless it finds this copy of the metadata. Other readers may ignore it.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        zarr.consolidate_metadata(path)
    chunk = np.zeros(array.chunks, dtype)

    def write(frame: MaskedFrame) -> None:
        at = frames.index(frame.index)
        chunk[at % length] = 0 if frame.is_blank else getattr(frame, name)
        if (at + 1) % length == 0 or at + 1 == len(frames):
            array[at - at % length : at + 1] = chunk[: at % length + 1]

    yield write
