"""The whole recipe: python -m motionmask.training FOOTAGE WORK. docs/training.md explains it."""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch

from motionmask.tasks import models
from motionmask.tasks.model_settings import Semantics
from motionmask.vision.default.network import feature_maps

from .batches import list_samples
from .clips import UNLABELLED
from .corpus import FEATURES, GENERATED, TEACHER, make_generated, make_real, save_array
from .network import Network, export
from .scenes import TRAITS
from .train import chances, mean_overlap, train

_STEPS = {"first": 4000, "semantic": 2500, "default": 2500}
_FIRST_RATE, _LATER_RATE = 3e-3, 1.5e-3


def describe(samples: Path, generated: int) -> None:
    """DINOv2's features of the real samples, and of so many generated ones."""
    describer = models.load_describer(models.pin(Semantics()))
    for path in sorted(samples.glob("*/*/*.npz")):
        is_wanted = path.parents[1].name != GENERATED or int(path.stem) < generated
        if is_wanted and not path.with_suffix(FEATURES).exists():
            with np.load(path) as sample:
                tokens, size = describer.describe(sample["image"]), sample["truth"].shape[::-1]
            save_array(path.with_suffix(FEATURES), feature_maps(tokens, size))


def teach(teacher: Network, samples: Path) -> None:
    for path in sorted((samples / UNLABELLED).glob("*/*.npz")):
        if not path.with_suffix(TEACHER).exists():
            truth = np.rint(254 * chances(teacher, path)).astype(np.uint8)
            save_array(path.with_suffix(TEACHER), truth)


def report(network: Network, samples: Path) -> None:
    aside = list_samples(samples, semantic=network.semantic, set_aside=[True])
    aside.pop(UNLABELLED, None)
    scores = (f"{kind} {mean_overlap(network, paths):.3f}" for kind, paths in aside.items())
    print("J on the samples of the set-aside clips:", ", ".join(scores), flush=True)


def main() -> None:
    args = _parse_arguments()
    cv2.setNumThreads(1)
    samples = args.work / "samples"
    make_generated(args.footage, samples, args.scenes, only_free=args.free, without=args.without)
    if not args.free:
        make_real(args.footage, samples)

    def trained(name: str, steps: int, start: Network | None = None) -> Network:
        torch.manual_seed(0)
        network = Network(semantic=name == "semantic")
        if start:
            network.load_state_dict(start.state_dict(), strict=False)
        elif not args.free:
            network.trunk.load_pretrained()
        else:
            network.trunk.randomise()
        used = list_samples(samples, semantic=network.semantic, set_aside={False, args.all})
        if name != "default":  # So that a resumed run draws the same samples.
            used.pop(UNLABELLED, None)
        rate = _LATER_RATE if start else _FIRST_RATE
        train(network, used, args.work / f"{name}.pt", max(1, round(steps * args.effort)), rate)
        report(network, samples)
        export(network, args.work / f"{name}.onnx")
        return network

    first = trained("first", _STEPS["first"])
    if not args.free:
        describe(samples, args.scenes // 2)
        teach(trained("semantic", _STEPS["semantic"], first), samples)
        trained("default", _STEPS["default"], first)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="a folder for each kind of clip, and photos")
    parser.add_argument("work", type=Path, help="for samples, checkpoints and the ONNX files")
    parser.add_argument("--scenes", type=int, default=4500, help="generated samples")
    parser.add_argument("--effort", type=float, default=1, help="a factor on the steps")
    parser.add_argument("--all", action="store_true", help="train on the set-aside clips too")
    parser.add_argument("--free", action="store_true", help="use no research-only data")
    parser.add_argument("--without", nargs="+", default=[], choices=TRAITS, metavar="TRAIT")
    return parser.parse_args()


if __name__ == "__main__":
    main()
