"""How the flow shows its runs to a caller in the same process, for progress and the outcome."""

from collections.abc import Callable
from contextvars import ContextVar

from ..tasks.runs.video import VideoRun

WATCHER: ContextVar[Callable[[list[VideoRun]], None]] = ContextVar("watcher")
