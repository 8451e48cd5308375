"""Accuracy, cost, memory and store size of a preset on a data set, from an empty store."""

import argparse
import tempfile
from itertools import pairwise
from pathlib import Path

from measuring import flow_unit, folder_size, measure, warm_up

from motionmask.scoring.layouts import open_dataset

SAMPLED_PAIRS = 20
"""The flow unit is taken on one pair of frames in this many, before the run and after it."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--grid", action="append", default=[], help="then also time this sweep")
    parser.add_argument(
        "--keep", type=Path, help="leave the store and the masks in this new folder"
    )
    options = parser.parse_args()

    sequences = open_dataset(options.dataset).sequences
    frames = sum(len(sequence.images) for sequence in sequences)
    pairs = [pair for sequence in sequences for pair in pairwise(sequence.images)][::SAMPLED_PAIRS]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        (folder / "store").mkdir(parents=True)
        common = [options.dataset, "--preset", options.preset, "--store", folder / "store"]
        warm_up(Path(scratch), "--preset", options.preset)
        before = flow_unit(pairs)
        cold = measure("evaluate", *common, "-o", folder / "out")
        after = flow_unit(pairs)
        unit = frames * (before + after) / 2

        print(f"{options.preset} on {frames} frames")
        print(*(f"{name} {cold.outcome[name]['mean']}" for name in "JFT"), sep=", ")
        print(f"flow unit: {1000 * before:.1f} ms a frame before, {1000 * after:.1f} ms after")
        print(f"cost: {cold.cpu / unit:.2f} flow units, {cold.cpu:.0f} CPU s in {cold.wall:.0f} s")
        stages = cold.stage_seconds()
        for name, seconds in {**stages, "all else": cold.cpu - sum(stages.values())}.items():
            print(f"  {name:12} {seconds / unit:5.2f}")
        print(f"peak memory: {cold.memory / 1e9:.2f} GB")
        print(f"store: {folder_size(folder / 'store') / frames / 1e6:.2f} MB a frame", flush=True)

        if options.grid:
            grid = [f"--grid={axis}" for axis in options.grid]
            sweep = measure("sweep", *common, *grid, "-o", folder / "sweep")
            points = sweep.outcome["points"]
            for point in points:
                print(f"  {point['settings']}: {point['headline']['value']:.4f}")
            # A point that the cold run has stored already is only scored, and does not count.
            new = sum(point["videos"][0]["stages"]["masks"]["computed"] > 0 for point in points)
            print(f"each of {new} new points: {sweep.cpu / new / cold.cpu:.1%} of the cold run")


if __name__ == "__main__":
    main()
