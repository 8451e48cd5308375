"""The page that `report` writes: one video's stored stages as a page."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path
from statistics import mean

import numpy as np

from ..configs.options import ExportOptions
from ..errors import InputError, UsageError
from ..exports import full_mask
from ..exports.documents import Document
from ..exports.places_overlay import PlacesOverlay
from ..exports.segmentation import events_of
from ..measures.classes import ObjectClasses
from ..measures.crossings import find_crossings
from ..measures.places import check_places
from ..media.formats.colour import convert
from ..media.sources import Source
from ..scoring.metrics import contour_accuracy, region_similarity
from ..scoring.true_masks import Truth, truth_around, truth_in
from ..store.result import Result
from ..store.store import Store
from ..tasks.pipeline.steps import Pipeline
from ..tasks.runs.exports import StoredSegmentation
from ..tasks.threads import one_thread
from ..urls import Location
from ..vision import camera
from . import parts
from .choices import choices_table
from .events import ListedEvent, clock
from .page import Page, Viewer
from .panels import IDS, Panel, background_panel, frame_panel, stage_panels, truth_panel
from .paths import overviews, rough_paths
from .plots import MOST_POINTS, Plot
from .slides import Limits, Slides, draw_slides, spread, with_brief_slides
from .tables import Table, explanation, number

LIMITS = Limits(frames=120, side=512, size=6_000_000)
EVENT_LIMITS = Limits(frames=500, side=512, size=6_000_000)
"""For the events that those leave out, which show only the frame and its objects."""
MOST_EVENTS = 5000
MOST_MARKED_FRAMES = 12
"""Frames that are shown ahead of the rest: the given ones, the few labelled ones, and events."""
IDLE_PICTURE = np.full((1, 1, 3), 128, np.uint8)
"""Stands in for an idle frame, which is not stored, where ground truth calls for showing one."""
MASKS_PER_READ = 16
SCALE_SAMPLE = 16
"""Frames that set the panels' scales."""


def check_reports(names: Sequence[str], out: Path, truth: Path | None = None) -> None:
    """Refuse, before any work, to replace a file that is not ours, or to misread `truth`."""
    for name in names:
        _document(name, out).check()
        # Only one input can have its masks directly in the folder.
        if truth and not (folder := truth / name if len(names) > 1 else truth).is_dir():
            raise UsageError(f"{folder}: no such folder of true masks.")


@one_thread()
def write_report(
    pipeline: Pipeline,
    store: Store,
    out: Path,
    truth: Path | None = None,
    events: ExportOptions | None = None,
) -> Location:
    """Write the page of a finished video. `truth` is a folder of masks named like the frames.

    `events` has the settings of events where they are not the defaults, and any lines and zones.
    """

    def describe() -> Page:
        video = _Video(pipeline.source, pipeline, store, StoredSegmentation(store, pipeline.ids))
        return video.page(*video.judge(truth), events or ExportOptions())

    page = parts.with_repairs(pipeline, store, describe)
    return _document(pipeline.source.name, out).write(page.as_html())


def _document(name: str, out: Path) -> Document:
    return Document(out, f"report/{name}.html")


def _object_classes(result: StoredSegmentation) -> ObjectClasses:
    return result.classes.objects if result.classes else {}


def _camera_shares(kinds: np.ndarray) -> str:
    """As in "fixed 75%, turning 25%"."""
    return ", ".join(
        f"{camera.kind.Camera(kind).name.lower()} {count / len(kinds):.0%}"
        for kind, count in Counter(kinds.tolist()).most_common()
    )


@dataclass(frozen=True)
class _Video:
    """Frames are counted as in the source."""

    source: Source
    pipeline: Pipeline
    store: Store
    result: StoredSegmentation

    @property
    def given(self) -> list[int]:
        return [self.result.frames[offset] for offset in self.pipeline.given]

    @cached_property
    def idle(self) -> frozenset[int]:
        return parts.idle_frames(self.pipeline, self.store)

    def judge(self, folder: Path | None) -> tuple[Truth | None, parts.Scores]:
        """The ground truth, and the scores against it. Truth that nobody asked for cannot fail."""
        if folder:
            stop, frames = self.pipeline.span[1], self.result.frames
            length = None if stop == frames.stop or frames.step > 1 else frames.stop
            truth = truth_in(folder, self.source, self.result.size, length)
            return truth, self._scores(truth)
        try:
            found = truth_around(self.source)
            return found, self._scores(found) if found else {}
        except InputError as error:
            logging.getLogger("motionmask").warning(f"{self.source.name}: no scores. {error}")
            return None, {}

    def page(self, truth: Truth | None, scores: parts.Scores, options: ExportOptions) -> Page:
        check_places(options.lines, options.zones, self.result.size)
        settings = self.pipeline.settings
        frames, (width, height) = self.result.frames, self.result.size
        areas, cuts = dict(zip(frames, self._areas(), strict=True)), self._cuts()
        plots = [
            Plot("Mask area by frame", frames, {"share of the frame": areas}, unit="%", cuts=cuts)
        ]
        figures = {
            "frames": str(len(frames)),
            "shots": str(len(cuts) + 1),
            "mean area": f"{mean(areas.values()):.1f}%",
        }
        if consensus := self._built_in("consensus"):
            figures["camera"] = _camera_shares(consensus.read("camera", range(len(frames))))
        if self.idle:
            figures["idle"] = f"{len(self.idle) / len(frames):.0%}"
        notes = [
            f"The slider shows up to {LIMITS.frames} frames with every stage, and one frame of "
            f"each event. The plots cover all frames. With more than {MOST_POINTS}, they show the "
            "lowest and highest value of each short stretch."
        ]
        events, pictures = [], []
        places = PlacesOverlay(options.lines, options.zones, self.result.size, self.result.box)
        if "objects" in self.pipeline.ids:
            paths = rough_paths(self.result)
            places.count(find_crossings(paths, options.lines))
            pictures = overviews(paths, self._scene(), places)
            found = events_of(self.result, options)
            classes = _object_classes(self.result)
            events = [ListedEvent.of(each, frames, areas, classes) for each in found[:MOST_EVENTS]]
            figures["events"] = str(len(found))
            if len(found) > MOST_EVENTS:
                notes.append(f"The first {MOST_EVENTS} events are listed. --export events has all.")
        if scores:
            notes.append(explanation(["J", "F"]))
        if truth:
            place = "/".join(truth.folder.parts[-3:])
            notes.append(f"Ground truth from {place}. Frames scored: {len(scores)}.")
        if "mask_quality" in self.pipeline.ids:
            quality = {frame: self.result.rating(frame).quality for frame in frames}
            series = {"expected overlap with the truth": quality}
            plots.append(Plot("Quality by frame", frames, series, top=1, cuts=cuts))
        if scores:
            plots.append(parts.score_plot(scores, frames, cuts=cuts))
            means = map(mean, zip(*scores.values(), strict=True))
            figures |= dict(zip("JF", map(number, means), strict=True))
        plots += self._own_plots(cuts)
        slides = self._slides(truth, scores, [each.frame for each in events], places)
        return Page(
            self.source.name,
            f"{width}×{height} · frames {frames[0]} to {frames[-1]} · preset {settings.preset}",
            figures,
            [Viewer("Stages", "", slides, plots, events)],
            choices=self._choices(),
            costs=parts.stage_costs([self.pipeline], self.store),
            settings=settings,
            notes=notes,
            overviews=pictures,
        )

    def _slides(
        self, truth: Truth | None, scores: parts.Scores, events: list[int], places: PlacesOverlay
    ) -> Slides:
        frames, times = self.result.frames, self.result.times()
        read = parts.frame_reader(
            self.store.result(self.pipeline.ids["frames"]), "image", self.pipeline
        )
        box = self.result.box
        unstored = parts.unstored_frames(self.pipeline, self.store, "frames")
        stored = [frame for frame in frames if frame not in unstored]

        def picture(frame: int) -> np.ndarray:
            if frame in unstored:
                return IDLE_PICTURE
            return places.drawn(convert(read(frame), self.source.survey.space), frame, None)

        panels = [
            frame_panel(picture),
            *stage_panels(
                parts.stored_arrays(self.pipeline, self.store),
                spread(stored, SCALE_SAMPLE),
                self._unedited_classes(),
            ),
        ]
        order = list(self.pipeline.steps)
        panels += self._background_panels()
        panels[1:] = sorted(panels[1:], key=lambda each: order.index(each.title.partition(".")[0]))
        worst = parts.worst_frames(scores)
        labelled = sorted(t for t in truth.labelled if t in frames) if truth else []

        def compare(frame: int) -> tuple[np.ndarray, np.ndarray, str] | None:
            if not (truth and frame in truth.labelled):
                return None
            mask, true_mask = self._masks(truth, frame)
            return mask[box.slices], true_mask[box.slices], parts.score_note(scores, frame)

        def label(frame: int) -> str:
            files = self.source.images
            detail = files[frame].name if files else clock(times[frames.index(frame)])
            kind = "given · " if frame in self.given else "idle · " * (frame in unstored)
            return f"frame {frame} · {'worst · ' * (frame in worst)}{kind}{detail}"

        if labelled:
            panels.append(truth_panel(compare))
        sparse = labelled if len(labelled) < len(frames) else []
        wanted = [
            *worst,
            *spread(self.given, MOST_MARKED_FRAMES),
            *spread(sparse, MOST_MARKED_FRAMES),
            *spread(events, MOST_MARKED_FRAMES),
            *spread(stored, LIMITS.frames),
        ]
        slides = draw_slides(panels, wanted, label, box.size, LIMITS)
        others = spread(events, len(events))
        return with_brief_slides(slides, ("frame", IDS), others, label, EVENT_LIMITS)

    def _choices(self) -> Table | None:
        if not (self._built_in("candidates") and self._built_in("choices")):
            return None
        results = {name: self.store.result(key) for name, key in self.pipeline.ids.items()}
        return choices_table(results, self.result.frames, self.result.box)

    def _scene(self) -> np.ndarray:
        """The empty scene where there is one, and else a frame."""
        background = self._built_in("background")
        everywhere = range(len(self.result.frames))
        if background and (known := np.flatnonzero(background.read("known", everywhere))).size:
            holder = known[0] - int(background.read("age", known[:1])[0])
            image = background.read("colour", [holder])[0]
        else:
            frames = self.store.result(self.pipeline.ids["frames"])
            image = frames.read("image", frames.done_frames()[:1])[0]
        return convert(image, self.source.survey.space)

    def _unedited_classes(self) -> ObjectClasses:
        """The panel shows the ids as they are stored."""
        ids = {name: key for name, key in self.pipeline.ids.items() if name != "id_edits"}
        return _object_classes(StoredSegmentation(self.store, ids))

    def _built_in(self, stage: str) -> Result | None:
        """A user's stage of that name may write other arrays."""
        step = self.pipeline.steps.get(stage)
        is_ours = stage not in self.pipeline.settings.user_stages
        return self.store.result(step.id) if step and is_ours else None

    def _background_panels(self) -> list[Panel]:
        frames, background = self.result.frames, self._built_in("background")
        if not background or not (known := background.read("known", range(len(frames)))).any():
            return []

        def read(frame: int) -> np.ndarray | None:
            if not known[index := frames.index(frame)]:
                return None
            holder = index - int(background.read("age", [index])[0])
            return convert(background.read("colour", [holder])[0], self.source.survey.space)

        return [background_panel(read)]

    def _own_plots(self, cuts: Sequence[int]) -> Iterator[Plot]:
        """One for each array of the user's stages that has a single number for each frame."""
        frames, steps = self.result.frames, self.pipeline.steps
        for step in (steps[name] for name in self.pipeline.settings.user_stages):
            for name in (name for name, array in step.writes.items() if not array.dims):
                values = self.store.result(step.id).read(name, range(len(frames))).tolist()
                series = {t: v for t, v in zip(frames, values, strict=True) if np.isfinite(v)}
                yield Plot(f"{step.name}.{name}", frames, {name: series}, cuts=cuts)

    def _scores(self, truth: Truth) -> parts.Scores:
        scores = {}
        for frame in sorted(set(truth.scored).difference(self.given)):
            if frame in self.result.frames:
                masks = self._masks(truth, frame)
                scores[frame] = region_similarity(*masks), contour_accuracy(*masks)
        return scores

    def _masks(self, truth: Truth, frame: int) -> tuple[np.ndarray, np.ndarray]:
        mask = full_mask(self.result, frame, self.result.size)
        return parts.without_void(mask, truth.read(frame))

    def _areas(self) -> Iterator[float]:
        """The percentage of each whole frame that its mask covers."""
        masks = self.store.result(self.pipeline.ids["masks"])
        stored = range(len(self.result.frames))
        analysed = prod(self.result.box.size) / prod(self.result.size)
        for start in stored[::MASKS_PER_READ]:
            for mask in masks.read("mask", stored[start : start + MASKS_PER_READ]):
                yield 100 * analysed * int(np.count_nonzero(mask)) / mask.size

    def _cuts(self) -> list[int]:
        frames = self.result.frames
        shots = self.store.result(self.pipeline.ids["shots"]).read("shot", range(len(frames)))
        return [frames[last + 1] for last in np.flatnonzero(np.diff(shots))]
