"""Compare our J, F and T with DAVIS's official values, on FST's masks of six sequences.

Usage: python benchmarks/metrics.py DATA_FOLDER
The folder holds davis2016-train and davis2016-reference. Exits with 1 if a limit is missed.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from motionmask.scoring.layouts import open_dataset
from motionmask.scoring.scores import score_sequence
from motionmask.scoring.summary import STABILITY_SCALE

PER_FRAME_LIMIT = 1e-6
STABILITY_LIMIT = 0.15

OTHER_ANNOTATION = {"bear": {79: 81}}
"""The official J and F of bear's frame 79 are those of its mask against annotation 00081.png."""


def main(data: Path) -> int:
    reference = data / "davis2016-reference"
    official = json.loads((reference / "fst-official-per-frame.json").read_text())
    rows = []
    print(f"{'sequence':12} {'max |ΔJ|':>9} {'max |ΔF|':>9} {'T':>7} {'official':>9}")
    for sequence in open_dataset(data / "davis2016-train", sequences=official).sequences:
        swapped = OTHER_ANNOTATION.get(sequence.name, {})
        labels = {t: sequence.labels[swapped.get(t, t)] for t in sequence.labels}
        as_official = replace(sequence, labels=labels, scores_stability=True)
        scores = score_sequence(as_official, reference / "fst-masks")
        ours = np.array([(frame.j, frame.f, frame.t) for frame in scores.frames], float).T
        theirs = np.array([official[sequence.name][measure] for measure in "JFT"], float)
        j, f = np.abs(ours - theirs)[:2].max(axis=1)
        t, official_t = STABILITY_SCALE * np.nanmean([ours[2], theirs[2]], axis=1)
        print(f"{sequence.name:12} {j:9.1e} {f:9.1e} {t:7.4f} {official_t:9.4f}")
        rows.append((max(j, f), t, official_t))

    errors, t, official_t = np.transpose(rows)
    gap = t.mean() / official_t.mean() - 1
    print(f"J and F differ by at most {errors.max():.1e} a frame (limit {PER_FRAME_LIMIT:.0e}).")
    print("That is with bear's frame 79 scored against annotation 81, as the official values are.")
    print(f"Mean T differs by {gap:+.1%} (limit ±{STABILITY_LIMIT:.0%}).")
    return int(errors.max() > PER_FRAME_LIMIT or abs(gap) > STABILITY_LIMIT)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    raise SystemExit(main(parser.parse_args().data))
