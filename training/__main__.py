"""The whole recipe: python -m motionmask.training FOOTAGE WORK. docs/training.md explains it."""

import argparse
from pathlib import Path

import cv2

from ..store.store import Store
from .choosing import recipe as choosing
from .corpus import make_generated, make_real
from .corrections import recipe as mending
from .corrections.shots import make_shots
from .recipe import DEFAULT, DEFAULT_TRIAL, SEMANTIC, Recipe
from .scenes import TRAITS
from .subtraction import recipe as subtraction


def main() -> None:
    args = _parse_arguments()
    cv2.setNumThreads(1)
    recipe = Recipe(args.work, args.effort, pretrained=not args.free)
    fixed, choice = args.work / "fixed-samples", {"only_free": args.free, "without": args.without}
    make_generated(args.footage, recipe.samples, args.scenes, **choice)
    subtraction.make_generated(args.footage, fixed, args.scenes * 9 // 28, **choice)
    make_shots(args.footage, args.work / "shots", args.scenes // 70, only_free=args.free)
    mending.train(args.work / "shots", args.work / "mending.json", with_set_aside=True)
    if args.free:
        recipe.trained(DEFAULT_TRIAL)
        subtraction.train_until(subtraction.TRIAL, fixed, args.work, args.effort)
        return
    make_real(args.footage, recipe.samples)
    recipe.describe(args.scenes * 3 // 8)
    recipe.trained(SEMANTIC)
    recipe.trained(DEFAULT)
    choosing.train(args.footage, Store.open(args.work / "store"), args.work / "choosing.json")
    subtraction.make_real(args.footage, fixed)
    subtraction.train_until(subtraction.FINAL, fixed, args.work, args.effort)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="a folder for each kind of clip, and photos")
    parser.add_argument("work", type=Path, help="for samples, checkpoints and the ONNX files")
    parser.add_argument("--scenes", type=int, default=14_000, help="generated samples")
    parser.add_argument("--effort", type=float, default=1, help="a factor on the steps")
    parser.add_argument("--free", action="store_true", help="use no research-only data")
    parser.add_argument("--without", nargs="+", default=[], choices=TRAITS, metavar="TRAIT")
    return parser.parse_args()


if __name__ == "__main__":
    main()
