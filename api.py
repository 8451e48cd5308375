"""The Python API."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from numbers import Real
from os import PathLike, fspath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from PIL import Image

from .configs.corrections import as_entry, mark_from, parse_correction
from .configs.exports import IDS_PER_RANGE, parse_kept
from .errors import InputError, UsageError
from .flows.launch import launch, with_workers_device
from .media.classes import Classes, kept_ids
from .media.exports import check_kept, full_mask, full_objects, full_score
from .media.images import read_object_mask
from .media.search import find_sources
from .media.sources import Source, frame_size
from .store.keys import RESULT_ID, stage_of
from .store.result import CorruptChunk
from .store.store import Store
from .store.view import frame_coordinates, lazy_frames, open_tree
from .tasks.explain import explain
from .tasks.exports import StoredSegmentation
from .tasks.ingest import store_given
from .tasks.notes import notes_on
from .tasks.pipeline import Pipeline, make_pipeline
from .tasks.plan import Progress
from .tasks.request import Request
from .tasks.run import complete_inline
from .tasks.stage_inputs import Reader, StageInputs
from .tasks.stages.hu import Diffusion, window_graph
from .tasks.stages.keyframes import unsettled_devices
from .tasks.still_marks import settled
from .tasks.video import VideoRun
from .tasks.videos import plan_runs
from .urls import storage_errors

if TYPE_CHECKING:
    from .vision.hu.graph import Graph

Name = str | PathLike[str]
"""A path or an s3:// URL."""
Masks = Mapping[int, Name | np.ndarray]
Marks = Sequence[Sequence[float]] | Sequence[float] | np.ndarray
"""One or several of (frame, x, y), or for boxes of (frame, x, y, width, height)."""
Corrections = Name | Sequence[Mapping[str, Any]]
"""A corrections file, or its entries."""
Region = Name | Sequence[int] | Sequence[Sequence[int]] | np.ndarray
"""Left, top, width and height; or a polygon's corners; or the path of a mask picture."""
Regions = Region | Sequence[Region]
Rate = float | Fraction | str
"""Frames a second. Text may be a ratio, such as "30000/1001"."""


@storage_errors()
def segment(
    source: Name,
    preset: str | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    config: Name | None = None,
    stages: Sequence[str] = (),
    frames: range | slice | None = None,
    step: int | None = None,
    fps: Rate | None = None,
    roi: Regions = (),
    ignore: Regions = (),
    masks: Masks | None = None,
    points: Marks = (),
    boxes: Marks = (),
    nots: Marks = (),
    corrections: Corrections = (),
    flow: Name | None = None,
    keep: int | str | Iterable[int | str] = (),
    out: Name | None = None,
    exports: Sequence[str] = (),
    background: Name | tuple[int, int, int] | None = None,
    margin: int | None = None,
    choke: float | None = None,
    feather: float | None = None,
    min_event: float | None = None,
    event_gap: float | None = None,
    event_padding: float | None = None,
    store: Name | None = None,
    store_limit: str | None = None,
    drop_intermediates: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
) -> xr.Dataset:
    """Find what moves in a video file or a folder of frames, as `motionmask segment` does.

    The keywords are the command's options. `settings` has overrides such as
    `{"diffusion.iterations": 3}`, `stages` the import paths of your own stages, and `masks` the
    true masks of any frames, as files or arrays. `points` and `nots` are (frame, x, y), and `boxes`
    (frame, x, y, width, height). Files are written only if `out` names a folder.

    The result's `mask`, `objects` and `score` are (frame, y, x), at the source's size, and read
    lazily. With `dry_run`, it has instead what each stage would compute, and why.
    """
    if isinstance(background, tuple | list):
        background = f"rgb({', '.join(map(str, background))})"
    with TemporaryDirectory(prefix="motionmask-") as folder:
        request = replace(
            _request(source, preset, settings, config, stages, frames, step, fps, roi, ignore),
            masks=_save_masks(masks, Path(folder)),
            corrections=_corrections(corrections, points, boxes, nots),
            flow=_text(flow),
            keep=_kept(keep),
            out=_text(out),
            exports=[exports] if isinstance(exports, str) else list(exports),
            background=_text(background),
            margin=margin,
            choke=choke,
            feather=feather,
            min_event=min_event,
            event_gap=event_gap,
            event_padding=event_padding,
            store=_text(store),
            store_limit=store_limit,
            drop_intermediates=drop_intermediates,
            workers=workers,
            scheduler=scheduler,
        ).resolved()
        request = with_workers_device(request)
        runs = plan_runs(request, dry=dry_run)
        _require_one(runs, source)
        [run] = runs if dry_run else launch(request, runs)
    if run.error:
        raise run.error
    assert run.pipeline
    if dry_run:
        return _forecast(run.pipeline, run.store)
    with suppress(CorruptChunk):
        for note in notes_on(run.pipeline, run.store, request.export_options()):
            logging.getLogger("motionmask").warning(f"{run.name}: {note}")
    return _as_dataset(run)


def segment_frames(
    frames: Iterable[np.ndarray],
    preset: str | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    config: Name | None = None,
    stages: Sequence[str] = (),
    fps: Rate | None = None,
    roi: Regions = (),
    ignore: Regions = (),
    masks: Masks | None = None,
    points: Marks = (),
    boxes: Marks = (),
    nots: Marks = (),
    corrections: Corrections = (),
) -> np.ndarray:
    """Find what moves in uint8 frames, RGB or grey, with no store on disk, server or cluster.

    Returns a boolean array, (frame, y, x).
    """
    source, store = Source.of_arrays(frames), Store.in_memory()
    request = replace(
        _request("", preset, settings, config, stages, None, None, fps, roi, ignore),
        corrections=_corrections(corrections, points, boxes, nots),
    )
    pipeline = make_pipeline(
        source,
        request.load_settings(),
        store,
        given=_read_masks(masks) | request.read_masks(),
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
    stages: Sequence[str] = (),
    frames: range | slice | None = None,
    step: int | None = None,
    fps: Rate | None = None,
    roi: Regions = (),
    ignore: Regions = (),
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
    results = Store.open(store, create=False)
    if RESULT_ID.fullmatch(fspath(source)):
        ids = [fspath(source)]
    else:
        request = _request(source, preset, settings, config, stages, frames, step, fps, roi, ignore)
        request = replace(request, corrections=_corrections(corrections, points, boxes, nots))
        ids = [each.id for each in _stored_pipeline(request, masks, flow, results).steps.values()]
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
    stages: Sequence[str] = (),
    frames: range | slice | None = None,
    step: int | None = None,
    fps: Rate | None = None,
    roi: Regions = (),
    ignore: Regions = (),
    flow: Name | None = None,
    store: Name | None = None,
) -> tuple[range, "Graph"]:
    """The frames of the diffusion window that holds `frame`, and its matrices T, E and V.

    They are weighted from stored stages. Row `i * K + k` is superpixel k of the window's frame i.
    """
    results = Store.open(store, create=False)
    request = _request(source, preset, settings, config, stages, frames, step, fps, roi, ignore)
    pipeline = _pipeline(request, None, flow, results)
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


def _as_dataset(run: VideoRun) -> xr.Dataset:
    pipeline = run.pipeline
    assert pipeline
    store_given(pipeline, run.tally.length, run.store)
    result = StoredSegmentation(run.store, pipeline.ids)
    named = run.request.export_options().keep
    if run.exports:  # An output folder with several ranges shows their ids with an offset.
        named = [
            each if isinstance(each, str) else (each - 1) % IDS_PER_RANGE + 1 for each in named
        ]
    check_kept(result, named, run.name)
    keep = kept_ids(named, result.classes)

    def lazy(enlarge: Callable[..., np.ndarray], dtype: str, meaning: str) -> xr.Variable:
        def read(indices: np.ndarray) -> np.ndarray:
            return np.stack([enlarge(result, int(index), result.size, keep) for index in indices])

        values = lazy_frames(read, result.frames, result.size[::-1], dtype)
        return xr.Variable(("frame", "y", "x"), values, {"long_name": meaning})

    variables = {
        "mask": lazy(full_mask, "bool", "True on what moves"),
        "objects": lazy(full_objects, "uint32", "The object's id, or 0 where there is none"),
        "score": lazy(full_score, "float32", "Foreground score, with the outline at 0.5"),
        "frame_name": xr.Variable("frame", [run.source.frame_name(i) for i in result.frames]),
    }
    if "objects" not in pipeline.ids:  # The store's limit had no room for them.
        del variables["objects"]
    if result.classes:
        variables |= _class_variables(result.classes, keep)
    return xr.Dataset(
        variables,
        frame_coordinates(result.frames, 0, result.times().tolist()),
        {
            "name": run.name,
            "id": result.stamp,
            "preset": pipeline.settings.preset,
            "settings": pipeline.settings.as_dict(),
            "stages": run.as_json()["stages"],
        },
    )


def _class_variables(classes: Classes, keep: Sequence[int]) -> dict[str, xr.Variable]:
    ids = sorted(classes.objects.keys() & keep if keep else classes.objects)
    found = [classes.objects[each] for each in ids]
    columns = {
        "object": (ids, "uint32", "The id of an object that has a class"),
        "class_name": ([each.name for each in found], "str", "Its class"),
        "confidence": ([each.confidence for each in found], "float", "In that class, from 0 to 1"),
    }
    return {
        name: xr.Variable("object", np.array(values, dtype), {"long_name": meaning})
        for name, (values, dtype, meaning) in columns.items()
    }


def _forecast(pipeline: Pipeline, store: Store) -> xr.Dataset:
    stages = list(explain(pipeline, store))
    missing = [np.nan if each.missing is None else each.missing for each in stages]
    return xr.Dataset(
        {
            "cached": ("stage", [each.cached for each in stages]),
            "missing": ("stage", np.array(missing, float)),
            "reason": ("stage", [each.reason for each in stages]),
        },
        {"stage": [each.stage for each in stages]},
    )


def _request(
    source: Name,
    preset: str | None,
    settings: Mapping[str, Any] | None,
    config: Name | None,
    stages: Sequence[str],
    frames: range | slice | None,
    step: int | None,
    fps: Rate | None,
    roi: Regions,
    ignore: Regions,
) -> Request:
    if frames is not None and frames.step not in (None, 1):
        if step not in (None, frames.step):
            raise UsageError(f"`step` is {step}, but that of `frames` is {frames.step}.")
        step = int(frames.step)
    return Request(
        [fspath(source)],
        preset=preset,
        config=_text(config),
        settings=dict(settings or {}),
        stages=list(stages) if isinstance(stages, list | tuple) else [stages],  # pyright: ignore
        frames=_span_text(frames),
        step=step,
        fps=None if fps is None else str(fps),
        roi=_regions(roi),
        ignore=_regions(ignore),
    )


def _kept(keep: Any) -> list[int | str]:
    """One id or class, or several. Text may list them as the command does."""
    if isinstance(keep, str):
        return list(map(parse_kept, keep.split(",")))
    if np.iterable(keep):
        return [each for item in keep for each in _kept(item)]
    return [parse_kept(np.asarray(keep).item())]


def _regions(regions: Any) -> list[list[int] | str]:
    """One region or several, as the command has them."""
    if isinstance(regions, str | PathLike):
        return [str(fspath(regions))]
    if not np.iterable(regions):
        raise UsageError(f"A region is (x, y, width, height), corners or a path, not {regions!r}.")
    items = list(regions)
    if len(items) >= 3 and all(_are_numbers(each) and len(each) == 2 for each in items):
        items = [number for corner in items for number in corner]
    if items and _are_numbers(items):
        return [[round(number) for number in items]]
    return [region for each in items for region in _regions(each)]


def _are_numbers(items: Any) -> bool:
    return np.iterable(items) and all(isinstance(each, Real) for each in items)


def _pipeline(request: Request, masks: Masks | None, flow: Name | None, store: Store) -> Pipeline:
    settings, sources = request.load_settings(), find_sources(request.inputs)
    _require_one(sources, request.inputs[0])
    pipeline = make_pipeline(
        sources[0],
        settings,
        store,
        span=request.span,
        given=_read_masks(masks) | request.read_masks(),
        corrections=request.read_corrections(),
        flow_folder=replace(request, flow=_text(flow)).flow_folder,
    )
    return settled(pipeline, store)


def _stored_pipeline(
    request: Request, masks: Masks | None, flow: Name | None, store: Store
) -> Pipeline:
    """With the models on the device that computed them, which may have been a cluster's."""
    own = _pipeline(request, masks, flow, store)
    unsettled = unsettled_devices(own.settings.sections)
    for device in ("auto", "cuda", "cpu") if unsettled else ():
        settings = {**(request.settings or {}), **dict.fromkeys(unsettled, device)}
        pipeline = _pipeline(replace(request, settings=settings), masks, flow, store)
        telling = (step for step in pipeline.steps.values() if step.gpu or step.name == "masks")
        if any(store.result(step.id).done() for step in telling):
            return pipeline
    return own


def _corrections(
    corrections: Corrections, points: Marks, boxes: Marks, nots: Marks
) -> list[str | dict[str, Any]]:
    """As a request has them, and in the command's order."""
    listed: list[str | dict[str, Any]] = []
    if isinstance(corrections, str | PathLike):
        listed.append(str(fspath(corrections)))
    else:
        listed += [as_entry(parse_correction(each)) for each in corrections or ()]
    for kind, marks in {"box": boxes, "point": points, "not": nots}.items():
        rows: Any = (
            [marks] if not np.iterable(marks) or (len(marks) and _are_numbers(marks)) else marks
        )
        for row in rows:
            numbers = list(map(float, row)) if _are_numbers(row) else []
            listed.append(as_entry(mark_from(kind, numbers, f"The {kind} {row!r:.60}")))
    return listed


def _require_one(videos: Sequence[object], source: Name) -> None:
    if len(videos) > 1:
        raise UsageError(f"{source} holds {len(videos)} videos. Name one of them.")


def _text(name: Name | None) -> str | None:
    return fspath(name) if name else None


def _span_text(frames: range | slice | None) -> str | None:
    if frames is None:
        return None
    start, stop = int(frames.start or 0), None if frames.stop is None else int(frames.stop)
    if start < 0 or (frames.step or 1) < 1 or (stop is not None and stop <= start):
        raise UsageError(f"`frames` must be ascending, counted from 0, and not empty: {frames}.")
    return f"{start}:{stop or ''}"


def _read_masks(masks: Masks | None) -> dict[int, np.ndarray]:
    def read(mask: Name | np.ndarray) -> np.ndarray:
        if isinstance(mask, str | PathLike):
            return read_object_mask(Path(mask).expanduser())
        if np.ndim(mask) != 2:
            raise UsageError(f"A mask array must be (y, x), not of shape {np.shape(mask)}.")
        values = np.asarray(mask)
        return values > 0.5 if values.dtype.kind == "f" else values != 0

    return {int(frame): read(mask) for frame, mask in (masks or {}).items()}


def _save_masks(masks: Masks | None, folder: Path) -> dict[int, str]:
    """The flow's parameters are plain values, so it takes the masks as files."""
    files = {}
    for frame, mask in _read_masks(masks).items():
        files[frame] = str(folder / f"{frame}.png")
        alpha = Image.fromarray(mask).convert("L")  # Which is never mistaken for black on white.
        Image.merge("LA", [alpha, alpha]).save(files[frame])
    return files
