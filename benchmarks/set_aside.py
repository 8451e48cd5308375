"""Scores the clips that are set aside from training: python benchmarks/set_aside.py FOOTAGE OUT

Further options go to `motionmask segment`. docs/training.md has the folder's layout.
"""

import argparse
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from motionmask.media.formats.masks import read_mask
from motionmask.media.formats.names import list_images
from motionmask.training.clips import Clip, find_clips

MaskReader = Callable[[int], np.ndarray]


def score(clip: Clip, mask: MaskReader, length: int) -> dict[str, float]:
    """By the measure that is usual for its kind."""
    if not clip.sequence:
        shares = np.array([mask(frame).mean() for frame in range(length)])
        return {"empty": float(np.mean(shares == 0)), "masked": float(shares.mean())}
    counts = []
    for frame in clip.sequence.scored_frames():
        found, truth = mask(frame), clip.sequence.truth(frame)
        true, false = truth == 1, truth == 0
        counts.append([np.count_nonzero(each) for each in (found & true, found & false | true)])
    both, either = np.array(counts).T
    if clip.kind in ("fixed", "weather"):
        return {"F": 2 * both.sum() / (both.sum() + either.sum())}
    return {"J": float(np.mean(np.where(either, both / either.clip(1), 1)))}


def print_scores(scores: dict[tuple[str, str], dict[str, float]]) -> None:
    """From the figures by kind and clip."""
    by_kind = defaultdict(dict)
    for (kind, name), figures in scores.items():
        for measure, value in figures.items():
            by_kind[f"{kind}, {measure}"][name] = value
    for title, values in by_kind.items():
        clips = ", ".join(f"{name} {value:.3f}" for name, value in values.items())
        print(f"{title:14} {np.mean(list(values.values())):.3f}   {clips}")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
    parser.add_argument("footage", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--no-run", action="store_true", help="score the masks that OUT has")
    args, options = parser.parse_known_args()
    clips = [clip for clip in find_clips(args.footage) if clip.is_set_aside]
    if not args.no_run:
        with TemporaryDirectory() as links:
            for clip in clips:
                path = Path(str(clip.source.path)).absolute()
                Path(links, clip.name + path.suffix).symlink_to(path)
            command = [sys.executable, "-m", "motionmask", "segment", links, "-o", args.out]
            subprocess.run([*command, *options], check=True, stdout=sys.stderr)
    scores = {}
    for clip in clips:
        paths = list_images(args.out / "masks" / clip.name)
        scores[clip.kind, clip.name] = score(clip, lambda t, p=paths: read_mask(p[t]), len(paths))
    print_scores(scores)


if __name__ == "__main__":
    main()
