"""What `segment` returns, as xarray datasets."""

from collections.abc import Callable, Sequence

import numpy as np
import xarray as xr

from .exports import Segmentation, check_kept, full_mask, full_objects, full_score, with_class
from .measures.classes import Classes, kept_ids
from .measures.stamps import Stamps
from .store.store import Store
from .store.view import frame_coordinates, lazy_frames
from .tasks.pipeline.given import store_given
from .tasks.pipeline.steps import Pipeline
from .tasks.runs.explain import explain
from .tasks.runs.exports import StoredSegmentation
from .tasks.runs.video import VideoRun

_RATINGS_PER_TASK = 256


def result_dataset(run: VideoRun) -> xr.Dataset:
    pipeline = run.pipeline
    assert pipeline
    store_given(pipeline, run.tally.length, run.store)
    result = StoredSegmentation(run.store, pipeline.ids)
    if run.exports and "objects" in pipeline.ids:
        result = run.exports.numbering(result).applied_to(result)
    options = run.request.export_options()
    result = with_class(result, options.class_name)
    check_kept(result, options.keep, run.name)
    keep = kept_ids(options.keep, result.classes)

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
        **_stamp_variables(Stamps.of(run.source.parts, options.start), result.times()),
        **_quality_variables(result, keep),
    }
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
            "summary": run.summary and run.summary._asdict(),
            "stages": run.as_json()["stages"],
        },
    )


def _stamp_variables(stamps: Stamps, times: np.ndarray) -> dict[str, xr.Variable]:
    columns = zip(*map(stamps.cells, times.tolist()), strict=True)
    return {
        name: xr.Variable("frame", np.array(values, "datetime64[ns]" if name == "clock" else None))
        for name, values in zip(stamps.columns, columns, strict=True)
    }


def _quality_variables(result: Segmentation, keep: Sequence[int]) -> dict[str, xr.Variable]:
    by_frame, seen = [], set()
    for rating in map(result.rating, result.frames):
        by_frame.append(rating.quality)
        seen.update(rating.objects)
    ids = sorted(seen.intersection(keep) if keep else seen)
    columns = {each: column for column, each in enumerate(ids)}

    def read(frames: np.ndarray) -> np.ndarray:
        values = np.full((len(frames), len(ids)), np.nan)
        for row, frame in zip(values, frames.tolist(), strict=True):
            for each in (objects := result.rating(frame).objects).keys() & columns:
                row[columns[each]] = objects[each].quality
        return values

    by_object = lazy_frames(read, result.frames, (len(ids),), float, _RATINGS_PER_TASK)
    meaning = "The overlap with the truth that is expected"
    return {
        "quality": xr.Variable("frame", by_frame, {"long_name": meaning}),
        "id": xr.Variable("id", np.array(ids, np.uint32), {"long_name": "An object's id"}),
        "object_quality": xr.Variable(("frame", "id"), by_object, {"long_name": meaning}),
    }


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


def forecast_dataset(pipeline: Pipeline, store: Store) -> xr.Dataset:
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
