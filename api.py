"""The Python API."""

import dataclasses
import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from os import fspath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from .arguments import (
    Corrections,
    Count,
    Lines,
    Marks,
    Masks,
    Name,
    Rate,
    Regions,
    ScaleArgument,
    Stages,
    Zones,
    read_masks,
    request_from,
    save_masks,
)
from .errors import InputError, UsageError
from .exports import full_mask, recorded_files
from .flows.devices import with_workers_device
from .flows.launch import launch
from .media.search import find_sources
from .media.sources import Source, frame_size
from .result_datasets import forecast_dataset, result_dataset
from .store.keys import RESULT_ID, stage_of
from .store.result import CorruptChunk
from .store.store import Store
from .store.view import open_tree
from .tasks.model_settings import unsettled_devices
from .tasks.pipeline.keys import make_pipeline
from .tasks.pipeline.steps import Pipeline
from .tasks.runs.exports import StoredSegmentation
from .tasks.runs.notes import notes_on
from .tasks.runs.request import Request
from .tasks.runs.videos import plan_runs
from .tasks.scheduling.loop import complete_inline
from .tasks.scheduling.progress import Progress
from .tasks.scheduling.still_marks import settled
from .tasks.stage_inputs import Reader, StageInputs
from .tasks.stages.hu import Diffusion, window_graph
from .urls import storage_errors

if TYPE_CHECKING:
    from .vision.hu.graph import Graph


@storage_errors()
def segment(
    source: Name,
    preset: str | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    config: Name | None = None,
    stages: Stages = (),
    count: Count | None = None,
    always: str | Sequence[str] | None = None,
    only: str | Sequence[str] = (),
    join: bool = False,
    frames: range | slice | None = None,
    step: int | None = None,
    fps: Rate | None = None,
    stream: int | None = None,
    roi: Regions = (),
    ignore: Regions = (),
    empty_scene: Name | None = None,
    masks: Masks | None = None,
    points: Marks = (),
    boxes: Marks = (),
    nots: Marks = (),
    corrections: Corrections = (),
    flow: Name | None = None,
    keep: int | str | Iterable[int | str] = (),
    out: Name | None = None,
    exports: Sequence[str] = (),
    class_name: str | None = None,
    background: Name | tuple[int, int, int] | None = None,
    margin: int | None = None,
    choke: float | None = None,
    feather: float | None = None,
    min_event: float | None = None,
    event_gap: float | None = None,
    event_padding: float | None = None,
    lines: Lines | None = None,
    zones: Zones | None = None,
    scale: ScaleArgument | None = None,
    start: str | datetime | None = None,
    rest_speed: float | None = None,
    min_bout: float | None = None,
    bin: float | None = None,
    include: str | Sequence[str] = (),
    replace: bool = False,
    store: Name | None = None,
    store_limit: str | None = None,
    drop_intermediates: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
) -> xr.Dataset:
    """Find what moves in a video file or a folder of frames, as `motionmask segment` does.

    The keywords are the command's options. `settings` has overrides such as
    `{"diffusion.iterations": 3}`, `stages` your own stages or their import paths, and `masks` the
    true masks of any frames, as files or arrays. `points` and `nots` are (frame, x, y), and `boxes`
    (frame, x, y, width, height). Files are written only if `out` names a folder.

    The result's `mask`, `objects` and `score` are (frame, y, x), at the source's size, and read
    lazily. `quality` is by frame. With `dry_run`, it has instead what each stage would compute,
    and why.
    """
    request = request_from(source, locals())
    with TemporaryDirectory(prefix="motionmask-") as folder:
        request = dataclasses.replace(request, masks=save_masks(masks, Path(folder)) or None)
        request = with_workers_device(request.resolved())
        runs = plan_runs(request, dry=dry_run)
        _require_one(runs, source)
        [run] = runs if dry_run else launch(request, runs)
    if run.error:
        raise run.error
    assert run.pipeline
    if dry_run:
        return forecast_dataset(run.pipeline, run.store)
    for note in run.delivery_notes():
        logging.getLogger("motionmask").warning(f"{run.name}: {note}")
    with suppress(CorruptChunk):
        for note in notes_on(run.pipeline, run.store, request.export_options()):
            logging.getLogger("motionmask").warning(f"{run.name}: {note}")
    return result_dataset(run)


def segment_frames(
    frames: Iterable[np.ndarray],
    preset: str | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    config: Name | None = None,
    stages: Stages = (),
    fps: Rate | None = None,
    roi: Regions = (),
    ignore: Regions = (),
    empty_scene: Name | None = None,
    masks: Masks | None = None,
    points: Marks = (),
    boxes: Marks = (),
    nots: Marks = (),
    corrections: Corrections = (),
) -> np.ndarray:
    """Find what moves in uint8 frames, RGB or grey, with no store on disk, server or cluster.

    Returns a boolean array, (frame, y, x).
    """
    request = request_from("", locals() | {"frames": None})
    source, store = Source.of_arrays(frames), Store.in_memory()
    pipeline = make_pipeline(
        source,
        request.load_settings(),
        store,
        given=request.read_masks() | read_masks(masks),
        corrections=request.read_corrections(),
        outputs=["masks"],
    )
    pipeline.check_given(frame_size(source))
    result = StoredSegmentation(store, complete_inline(pipeline, store).ids)
    return np.stack([full_mask(result, index, result.size) for index in result.frames])


@storage_errors()
def open(
    source: Name,
    preset: str | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    config: Name | None = None,
    stages: Stages = (),
    count: Count | None = None,
    always: str | Sequence[str] | None = None,
    zones: Zones | None = None,
    only: str | Sequence[str] = (),
    join: bool = False,
    frames: range | slice | None = None,
    step: int | None = None,
    fps: Rate | None = None,
    stream: int | None = None,
    roi: Regions = (),
    ignore: Regions = (),
    empty_scene: Name | None = None,
    masks: Masks | None = None,
    points: Marks = (),
    boxes: Marks = (),
    nots: Marks = (),
    corrections: Corrections = (),
    flow: Name | None = None,
    store: Name | None = None,
) -> xr.DataTree:
    """What `segment` has stored for the same arguments, with a node for each stage.

    `source` may also be a result's id. Nothing is computed, and a node holds finished frames only.
    """
    request, results = request_from(source, locals()), Store.open(store, create=False)
    if RESULT_ID.fullmatch(fspath(source)):
        ids = [fspath(source)]
    else:
        ids = [each.id for each in _stored_pipeline(request, masks, results).steps.values()]
    tree = open_tree(results, ids)
    if not tree.children:
        raise InputError(f"{source}: nothing is stored in {results.location}. Segment it first.")
    return tree


def graph(
    source: Name,
    preset: str | None = "hu2018",
    *,
    frame: int = 0,
    settings: Mapping[str, Any] | None = None,
    config: Name | None = None,
    stages: Stages = (),
    only: str | Sequence[str] = (),
    join: bool = False,
    frames: range | slice | None = None,
    step: int | None = None,
    fps: Rate | None = None,
    stream: int | None = None,
    roi: Regions = (),
    ignore: Regions = (),
    empty_scene: Name | None = None,
    flow: Name | None = None,
    store: Name | None = None,
) -> tuple[range, "Graph"]:
    """The frames of the diffusion window that holds `frame`, and its matrices T, E and V.

    They are weighted from stored stages. Row `i * K + k` is superpixel k of the window's frame i.
    """
    request, results = request_from(source, locals()), Store.open(store, create=False)
    pipeline = _pipeline(request, None, results)
    solver, diffusion = pipeline.steps.get("diffusion"), pipeline.settings.sections.get("diffusion")
    if not (solver and isinstance(diffusion, Diffusion)):
        raise UsageError(f"Preset {preset} has no diffusion stage. Use hu2018.")
    progress, taken = Progress(pipeline, results), pipeline.taken
    if not progress.finished(*map(stage_of, solver.inputs.values())):
        raise InputError(f"{source}: its links are not stored yet. Segment it first.")
    for piece in solver.unit.split(progress.timeline):
        if frame in taken[piece.frames.start : piece.frames.stop]:
            inputs = StageInputs(Reader(results), solver.inputs, piece, progress.timeline)
            window = taken[piece.context.start : piece.context.stop]
            return window, window_graph(inputs, diffusion)
    raise UsageError(f"{source} has no frame {frame}.")


def _pipeline(request: Request, masks: Masks | None, store: Store) -> Pipeline:
    settings = request.load_settings()
    sources = request.chosen(find_sources(request.inputs, recorded_files, join=request.join))
    _require_one(sources, request.inputs[0])
    pipeline = make_pipeline(
        sources[0],
        settings,
        store,
        span=request.span,
        given=request.read_masks() | read_masks(masks),
        corrections=request.read_corrections(),
        flow_folder=request.flow_folder,
    )
    return settled(pipeline, store)


def _stored_pipeline(request: Request, masks: Masks | None, store: Store) -> Pipeline:
    """With the models on the device that computed them, which may have been a cluster's."""
    own = _pipeline(request, masks, store)
    unsettled = unsettled_devices(own.settings.sections)
    for device in ("auto", "cuda", "cpu") if unsettled else ():
        settings = {**(request.settings or {}), **dict.fromkeys(unsettled, device)}
        pipeline = _pipeline(dataclasses.replace(request, settings=settings), masks, store)
        telling = (step for step in pipeline.steps.values() if step.gpu or step.name == "masks")
        if any(store.result(step.id).done() for step in telling):
            return pipeline
    return own


def _require_one(videos: Sequence[object], source: Name) -> None:
    if len(videos) > 1:
        raise UsageError(f"{source} holds {len(videos)} videos. Name one of them.")
