"""What is wanted for one video, and what has come of it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..configs.exports import ExportOptions
from ..configs.schema import Settings
from ..errors import InputError, MotionmaskError
from ..media.sources import Source
from ..store.store import Store
from ..tasks.delivery import Delivery
from ..tasks.footage import FileFootage
from ..tasks.recipe import Recipe, make_recipe
from ..tasks.run import Run, Tally
from ..tasks.stages.imported_flow import imported_flow
from .crew import THIS_PROCESS, Crew

Span = tuple[int, int | None]
ALL_FRAMES: Span = (0, None)


@dataclass(frozen=True)
class Site:
    """Where a command runs, as apart from what it computes."""

    store: Store
    workers: int | None = None
    scheduler: str | None = None


@dataclass(frozen=True)
class Request:
    """What to compute and export, whatever the video."""

    settings: Settings
    out: Path | None = None
    exports: ExportOptions = field(default_factory=ExportOptions)
    span: Span = ALL_FRAMES
    given: Mapping[int, np.ndarray] = field(default_factory=dict)
    """The user's masks, by source frame."""
    flow_folder: Path | None = None
    until: str | None = None


class Order:
    def __init__(self, name: str, store: Store) -> None:
        self.name = name
        self.store = store
        self.recipe: Recipe | None = None
        self.delivery: Delivery | None = None
        self.inspection: Callable[[], Any] | None = None
        """Runs last, and gives `findings`."""
        self.findings: Any = None
        self.tally = Tally()
        self.finished = False
        self.error: str | None = None

    def fail(self, error: BaseException) -> None:
        expected = isinstance(error, MotionmaskError)
        self.error = str(error) if expected else f"{self.name}: {type(error).__name__}: {error}"

    def phases(self, crew: Crew) -> Iterator[tuple[str, Callable[[], object]]]:
        """What is left to do. Each phase is planned when the one before it has ended."""
        if recipe := self.recipe:
            run = Run(recipe, self.store, crew.executor, crew.capacity, self.tally)
            if run.lacks(["frames"]):
                yield "ingest", run.ingest
            if run.lacks(recipe.analysis):
                yield "analyse", partial(run.complete, recipe.analysis)
            if run.lacks(recipe.stage_names):
                yield "solve", partial(run.complete, recipe.stage_names)
            if self.delivery and not self.delivery.is_current(recipe.ids):
                yield "export", partial(run.use, self.delivery.export, recipe.ids, self.store)
        if self.inspection:
            yield "score", partial(self._inspect, crew, self.inspection)

    def next_phase(self) -> str | None:
        return None if self.error else next((name for name, _ in self.phases(THIS_PROCESS)), None)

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

    def _inspect(self, crew: Crew, inspection: Callable[[], Any]) -> None:
        self.findings = crew.executor.submit(inspection).result()


def place_order(source: Source, request: Request, store: Store) -> Order:
    """Work out a video's keys, and make every check that needs no decoding."""
    order = Order(source.name, store)
    try:
        recipe = recipe_for(source, request, store)
        if request.given or store.result(recipe.ids["frames"]).length() is None:
            recipe.check_given(recipe.footage.size(), len(source.images) or None)
        order.recipe = recipe
        if request.out:
            order.delivery = Delivery(source, request.exports, request.out.absolute())
            if not order.delivery.is_current(recipe.ids):
                order.delivery.check()
    except InputError as error:
        order.fail(error)
    return order


def recipe_for(source: Source, request: Request, store: Store) -> Recipe:
    footage = FileFootage.identify(source, store, request.span)
    replacements = {}
    if request.flow_folder:
        replacements["flow"] = imported_flow(request.flow_folder.absolute(), footage, store)
    return make_recipe(
        footage,
        request.settings,
        given=request.given,
        replacements=replacements,
        until=request.until,
    )
