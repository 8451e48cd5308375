"""Estimating the disk space that a run needs."""

import shutil
from collections.abc import Iterable
from math import prod
from pathlib import Path

from ..errors import InputError
from ..media.sources import stated_length
from ..store.store import Store
from .footage import FileFootage
from .recipe import Recipe
from .run import Tally
from .stages.footage import working_size

BYTES_PER_PIXEL = {"frames": 2.7, "flow": 0.8, "neighbours": 0.7, "edges": 0.4, "embeddings": 1.5}
OTHER_STAGES = 0.15
"""Of a working frame, in real footage, after compression."""

LEAN_FRAMES = 2000
"""About as many frames' intermediates exist at a time, when they are dropped."""


def free_space(store: Store) -> int | None:
    """Bytes, or None for a bucket."""
    return shutil.disk_usage(store.location).free if isinstance(store.location, Path) else None


def space_needed(plans: Iterable[tuple[Recipe, Tally]], *, lean: bool) -> int:
    """Bytes that these videos will add to the store. Those in S3 cannot be sized beforehand."""
    sizes: dict[str, float] = {}
    passing = 0.0
    for recipe, tally in plans:
        if not isinstance(footage := recipe.footage, FileFootage):
            continue
        try:
            pixels = prod(working_size(footage.size(), recipe.frames_settings))
            length = len(range(stated_length(footage.source))[slice(*footage.span)])
        except InputError:  # It will be reported when its turn comes.
            continue
        per_frame = {n: pixels * BYTES_PER_PIXEL.get(n, OTHER_STAGES) for n in recipe.stage_names}
        for name in recipe.products if lean else recipe.stage_names:
            sizes[recipe.ids[name]] = per_frame[name] * max(0, length - tally.stored.get(name, 0))
        if lean:
            passing = max(passing, sum(per_frame.values()) * min(length, LEAN_FRAMES))
    return round(sum(sizes.values()) + passing)
