"""Storing differences between neighbouring values, which pack far better than the values do.

The metadata names Zarr's own transpose, delta and offset codecs, so plain Zarr reads the arrays.
The functions here give the same bytes without transposing, which is several times as fast.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

OFFSET = 128
"""Added to differences of two bytes, so that the high byte of a small one is always zero."""

Axes = tuple[int, ...]


def delta_codecs(dims: Sequence[str], along: Sequence[str], dtype: np.dtype) -> list[Any]:
    """The codecs that take differences along each of these dimensions in turn."""
    codecs: list[Any] = []
    order = list(dims)

    def transpose(wanted: list[str]) -> None:
        if wanted != order:
            permutation = [order.index(dim) for dim in wanted]
            codecs.append({"name": "transpose", "configuration": {"order": permutation}})
            order[:] = wanted

    # Zarr undoes the offset in floats, and a negative float has no defined unsigned value.
    kind = dtype.str if dtype.itemsize == 1 else f"<i{dtype.itemsize}"
    for dim in along:
        transpose([*(other for other in order if other != dim), dim])
        codecs.append({"name": "numcodecs.delta", "configuration": {"dtype": kind}})
    if along and dtype.itemsize > 1:
        offset = {"offset": -OFFSET, "scale": 1, "dtype": kind}
        codecs.append({"name": "numcodecs.fixedscaleoffset", "configuration": offset})
    # Planes of rows, so that a row is added to the next in one step.
    if {"y", "row"} & set(along):
        transpose(sorted(dims, key=lambda dim: dim in ("y", "x", "row", "column")))
    return codecs


@dataclass(frozen=True)
class Deltas:
    """What an array's codecs do before compression, in terms of the array's own axes."""

    passes: tuple[Axes, ...]
    """For each pass of differences, the order of axes in which it runs through the chunk."""
    offset: int
    order: Axes
    """The order of axes in which the differences are stored."""

    @classmethod
    def of(cls, codecs: Sequence[Mapping[str, Any]], ndim: int) -> Self:
        passes, offset, order = [], 0, tuple(range(ndim))
        for codec in codecs:
            if codec["name"] == "transpose":
                order = tuple(order[axis] for axis in codec["configuration"]["order"])
            elif codec["name"] == "numcodecs.delta":
                passes.append(order)
            elif codec["name"] == "numcodecs.fixedscaleoffset":
                offset = -codec["configuration"]["offset"]
            elif codec["name"] not in ("bytes", "blosc", "crc32c"):
                raise ValueError(f"unknown codec {codec['name']}")
        return cls(tuple(passes), offset, order)

    def encode(self, values: np.ndarray) -> np.ndarray:
        """The differences, contiguous in the order in which they are stored."""
        if not self.passes or not (self.offset or np.count_nonzero(values)):
            return np.ascontiguousarray(values)  # Zeros are the same in any order.
        stored = values.transpose(self.order).copy()
        for axes in self.passes:
            _difference(stored.transpose(np.argsort(self.order)).transpose(axes))
        stored += self.offset
        return stored

    def decode(self, stored: np.ndarray, shape: Sequence[int]) -> np.ndarray:
        """The values, as a view of this shape."""
        stored = stored.reshape([shape[axis] for axis in self.order])
        if not self.passes:
            return stored
        from . import kernels

        back = np.argsort(self.order)
        if self == _OF_IMAGES and stored.shape[:2] == (1, 3):
            return kernels.accumulate_image(stored[0])[np.newaxis]
        if self.passes == (self.order,):
            values = kernels.accumulate_flat(stored.ravel(), self.offset)
            return values.reshape(stored.shape).transpose(back)
        if self.passes == ((*self.order[:-2], *self.order[:-3:-1]),):
            values = kernels.accumulate_columns(stored.reshape(-1, *stored.shape[-2:]), self.offset)
            return values.reshape(stored.shape).transpose(back)
        values = (stored - self.offset).transpose(back)
        for axes in reversed(self.passes):
            _accumulate(values.transpose(axes))
        return values


_OF_IMAGES = Deltas(passes=((0, 1, 2, 3), (0, 2, 3, 1)), offset=0, order=(0, 3, 1, 2))


def _difference(values: np.ndarray) -> None:
    """In place, take from each value the one before it, in the order of `values.flat`."""
    before = values.copy(order="K")
    values[..., 1:] -= before[..., :-1]
    if values.ndim > 1:  # A line's first value follows the last of the line before.
        ends = before[..., -1]
        values[..., 0] -= ends
        _difference(ends)
        values[..., 0] += ends


def _accumulate(values: np.ndarray) -> None:
    """In place, the inverse of `_difference`."""
    np.cumsum(values, axis=-1, dtype=values.dtype, out=values)
    if values.size > values.shape[-1]:
        carried = values[..., -1].copy(order="K")
        _accumulate(carried)
        carried -= values[..., -1]
        values += carried[..., np.newaxis]
