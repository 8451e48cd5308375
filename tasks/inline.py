"""Running the stages in this process, with no server and no cluster."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..configs.schema import Settings
from ..media.sources import find_sources
from ..store.store import Store
from ..vision import common
from .clip import Reader, StoredClip
from .footage import FileFootage, Footage
from .recipe import Recipe, make_recipe
from .run import Run
from .units import Piece, Timeline

T = TypeVar("T")


class InlineExecutor(Executor):
    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


def run_inline(
    footage: Footage | str | PathLike[str],
    settings: Settings,
    *,
    store: str | PathLike[str] | None = None,
    given: Mapping[int, np.ndarray] | None = None,
    until: str | None = None,
) -> StoredClip:
    """Compute what is missing, by default in memory. The clip returned reads every stage."""
    results = Store.open(store) if store else Store.in_memory()
    if isinstance(footage, str | PathLike):
        [source] = find_sources([Path(footage)])
        footage = FileFootage.identify(source, results, (0, None))
    recipe = make_recipe(footage, settings, given=given, until=until)
    timeline = complete_inline(recipe, results)
    video = range(timeline.length)
    return StoredClip(Reader(results), recipe.ids, Piece(video, video), timeline)


def complete_inline(recipe: Recipe, store: Store) -> Timeline:
    common.opencv.require_contrib_opencv()
    run = Run(recipe, store, InlineExecutor(), InlineExecutor())
    run.complete(recipe.stage_names)
    return run.look().timeline
