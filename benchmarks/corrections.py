"""How well corrections hold, and how soon they answer.

    python benchmarks/corrections.py point CLIPS...    # One click on each object.
    python benchmarks/corrections.py box CLIPS...      # Its box instead.
    python benchmarks/corrections.py mask CLIPS...     # Its true mask instead.
    python benchmarks/corrections.py not CLIPS...      # A --not on it, and nothing else.
    python benchmarks/corrections.py second CLIPS...   # A click, then a mask on the worst frame.
    python benchmarks/corrections.py clicks CLIPS...   # Eight, each on the largest error.
    python benchmarks/corrections.py speed CLIPS...    # From an empty store, on one core.

CLIPS are DAVIS or FBMS folders, or a video NAME.mp4 with its palette masks in NAME-objects.
A click is on the object's innermost pixel. J is the mean over the other labelled frames, less
those that lack the object in both the truth and the result.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
from labelled_objects import Clip, clips_in, innermost

from motionmask.configs.corrections import Box, Correction, Not, Point
from motionmask.exports import full_mask
from motionmask.review.answer import answer_frame
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.pipeline.steps import ALL_FRAMES, Pipeline, Span
from motionmask.tasks.runs.exports import StoredSegmentation
from motionmask.tasks.scheduling.loop import complete_inline
from motionmask.tasks.threads import one_thread
from motionmask.training.corrections.clicks import largest_error


@dataclass(frozen=True)
class Trial:
    """One object of a clip, and the frame in which it is corrected."""

    clip: Clip
    id: int
    frame: int
    preset: str
    store: Store
    span: Span = ALL_FRAMES

    def truth(self, frame: int) -> np.ndarray:
        return self.clip.ids(frame) == self.id

    def click(self) -> dict[str, int]:
        return dict(
            zip(("frame", "x", "y"), (self.frame, *innermost(self.truth(self.frame))), strict=True)
        )

    def run(
        self,
        *corrections: Correction,
        masks: Sequence[int] = (),
        outputs: Sequence[str] | None = ("masks",),
    ) -> Pipeline:
        pipeline = make_pipeline(
            self.clip.source,
            load_settings(self.preset),
            self.store,
            span=self.span,
            given={frame: self.truth(frame) for frame in masks},
            corrections=corrections,
            outputs=outputs,
        )
        return complete_inline(pipeline, self.store)

    def masks(self, pipeline: Pipeline) -> dict[int, np.ndarray]:
        result = StoredSegmentation(self.store, pipeline.ids)
        return {t: full_mask(result, t, result.size) for t in self.clip.scored if t != self.frame}

    def overlaps(self, pipeline: Pipeline) -> dict[int, float]:
        pairs = ((t, mask, self.truth(t)) for t, mask in self.masks(pipeline).items())
        return {t: (a & b).sum() / (a | b).sum() for t, a, b in pairs if (a | b).any()}


def mean_j(trial: Trial, pipeline: Pipeline) -> dict[str, float]:
    return {"J": float(np.mean(list(trial.overlaps(pipeline).values())))}


def point(trial: Trial) -> dict[str, float]:
    return mean_j(trial, trial.run(Point(**trial.click())))


def box(trial: Trial) -> dict[str, float]:
    x, y, width, height = cv2.boundingRect(trial.truth(trial.frame).view(np.uint8))
    return mean_j(trial, trial.run(Box(frame=trial.frame, x=x, y=y, width=width, height=height)))


def mask(trial: Trial) -> dict[str, float]:
    return mean_j(trial, trial.run(masks=[trial.frame]))


def removal(trial: Trial) -> dict[str, float]:
    """Of the pixels that the automatic result has on true objects."""
    before, after = trial.masks(trial.run()), trial.masks(trial.run(Not(**trial.click())))

    def left(is_own: bool) -> float:
        ids = {t: trial.clip.ids(t) for t in before}
        found = {t: before[t] & (ids[t] > 0) & ((ids[t] == trial.id) == is_own) for t in before}
        total = sum(each.sum() for each in found.values())
        return sum((found[t] & after[t]).sum() for t in found) / total if total else np.nan

    return {"left of it": left(True), "left of others": left(False)}


def second(trial: Trial) -> dict[str, float]:
    """The true mask of the worst frame is added to a click."""
    click = Point(**trial.click())
    before = trial.overlaps(trial.run(click))
    worst = min((t for t in before if trial.truth(t).any()), key=before.get)
    after = trial.overlaps(trial.run(click, masks=[worst]))
    changes = {t: after.get(t, 1) - before[t] for t in before if t != worst}
    nearest = sorted(changes, key=lambda t: abs(t - worst))[:10]
    return {
        "gain in the 10 nearest": np.mean([changes[t] for t in nearest]),
        "gain in all": np.mean(list(changes.values())),
        "share that lost 0.1": np.mean([change < -0.1 for change in changes.values()]),
    }


def clicks(trial: Trial) -> dict[str, float]:
    """Each further one is in the worst frame whose largest error has had none."""
    made, scores = [Point(**trial.click())], {}
    everywhere = replace(trial, frame=-1)
    for number in range(1, 9):
        pipeline = trial.run(*made)
        masks, overlaps = everywhere.masks(pipeline), everywhere.overlaps(pipeline)
        scores[f"J after {number}"] = np.mean(list(overlaps.values()))
        for frame in sorted(overlaps, key=overlaps.get):
            kind, x, y = largest_error(masks[frame], trial.truth(frame))
            if (click := {"point": Point, "not": Not}[kind](frame=frame, x=x, y=y)) not in made:
                made.append(click)
                break
    return scores | {"worst fall": max(0, -np.diff(list(scores.values())).min())}


def speed(trial: Trial) -> dict[str, float]:
    """In CPU time, with no start-up and no exports. The first run only loads the kernels."""

    def timed(action: Callable[[], Any]) -> tuple[Any, float]:
        started = time.process_time()
        return action(), time.process_time() - started

    click = Point(**trial.click())
    for span in [(trial.frame, trial.frame + 9), ALL_FRAMES]:
        with TemporaryDirectory() as folder:
            fresh = replace(trial, store=Store.open(folder), span=span)
            pipeline, cold = timed(partial(fresh.run, outputs=None))
            _, answer = timed(partial(answer_frame, pipeline, fresh.store, trial.frame, [click]))
            _, rest = timed(partial(fresh.run, click, outputs=None))
    return {"cold, s": cold, "own frame, s": answer, "shot, s": rest, "shot over cold": rest / cold}


MEASURES = {
    "point": point,
    "box": box,
    "mask": mask,
    "not": removal,
    "second": second,
    "clicks": clicks,
    "speed": speed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("clips", type=Path, nargs="+")
    parser.add_argument("--sequences", type=lambda text: text.split(","), help="of the data sets")
    parser.add_argument("--objects", type=int, nargs="+", help="their ids; by default all")
    parser.add_argument("--at", type=float, default=0, help="0 is its first frame, and 1 its last")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--store", help="keep the stages here, and not in the usual store")
    arguments = parser.parse_args()
    store, rows = Store.open(arguments.store), []
    with one_thread():
        for clip in (c for path in arguments.clips for c in clips_in(path, arguments.sequences)):
            for each, frames in sorted(clip.objects().items()):
                if len(frames) > 1 and each in (arguments.objects or [each]):
                    frame = frames[round(arguments.at * (len(frames) - 1))]
                    trial = Trial(clip, each, frame, arguments.preset, store)
                    rows.append(MEASURES[arguments.measure](trial))
                    figures = "; ".join(f"{name} {value:.3f}" for name, value in rows[-1].items())
                    print(
                        f"{clip.source.name}, object {each}, frame {frame}: {figures}", flush=True
                    )
    print(
        "; ".join(f"mean {name} {np.nanmean([row[name] for row in rows]):.4f}" for name in rows[0])
    )
