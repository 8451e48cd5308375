"""Find what moves in a video, with no clicks and no training."""

from typing import TYPE_CHECKING, Any

from .errors import InputError, MotionmaskError, UsageError

if TYPE_CHECKING:
    from .api import graph, open, segment, segment_frames

__all__ = [
    "InputError",
    "MotionmaskError",
    "UsageError",
    "graph",
    "open",
    "segment",
    "segment_frames",
]


def __getattr__(name: str) -> Any:
    """Import the API on first use: workers and `--help` have no need of it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
