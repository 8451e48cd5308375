"""Find what moves in a video, with no clicks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError, MotionmaskError, UsageError
from .numba_cache import provide_numba_cache

if TYPE_CHECKING:
    from .api import graph, open, segment, segment_frames
    from .batches import dataset, summary_table
    from .store.schema import Array
    from .tables import (
        bin_table,
        bout_table,
        crossing_table,
        event_table,
        object_table,
        track_table,
        visit_table,
        zone_table,
    )
    from .tasks.stage import Stage, StageSettings
    from .tasks.stage_inputs import StageInputs
    from .tasks.stages import STAGES
    from .tasks.units import Blocks, WholeVideo, Windows

__all__ = [
    "STAGES",
    "Array",
    "Blocks",
    "InputError",
    "MotionmaskError",
    "Stage",
    "StageInputs",
    "StageSettings",
    "UsageError",
    "WholeVideo",
    "Windows",
    "bin_table",
    "bout_table",
    "crossing_table",
    "dataset",
    "event_table",
    "graph",
    "object_table",
    "open",
    "segment",
    "segment_frames",
    "summary_table",
    "track_table",
    "visit_table",
    "zone_table",
]

provide_numba_cache()


def __getattr__(name: str) -> Any:
    """Import on first use: `--help` needs none of this, and workers only what a stage does."""
    if name in __all__:
        for module in ("tasks.units", "tasks.stage", "tasks.stages", "api", "tables", "batches"):
            if name in (names := vars(import_module(f"{__name__}.{module}"))):
                return names[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
