"""What `report` does: one video's stored stages as a page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import numpy as np

from ..configs.schema import Settings
from ..errors import InputError, UsageError
from ..flows.orders import Order, Request, Site
from ..media.documents import Document
from ..media.exports import full_mask
from ..media.report.film import Film, Limits, shoot, spread
from ..media.report.page import Page, Viewer
from ..media.report.panels import frame_panel, stage_panels, truth_panel
from ..media.report.plots import MOST_POINTS, Plot
from ..media.sources import Source
from ..scoring.metrics import contour_accuracy, region_similarity
from ..scoring.true_masks import Truth, truth_around, truth_in
from ..store.store import Store
from ..tasks.buckets import BucketFootage
from ..tasks.delivery import StoredSegmentation
from ..tasks.footage import FileFootage
from ..tasks.recipe import Recipe
from ..tasks.threads import one_thread
from . import report_parts as parts
from .console import messages
from .tables import number

LIMITS = Limits(frames=120, side=512, size=6_000_000)
MOST_MARKED_FRAMES = 12
"""Frames that are shown ahead of the rest because the user gave their mask, or few are labelled."""
MASKS_PER_READ = 16


def check(names: Sequence[str], out: Path, truth: Path | None = None) -> None:
    """Refuse, before any work, to replace a file that is not ours, or to misread `truth`."""
    for name in names:
        _document(name, out).check()
        # Only one input can have its masks directly in the folder.
        if truth and not (folder := truth / name if len(names) > 1 else truth).is_dir():
            raise UsageError(f"{folder}: no such folder of true masks.")


@one_thread()
def report(order: Order, request: Request, site: Site, truth: Path | None) -> Path:
    """Write the page of a fulfilled order. `truth` is a folder of masks named like the frames."""
    recipe, store = order.recipe, site.store
    assert recipe
    assert isinstance(request.out, Path)
    assert isinstance(recipe.footage, FileFootage | BucketFootage)
    source = recipe.footage.source

    def describe() -> Page:
        video = _Video(source, recipe, store, StoredSegmentation(store, recipe.ids))
        return video.page(request.settings, *video.judge(truth))

    page = parts.with_repairs(recipe, store, describe)
    return _document(order.name, request.out).write(page.as_html())


def _document(name: str, out: Path) -> Document:
    return Document(out, f"report/{name}.html")


@dataclass(frozen=True)
class _Video:
    """Frames are counted as in the source."""

    source: Source
    recipe: Recipe
    store: Store
    result: StoredSegmentation

    @property
    def given(self) -> list[int]:
        return [self.result.frames[offset] for offset in self.recipe.given]

    def judge(self, folder: Path | None) -> tuple[Truth | None, parts.Scores]:
        """The ground truth, and the scores against it. Truth that nobody asked for cannot fail."""
        if folder:
            stop, frames = self.recipe.footage.span[1], self.result.frames
            length = None if stop == frames.stop else frames.stop
            truth = truth_in(folder, self.source, self.result.size, length)
            return truth, self._scores(truth)
        try:
            found = truth_around(self.source)
            return found, self._scores(found) if found else {}
        except InputError as error:
            messages.print(f"{self.source.name}: no scores. {error}", style="yellow")
            return None, {}

    def page(self, settings: Settings, truth: Truth | None, scores: parts.Scores) -> Page:
        frames, (width, height) = self.result.frames, self.result.size
        areas, cuts = dict(zip(frames, self._areas(), strict=True)), self._cuts()
        plots = [Plot("Mask area by frame", frames, {"area": areas}, unit="%", cuts=cuts)]
        figures = {
            "frames": str(len(frames)),
            "shots": str(len(cuts) + 1),
            "mean area": f"{mean(areas.values()):.1f}%",
        }
        notes = [
            f"The slider holds at most {LIMITS.frames} frames and {LIMITS.size / 1e6:g} MB. The "
            f"plots cover all frames; beyond {MOST_POINTS}, by each stretch's lowest and highest."
        ]
        if truth:
            place = "/".join(truth.folder.parts[-3:])
            notes.append(f"Ground truth from {place}. Frames scored: {len(scores)}.")
        if scores:
            plots.append(parts.score_plot(scores, frames, cuts=cuts))
            means = map(mean, zip(*scores.values(), strict=True))
            figures |= dict(zip("JF", map(number, means), strict=True))
        film = self._film(truth, scores)
        return Page(
            self.source.name,
            f"{width}×{height} · frames {frames[0]} to {frames[-1]} · preset {settings.preset}",
            figures,
            [Viewer("Stages", f"{len(film.stills)} of {len(frames)} frames", film, plots)],
            costs=parts.stage_costs([self.recipe], self.store),
            settings=settings,
            notes=notes,
        )

    def _film(self, truth: Truth | None, scores: parts.Scores) -> Film:
        frames, times = self.result.frames, self.result.times()
        images = self.store.result(self.recipe.ids["frames"])
        panels = [
            frame_panel(parts.frame_reader(images, "image", self.recipe)),
            *stage_panels(parts.stored_arrays(self.recipe, self.store)),
        ]
        labelled = sorted(t for t in truth.labelled if t in frames) if truth else []

        def compare(frame: int) -> tuple[np.ndarray, np.ndarray, str] | None:
            if not (truth and frame in truth.labelled):
                return None
            return *self._masks(truth, frame), parts.score_note(scores, frame)

        def label(frame: int) -> str:
            files = self.source.images
            detail = files[frame].name if files else f"{times[frames.index(frame)]:.2f} s"
            return f"frame {frame} · {'given · ' * (frame in self.given)}{detail}"

        if labelled:
            panels.append(truth_panel(compare))
        sparse = labelled if len(labelled) < len(frames) else []
        wanted = [
            *parts.worst_frames(scores),
            *spread(self.given, MOST_MARKED_FRAMES),
            *spread(sparse, MOST_MARKED_FRAMES),
            *spread(frames, LIMITS.frames),
        ]
        return shoot(panels, wanted, label, self.result.size, LIMITS)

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
        """The percentage of each frame that its mask covers."""
        masks, stored = self.store.result(self.recipe.ids["masks"]), range(len(self.result.frames))
        for start in stored[::MASKS_PER_READ]:
            for mask in masks.read("mask", stored[start : start + MASKS_PER_READ]):
                yield 100 * int(np.count_nonzero(mask)) / mask.size

    def _cuts(self) -> list[int]:
        frames = self.result.frames
        shots = self.store.result(self.recipe.ids["shots"]).read("shot", range(len(frames)))
        return [frames[last + 1] for last in np.flatnonzero(np.diff(shots))]
