"""The pieces of a review's work: a run, its finished result, and one frame's quick answer."""

import logging
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..configs.corrections import Mark
from ..configs.options import ExportOptions
from ..errors import MotionmaskError
from ..media.search import printable
from ..tasks.runs.exports import Exports, StoredSegmentation
from ..tasks.runs.video import VideoRun
from . import runs
from .answer import answer_frame
from .history import Corrections
from .timeline import Timeline


@dataclass
class Task:
    """A run for some corrections, and what has come of it."""

    run: VideoRun
    corrections: Corrections
    is_over: bool = False
    error: str | None = None


class Shown:
    """A finished result."""

    def __init__(self, task: Task, out: Path) -> None:
        """Its ids are those of the output folder, which `--keep` means."""
        pipeline, store = task.run.pipeline, task.run.store
        assert pipeline
        self.task, self.pipeline, self.store = task, pipeline, store
        stored = StoredSegmentation(store, pipeline.ids)
        numbering = Exports.of(pipeline, store, ExportOptions(), out).numbering(stored)
        self.segmentation = numbering.applied_to(stored)
        self.timeline = Timeline(self.segmentation)
        self.notes: list[str] | None = None
        """Set once the timeline is complete."""


def start_answer(shown: Shown, frame: int, marks: list[Mark]) -> Future[np.ndarray | None]:
    """In a thread that Ctrl-C need not wait for. A failure is left to the shot's run to report."""
    answer: Future[np.ndarray | None] = Future()

    def compute() -> None:
        mask = None
        try:
            with suppress(MotionmaskError):
                mask = answer_frame(shown.pipeline, shown.store, frame, marks)
        finally:
            answer.set_result(mask)

    threading.Thread(target=compute, daemon=True).start()
    return answer


def attempt(task: Task, action: Callable[[], None]) -> None:
    try:
        action()
    except runs.Superseded:
        pass
    except Exception as error:
        task.error = explain(error)
    task.is_over = True


def explain(error: Exception) -> str:
    """One line for the page. A bug leaves its traceback in the terminal."""
    if isinstance(error, MotionmaskError | OSError):
        return printable(str(error))
    logging.getLogger("motionmask").warning("".join(traceback.format_exception(error)))
    return printable(f"{type(error).__name__}: {error}")
