"""Stored results as xarray objects."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from .result import Result
from .store import Store

FRAMES_PER_TASK = 8


def open_tree(store: Store, result_ids: Iterable[str]) -> xr.DataTree:
    """A node for each of these results, and for all that they were made from.

    A node holds finished frames only, so an unfinished one cannot be mistaken for zeros.
    """
    described: dict[str, dict[str, Any]] = {}

    def visit(result_id: str) -> None:
        result = store.result(result_id)
        if result_id not in described and (result.done() or result.description()):
            attributes = result.attributes()
            for upstream in attributes["inputs"].values():
                visit(upstream)
            described[result_id] = attributes

    for result_id in result_ids:
        visit(result_id)
    ids = {attributes["stage"]: result_id for result_id, attributes in described.items()}
    if "frames" not in ids:
        return xr.DataTree()
    source, length = described[ids["frames"]]["source"], store.result(ids["frames"]).length()
    clocks = (store.result(ids[stage]) for stage in ("shots", "frames") if stage in ids)
    times = next(filter(None, map(frame_times, clocks)), {})

    step = described[ids["frames"]]["settings"].get("step", 1)
    nodes = {}
    for stage, result_id in ids.items():
        result = store.result(result_id)
        done = result.done_frames()
        if not done:
            continue
        done = sorted({*done, *result.skipped_frames()})
        names = [name for name in described[result_id]["arrays"] if name != "time"]
        node = xr.Dataset(
            {name: _variable(result, name, done) for name in names},
            frame_coordinates(
                [f * step for f in done],
                source["first_frame"],
                [times.get(f, np.nan) for f in done],
            ),
            described[result_id] | {"id": result_id},
        )
        if stage != "given":
            node.attrs["complete"] = len(done) == length
        nodes[stage] = node
    settings = {stage: described[result_id]["settings"] for stage, result_id in ids.items()}
    root = xr.Dataset(attrs={"source": source, "settings": settings})
    return xr.DataTree.from_dict({"/": root, **nodes})


def frame_times(result: Result) -> dict[int, float]:
    done = result.done_frames()
    return dict(zip(done, result.read("time", done).tolist(), strict=True)) if done else {}


def frame_coordinates(
    frames: Sequence[int], first_frame: int, times: Sequence[float]
) -> dict[str, Any]:
    return {
        "frame": ("frame", np.add(frames, first_frame), {"long_name": "index in the source"}),
        "time": ("frame", np.array(times), {"long_name": "when the frame is shown", "units": "s"}),
    }


def lazy_frames(
    read: Callable[[np.ndarray], np.ndarray],
    frames: Sequence[int],
    shape: tuple[int, ...],
    dtype: DTypeLike,
    frames_per_task: int = FRAMES_PER_TASK,
) -> da.Array:
    """A Dask array that calls `read` with some of `frames` when their values are wanted."""
    indices = da.from_array(np.asarray(frames), chunks=frames_per_task)  # pyright: ignore[reportArgumentType]
    return indices.map_blocks(
        read,
        name=f"read-{uuid4().hex}",
        chunks=(indices.chunks[0], *((size,) for size in shape)),
        new_axis=range(1, len(shape) + 1),
        meta=np.empty((0,) * (len(shape) + 1), dtype),
    )


def _variable(result: Result, name: str, frames: Sequence[int]) -> xr.Variable:
    array = result.array(name)
    dims: Any = array.metadata.to_dict()["dimension_names"]
    values = lazy_frames(
        partial(result.read, name),
        frames,
        array.shape[1:],
        np.float32 if "scale_factor" in array.attrs else array.dtype,
        max(FRAMES_PER_TASK, array.chunks[0]),
    )
    return xr.Variable(dims, values, {key: array.attrs[key] for key in ("long_name", "units")})
