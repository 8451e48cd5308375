"""What the pages of `report`, `evaluate` and `sweep` have in common."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from rich.filesize import decimal

from ..scoring.dataset import VOID
from ..store.result import Result
from ..store.store import Store
from ..tasks.pipeline.steps import Pipeline
from ..tasks.scheduling.loop import Loop
from .panels import Reader, StoredArray
from .plots import Plot
from .tables import Table

T = TypeVar("T")

Scores = Mapping[int, tuple[float, float]]
"""J and F by frame, in order."""


def with_repairs(pipeline: Pipeline, store: Store, read: Callable[[], T]) -> T:
    """Call `read`, and compute again whatever it finds damaged."""
    return Loop(pipeline, store).read(read, pipeline.steps)


def stored_arrays(pipeline: Pipeline, store: Store) -> Iterator[StoredArray]:
    """What the stages after `frames` have stored, in the order in which they ran."""
    for stage, step in list(pipeline.steps.items())[1:]:
        result, lacks = store.result(step.id), unstored_frames(pipeline, store, stage)
        for name, array in step.writes.items():
            dtype = np.dtype("float32" if array.scale else array.dtype)
            read = frame_reader(result, name, pipeline)
            yield StoredArray(f"{stage}.{name}", array.description, array.dims, dtype, read, lacks)


def unstored_frames(pipeline: Pipeline, store: Store, stage: str) -> frozenset[int]:
    """The idle frames, unless the stage has been computed in all of them."""
    step, idle = pipeline.steps[stage], idle_frames(pipeline, store)
    if step.skips_idle or not idle:
        return idle
    stored = {pipeline.taken[index] for index in store.result(step.id).done_frames()}
    return frozenset() if idle <= stored else idle


def idle_frames(pipeline: Pipeline, store: Store) -> frozenset[int]:
    """Those that show only the empty scene, counted as in the source."""
    if "idle" not in pipeline.ids:
        return frozenset()
    result = store.result(pipeline.ids["idle"])
    found = np.flatnonzero(result.read("idle", result.done_frames()))
    return frozenset(pipeline.taken[index] for index in found.tolist())


def frame_reader(result: Result, name: str, pipeline: Pipeline) -> Reader:
    return lambda frame: result.read(name, [pipeline.taken.index(frame)])[0]


def without_void(mask: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A mask and its true mask, less the pixels that the annotators left open."""
    return mask & (labels != VOID), labels == 1


def score_note(scores: Scores, frame: int) -> str:
    return "J {:.2f} · F {:.2f}".format(*scores[frame]) if frame in scores else "not scored"


def worst_frames(scores: Scores) -> list[int]:
    """The frame with the lowest J, if any is scored."""
    return sorted(scores, key=scores.__getitem__)[:1]


def score_plot(scores: Scores, frames: range, **options: Any) -> Plot:
    names = "J, overlap with the truth", "F, match of the outlines"
    series = {name: {t: pair[i] for t, pair in scores.items()} for i, name in enumerate(names)}
    return Plot("Scores by frame", frames, series, top=1, worst=worst_frames(scores), **options)


def stage_costs(pipelines: Iterable[Pipeline], store: Store) -> Table:
    seconds: dict[str, float] = defaultdict(float)
    sizes: Counter[str] = Counter()
    frames = 0
    for pipeline in pipelines:
        frames += store.result(pipeline.ids["frames"]).length() or 0
        for stage, step in pipeline.steps.items():
            result = store.result(step.id)
            seconds[stage] += result.seconds()
            sizes[stage] += result.group.size()

    def row(name: str, time: float, size: int) -> list[str]:
        return [name, f"{time:.1f}", f"{1000 * time / frames:.0f}", decimal(size)]

    def bars(values: Mapping[str, float]) -> list[float]:
        return [value / (max(values.values()) or 1) for value in values.values()]

    return Table(
        "Time and size by stage",
        ["stage", "CPU seconds", "ms a frame", "stored"],
        [row(stage, seconds[stage], sizes[stage]) for stage in seconds],
        {"CPU seconds": bars(seconds), "stored": bars(sizes)},
        row("total", sum(seconds.values()), sizes.total()),
    )
