"""One video's run: what is wanted of it, the phases that lead there, and what has come of it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ...configs.options import ExportOptions, plain_name
from ...errors import InputError, MotionmaskError, UsageError
from ...exports import Delivery
from ...exports.summary import Summary
from ...measures.classes import no_such_class, unknown_class
from ...measures.places import check_places
from ...media.search import printable
from ...media.sources import Source, frame_size, probe
from ...store.keys import stage_of
from ...store.store import Store
from ...urls import Location, storage_errors
from ..named_files import identify_file
from ..pipeline.keys import make_pipeline
from ..pipeline.settings import Settings
from ..pipeline.steps import Pipeline
from ..scheduling.loop import Loop
from ..scheduling.plan import Planner
from ..scheduling.progress import Progress
from ..scheduling.still_marks import settled
from ..scheduling.tally import Tally
from ..scheduling.workers import Workers
from .exports import Exports
from .request import Request
from .saved import Saved

if TYPE_CHECKING:
    from ...scoring.summary import Scores

Phase = Literal["ingest", "analyse", "solve", "export", "drop", "score"]
COMPUTING: tuple[Phase, ...] = ("ingest", "analyse", "solve")


class VideoRun:
    """Not a dataclass, since Prefect would search through all of that for futures."""

    def __init__(self, source: Source, request: Request, store: Store) -> None:
        self.name, self.source, self.request, self.store = source.name, source, request, store
        self.pipeline: Pipeline | None = None
        self.exports: Exports | None = None
        self._exported_stages: Sequence[str] = ()
        self.saved: Saved | None = None
        self.delivery = Delivery()
        self.scorer: Callable[[Store, Mapping[str, str]], Scores] | None = None
        """It takes the pipeline's `ids`, of which a run that only scores files has none."""
        self.scores: Scores | None = None
        self.summary: Summary | None = None
        """Once it has ended."""
        self.tally = Tally(source.length or 0)
        self.drops = request.drop_intermediates
        """Whether it keeps only its products."""
        self.batch = 1
        """The number of videos that share the workers with it, itself included."""
        self.finished = False
        self.left_out: Mapping[str, str] = {}
        """The files that the search for the request's videos left out, and why."""
        self.error: Exception | None = None
        """An InputError that names the video, or else a bug, as it was raised."""

    def prepare(
        self,
        settings: Settings,
        given: Mapping[int, np.ndarray],
        out: Location | None,
        outputs: Sequence[str] | None = None,
    ) -> None:
        """Work out the keys, and make every check that needs no decoding."""
        request = self.request
        try:
            pipeline = make_pipeline(
                self.source,
                settings,
                self.store,
                span=request.span,
                given=given,
                corrections=request.read_corrections(),
                flow_folder=request.flow_folder,
                outputs=outputs,
            )
            pipeline = settled(pipeline, self.store)
            options, classes = request.export_options(), pipeline.class_names
            if problem := unknown_class(options, classes, settings.preset):
                raise UsageError(problem)
            _check_always(pipeline)
            self.source = source = pipeline.source
            _check_places(options, source)
            _check_empty_scene(settings, source)
            if isinstance(source.path, Path) and self._is_new(pipeline):
                probe(source)
            if pipeline.corrections:
                pipeline.check_given(frame_size(source))
            self.pipeline = pipeline
            if out:
                out = out.absolute() if isinstance(out, Path) else out
                self.exports = Exports.of(pipeline, self.store, options, out, request.replace)
                if outputs and self.exports.needs_objects():
                    self.prepare(settings, given, out)  # An earlier export in the folder does.
                elif not self.exports.is_current():
                    self.exports.check_earlier(pipeline)
                    self._exported_stages = self.exports.stages_read()
                    self.exports = self.exports.checked(request.files_read(settings))
        except InputError as error:
            self.fail(error)

    def settle(self) -> bool:
        """Take in the idle frames, if a correction is found to need them. Returns whether so."""
        before = self.pipeline
        if self.error or not before or (pipeline := settled(before, self.store)) is before:
            return False
        self.pipeline = pipeline
        self.exports = self.exports and replace(self.exports, ids=pipeline.ids)
        return True

    def is_computing(self) -> bool:
        if self.error or not self.pipeline:
            return False
        return bool(self._computing_phases(self.tally.look(self.pipeline, self.store)))

    def remaining_phases(self) -> list[Phase]:
        if self.error:
            return []
        phases: list[Phase] = []
        if pipeline := self.pipeline:
            progress = self.tally.look(pipeline, self.store)
            self.drops |= any(progress.temporary.values())  # It goes on as a killed run began.
            phases += self._computing_phases(progress)
            if self.exports and not self.exports.is_current():
                phases.append("export")
            has_intermediates = any(progress.stored[name] for name in pipeline.intermediates)
            # A report drops them itself, once it has read them.
            if (
                self.drops
                and (phases or has_intermediates)
                and not self.request.restore_intermediates
            ):
                phases.append("drop")
        return [*phases, "score"] if self.scorer else phases

    @storage_errors()
    def run_phase(self, phase: Phase, workers: Workers) -> Counter[str]:
        """Returns the frames computed, by stage. After a failure it goes on where it stopped."""
        before = self.tally.computed.copy()
        if phase == "score":
            self.scores = self._score(workers)
        else:
            try:
                self._advance(phase, self._loop(workers))
            except InputError:
                self.source.check_unchanged()  # A file that is being replaced looks damaged.
                raise
        return self.tally.computed - before

    def fail(self, error: Exception) -> None:
        if isinstance(error, MotionmaskError) and not isinstance(error, InputError):
            error = InputError(f"{self.name}: {error}")
        self.error, self.finished = error, True

    @property
    def error_message(self) -> str | None:
        if self.error is None or isinstance(self.error, InputError):
            return self.error and printable(str(self.error))
        return printable(f"{self.name}: {type(self.error).__name__}: {self.error}")

    def delivery_notes(self) -> Iterator[str]:
        """What the run has done with the output folder's corrections and earlier exports."""
        if self.saved:
            yield str(self.saved)
        if again := self.delivery.written_again:
            yield f"wrote {', '.join(again)} again."
        for path, why in self.delivery.left.items():
            yield f"{path} shows an earlier result, since {why}. Ask for it again with --export."
        for path, why in self.delivery.removed.items():
            yield f"{path} was removed, since {why}."
        yield from self.delivery.remarks

    def as_json(self) -> dict[str, Any]:
        tally, error = self.tally, self.error_message
        stages = {
            name: {
                "computed": tally.computed[name],
                "cached": max(0, stored - tally.skipped[name] - tally.computed[name]),
                "seconds": round(tally.seconds[name], 3),
            }
            for name, stored in tally.stored.items()
        }
        outcome = {"status": "failed", "error": error} if error else {"status": "done"}
        summary = self.summary._asdict() if self.summary and not error else {}
        summary.pop("error", None)
        head = {"name": self.name, "frames": tally.length, **outcome, **summary}
        return head | {"stages": stages} | asdict(self.delivery)

    def _score(self, workers: Workers) -> "Scores":
        assert self.scorer
        pipeline, out = self.pipeline, self.exports and self.exports.out
        job = partial(self.scorer, self.store, pipeline.ids if pipeline else {})
        submit = partial(workers.submit, "score", job, reads=[self.source], writes=out)
        if not pipeline:
            return submit().result()
        return self._loop(workers).read(lambda: submit().result(), pipeline.products)

    def _loop(self, workers: Workers) -> Loop:
        assert self.pipeline
        return Loop(self.pipeline, self.store, workers, self.tally, self.drops, self.batch)

    def _is_new(self, pipeline: Pipeline) -> bool:
        return self.store.result(pipeline.ids["frames"]).length() is None

    def _computing_phases(self, progress: Progress) -> list[Phase]:
        """A run that drops its intermediates analyses and solves a few frames at a time."""
        pipeline, due = progress.pipeline, set(COMPUTING)
        if progress.has_timeline:
            needed = Planner(progress).needed(progress.goals(self._wanted(pipeline))).keys()
            due = set(compress(COMPUTING, [False, needed & pipeline.analysis, needed]))
        if self.drops:
            due.discard("analyse")
        return [phase for phase in COMPUTING if phase in due]

    def _wanted(self, pipeline: Pipeline) -> Collection[str]:
        if self.request.restore_intermediates:
            return pipeline.steps
        return [*pipeline.products, *self._exported_stages]

    def _advance(self, phase: Phase, loop: Loop) -> None:
        pipeline = loop.pipeline
        match phase:
            case "ingest":
                loop.ingest()
            case "analyse":
                loop.analyse(self._wanted(pipeline))
            case "solve":
                loop.complete(self._wanted(pipeline))
            case "export":
                exports = self.exports
                assert exports
                self.source.check_unchanged()  # Or the masks would not be those of the file.
                reads = exports.reads()
                job = partial(exports.write, self.store, reads)
                submit = partial(loop.workers.submit, phase, job, reads=reads, writes=exports.out)
                self.delivery = loop.read(lambda: submit().result(), self._wanted(pipeline))
            case "drop":
                loop.drop_intermediates(of_earlier_runs=self.request.drop_intermediates)


def _check_always(pipeline: Pipeline) -> None:
    if "tracks" in pipeline.steps and "detections" in pipeline.ids:
        detector = pipeline.steps[stage_of(pipeline.ids["detections"])]
        known = list(map(plain_name, detector.class_names.values()))
        for name in pipeline.steps["tracks"].settings.get("always", ()):
            if name not in known:
                raise UsageError(f"--always {name}: {no_such_class(name, known)}")


def _check_places(options: ExportOptions, source: Source) -> None:
    try:
        check_places(options.lines, options.zones, frame_size(source))
    except InputError as error:
        raise InputError(f"{source.path}: {error}") from None


def _check_empty_scene(settings: Settings, source: Source) -> None:
    if not (named := settings.as_dict().get("background", {}).get("empty_scene")):
        return
    from ...media.formats.images import image_size

    path, _ = identify_file(named, "--empty-scene")
    if (own := image_size(Path(path))) != (size := frame_size(source)):
        raise InputError(
            f"{source.path} is {size[0]}×{size[1]}, but its empty scene {path} is "
            f"{own[0]}×{own[1]}. Give a picture from the same camera, at the video's size."
        )
