"""What is wanted for one video, and what has come of it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError, Executor
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..configs.exports import ExportOptions
from ..configs.schema import Settings
from ..errors import InputError, MotionmaskError, UsageError
from ..media.sources import Source
from ..store.store import Store
from ..tasks.buckets import BucketFootage
from ..tasks.delivery import Delivery
from ..tasks.footage import FileFootage
from ..tasks.plan import wanted_stages
from ..tasks.recipe import Recipe, make_recipe
from ..tasks.run import Run, Tally
from ..tasks.stages.imported_flow import imported_flow
from ..tasks.threads import on_one_thread
from ..urls import Location, Url
from .crew import Crew
from .inputs import Video, find_videos

Span = tuple[int, int | None]
ALL_FRAMES: Span = (0, None)

Phase = tuple[str, Callable[[], Counter[str]]]
"""A title, and an action that returns how many frames of each stage it computed."""

JOBS_PER_WORKER = 2
"""In flight for one video: enough that no worker waits for its next."""


@dataclass(frozen=True)
class Site:
    """Where a command runs, as apart from what it computes."""

    store: Store
    workers: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and (self.scheduler or self.workers < 1):
            raise UsageError("--workers sizes a private cluster: give 1 or more, and no scheduler.")


@dataclass(frozen=True)
class Request:
    """What to compute and export, whatever the video."""

    settings: Settings
    out: Location | None = None
    exports: ExportOptions = field(default_factory=ExportOptions)
    span: Span = ALL_FRAMES
    given: Mapping[int, np.ndarray] = field(default_factory=dict)
    """The user's masks, by source frame."""
    flow_folder: Path | None = None
    until: str | None = None
    intermediates: Literal["keep", "drop", "restore"] = "keep"
    """Keep those that are made, drop them once used, or also restore any that were dropped."""
    protected: tuple[Path, ...] = ()
    """Further files that the run reads, and that no export may replace."""


class Order:
    def __init__(self, name: str, store: Store) -> None:
        self.name = name
        self.store = store
        self.recipe: Recipe | None = None
        self.intermediates = "keep"
        self.delivery: Delivery | None = None
        self.inspection: Callable[[], Any] | None = None
        """Runs last, and gives `findings`."""
        self.findings: Any = None
        self.decodes_at_home = self.exports_at_home = False
        """Set where the cluster cannot reach the files."""
        self.tally = Tally()
        self.finished = False
        self.error: str | None = None

    def fail(self, error: BaseException) -> None:
        if isinstance(error, InputError):  # It names its file already.
            self.error = str(error)
        elif isinstance(error, MotionmaskError):
            self.error = f"{self.name}: {error}"
        elif isinstance(error, CancelledError):
            self.error = f"{self.name}: the Dask cluster went away. The same command resumes."
        else:
            self.error = f"{self.name}: {type(error).__name__}: {error}"

    def phases(self, cluster: Crew, home: Crew) -> Iterator[Phase]:
        """What is left to do. Each phase is planned when the one before it has ended."""
        for title, action in self._actions(cluster, home):
            yield title, partial(self._counting, action)

    def next_phase(self) -> str | None:
        return None if self.error else next((name for name, _ in self.phases(Crew(), Crew())), None)

    def as_json(self) -> dict[str, Any]:
        tally = self.tally
        stages = {
            name: {
                "computed": tally.computed[name],
                "cached": max(0, stored - tally.computed[name]),
                "seconds": round(tally.seconds[name], 3),
            }
            for name, stored in tally.stored.items()
        }
        outcome = {"status": "failed", "error": self.error} if self.error else {"status": "done"}
        return {"name": self.name, "frames": tally.length, **outcome, "stages": stages}

    def _counting(self, action: Callable[[], object]) -> Counter[str]:
        before = self.tally.computed.copy()
        action()
        return self.tally.computed - before

    def _actions(self, cluster: Crew, home: Crew) -> Iterator[tuple[str, Callable[[], object]]]:
        exporter = (home if self.exports_at_home else cluster).executor
        if recipe := self.recipe:
            lean = self.intermediates == "drop"
            reader = home if self.decodes_at_home else cluster
            decoder = reader.decoder(recipe.footage.key) if lean else reader.executor
            capacity = JOBS_PER_WORKER * cluster.workers()
            gpus = cluster.gpus() if recipe.wants_gpu else None
            run = Run(recipe, self.store, cluster.executor, decoder, capacity, self.tally, gpus)
            yield from self._computing(run)
            if self.delivery and not self.delivery.is_current():
                export = partial(self.delivery.export, self.store)
                send = partial(_run_on, exporter, export)
                yield "export", partial(run.mending, send, recipe.products)
            if lean and any(run.look().done[name] for name in recipe.intermediates):
                yield "tidy", run.drop_intermediates
        if inspection := self.inspection:
            yield "score", lambda: setattr(self, "findings", _run_on(exporter, inspection))

    def _computing(self, run: Run) -> Iterator[tuple[str, Callable[[], object]]]:
        recipe, progress = run.recipe, run.look()
        if self.intermediates == "drop":
            if not progress.finished(*recipe.products):
                yield "stream", run.complete_lean
            return
        restore = self.intermediates == "restore"
        wanted = recipe.stage_names if restore else wanted_stages(recipe, self.store, progress)
        if not progress.timeline.complete:
            yield "ingest", run.ingest
        early = [name for name in recipe.analysis if name in wanted]
        if not progress.finished(*early):
            yield "analyse", partial(run.complete, early)
        if not progress.finished(*(name for name in wanted if name not in early)):
            yield "solve", partial(run.complete, wanted)


def place_orders(
    inputs: Iterable[str | PathLike[str]], request: Request, store: Store
) -> list[Order]:
    if isinstance(request.out, Url):
        request.out.check()
    videos = find_videos(inputs, skip=[store.location, *filter(None, [request.out])])
    if request.given and len(videos) > 1:
        raise UsageError(f"--mask goes with one input, and there are {len(videos)}.")
    return [place_order(video, request, store) for video in videos]


def place_order(video: Video, request: Request, store: Store) -> Order:
    """Work out a video's keys, and make every check that needs no decoding."""
    order = Order(video.name, store)
    order.intermediates = request.intermediates
    try:
        footage = _identify(video, request.span, store)
        recipe = _recipe(footage, request, store)
        is_new = store.result(recipe.ids["frames"]).length() is None
        if request.given or (is_new and isinstance(footage, FileFootage)):
            recipe.check_given(footage.size(), len(footage.source.images) or None)
        order.recipe = recipe
        if out := request.out:
            out = out.absolute() if isinstance(out, Path) else out
            order.delivery = Delivery(footage, recipe.ids, request.exports, out)
            if not order.delivery.is_current():
                order.delivery.check(request.protected)
    except InputError as error:
        order.fail(error)
    return order


def recipe_for(video: Video, request: Request, store: Store) -> Recipe:
    return _recipe(_identify(video, request.span, store), request, store)


def _run_on(executor: Executor, function: Callable[[], Any]) -> Any:
    return executor.submit(on_one_thread, function).result()


def _identify(video: Video, span: Span, store: Store) -> FileFootage | BucketFootage:
    if isinstance(video, Source):
        return FileFootage.identify(video, store, span)
    return replace(video, span=span)


def _recipe(footage: FileFootage | BucketFootage, request: Request, store: Store) -> Recipe:
    replacements = {}
    if folder := request.flow_folder:
        replacements["flow"] = imported_flow(
            folder.absolute(), footage.source, footage.span[0], store
        )
    return make_recipe(
        footage,
        request.settings,
        given=request.given,
        replacements=replacements,
        until=request.until,
    )
