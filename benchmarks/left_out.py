"""Score whole runs of a preset on clips that were left out of the fit of its weights.

    python benchmarks/left_out.py --superpixels DATASET... --pixels DATASET... --others DATASET...

The first two lists are those of `fit.py`. Every data set is dealt into four folds, and each fold is
segmented with weights fitted to the other three. The `--others` are only scored.
"""

import argparse
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch
from zlib import crc32

from fit import FOLDS, MODELS, Clip, collect
from linear_model import fit_weights
from measuring import headline
from PIL import Image

from motionmask.exports import full_mask
from motionmask.scoring.dataset import Sequence
from motionmask.scoring.layouts import open_dataset
from motionmask.scoring.scores import SequenceScores, score_sequence
from motionmask.scoring.summary import summarise
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.runs.exports import StoredSegmentation
from motionmask.tasks.scheduling.loop import complete_inline
from motionmask.tasks.stages import STAGES
from motionmask.tasks.threads import one_thread
from motionmask.vision.default import evidence
from motionmask.vision.fixed import subtraction

WEIGHTED = {"superpixels": (evidence, "consensus"), "pixels": (subtraction, "subtraction")}
"""The module that has each model's weights, and the stage that uses them."""


@contextmanager
def weights_without(
    left_out: Collection[tuple[str, str]], clips: dict[str, list[Clip]]
) -> Iterator[None]:
    """Within it, the stages use weights fitted to the `clips` not named by data set and name."""
    with ExitStack() as patches:
        for model, (module, name) in WEIGHTED.items():
            kept = [c.samples for c in clips[model] if (c.dataset, c.name) not in left_out]
            weights = fit_weights(kept, list(kept[0].cues), **MODELS[model][1])
            # Other weights make another version of the stage, so the store keeps the two apart.
            stage = replace(STAGES[name], version=crc32(repr(weights).encode()))
            patches.enter_context(patch.dict(STAGES, {name: stage}))
            patches.enter_context(patch.multiple(module, BIAS=weights.pop("bias"), WEIGHTS=weights))
        yield


def segment_and_score(sequence: Sequence, preset: str, store: Store) -> SequenceScores:
    pipeline = make_pipeline(sequence.source, load_settings(preset), store, outputs=["masks"])
    result = StoredSegmentation(store, complete_inline(pipeline, store).ids)
    with TemporaryDirectory() as masks:
        (folder := Path(masks, sequence.name)).mkdir(parents=True)
        for frame in sequence.labels:
            picture = Image.fromarray(full_mask(result, frame, result.size))
            picture.save(folder / f"{sequence.images[frame].stem}.png")
        return score_sequence(sequence, Path(masks))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for model in MODELS:
        parser.add_argument(f"--{model}", type=Path, nargs="+", required=True)
    parser.add_argument("--others", type=Path, nargs="+", default=[])
    parser.add_argument("--presets", nargs="+", default=["default"])
    parser.add_argument("--store", help="keep the stages here, and not in the usual store")
    options = parser.parse_args()
    store = Store.open(options.store)
    clips = {model: collect(model, getattr(options, model), store) for model in MODELS}
    paths = [*options.superpixels, *options.pixels, *options.others]
    datasets = {path.name: open_dataset(path) for path in paths}

    for preset in options.presets:
        scores = {name: [] for name in datasets}
        for fold in range(FOLDS):
            own = {(n, s.name): s for n, d in datasets.items() for s in d.sequences[fold::FOLDS]}
            with weights_without(own, clips):
                for (name, _), sequence in own.items():
                    scores[name].append(segment_and_score(sequence, preset, store))
        for name, dataset in datasets.items():
            print(f"{preset}, {name}: {headline(summarise(dataset, scores[name]))}", flush=True)


if __name__ == "__main__":
    with one_thread():
        main()
