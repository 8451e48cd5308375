"""The Python API."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import xarray as xr

from .configs.exports import parse_exports
from .configs.load import load_settings
from .errors import InputError, UsageError
from .flows.inputs import Video, find_videos
from .flows.launch import fulfil
from .flows.orders import ALL_FRAMES, Request, Site, Span, place_order, recipe_for
from .media.exports import full_mask
from .media.images import read_mask
from .store.keys import RESULT_ID, stage_of
from .store.store import Store
from .store.view import frame_coordinates, lazy_frames, open_tree
from .tasks.clip import Reader, StoredClip
from .tasks.delivery import StoredSegmentation
from .tasks.footage import ArrayFootage
from .tasks.ingest import store_given
from .tasks.inline import complete_inline
from .tasks.plan import Progress
from .tasks.recipe import make_recipe
from .tasks.stages.hu import window_graph
from .urls import locate, storage_errors

if TYPE_CHECKING:
    from .vision.hu.graph import Graph

Location = str | PathLike[str]
Masks = Mapping[int, Location | np.ndarray]


@storage_errors()
def segment(
    source: Location,
    preset: str | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    config: Location | None = None,
    frames: range | slice | None = None,
    masks: Masks | None = None,
    flow: Location | None = None,
    out: Location | None = None,
    exports: Sequence[str] = (),
    store: Location | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> xr.Dataset:
    """Find what moves in a video file or a folder of frames, as `motionmask segment` does.

    `settings` has overrides such as `{"diffusion.iterations": 3}`, and `masks` the true masks of
    any frames, as files or arrays. Files are written only if `out` names a folder.
    The result's `mask` is (frame, y, x), boolean, at the source's size, and read lazily.
    """
    if exports and not out:
        raise UsageError("Exports need a folder: pass `out`.")
    request = replace(
        _request(preset, settings, config, frames, masks, flow),
        out=locate(out) if out else None,
        exports=parse_exports([exports] if isinstance(exports, str) else exports),
    )
    video = _one_source(source)
    site = Site(Store.open(store), workers, scheduler)
    order = place_order(video, request, site.store)
    fulfil([order], site, "segment", {"preset": request.settings.preset})
    if order.error or not order.recipe:
        raise InputError(order.error)

    store_given(order.recipe, order.tally.length, site.store)
    result = StoredSegmentation(site.store, order.recipe.ids)
    mask = lazy_frames(
        lambda indices: np.stack([full_mask(result, int(i), result.size) for i in indices]),
        result.frames,
        result.size[::-1],
        bool,
    )
    return xr.Dataset(
        {"mask": (("frame", "y", "x"), mask, {"long_name": "True on what moves"})},
        frame_coordinates(result.frames, 0, result.times().tolist()),
        {
            "name": video.name,
            "id": result.stamp,
            "preset": request.settings.preset,
            "settings": request.settings.as_dict(),
            "stages": order.as_json()["stages"],
        },
    )


def segment_frames(
    frames: Iterable[np.ndarray],
    preset: str | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    config: Location | None = None,
    masks: Masks | None = None,
) -> np.ndarray:
    """Find what moves in uint8 frames, RGB or grey, with no store on disk, server or cluster.

    Returns a boolean array, (frame, y, x).
    """
    footage, given = ArrayFootage.of(frames), _read_masks(masks)
    recipe = make_recipe(
        footage, load_settings(preset, config, settings), given=given, until="masks"
    )
    recipe.check_given(footage.size(), len(footage.images))
    store = Store.in_memory()
    complete_inline(recipe, store)
    result = StoredSegmentation(store, recipe.ids)
    return np.stack([full_mask(result, index, result.size) for index in result.frames])


@storage_errors()
def open(
    source: Location,
    preset: str | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    config: Location | None = None,
    frames: range | slice | None = None,
    masks: Masks | None = None,
    flow: Location | None = None,
    store: Location | None = None,
) -> xr.DataTree:
    """What `segment` has stored for the same arguments, with a node for each stage.

    `source` may also be a result's id. Nothing is computed, and a node holds finished frames only.
    """
    results = Store.open(store, create=False)
    if RESULT_ID.fullmatch(fspath(source)):
        ids = [fspath(source)]
    else:
        request = _request(preset, settings, config, frames, masks, flow)
        ids = list(recipe_for(_one_source(source), request, results).ids.values())
    tree = open_tree(results, ids)
    if not tree.children:
        raise InputError(f"{source}: nothing is stored in {results.location}. Segment it first.")
    return tree


def graph(
    source: Location,
    preset: str | None = "hu2018",
    *,
    frame: int = 0,
    settings: Mapping[str, Any] | None = None,
    config: Location | None = None,
    frames: range | slice | None = None,
    flow: Location | None = None,
    store: Location | None = None,
) -> tuple[range, "Graph"]:
    """The frames of the diffusion window that holds `frame`, and its matrices T, E and V.

    They are weighted from stored stages. Row `i * K + k` is superpixel k of the window's frame i.
    """
    results = Store.open(store, create=False)
    request = _request(preset, settings, config, frames, None, flow)
    recipe = recipe_for(_one_source(source), request, results)
    if not (step := recipe.steps.get("diffusion")):
        raise UsageError(f"Preset {preset} has no diffusion stage. Use hu2018.")
    progress, first = Progress(recipe, results), recipe.footage.span[0]
    if not progress.finished(*map(stage_of, step.inputs.values())):
        raise InputError(f"{source}: its links are not stored yet. Segment it first.")
    for piece in step.stage.unit(step.settings).split(progress.timeline):
        if frame - first in piece.frames:
            clip = StoredClip(Reader(results), step.inputs, piece, progress.timeline)
            window = range(first + piece.context.start, first + piece.context.stop)
            return window, window_graph(clip, cast(Any, step.settings))
    raise UsageError(f"{source} has no frame {frame}.")


def _request(
    preset: str | None,
    settings: Mapping[str, Any] | None,
    config: Location | None,
    frames: range | slice | None,
    masks: Masks | None,
    flow: Location | None,
) -> Request:
    return Request(
        load_settings(preset, config, settings),
        span=_span(frames),
        given=_read_masks(masks),
        flow_folder=Path(flow).expanduser() if flow else None,
    )


def _one_source(location: Location) -> Video:
    first, *others = find_videos([location])
    if others:
        raise UsageError(f"{location} holds {len(others) + 1} videos. Name one of them.")
    return first


def _span(frames: range | slice | None) -> Span:
    if frames is None:
        return ALL_FRAMES
    start, stop = int(frames.start or 0), None if frames.stop is None else int(frames.stop)
    if start < 0 or frames.step not in (None, 1) or (stop is not None and stop <= start):
        raise UsageError(f"`frames` must be consecutive, counted from 0, and not empty: {frames}.")
    return start, stop


def _read_masks(masks: Masks | None) -> dict[int, np.ndarray]:
    def read(mask: Location | np.ndarray) -> np.ndarray:
        if isinstance(mask, str | PathLike):
            return read_mask(Path(mask).expanduser())
        if np.ndim(mask) != 2:
            raise UsageError(f"A mask array must be (y, x), not of shape {np.shape(mask)}.")
        values = np.asarray(mask)
        return values > 0.5 if values.dtype.kind == "f" else values != 0

    return {int(frame): read(mask) for frame, mask in (masks or {}).items()}
