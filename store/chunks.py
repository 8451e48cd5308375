"""The bytes of one chunk: the same as Zarr's, without the millisecond that its event loop takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import google_crc32c
import numcodecs.blosc
import numpy as np
from numcodecs import Blosc

from .deltas import Deltas
from .schema import Array

# With threads, a chunk's bytes would depend on which of them finishes first.
numcodecs.blosc.use_threads = False

SHUFFLES = {"noshuffle": Blosc.NOSHUFFLE, "shuffle": Blosc.SHUFFLE, "bitshuffle": Blosc.BITSHUFFLE}


@dataclass(frozen=True)
class Layout:
    """What reading needs of an array's `zarr.json`."""

    chunk_shape: tuple[int, ...]
    dtype: np.dtype
    scale: float | None
    deltas: Deltas

    @classmethod
    def of(cls, metadata: Mapping[str, Any]) -> Self:
        frames, *rest = map(int, metadata["chunk_grid"]["configuration"]["chunk_shape"])
        if frames < 1 or rest != metadata["shape"][1:]:
            raise ValueError("a chunk holds whole frames")
        scale = metadata["attributes"].get("scale_factor")
        deltas = Deltas.of(metadata["codecs"], 1 + len(rest))
        return cls((frames, *rest), np.dtype(metadata["data_type"]), scale, deltas)


def pad_chunk(frames: Sequence[np.ndarray], schema: Array, shape: Sequence[int]) -> np.ndarray:
    """A whole chunk of frames of this shape. It holds the fill value beyond the video's end."""
    if schema.frames_per_chunk == 1:
        return frames[0][np.newaxis]
    chunk = np.empty((schema.frames_per_chunk, *shape), schema.dtype)
    np.stack(frames, out=chunk[: len(frames)])
    chunk[len(frames) :] = schema.fill_value
    return chunk


def encode_chunk(values: np.ndarray, metadata: Mapping[str, Any]) -> bytes:
    """Apply the codecs that `Array.metadata` names."""
    settings = metadata["codecs"][-2]["configuration"]
    codec = Blosc(**settings | {"shuffle": SHUFFLES[settings["shuffle"]]})
    stored = Deltas.of(metadata["codecs"], values.ndim).encode(values)
    packed = codec.encode(stored.astype(values.dtype.newbyteorder("<"), copy=False))
    return packed + google_crc32c.value(packed).to_bytes(4, "little")


def decode_chunk(content: bytes, layout: Layout) -> np.ndarray:
    """Undo them. Raises ValueError if the checksum is wrong."""
    packed, checksum = content[:-4], int.from_bytes(content[-4:], "little")
    if not packed or google_crc32c.value(packed) != checksum:
        raise ValueError("the checksum does not match")
    values = np.frombuffer(Blosc().decode(packed), layout.dtype.newbyteorder("<"))
    return layout.deltas.decode(values, layout.chunk_shape)
