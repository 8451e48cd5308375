"""Accuracy and cost of what one would try first: background subtraction, and thresholded flow."""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from cost import flow_unit_of
from measuring import headline

from motionmask.scoring.dataset import Dataset
from motionmask.scoring.layouts import open_dataset
from motionmask.scoring.scores import score_sequence
from motionmask.scoring.summary import Summary, summarise

Method = Callable[[Iterable[np.ndarray]], Iterator[np.ndarray]]
"""From a clip's BGR frames to a uint8 mask for each, of 0 and 255."""

SPECK, GAP = (cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)) for side in (3, 9))
LATTICE = np.s_[8::16, 8::16]
"""The pixels to which the camera's motion is fitted."""
MEDIAN_FRAMES = 41
LEAST_CHANGE = 12
LEAST_SPEED = 1
"""Pixels a frame. Without it, Otsu's threshold would cut the noise of a still scene in two."""


class PeerFigures(NamedTuple):
    summary: Summary
    cost: float
    """Flow units, with reading the frames and writing the masks, but not start-up or scoring."""


def subtract_background(
    create: Callable[..., cv2.BackgroundSubtractor], frames: Iterable[np.ndarray]
) -> Iterator[np.ndarray]:
    cv2.setRNGSeed(0)
    return map(create(detectShadows=False).apply, frames)


def subtract_median(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The distance in Lab from the median of the whole clip, over each pixel's own noise."""
    pictures = [cv2.cvtColor(frame, cv2.COLOR_BGR2Lab) for frame in frames]
    taken = np.linspace(0, len(pictures) - 1, MEDIAN_FRAMES).astype(int)
    samples = np.array([pictures[index] for index in taken], np.float32)
    median = np.median(samples, axis=0)
    noise = np.median(np.linalg.norm(samples - median, axis=-1), axis=0)
    for picture in pictures:
        distance = np.linalg.norm(picture - median, axis=-1)
        yield cv2.medianBlur(cv2.compare(distance, LEAST_CHANGE + 3 * noise, cv2.CMP_GT), 5)


def threshold_flow(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """DIS flow to the next frame, less a homography, cut at Otsu's threshold."""
    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    for grey, following in pairwise(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in frames):
        yield _faster_than_camera(matcher.calc(grey, following, None))
    yield _faster_than_camera(matcher.calc(following, grey, None))


def _faster_than_camera(flow: np.ndarray) -> np.ndarray:
    places = cv2.merge(list(np.indices(flow.shape[:2], np.float32)[::-1]))
    moved = places + flow
    samples = (points[LATTICE].reshape(-1, 2) for points in (places, moved))
    homography, _ = cv2.findHomography(*samples, cv2.LMEDS)
    x, y = cv2.split(moved - cv2.perspectiveTransform(places, homography))
    speed = np.sqrt(x * x + y * y)
    quarters = cv2.convertScaleAbs(speed, alpha=4)
    otsu, _ = cv2.threshold(quarters, 0, 255, cv2.THRESH_OTSU)
    return cv2.compare(speed, max(otsu / 4, LEAST_SPEED), cv2.CMP_GT)


PEERS: dict[str, Method] = {
    "MOG2": partial(subtract_background, cv2.createBackgroundSubtractorMOG2),
    "KNN": partial(subtract_background, cv2.createBackgroundSubtractorKNN),
    "median-picture": subtract_median,
    "thresholded-flow": threshold_flow,
}


def measure_peer(dataset: Dataset, name: str, keep: Path | None = None) -> PeerFigures:
    """Run a peer on one thread, and score it. `keep` gets its masks, under `out/masks`."""
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        masks = (keep or Path(scratch)) / "out" / "masks"
        before, started = flow_unit_of(dataset), time.process_time()
        for sequence in dataset.sequences:
            _write_masks(PEERS[name], sequence.images, masks / sequence.name)
        seconds = time.process_time() - started
        unit = (before + flow_unit_of(dataset)) / 2
        scores = summarise(dataset, (score_sequence(each, masks) for each in dataset.sequences))
    frames = sum(len(sequence.images) for sequence in dataset.sequences)
    return PeerFigures(scores, seconds / frames / unit)


def _write_masks(method: Method, images: tuple[Path, ...], folder: Path) -> None:
    folder.mkdir(parents=True)
    for image, mask in zip(images, method(map(cv2.imread, images)), strict=True):
        clean = cv2.morphologyEx(
            cv2.morphologyEx(mask, cv2.MORPH_OPEN, SPECK), cv2.MORPH_CLOSE, GAP
        )
        cv2.imwrite(folder / f"{image.stem}.png", clean)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--sequences", type=lambda names: names.split(","))
    options = parser.parse_args()
    dataset = open_dataset(options.dataset, None, options.sequences)
    for name in PEERS:
        summary, cost = measure_peer(dataset, name)
        print(f"{name}: {headline(summary)}, {cost:.2f} flow units", flush=True)


if __name__ == "__main__":
    main()
