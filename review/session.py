"""One video under review: the result on show, and the work that brings it up to date."""

import shlex
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..configs.corrections import Correction, Mark, as_entry, label
from ..configs.options import Amounts, ExportOptions, flag_of, options_of
from ..errors import MotionmaskError, UsageError
from ..exports import list_exports
from ..exports.asked import kinds_with
from ..exports.kinds import KINDS
from ..measures.classes import unknown_class
from ..measures.places import check_places
from ..media.search import printable
from ..report.legends import OBJECTS
from ..store.result import CorruptChunk
from ..tasks.runs.exports import Exports
from ..tasks.runs.notes import notes_on
from ..tasks.runs.request import Request
from . import runs
from .history import Corrections, ExportChoice, History
from .pictures import Pictures, View
from .work import Shown, Task, attempt, explain, start_answer

_TYPED = ("lines", "zones", "scale", "start", "include")
"""The options that are parsed only for an export."""

ANSWER_PATIENCE = 1.5
"""Seconds for which a picture waits for its answer. An idle frame must be analysed first."""


class Session:
    """Any thread may call it. `work` computes, and needs a thread of its own."""

    def __init__(
        self,
        request: Request,
        out: Path,
        typed: Mapping[str, object],
        history: History,
        first: Task,
    ) -> None:
        """`request` has neither corrections nor exports. `typed` are the options that made it."""
        self._request, self._out, self._typed, self._history = request, out, typed, history
        self._shown = Shown(first, out)
        self._pictures = Pictures(first.run.source, self._shown.segmentation)
        self._changed = threading.Condition()
        self._wanted, self._revision, self._is_closed = first, 0, False
        self._export: Task | None = None
        self._answers: dict[int, Future[np.ndarray | None]] = {}
        self._undoes = self._undoes_only(first)
        self._notices: list[str] = []
        if first.corrections != history.corrections:
            self._want(self._plan(history.corrections))

    def add(self, correction: Correction) -> None:
        self._check(correction)
        self._edit(lambda corrections: (*corrections, correction))

    def remove(self, correction: Correction) -> None:
        """The last one like it, since only that can be told from the others on the page."""

        def without(corrections: Corrections) -> Corrections:
            if correction not in corrections:
                raise UsageError("That correction is gone already.")
            at = len(corrections) - 1 - corrections[::-1].index(correction)
            return corrections[:at] + corrections[at + 1 :]

        self._edit(without)

    def move(self, by: int) -> None:
        """Undo by -1, or redo by 1."""
        with self._changed:
            self._history.reread()
            if (corrections := self._history.neighbour(by)) is None:
                raise UsageError(f"There is nothing to {'undo' if by < 0 else 'redo'}.")
            task = self._plan(corrections)
            self._history.move(by)
            self._want(task)

    def choose(self, choice: ExportChoice) -> None:
        options, pipeline = self._export_request(choice).export_options(), self._shown.pipeline
        check_places(options.lines, options.zones, self._shown.segmentation.size)
        if problem := unknown_class(options, pipeline.class_names, pipeline.settings.preset):
            raise UsageError(problem)
        with self._changed:
            self._history.choose(choice)
            self._notices = []
            if self._export and self._export.is_over:
                self._export = None

    def export(self) -> None:
        """It waits for the corrections that have been made by now."""
        with self._changed:
            if self.is_exporting():
                raise UsageError("The exports are being written already.")
            self._history.reread()  # Or the command would not give the same files.
            if self._history.corrections != self._wanted.corrections:
                self._want(self._plan(self._history.corrections))
            request = self._export_request(self._history.choice)
            if self._undoes_only(self._wanted):
                request = replace(request, replace=True)
            self._export = self._plan(self._wanted.corrections, request)
            self._changed.notify()

    def is_exporting(self) -> bool:
        return bool(self._export and not self._export.is_over)

    def command(self) -> str:
        """The one that writes the chosen exports, from the folder in which the review began."""
        choice = self._history.choice.model_dump(exclude_defaults=True)
        lists = {"exports": choice.pop("exports", ()), "keep": choice.pop("keep", ())}
        options = {"out": self._out, **self._typed, "corrections": self._history.file}
        options |= {name: ",".join(map(str, each)) for name, each in lists.items() if each}
        words = ["--replace"] * (bool(options.pop("replace", False)) or self._undoes)
        words += [
            word
            for name, given in (options | choice).items()
            for value in (given if isinstance(given, list) else [given])
            for word in (flag_of(name), str(value))
        ]
        inputs = (f"./{each}" if each.startswith("-") else each for each in self._request.inputs)
        return printable(shlex.join(["motionmask", "segment", *inputs, *words]))

    def describe(self) -> dict[str, Any]:
        """What no correction changes."""
        segmentation, pipeline = self._shown.segmentation, self._shown.pipeline
        amounts = options_of(Amounts)
        return {
            "name": printable(pipeline.source.name),
            "preset": pipeline.settings.preset,
            "size": segmentation.size,
            "first": segmentation.frames.start,
            "step": segmentation.frames.step,
            "times": segmentation.times().round(4).tolist(),
            "cuts": (np.flatnonzero(np.diff(segmentation.shots())) + 1).tolist(),
            "legend": OBJECTS.keys,
            "file": printable(str(self._history.file)),
            "folder": printable(str(Path.cwd())),
            "takesMarks": "subtraction" in pipeline.steps,
            "given": list(pipeline.given_by_frame),
            "kinds": {n: {"formats": k.formats, "summary": k.summary} for n, k in KINDS.items()},
            "options": {name: kinds_with(name) for name in ("background", *_TYPED, *amounts)},
            "amounts": {n: [amounts[n].label, getattr(Amounts, n)] for n in amounts},
        }

    def state(self, known: int | None = None) -> dict[str, Any]:
        """The corrections are left out if the page has them, as of the revision `known`."""
        with self._changed:
            shown, wanted, history = self._shown, self._wanted, self._history
            state = {
                "revision": self._revision,
                "result": shown.segmentation.stamp,
                "work": None if wanted.is_over else {"share": runs.progress(wanted.run)},
                "answers": sum(each.done() for each in self._answers.values()),
                "error": wanted.error,
                "notes": [*self._notices, *(shown.notes or [])],
                "filled": shown.timeline.filled,
                "canUndo": history.neighbour(-1) is not None,
                "canRedo": history.neighbour(1) is not None,
                "classes": shown.pipeline.class_names,
                "choice": history.choice.model_dump(exclude_defaults=True),
                "command": self.command(),
                "export": self._export and self._export_state(self._export),
            }
            if known != self._revision:
                state["corrections"] = list(map(as_entry, wanted.corrections))
            return state

    def timeline(self) -> dict[str, Any]:
        shown = self._shown
        with self._mending():
            return shown.timeline.as_json(self._options())

    def picture(self, frame: int, view: View, *, draft: bool) -> dict[str, Any]:
        self._check_frame(frame)
        shown, answer = self._answer(frame)
        with self._mending():
            return self._pictures.draw(
                shown.segmentation, frame, view, self._options(), draft=draft, answer=answer
            )

    def work(self) -> None:
        """Until `close`: first the corrections, then the exports, then the timeline."""
        while True:
            with self._changed:
                job = self._changed.wait_for(self._next_job)
            if self._is_closed:
                return
            assert job
            job()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def _next_job(self) -> Callable[[], None] | None:
        if self._is_closed or not self._wanted.is_over:
            return self._follow_corrections
        if self.is_exporting():
            return self._write_exports
        return self._fill_timeline if self._shown.notes is None else None

    def _follow_corrections(self) -> None:
        task = self._wanted

        def compute() -> None:
            runs.carry_out(task.run, lambda: self._wanted is task and not self._is_closed)
            shown = Shown(task, self._out)
            with self._changed:
                self._shown, self._answers = shown, {}

        attempt(task, compute)

    def _write_exports(self) -> None:
        task = self._export
        assert task
        attempt(task, lambda: runs.carry_out(task.run, lambda: not self._is_closed))
        with self._changed:
            self._undoes = self._undoes_only(self._wanted)

    def _fill_timeline(self) -> None:
        shown = self._shown
        try:
            for _ in shown.timeline.fill():
                if self._next_job() != self._fill_timeline:
                    return
            shown.notes = list(notes_on(shown.pipeline, shown.store, ExportOptions()))
        except Exception as error:
            shown.notes = [f"the timeline is incomplete. {explain(error)}"]
            if isinstance(error, CorruptChunk):
                self._mend(error)

    @contextmanager
    def _mending(self) -> Iterator[None]:
        try:
            yield
        except CorruptChunk as damage:
            self._mend(damage)
            raise UsageError(
                "This frame's stored result is damaged. It is being computed again."
            ) from None

    def _mend(self, damage: CorruptChunk) -> None:
        with self._changed, suppress(MotionmaskError):
            if self._wanted.is_over and not self._wanted.error:
                self._shown.store.result(damage.result_id).unmark(damage)
                self._want(self._plan(self._wanted.corrections))

    def _answer(self, frame: int) -> tuple[Shown, np.ndarray | None]:
        """The result on show, and the frame's mask under the marks which that still lacks."""
        with self._changed:
            shown, wanted = self._shown, self._wanted
            if wanted.is_over:
                return shown, None
            had = set(shown.task.corrections)
            new = [c for c in wanted.corrections if isinstance(c, Mark) and c not in had]
            if not any(mark.frame == frame for mark in new):
                return shown, None
            if frame not in self._answers:
                self._answers[frame] = start_answer(shown, frame, new)
            answer = self._answers[frame]
        with suppress(TimeoutError):
            return shown, answer.result(ANSWER_PATIENCE)
        return shown, None

    def _edit(self, change: Callable[[Corrections], Corrections]) -> None:
        """What the pipeline refuses is not saved."""
        with self._changed:
            self._history.reread()
            task = self._plan(change(self._history.corrections))
            self._history.push(task.corrections)
            self._want(task)

    def _plan(self, corrections: Corrections, request: Request | None = None) -> Task:
        request = runs.with_corrections(request or self._request, corrections, self._history.file)
        self._shown.pipeline.source.check_unchanged()
        return Task(runs.plan(request), corrections)

    def _want(self, task: Task) -> None:
        with self._changed:
            if _numbering(task.corrections) != _numbering(self._wanted.corrections):
                self._forget_kept_ids()
            self._wanted, self._answers, self._undoes = task, {}, self._undoes_only(task)
            self._revision += 1
            self._changed.notify()

    def _forget_kept_ids(self) -> None:
        """They may come to mean other objects."""
        choice = self._history.choice
        if ids := [str(each) for each in choice.keep if isinstance(each, int)]:
            classes = [each for each in choice.keep if isinstance(each, str)]
            self._history.choose(choice.model_copy(update={"keep": classes}))
            self._notices = [
                f"the ids may have changed, so exports are no longer limited to {', '.join(ids)}. "
                "Choose them again under Export."
            ]

    def _undoes_only(self, task: Task) -> bool:
        """Whether the exports would lose corrections that were undone here, and nothing else."""
        assert task.run.pipeline
        losses = Exports.of(task.run.pipeline, task.run.store, ExportOptions(), self._out).losses()
        had = set(map(label, self._history.has_had())) if losses else set()
        return bool(losses) and all(e.corrections and had.issuperset(e.corrections) for e in losses)

    def _check(self, correction: Correction) -> None:
        if correction.kind == "mask":
            raise UsageError("The page reads no files. Give a mask with --mask.")
        self._check_frame(correction.frame)

    def _check_frame(self, frame: int) -> None:
        if frame not in (frames := self._shown.segmentation.frames):
            raise UsageError(f"Frame {frame} is not among those from {frames[0]} to {frames[-1]}.")

    def _export_request(self, choice: ExportChoice) -> Request:
        return replace(self._request, out=str(self._out), **choice.model_dump(exclude_none=True))

    def _options(self) -> ExportOptions:
        """Those that the cut-out and the events on the page follow."""
        chosen = self._history.choice.model_dump(
            exclude_defaults=True, exclude={"exports", *_TYPED}
        )
        return ExportOptions(**chosen)

    def _export_state(self, task: Task) -> dict[str, Any]:
        exports = task.run.exports
        assert exports
        paths = [self._out / each.path for each in list_exports(exports.source, exports.options)]
        return {
            "isOver": task.is_over,
            "isCurrent": task.corrections == self._wanted.corrections,
            "error": task.error,
            "paths": [printable(str(path)) for path in paths],
            "notes": list(map(printable, task.run.delivery_notes())),
        }


def _numbering(corrections: Corrections) -> list[Correction]:
    """Those that can change an id."""
    return [each for each in corrections if each.kind != "name"]
