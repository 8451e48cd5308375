"""Fit configs/weights/quality.json: python benchmarks/fit_quality.py FOOTAGE STORE WORK

It learns from the clips that are set aside from training, with the trials' weights in WORK, which
have not seen them, and from generated scenes. It scores each real clip by a fit without it.
"""

import argparse
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression

from motionmask.configs.load import WEIGHTS
from motionmask.media.sources import Source
from motionmask.scoring.dataset import VOID
from motionmask.store.keys import stage_of
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.scheduling.loop import Loop
from motionmask.tasks.scheduling.progress import Progress
from motionmask.tasks.stage_inputs import Reader, StageInputs
from motionmask.tasks.stages.common.quality import read_view
from motionmask.tasks.threads import one_thread
from motionmask.training.clips import as_analysed, find_clips
from motionmask.training.corpus import load_materials
from motionmask.training.scenes import Scene, draw_traits
from motionmask.vision.common import quality

TABLE = WEIGHTS["default"].with_name("quality.json")
PRESETS = {
    "network": {"default": (None, 90), "fast": (None, 90)},
    "sam": {"best": (24, 10)},
    "other": {"hu2018": (24, 10), "zhang2016": (24, 10)},
}
"""By method and preset: the most frames of a real clip, and the number of generated scenes."""
FIRST_SEED, SCENE_FRAMES = 2_000_000, 12
GENERATED_SHARE = 0.15

Truths = Mapping[int, Callable[[], np.ndarray]]


@dataclass(frozen=True)
class Row:
    preset: str
    clip: str
    is_real: bool
    is_frame: bool
    kind: str
    features: np.ndarray
    overlap: float


def rows_of(
    source: Source, truths: Truths, preset: str, overrides: dict, store: Store, most: int | None
) -> Iterator[tuple[bool, str, np.ndarray, float]]:
    settings = load_settings(preset, overrides=overrides)
    pipeline = make_pipeline(source, settings, store, span=(0, most))
    step = pipeline.steps["mask_quality"]
    Loop(pipeline, store).complete([stage_of(each) for each in step.inputs.values()])
    timeline = Progress(pipeline, store).timeline
    for piece in step.split(timeline):
        if not any(frame in truths for frame in piece.frames):
            continue
        inputs = StageInputs(Reader(store), step.inputs, piece, timeline)
        views = {frame: read_view(inputs, frame) for frame in piece.frames}
        signs = {frame: quality.measure(view) for frame, view in views.items()}
        for frame in (each for each in piece.frames if each in truths):
            view = views[frame]
            truth = as_analysed(truths[frame](), inputs, view.score.shape)
            overlaps = quality.true_overlap(
                view, np.where(truth == VOID, view.score > 0.5, truth > 0)
            )
            around = [signs[each] for each in inputs.shot(frame) if each in signs]
            kind = "empty" if signs[frame].is_empty else "mask"
            for number, row in enumerate(quality.features(signs[frame], around)):
                yield number == 0, kind, row, overlaps[number]


def gather(
    footage: Path, store: Store, work: Path, preset: str, most: int | None, scenes: int
) -> Iterator[Row]:
    named = {name: each.get("weights") for name, each in load_settings(preset).as_dict().items()}
    trial = {f"{n}.weights": str(work / f"{each}-trial.onnx") for n, each in named.items() if each}
    for clip in (each for each in find_clips(footage) if each.is_set_aside):
        truths = clip.truths(most or 10**4)
        for row in rows_of(clip.source, truths, preset, trial, store, most):
            yield Row(preset, clip.name, True, *row)
    for seed in range(FIRST_SEED, FIRST_SEED + scenes):
        scene = Scene(seed, draw_traits(seed), load_materials(footage, False))
        frames = [scene.render(time - SCENE_FRAMES // 2) for time in range(SCENE_FRAMES)]
        source = Source.of_arrays([picture for picture, _ in frames])
        truths = {t: lambda t=t: np.uint8(frames[t][1] > 0.5) for t in range(SCENE_FRAMES)}  # noqa: B023
        for row in rows_of(source, truths, preset, trial, store, None):
            yield Row(preset, str(seed), False, *row)


def fit(rows: list[Row]) -> list[float]:
    """Logistic regression on the overlap. Clips count alike, and so do frames and objects."""
    groups = [(row.preset, row.clip, row.is_frame) for row in rows]
    _, numbers, counts = np.unique(groups, axis=0, return_inverse=True, return_counts=True)
    weights, is_real = 1 / counts[numbers], np.array([row.is_real for row in rows])
    for part, share in ((is_real, 1 - GENERATED_SHARE), (~is_real, GENERATED_SHARE)):
        weights[part] *= share * len(counts) / max(weights[part].sum(), 1e-9)
    table = np.array([row.features[1:] for row in rows])
    overlaps = np.array([row.overlap for row in rows])
    model = LogisticRegression(C=0.1, max_iter=1000).fit(
        np.vstack([table, table]),
        np.repeat([1, 0], len(rows)),
        np.concatenate([weights * overlaps, weights * (1 - overlaps)]),
    )
    return [round(float(each), 4) for each in (*model.intercept_, *model.coef_[0])]


def print_left_out(rows: list[Row]) -> None:
    """Every clip counts alike: by as many of its frames, evenly spread."""
    frames = [row for row in rows if row.is_real and row.is_frame]
    clips = sorted({row.clip for row in frames})
    fits = {
        (clip, kind): fit([row for row in rows if row.clip != clip and row.kind == kind])
        for clip, kind in {(row.clip, row.kind) for row in frames}
    }
    for preset in dict.fromkeys(row.preset for row in frames):
        taken = []
        for clip in clips:
            own = [row for row in frames if (row.preset, row.clip) == (preset, clip)]
            taken += [own[i * len(own) // 20] for i in range(20) if own]
        for title, part in (
            ("all", taken),
            ("with an object", [r for r in taken if r.overlap < 1]),
        ):
            expected = np.array([expit(row.features @ fits[row.clip, row.kind]) for row in part])
            true = np.array([row.overlap for row in part])
            error, rank = np.abs(expected - true).mean(), spearmanr(expected, true)[0]
            print(
                f"{preset}, {title}: mean absolute error {error:.3f}, rank correlation {rank:.2f}"
            )


@one_thread()
def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("footage", type=Path)
    parser.add_argument("store")
    parser.add_argument("work", type=Path)
    parser.add_argument("--methods", nargs="+", choices=PRESETS, default=list(PRESETS))
    args = parser.parse_args()
    for method in args.methods:
        rows = [
            row
            for preset, amounts in PRESETS[method].items()
            for row in gather(args.footage, Store.open(args.store), args.work, preset, *amounts)
        ]
        print_left_out(rows)
        fitted = {kind: fit([r for r in rows if r.kind == kind]) for kind in ("mask", "empty")}
        table = json.loads(TABLE.read_bytes()) | {method: fitted}
        lines = (f"  {json.dumps(name)}: {json.dumps(each)}" for name, each in table.items())
        TABLE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
