"""Clips with a true mask for each object, and where a user would click on one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from motionmask.media.search import find_sources
from motionmask.media.sources import Source
from motionmask.scoring import truth
from motionmask.scoring.dataset import VOID
from motionmask.scoring.layouts import open_dataset
from motionmask.training.corrections.clicks import largest_error


@dataclass(frozen=True)
class Clip:
    dataset: str
    source: Source
    files: dict[int, Path]
    """By labelled frame."""
    read: Callable[[Path], np.ndarray]
    scored: list[int]

    def ids(self, frame: int) -> np.ndarray:
        """(y, x), with 0 for the background."""
        ids = self.read(self.files[frame])
        return np.where(ids == VOID, 0, ids)

    def objects(self) -> dict[int, list[int]]:
        """The labelled frames that show each."""
        found: dict[int, list[int]] = {}
        for frame in sorted(self.files):
            for each in np.flatnonzero(np.bincount(self.ids(frame).ravel())[1:]).tolist():
                found.setdefault(each + 1, []).append(frame)
        return found


def clips_in(path: Path, names: list[str] | None = None) -> Iterator[Clip]:
    """A DAVIS or FBMS folder, or a video NAME.mp4 with its palette masks in NAME-objects."""
    if path.is_file():
        files = dict(enumerate(sorted(path.with_name(f"{path.stem}-objects").glob("*.png"))))
        yield Clip(path.name, *find_sources([str(path)]), files, truth.object_ids, list(files))
        return
    dataset = open_dataset(path)
    for sequence in (each for each in dataset.sequences if not names or each.name in names):
        read = truth.object_ids
        if sequence.protocol == "regions":
            read = partial(truth.region_indices, values=truth.region_values(sequence.truth_file))
        files = {frame: paths[0] for frame, paths in sequence.labels.items()}
        yield Clip(dataset.name, sequence.source, files, read, sequence.scored_frames())


def innermost(mask: np.ndarray) -> tuple[int, int]:
    """The x and y furthest from the mask's outline."""
    return largest_error(np.zeros_like(mask), mask)[1:]
