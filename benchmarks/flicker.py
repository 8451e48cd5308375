"""How much mattes flicker, how opaque they are inside, and how well they fit, on DAVIS.

    motionmask segment DAVIS/JPEGImages/480p -o out --export matte:png
    python benchmarks/flicker.py DAVIS out

Flicker is the change of alpha from one frame to the next along the optical flow, summed and
divided by the length of the true outline: about the pixels by which the edge jumps. It is taken
only where the true masks agree along that flow, which is DeepFlow and so not the mattes' own.
DeepFlow needs OpenCV's contrib build.
"""

import argparse
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

DEPTH = 3
"""Pixels from the outline at which the inside begins."""


def read_grey(folder: Path, names: list[str], suffix: str = ".png") -> list[np.ndarray]:
    return [cv2.imread(str(folder / (name + suffix)), cv2.IMREAD_GRAYSCALE) for name in names]


def places_before(images: list[np.ndarray]) -> Iterator[np.ndarray]:
    """For each frame but the first, where its pixels were in the frame before."""
    height, width = images[0].shape
    grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    halves = [
        cv2.resize(each, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for each in images
    ]
    for before, now in pairwise(halves):
        flow = cv2.optflow.createOptFlow_DeepFlow().calc(now, before, None)
        yield grid + 2 * cv2.resize(flow, (width, height))


def flicker(alphas: list[np.ndarray], truths: list[np.ndarray], places: list[np.ndarray]) -> float:
    change = outline = 0.0
    for now, place in enumerate(places, 1):
        alpha, truth = (
            cv2.remap(each[now - 1], place, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
            for each in (alphas, truths)
        )
        agree = (truth > 127) == (truths[now] > 127)
        change += cv2.absdiff(alpha, alphas[now])[agree].sum() / 255
        contours, _ = cv2.findContours(truths[now], cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        outline += sum(cv2.arcLength(contour, closed=True) for contour in contours)
    return change / outline


def see_through(alphas: list[np.ndarray], masks: list[np.ndarray]) -> float:
    """The share of the pixels inside the masks that are not opaque."""
    inside = np.array([cv2.distanceTransform(mask, cv2.DIST_L2, 5) >= DEPTH for mask in masks])
    return float((np.array(alphas)[inside] < 255).mean())


def overlap(alphas: list[np.ndarray], truths: list[np.ndarray]) -> float:
    """J, with alpha as the share of a pixel that is found."""
    pairs = zip(alphas, truths, strict=True)
    return float(np.mean([np.minimum(*p).sum() / max(np.maximum(*p).sum(), 1) for p in pairs]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("davis", type=Path)
    parser.add_argument("outs", type=Path, nargs="+", help="Output folders, to compare.")
    options = parser.parse_args()

    rows = []
    for sequence in sorted((options.outs[0] / "matte").iterdir()):
        name, names = sequence.name, sorted(file.stem for file in sequence.glob("*.png"))
        truths = read_grey(options.davis / "Annotations/480p" / name, names)
        images = read_grey(options.davis / "JPEGImages/480p" / name, names, ".jpg")
        places, row = list(places_before(images)), []
        for out in options.outs:
            alphas, masks = (read_grey(out / kind / name, names) for kind in ("matte", "masks"))
            row.append(
                [
                    flicker(alphas, truths, places),
                    see_through(alphas, masks),
                    overlap(alphas, truths),
                ]
            )
        rows.append(row)
        print(f"{name}: flicker " + ", ".join(f"{each[0]:.2f}" for each in row), flush=True)
    for out, (jump, clear, fit) in zip(options.outs, np.mean(rows, axis=0), strict=True):
        print(f"{out}: flicker {jump:.2f} px, not opaque inside {clear:.2%}, J {fit:.3f}")


if __name__ == "__main__":
    main()
