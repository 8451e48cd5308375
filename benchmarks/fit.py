"""Fit the weights of the default preset's cues, and score them on clips left out of the fit.

    python benchmarks/fit.py superpixels DATASET...    # For vision/default/evidence.py.
    python benchmarks/fit.py pixels DATASET...         # For vision/fixed/subtraction.py.

The pixel cues read the masks from motion, so fit the superpixels first, and enter their weights.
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
from motionmask.tasks.stages.default.consensus import window_evidence
from motionmask.tasks.threads import one_thread
from motionmask.vision.common.regions import means
from motionmask.vision.fixed.subtraction import pixel_cues

FOLDS = 4
FRAMES = 16
"""Labelled frames taken of each clip."""
SETTINGS = load_settings("default")


@dataclass(frozen=True)
class Clip:
    dataset: str
    name: str
    samples: Samples


def windows(
    sequence: Sequence, stage: str, store: Store
) -> Iterator[tuple[StageInputs, list[int]]]:
    """What the stage reads in each of its windows, and the labelled frames taken of that."""
    labelled = sequence.scored_frames()
    taken = {labelled[i] for i in ((np.arange(FRAMES) + 0.5) * len(labelled) / FRAMES).astype(int)}
    for inputs in pieces_of(sequence, stage, SETTINGS, store):
        if frames := sorted(taken.intersection(inputs.frames)):
            yield inputs, frames


def superpixel_samples(sequence: Sequence, store: Store) -> Iterator[Samples]:
    """Each frame is a group, as in J."""
    for inputs, frames in windows(sequence, "consensus", store):
        graph, evidence = window_evidence(inputs, SETTINGS.sections["consensus"])
        for frame in frames:
            labels, index = inputs.read("superpixels.labels", frame), inputs.context.index(frame)
            truth = (truth_at(sequence, inputs, frame, labels.shape) == 1).astype(np.float32)
            if evidence.activity.active[index] and truth.any():
                cues = {name: cue[index] for name, cue in evidence.cues.items()}
                shares = means(truth, labels, graph.areas.shape[1])
                in_doubt = (shares > 0) | (cues["guess"] > -4)
                yield Samples.draw(cues, shares, graph.areas[index], in_doubt, 250, group=frame)


def pixel_samples(sequence: Sequence, store: Store) -> Iterator[Samples]:
    """A clip is a group, as in CDnet's F-measure.

    Motion misses what rests or is faint. So a second group has the same frames without its mask.
    """
    for inputs, frames in windows(sequence, "subtraction", store):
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


MODELS = {
    "superpixels": (superpixel_samples, {"start": {"guess": 1}, "fixed": "guess", "ridge": 4e-3}),
    "pixels": (pixel_samples, {"start": {"change_around": 4, "bias": -6}, "ridge": 3e-4}),
}


def held_out(clips: list[Clip], cues: list[str], options: dict) -> list[float]:
    """Each clip's overlap with the truth, by weights fitted to the other folds."""
    scores = [0.0] * len(clips)
    for fold in range(FOLDS):
        others = [clip.samples for i, clip in enumerate(clips) if i % FOLDS != fold]
        weights = fit_weights(others, cues, **options)
        scores[fold::FOLDS] = [overlap(clip.samples, weights) for clip in clips[fold::FOLDS]]
    return scores


def report(clips: list[Clip], options: dict) -> None:
    cues = list(clips[0].samples.cues)
    weights, scores = (
        fit_weights([c.samples for c in clips], cues, **options),
        held_out(clips, cues, options),
    )
    print("| overlap of the cues' own verdict | clips | fitted on | left out |\n|---|---|---|---|")
    for dataset in dict.fromkeys(clip.dataset for clip in clips):
        members = [i for i, clip in enumerate(clips) if clip.dataset == dataset]
        fitted = np.mean([overlap(clips[i].samples, weights) for i in members])
        left_out = np.mean([scores[i] for i in members])
        print(f"| {dataset} | {len(members)} | {fitted:.3f} | {left_out:.3f} |")

    print("\n| cue | weight | loss without it, on clips left out |\n|---|---|---|")
    for cue in cues:
        others = [each for each in cues if each != cue or cue == options.get("fixed")]
        loss = np.mean(scores) - np.mean(held_out(clips, others, options))
        print(f"| `{cue}` | {weights[cue]:.2f} | {loss:.4f} |")
    print(f"| bias | {weights['bias']:.2f} | |")


def collect(model: str, datasets: list[Path], store: Store) -> list[Clip]:
    return [
        Clip(path.name, sequence.name, Samples.join(parts))
        for path in datasets
        for sequence in open_dataset(path).sequences
        if (parts := list(MODELS[model][0](sequence, store)))
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("--store", help="keep the stages here, and not in the usual store")
    arguments = parser.parse_args()
    with one_thread():
        found = collect(arguments.model, arguments.datasets, Store.open(arguments.store))
        report(found, MODELS[arguments.model][1])
