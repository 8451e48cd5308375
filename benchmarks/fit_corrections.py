"""Fit the weights by which the default preset picks an object and follows it.

    python benchmarks/fit_corrections.py picking CLIPS...      # For vision/corrections/picking.py.
    python benchmarks/fit_corrections.py mask CLIPS...         # For following_weights.py.
    python benchmarks/fit_corrections.py guess CLIPS...        # Likewise.

CLIPS are as for corrections.py. A guess starts from a pick, so fit those first. Following takes its
samples from its own runs, so that it learns to mend its own mistakes. That takes a few rounds.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from labelled_objects import Clip, clips_in, innermost
from sklearn.linear_model import LogisticRegression

from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.scheduling.loop import Loop
from motionmask.tasks.scheduling.progress import Progress
from motionmask.tasks.stage_inputs import Reader, StageInputs
from motionmask.tasks.stages.corrections.selection import ShotReader
from motionmask.tasks.threads import one_thread
from motionmask.tasks.units import Piece
from motionmask.vision.common.cues import Cues
from motionmask.vision.common.regions import means
from motionmask.vision.corrections import following, picking
from motionmask.vision.corrections.nodes import Nodes

ROUNDS = 3
RIDGE = 1e-4
LONGEST_RUN = 70
LOST = 0.3
"""Below this overlap, a run starts anew from the truth."""
random = np.random.default_rng(0)


@dataclass(frozen=True)
class Target:
    """One true object."""

    name: str
    nodes: list[Nodes]
    truth: dict[int, np.ndarray]
    """Its share of each superpixel, by labelled frame."""
    clicks: dict[int, int]
    """The superpixel at its innermost pixel, by frame that shows it."""

    def overlap(self, frame: int, labels: np.ndarray) -> float:
        areas, truth = self.nodes[frame].areas, self.truth[frame]
        either = areas @ np.maximum(labels, truth)
        return float(areas @ (labels * truth) / either) if either else 1.0


class Samples:
    """Of the cues with these `names`, or else of all."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        self._rows: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._names = names

    def add(self, cues: Cues, truth: np.ndarray, weights: np.ndarray, chance: np.ndarray) -> None:
        taken, self._names = random.random(len(truth)) < chance, self._names or list(cues)
        table = np.column_stack([cues[name] for name in self._names])[taken].astype(np.float32)
        self._rows.append((table, truth[taken], (weights / np.maximum(chance, 1e-9))[taken]))

    def fit(self) -> tuple[dict[str, float], float]:
        table, truth, weights = map(np.concatenate, zip(*self._rows, strict=True))
        model = LogisticRegression(C=1 / RIDGE, solver="newton-cholesky")
        model.fit(table, truth > 0.5, weights / weights.sum())
        found = dict(zip(self._names, model.coef_[0].astype(float).round(2).tolist(), strict=True))
        return found, round(float(model.intercept_[0]), 2)


def targets_of(clip: Clip, store: Store) -> Iterator[Target]:
    pipeline = make_pipeline(clip.source, load_settings(), store, outputs=["masks"])
    Loop(pipeline, store).complete(pipeline.steps)
    timeline = Progress(pipeline, store).timeline
    video = range(timeline.length)
    inputs = StageInputs(Reader(store), pipeline.ids, Piece(video, video), timeline)
    nodes = list(map(ShotReader(inputs).nodes, video))
    truths, clicks = defaultdict(dict), defaultdict(dict)
    objects = clip.objects()
    for frame in clip.files:
        labels, ids = inputs.read("superpixels.labels", frame), clip.ids(frame).astype(np.uint8)
        ids = cv2.resize(ids, labels.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        for each in objects:
            truths[each][frame] = means(ids == each, labels, len(nodes[frame].areas))
            if (truths[each][frame] > 0.5).sum() >= 5:
                clicks[each][frame] = int(labels[innermost(ids == each)[::-1]])
    for each in clicks:
        yield Target(f"{clip.source.name} {each}", nodes, truths[each], clicks[each])


def brought_to_rest(nodes: Nodes, where: np.ndarray) -> Nodes:
    """The data sets label only what moves, and a user may click on what does not."""
    return replace(
        nodes,
        moving=nodes.moving & ~where,
        belief=np.where(where, np.float32(-1), nodes.belief),
        shifts=np.where(where[:, None], 0.98 * nodes.camera + 0.02 * nodes.shifts, nodes.shifts),
    )


def pick_samples(target: Target, frame: int, samples: dict[str, Samples]) -> dict[str, float]:
    """Pick in several ways, and return the overlap of each."""
    nodes, truth = target.nodes[frame], target.truth[frame]
    on_object, numbers = truth > 0.5, np.arange(len(truth))
    middle, anywhere = (
        numbers == each for each in (target.clicks[frame], random.choice(numbers[on_object]))
    )
    along = (nodes.centres - nodes.centres[middle]) @ random.normal(size=2)
    along *= np.sign(np.median(along[on_object]))
    far_half = nodes.grow(on_object, 3) & (along > np.quantile(along[on_object], 0.55))
    low, high = nodes.centres[truth > 0.4].min(axis=0), nodes.centres[truth > 0.4].max(axis=0)
    box = ((nodes.centres > low - 0.5) & (nodes.centres < high + 0.5)).all(axis=1)
    still = brought_to_rest(nodes, nodes.grow(on_object, 4))
    chance = np.where(nodes.grow(on_object, 4) | nodes.moving, min(1, 60 / on_object.sum()), 0.05)

    def judge(prompt: picking.Prompt, cues: Cues) -> np.ndarray:
        weights = nodes.areas / max(on_object.sum(), 15)
        samples[prompt].add(cues, truth, weights, chance * box if prompt == "box" else chance)
        return picking.log_odds(prompt, cues)

    picks = {
        "middle": picking.object_at(nodes, middle, judge),
        "anywhere": picking.object_at(nodes, anywhere, judge),
        "half at rest": picking.object_at(brought_to_rest(nodes, far_half), middle, judge),
        "at rest": picking.object_at(still, middle, judge),
        "box": picking.object_in(nodes, box, judge),
        "box at rest": picking.object_in(still, box, judge),
    }
    return {name: target.overlap(frame, labels) for name, labels in picks.items()}


def fit_picking(targets: list[Target]) -> dict:
    samples: dict[str, Samples] = defaultdict(Samples)
    overlaps = [
        pick_samples(target, frame, samples)
        for target in targets
        for frame in list(target.clicks)[
            :: max(1, len(target.clicks) // (8 if is_crowded(target, targets) else 3))
        ]
    ]
    print({name: round(float(np.mean([o[name] for o in overlaps])), 3) for name in overlaps[0]})
    return {prompt: each.fit() for prompt, each in samples.items()}


def is_crowded(target: Target, targets: list[Target]) -> bool:
    """Few clips have several objects, so those are sampled more."""
    return sum(each.nodes is target.nodes for each in targets) > 1


class Recording(following.Follower):
    seen: tuple[Cues, np.ndarray] | None = None

    def log_odds(self, cues: Cues, near: np.ndarray) -> np.ndarray:
        self.seen = cues, near
        return super().log_odds(cues, near)


def follow(target: Target, start: int, *, exact: bool, samples: Samples | None = None) -> float:
    """The mean overlap in the other frames, from a true mask or else from a click."""
    nodes, overlaps = target.nodes, []
    clicked = np.arange(len(nodes[start].areas)) == target.clicks[start]
    first = target.truth[start] > 0.5 if exact else picking.object_at(nodes[start], clicked)
    for way, frames in enumerate([range(start + 1, len(nodes)), range(start - 1, -1, -1)]):
        follower = Recording(nodes[start], first, way, exact=exact)
        for frame in frames[: LONGEST_RUN if samples else None]:
            follower.seen, labels = None, np.zeros_like(first)
            labels = labels if follower.has_given_up else follower.step(nodes[frame])
            if (truth := target.truth.get(frame)) is None:
                continue
            overlaps.append(target.overlap(frame, labels))
            if samples and follower.seen:
                (cues, near), areas = follower.seen, nodes[frame].areas
                weight = min(60 / len(target.truth), 4) / max(areas @ truth, areas @ labels, 10)
                chance = np.full(near.sum(), min(1, 5000 / len(target.truth) / near.sum()))
                samples.add(cues, truth[near], areas[near] * weight, chance)
            if samples and overlaps[-1] < LOST and frame in target.clicks:
                follower = Recording(nodes[frame], truth > 0.5, way, exact=exact)
    return float(np.mean(overlaps or 1))


def fit_following(targets: list[Target], *, exact: bool) -> tuple[dict[str, float], float]:
    """Of the cues that have a weight now."""
    name = "FROM_MASK" if exact else "FROM_GUESS"
    samples = Samples(list(getattr(following, name)[0]))
    for _ in range(ROUNDS):
        overlaps = []
        for target in targets:
            clicks = random.choice(list(target.clicks), 1 + is_crowded(target, targets)).tolist()
            for start in [min(target.clicks)] if exact else clicks:
                overlaps.append(follow(target, start, exact=exact, samples=samples))
        print(f"Mean overlap {np.mean(overlaps):.3f}")
        setattr(following, name, samples.fit())
    return getattr(following, name)


MODELS = {
    "picking": fit_picking,
    "mask": partial(fit_following, exact=True),
    "guess": partial(fit_following, exact=False),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("clips", type=Path, nargs="+")
    parser.add_argument("--sequences", type=lambda text: text.split(","), help="of the data sets")
    parser.add_argument("--store", help="keep the stages here, and not in the usual store")
    arguments = parser.parse_args()
    with one_thread():
        results = Store.open(arguments.store)
        clips = (clip for path in arguments.clips for clip in clips_in(path, arguments.sequences))
        found = [target for clip in clips for target in targets_of(clip, results)]
        print(MODELS[arguments.model](found))
