"""How one array is stored."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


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

    @property
    def fill_value(self) -> float:
        """What plain Zarr reads where nothing was written. Never zero, which is a result."""
        if np.dtype(self.dtype).kind == "f":
            return np.nan
        limits = np.iinfo(self.dtype)
        return limits.min or limits.max

    def encode(self, values: ArrayLike) -> np.ndarray:
        if self.scale is None:
            return np.asarray(values, self.dtype)
        limits = np.iinfo(self.dtype)
        low, high = (limits.min + 1, limits.max) if limits.min else (0, limits.max - 1)
        steps = np.asarray(values, np.float32) * np.float32(1 / self.scale)
        return np.rint(steps, out=steps).clip(low, high, out=steps).astype(self.dtype)

    def decode(self, stored: np.ndarray) -> np.ndarray:
        if self.scale is None:
            return stored
        return np.multiply(stored, np.float32(self.scale), dtype=np.float32)
