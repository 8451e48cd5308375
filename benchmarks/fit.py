"""Fit the weights of vision/fixed/subtraction.py: python benchmarks/fit.py DATASET...

It also scores them on clips left out of the fit.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from labelled_frames import pieces_of, truth_at
from linear_model import Samples, fit_weights, overlap

from motionmask.scoring.dataset import VOID, Sequence
from motionmask.scoring.layouts import open_dataset
from motionmask.store.store import Store
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.stage_inputs import StageInputs
from motionmask.tasks.stages.default.background import Comparisons
from motionmask.tasks.threads import one_thread
from motionmask.vision.fixed.subtraction import pixel_cues

FOLDS = 4
FRAMES = 16
"""Labelled frames taken of each clip."""
SETTINGS = load_settings("default")
OPTIONS = {"start": {"change_around": 4, "bias": -6}, "ridge": 3e-4}


@dataclass(frozen=True)
class Clip:
    dataset: str
    name: str
    samples: Samples


def windows(sequence: Sequence, store: Store) -> Iterator[tuple[StageInputs, list[int]]]:
    """What `subtraction` reads in each of its windows, and the labelled frames taken of that."""
    labelled = sequence.scored_frames()
    taken = {labelled[i] for i in ((np.arange(FRAMES) + 0.5) * len(labelled) / FRAMES).astype(int)}
    for inputs in pieces_of(sequence, "subtraction", SETTINGS, store):
        if frames := sorted(taken.intersection(inputs.frames)):
            yield inputs, frames


def pixel_samples(sequence: Sequence, store: Store) -> Iterator[Samples]:
    """A clip is a group, as in CDnet's F-measure.

    Motion misses what rests or is faint. So a second group has the same frames without its mask.
    """
    for inputs, frames in windows(sequence, store):
        comparisons = Comparisons(inputs)
        if frames := list(filter(comparisons.applies, frames)):
            occupancy = comparisons.occupancy()
        for frame in frames:
            cues = pixel_cues(comparisons.at(frame), occupancy)
            truth = truth_at(sequence, inputs, frame, cues["solid"].shape)
            in_doubt = (
                (truth == 1) | (cues["change_around"] > 0.9) | (cues["claimed_around"] > 0.02)
            )
            blind = cues | {"claimed_around": 0 * cues["solid"]}
            for group, each in enumerate([cues, blind]):
                yield Samples.draw(each, truth == 1, truth != VOID, in_doubt, 700, group=group)


def held_out(clips: list[Clip], cues: list[str]) -> list[float]:
    """Each clip's overlap with the truth, by weights fitted to the other folds."""
    scores = [0.0] * len(clips)
    for fold in range(FOLDS):
        others = [clip.samples for i, clip in enumerate(clips) if i % FOLDS != fold]
        weights = fit_weights(others, cues, **OPTIONS)
        scores[fold::FOLDS] = [overlap(clip.samples, weights) for clip in clips[fold::FOLDS]]
    return scores


def report(clips: list[Clip]) -> None:
    cues = list(clips[0].samples.cues)
    weights, scores = (
        fit_weights([c.samples for c in clips], cues, **OPTIONS),
        held_out(clips, cues),
    )
    print("| overlap of the cues' own verdict | clips | fitted on | left out |\n|---|---|---|---|")
    for dataset in dict.fromkeys(clip.dataset for clip in clips):
        members = [i for i, clip in enumerate(clips) if clip.dataset == dataset]
        fitted = np.mean([overlap(clips[i].samples, weights) for i in members])
        left_out = np.mean([scores[i] for i in members])
        print(f"| {dataset} | {len(members)} | {fitted:.3f} | {left_out:.3f} |")

    print("\n| cue | weight | loss without it, on clips left out |\n|---|---|---|")
    for cue in cues:
        others = [each for each in cues if each != cue]
        loss = np.mean(scores) - np.mean(held_out(clips, others))
        print(f"| `{cue}` | {weights[cue]:.2f} | {loss:.4f} |")
    print(f"| bias | {weights['bias']:.2f} | |")


def collect(datasets: list[Path], store: Store) -> list[Clip]:
    return [
        Clip(path.name, sequence.name, Samples.join(parts))
        for path in datasets
        for sequence in open_dataset(path).sequences
        if (parts := list(pixel_samples(sequence, store)))
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("--store", help="keep the stages here, and not in the usual store")
    arguments = parser.parse_args()
    with one_thread():
        found = collect(arguments.datasets, Store.open(arguments.store))
        report(found)
