"""From the runs of many videos to one data set."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ...configs.options import DataSet, ExportOptions
from ...errors import InputError, UsageError
from ...exports import Origin, Segmentation, check_kept, with_class
from ...exports.dataset.files import ANNOTATIONS, DESCRIPTION, VERSION, Layout, Row
from ...exports.dataset.folder import DataSetFolder
from ...exports.dataset.selection import (
    DOUBTFUL,
    TRAIN,
    VAL,
    Selection,
    choose_sides,
    limit_empty,
    select_frames,
)
from ...exports.destination.manifest import Provenance
from ...exports.documents import Document
from ...store.keys import key_of
from ...urls import Location, locate, storage_errors
from ..scheduling.loop import Loop
from ..threads import one_thread
from .exports import Exports, StoredSegmentation, stamp_of
from .notes import first_few
from .video import VideoRun

_MOST_THREADS = 8
_MOST_NAMED = 10


@dataclass
class Outcome:
    """What a data set has, and what was left out of it."""

    classes: Sequence[str] = ()
    videos: Counter[str] = field(default_factory=Counter)
    frames: Counter[str] = field(default_factory=Counter)
    """These two are by split."""
    left_out: Counter[str] = field(default_factory=Counter)
    doubtful: int = 0
    without_frames: list[str] = field(default_factory=list)
    """The videos that gave none."""


class DataSetRun:
    """Made from the planned runs, it refuses before any work what would lose something."""

    @storage_errors()
    def __init__(self, planned: Sequence[VideoRun], out: Location, options: DataSet) -> None:
        self._folder, self._options = DataSetFolder(out), options
        self._request = planned[0].request
        self._chosen = self._request.export_options()
        if (
            (reviewed := locate(self._request.saved_in or out)) != out
            and isinstance(reviewed, Path)
            and not reviewed.is_dir()
        ):
            raise UsageError(f"--reviewed {reviewed}: no such folder.")
        for name in Layout(options.format, ()).shared_files:
            Document(out, name).check()
        self._check_losses(planned)

    @storage_errors()
    @one_thread()
    def write(self, runs: Sequence[VideoRun]) -> Outcome:
        """Of the runs that have their results. A video that cannot be read fails alone."""
        folder, options = self._folder, self._options
        with folder.staging() as staging:
            selections = self._select(runs)
            self._check_losses(runs)
            limit_empty(list(selections.values()), options.max_empty)
            classes = set().union(*(each.classes for each in selections.values()))
            layout, sides = Layout.of(options.format, classes), self._sides(selections)
            wanted = {run.name: run for run in selections}
            gone = [name for name in self._recorded() if name not in wanted]
            identities = {
                run: self._identity(run, each, sides, layout) for run, each in selections.items()
            }
            outdated = [r for r in selections if not folder.is_current(r.name, identities[r])]
            for name in [*gone, *(run.name for run in outdated)]:
                folder.check_files(name)

            def write_video(run: VideoRun) -> None:
                frames, side = selections[run].frames, sides[_video_key(run)]
                self._write_video(run, frames, side, layout, identities[run], staging)

            threads = self._request.workers or min(os.cpu_count() or 1, _MOST_THREADS)
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(write_video, outdated))
            for name in gone:
                folder.remove(name)
            self._write_shared(layout, sorted(wanted))
        return _outcome(selections, sides, layout)

    def rows(self) -> Iterator[Row]:
        return self._folder.rows(sorted(self._recorded()))

    def _recorded(self) -> dict[str, Provenance]:
        return {(made.options or {})["name"]: made for made in self._folder.recorded()}

    def _check_losses(self, runs: Sequence[VideoRun]) -> None:
        by_name = {run.name: run for run in runs}
        for name, made in () if self._request.replace else self._recorded().items():
            if (run := by_name.get(name)) and run.error:
                raise InputError(
                    f"{run.error_message} It is in the data set {self._folder.out}, which is left "
                    "as it was. Add --replace to go on without it."
                )
            self._folder.check_loss(made, run and self._origin(run))

    def _origin(self, run: VideoRun) -> Origin:
        assert run.pipeline
        return Exports.of(run.pipeline, run.store, ExportOptions(), self._folder.out).origin

    def _result(self, run: VideoRun) -> Segmentation:
        """With the ids that the reviewed folder shows."""
        assert run.pipeline
        result: Segmentation = StoredSegmentation(run.store, run.pipeline.ids)
        if reviewed := self._request.saved_in:
            exports = Exports.of(run.pipeline, run.store, ExportOptions(), locate(reviewed))
            result = exports.numbering(result).applied_to(result)
        return with_class(result, self._chosen.class_name)

    def _select(self, runs: Sequence[VideoRun]) -> dict[VideoRun, Selection]:
        def select(run: VideoRun) -> Selection:
            check_kept(result := self._result(run), self._chosen.keep, run.name)
            return select_frames(result, self._chosen.keep, self._options)

        selections, seen = {}, set()
        for run in sorted(runs, key=lambda run: run.name):
            if run.error or not (pipeline := run.pipeline):
                continue
            try:
                found = Loop(pipeline, run.store).read(partial(select, run), pipeline.products)
            except InputError as error:
                run.fail(error)
                continue
            if pipeline.footage[-1] in seen and not self._options.duplicates:  # A copy of a file.
                found = Selection(left_out=found.left_out + Counter(duplicates=len(found.frames)))
            selections[run] = found
            seen.add(pipeline.footage[-1])
        return selections

    def _sides(self, selections: dict[VideoRun, Selection]) -> dict[str, str]:
        """By the video's key. One without objects cannot make a side of its own."""
        options, recorded = self._options, self._recorded().values()
        # A joined recording keeps its side as it grows.
        keys = {key: _video_key(r) for r in selections if r.pipeline for key in r.pipeline.footage}
        earlier = {
            keys.get(made.video, made.video): own["side"]
            for made in recorded
            if (own := made.options) and own["split"] == [options.seed, options.val]
        }
        labelled = [_video_key(run) for run, each in selections.items() if each.labelled]
        sides = earlier | choose_sides(labelled, earlier, options)
        return choose_sides(list(map(_video_key, selections)), sides, options)

    def _identity(
        self, run: VideoRun, selection: Selection, sides: dict[str, str], layout: Layout
    ) -> str:
        assert run.pipeline
        chosen, split = self._chosen, (self._options.seed, self._options.val)
        return key_of(
            *(VERSION, stamp_of(run.pipeline.ids), selection.frames, split, sides[_video_key(run)]),
            *(layout.format, layout.classes, chosen.keep, chosen.class_name),
        )

    def _write_video(
        self,
        run: VideoRun,
        frames: list[int],
        side: str,
        layout: Layout,
        identity: str,
        staging: Path,
    ) -> None:
        result, origin = self._result(run), self._origin(run)
        own = {"name": run.name, "side": side, "split": [self._options.seed, self._options.val]}
        made = Provenance(
            *(result.frames, result.stamp, origin.video, origin.location, origin.settings),
            *(origin.corrections, own),
        )

        def make(folder: Path) -> Iterator[Row]:
            yield from layout.write_video(
                folder, side, run.source, result, frames, self._chosen.keep
            )
            run.source.check_unchanged()  # Or the labels would not be those of the pictures.

        self._folder.write(run.name, identity, made, staging, make)

    def _write_shared(self, layout: Layout, names: Sequence[str]) -> None:
        out, rows = self._folder.out, partial(self._folder.rows, names)
        for name in layout.shared_files:
            Document(out, name).write(layout.shared_content(name, rows))
        for name in {DESCRIPTION, *ANNOTATIONS.values()}.difference(layout.shared_files):
            Document(out, name).remove()


def _video_key(run: VideoRun) -> str:
    assert run.pipeline
    return run.pipeline.video_key


def _outcome(
    selections: dict[VideoRun, Selection], sides: dict[str, str], layout: Layout
) -> Outcome:
    outcome = Outcome(layout.classes)
    for run, each in selections.items():
        side = sides[_video_key(run)]
        outcome.videos[side] += bool(each.frames)
        outcome.frames[side] += len(each.frames)
        outcome.left_out += each.left_out
        outcome.doubtful += each.doubtful
        outcome.without_frames += [run.name] * (not each.frames)
    return outcome


def describe_outcome(outcome: Outcome, options: DataSet) -> Iterator[str]:
    """What a user should know of it, besides its size."""
    reasons = {
        "doubtful": "below --min-quality",
        "duplicates": "near-duplicates",
        "empty": "empty ones beyond --max-empty",
    }
    if counts := [f"{n} {text}" for key, text in reasons.items() if (n := outcome.left_out[key])]:
        yield f"Frames left out: {', '.join(counts)}."
    if names := outcome.without_frames:
        yield f"No frames came from {first_few(names, _MOST_NAMED)}."
    if outcome.doubtful:
        yield (
            f"{outcome.doubtful} of its labelled frames have a quality below {DOUBTFUL}. Correct "
            f"them with `motionmask review`, or leave them out with --min-quality {DOUBTFUL}."
        )
    if options.val and outcome.frames[TRAIN] and not outcome.frames[VAL]:
        yield "It has no frames to validate on, since whole videos are split. Give more videos."
