"""Accuracy, cost, memory and store size of a preset on a data set, from an empty store."""

import argparse
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, pairwise
from pathlib import Path
from statistics import fmean

from measuring import Measurement, flow_unit, folder_size, measure

from motionmask.scoring.dataset import Dataset
from motionmask.scoring.layouts import open_dataset

SAMPLED_PAIRS = 20
"""The flow unit is taken on one pair of frames in this many."""
UNIT_SECONDS = 2
"""During a run, one pair is timed this often. On a shared host, the time of an idle core differs
by up to 70% from minute to minute, and says little about that of a busy one."""


@dataclass(frozen=True)
class Figures:
    """One `evaluate` from an empty store."""

    preset: str
    frames: int
    run: Measurement
    unit: float
    """The flow unit in CPU seconds a frame."""
    stored: int
    """Bytes."""

    @property
    def cost(self) -> float:
        return self.in_units(self.run.cpu)

    @property
    def cost_by_stage(self) -> dict[str, float]:
        stages = self.run.stage_seconds()
        seconds = {**stages, "all else": self.run.cpu - sum(stages.values())}
        return {name: self.in_units(value) for name, value in seconds.items()}

    def score(self, name: str) -> float:
        """The mean of "J", "F" or "T"."""
        return self.run.outcome[name]["mean"]

    def in_units(self, seconds: float) -> float:
        return seconds / (self.frames * self.unit)

    def print(self) -> None:
        run = self.run
        print(f"{self.preset} on {self.frames} frames")
        print(*(f"{name} {self.score(name)}" for name in "JFT"), sep=", ")
        print(f"flow unit: {1000 * self.unit:.1f} ms a frame")
        print(f"cost: {self.cost:.2f} flow units, {run.cpu:.0f} CPU s in {run.wall:.0f} s")
        for name, cost in self.cost_by_stage.items():
            print(f"  {name:12} {cost:5.2f}")
        print(f"peak memory: {run.memory / 1e9:.2f} GB")
        print(f"store: {self.stored / self.frames / 1e6:.2f} MB a frame", flush=True)


def measure_preset(
    dataset: Path, preset: str, sequences: Sequence[str] = (), keep: Path | None = None
) -> Figures:
    """Evaluate a preset on these sequences, or on all. `keep` gets `store` and `out`."""
    benchmark = open_dataset(dataset, None, list(sequences) or None)
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        (folder / "store").mkdir(parents=True)
        # On real frames, since some kernels are compiled only for their size, or for scoring.
        shortest = min(
            benchmark.sequences, key=lambda each: (not each.scores_stability, len(each.images))
        ).name
        measure("evaluate", *_options(dataset, preset, [shortest], Path(scratch, "warm"), "out"))
        meter = UnitMeter(benchmark)
        options = _options(dataset, preset, sequences, folder, "out")
        run = measure("evaluate", *options, meanwhile=meter.sample)
        frames = sum(len(sequence.images) for sequence in benchmark.sequences)
        return Figures(preset, frames, run, fmean(meter.seconds), folder_size(folder / "store"))


class UnitMeter:
    """Takes the flow unit while a command runs."""

    def __init__(self, dataset: Dataset) -> None:
        self.seconds: list[float] = []
        self._pairs, self._due = cycle(_sampled_pairs(dataset)), 0.0

    def sample(self) -> None:
        if time.monotonic() >= self._due:
            self.seconds.append(flow_unit([next(self._pairs)]))
            self._due = time.monotonic() + UNIT_SECONDS


def flow_unit_of(dataset: Dataset) -> float:
    """CPU seconds a frame."""
    return flow_unit(_sampled_pairs(dataset))


def _sampled_pairs(dataset: Dataset) -> list[tuple[Path, Path]]:
    pairs = [pair for sequence in dataset.sequences for pair in pairwise(sequence.images)]
    return pairs[::SAMPLED_PAIRS]


def _options(
    dataset: Path, preset: str, sequences: Sequence[str], folder: Path, out: str
) -> list[object]:
    chosen = ["--sequences", ",".join(sequences)] if sequences else []
    return [dataset, "--preset", preset, *chosen, "--store", folder / "store", "-o", folder / out]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--sequences", type=lambda names: names.split(","), default=[])
    parser.add_argument("--grid", action="append", default=[], help="then also time this sweep")
    parser.add_argument(
        "--keep", type=Path, help="leave the store and the masks in this new folder"
    )
    options = parser.parse_args()
    chosen = options.dataset, options.preset, options.sequences

    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        cold = measure_preset(*chosen, keep=folder)
        cold.print()
        if options.grid:
            grid = [f"--grid={axis}" for axis in options.grid]
            sweep = measure("sweep", *_options(*chosen, folder, "sweep"), *grid)
            points = sweep.outcome["points"]
            for point in points:
                print(f"  {point['settings']}: {point['headline']['value']:.4f}")
            # A point that the cold run has stored already is only scored, and does not count.
            new = sum(point["videos"][0]["stages"]["masks"]["computed"] > 0 for point in points)
            print(f"each of {new} new points: {sweep.cpu / new / cold.run.cpu:.1%} of the cold run")


if __name__ == "__main__":
    main()
