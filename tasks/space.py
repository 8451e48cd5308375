"""Estimating the disk space that a run needs."""

import logging
import shutil
from collections.abc import Iterable, Sequence
from math import prod
from pathlib import Path

from rich.filesize import decimal

from ..errors import InputError
from ..media.sources import stated_length
from ..store.store import Store
from .pipeline import Pipeline
from .run import Tally
from .stages.frames import Frames, working_size

BYTES_PER_PIXEL = {"frames": 2.7, "flow": 0.8, "neighbours": 0.7, "edges": 0.4, "embeddings": 1.5}
OTHER_STAGES = 0.15
"""Of a working frame, in real footage, after compression."""

STRETCH_FRAMES = 2000
"""About as many frames' intermediates exist at a time, when they are dropped."""


def warn_of_space(plans: Sequence[tuple[Pipeline, Tally]], store: Store, *, dropping: bool) -> None:
    if not isinstance(store.location, Path):
        return
    needed, free = space_needed(plans, dropping=dropping), shutil.disk_usage(store.location).free
    if needed > free:
        way_out = "" if dropping else " add --drop-intermediates,"
        logging.getLogger("motionmask").warning(
            f"This run will not fit: it needs about {decimal(needed)}, and {store.location} "
            f"has {decimal(free)} free. Run `motionmask cache prune`,{way_out} or choose another "
            "--store. Whatever is finished when the disk fills up is kept."
        )


def space_needed(plans: Iterable[tuple[Pipeline, Tally]], *, dropping: bool) -> int:
    """Bytes that these videos will add to the store. Those in S3 cannot be sized beforehand."""
    sizes: dict[str, float] = {}
    temporary = 0.0
    for pipeline, tally in plans:
        if not isinstance((source := pipeline.source).path, Path):
            continue
        try:
            frames = Frames(**pipeline.steps["frames"].settings)
            pixels = prod(working_size(source.box.size, frames))
            length = len(range(stated_length(source))[slice(*pipeline.span, frames.step)])
        except InputError:  # It will be reported when its turn comes.
            continue
        per_frame = {n: pixels * BYTES_PER_PIXEL.get(n, OTHER_STAGES) for n in pipeline.steps}
        for name in pipeline.products if dropping else pipeline.steps:
            missing = max(0, length - tally.stored.get(name, 0))
            sizes[pipeline.steps[name].id] = per_frame[name] * missing
        if dropping:
            temporary = max(temporary, sum(per_frame.values()) * min(length, STRETCH_FRAMES))
    return round(sum(sizes.values()) + temporary)
