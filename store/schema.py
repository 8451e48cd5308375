"""How one array is stored."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .deltas import delta_codecs


@dataclass(frozen=True)
class Array:
    """An array with one entry per frame. Its other sizes come from the first frame written."""

    dims: tuple[str, ...]
    """The dimensions after `frame`."""
    dtype: str
    description: str
    units: str = "1"
    scale: float | None = None
    """Store floats as whole multiples of this. Readers get float32 back."""
    frames_per_chunk: int = 1
    """More than 1 only where a single job writes all those frames: a chunk has one writer."""
    compressor: Literal["zstd", "lz4"] = "zstd"
    """LZ4 packs less tightly, and is several times as fast."""
    repeats: int = 1
    """How many values in a row tend to be equal. Blosc packs best if it takes them as one."""
    deltas: tuple[str, ...] = ()
    """Dimensions along which integers change little, so that their differences are stored."""

    def __post_init__(self) -> None:
        if np.dtype(self.dtype).kind not in "iuf":
            raise TypeError(f"{self.dtype} has no spare value to mark unfinished frames with")
        # Zarr's delta codec reads a chunk in the wrong order once all its axes are reversed.
        if self.frames_per_chunk == 1 and len(self.dims) == 2 and self.dims[0] in self.deltas:
            raise ValueError(f"an array of {self.dims} takes deltas along {self.dims[1]} only")

    @property
    def fill_value(self) -> float:
        """What plain Zarr reads where nothing was written. Never zero, which is a result."""
        if np.dtype(self.dtype).kind == "f":
            return np.nan
        limits = np.iinfo(self.dtype)
        return limits.min or limits.max

    def misfit(self, values: ArrayLike) -> str | None:
        """Why some of these values would not be read back as they are, apart from rounding."""
        reals, dtype = np.asarray(values), np.dtype(self.dtype)
        if reals.dtype.kind not in "biuf":
            return f"has values of the type {reals.dtype}, and not real numbers"
        if dtype.kind == "f":
            largest = np.finfo(dtype).max
            bad = np.isfinite(reals) & ((reals < -largest) | (reals > largest))
            holds = f"numbers up to ±{largest:g}"
        elif self.scale is None:
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            reals = reals.astype(np.uint8) if reals.dtype.kind == "b" else reals
            bad = (reals < low) | (reals > high) | (reals != np.trunc(reals))
            holds = f"whole numbers from {low} to {high}"
        else:
            (low, high), steps = self._steps, np.rint(reals.astype(float) / self.scale)
            bad = ~((steps >= low) & (steps <= high))
            holds = f"{low * self.scale:g} to {high * self.scale:g} at the scale {self.scale:g}"
        if not bad.any():
            return None
        return f"has the value {reals[bad].flat[0]}, but {dtype} holds {holds}"

    @property
    def _steps(self) -> tuple[int, int]:
        """The least and the greatest stored value of a scaled array. The fill value lies beyond."""
        limits = np.iinfo(self.dtype)
        return (limits.min + 1, limits.max) if limits.min else (0, limits.max - 1)

    def encode(self, values: ArrayLike) -> np.ndarray:
        """Scaled values are clamped to the type's range."""
        if self.scale is None:
            return np.array(values, self.dtype)
        from .kernels import quantise

        reals = np.asarray(values, np.float32)
        steps = np.empty(reals.shape, self.dtype)
        factor, low, high = np.array([1 / self.scale, *self._steps], np.float32)
        quantise(reals.ravel(), factor, low, high, steps.ravel())
        return steps

    def metadata(self, shape: tuple[int, ...]) -> dict[str, Any]:
        """The array's `zarr.json`, with the attributes by which xarray decodes it."""
        dtype = np.dtype(self.dtype)
        attributes: dict[str, Any] = {"long_name": self.description, "units": self.units}
        if self.scale is not None:
            # With a whole number, xarray would decode to integers, which cannot hold its NaN.
            attributes |= {"scale_factor": float(self.scale), "_FillValue": self.fill_value}
        blosc = {
            "cname": self.compressor,
            "clevel": {"zstd": 1, "lz4": 5}[self.compressor],
            "shuffle": "shuffle",
            "typesize": dtype.itemsize * self.repeats,
            "blocksize": 2**19,
        }
        chunk_shape = [self.frames_per_chunk, *shape[1:]]
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": list(shape),
            "dimension_names": ["frame", *self.dims],
            "data_type": dtype.name,
            "fill_value": "NaN" if dtype.kind == "f" else self.fill_value,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk_shape}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "codecs": [
                *delta_codecs(["frame", *self.dims], self.deltas, dtype),
                {"name": "bytes", "configuration": {"endian": "little"}},
                {"name": "blosc", "configuration": blosc},
                {"name": "crc32c"},
            ],
            "attributes": attributes,
        }
