"""A benchmark's sequences and their true masks, whatever layout they came in."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from ..errors import InputError
from ..media.formats.images import image_size
from ..media.sources import Source

VOID = 255
"""In a true mask, beside 0 and 1: a pixel that the annotators left open, and that is not scored."""

Measure = Literal[
    "J",
    "J&F",
    "wrong pixels",
    "IoU by sequence",
    "IoU by frame",
    "IoU by class",
    "F-measure",
    "HOTA",
]

Protocol = Literal["foreground", "objects", "regions", "tracks"]
"""What is scored: one mask; also DAVIS 2017's objects or FBMS's regions; or only boxes."""

TruthReader = Callable[[Path, tuple[int, int]], np.ndarray]
"""From a file and its frame's width and height to a (y, x) array of 0, 1 and `VOID`."""


@dataclass(frozen=True)
class Sequence:
    """One clip. It holds only paths, so it is cheap to send to a worker."""

    name: str
    images: tuple[Path, ...]
    labels: dict[int, tuple[Path, ...]]
    """By index of the labelled frame, the files that hold its objects."""
    read_truth: TruthReader
    scores_ends: bool = True
    """Whether the first and last frame are scored."""
    scores_stability: bool = True
    groups: tuple[str, ...] = ()
    """DAVIS's attributes, the class in YouTube-Objects, or CDnet's category."""
    protocol: Protocol = "foreground"
    truth_file: Path | None = None
    """FBMS's list of regions, or MOTChallenge's boxes."""

    @property
    def source(self) -> Source:
        return Source(self.name, self.images[0].parent, self.images)

    def truth(self, frame: int) -> np.ndarray:
        """A labelled frame's objects merged, at the frame's size: 0, 1 and `VOID`."""
        size = image_size(self.images[frame])
        objects = [
            sized_as_frame(self.read_truth(path, size), path, size) for path in self.labels[frame]
        ]
        return np.maximum.reduce(objects).astype(np.uint8)

    def first_mask(self) -> tuple[int, np.ndarray]:
        """The index and boolean mask of the first labelled frame."""
        first = min(self.labels)
        return first, self.truth(first) == 1

    def scored_frames(self, *, first_mask: bool = False) -> list[int]:
        """The frames that count. One whose mask was given to the method does not."""
        frames = sorted(self.labels)[1 if first_mask else 0 :]
        return [t for t in frames if self.scores_ends or 0 < t < len(self.images) - 1]


@dataclass(frozen=True)
class Dataset:
    name: str
    split: str | None
    sequences: list[Sequence]
    measure: Measure
    """The figure by which methods are ranked."""
    departure: str = ""
    """How that differs from the data set's official measure, if it does."""


def sized_as_frame(mask: np.ndarray, path: Path, size: tuple[int, int]) -> np.ndarray:
    """The mask itself, if it has the frame's width and height."""
    height, width = mask.shape
    if (width, height) != size:
        raise InputError(
            f"{path}: the mask is {width}×{height}, but its frame is {size[0]}×{size[1]}. "
            "Save it at the frame's size."
        )
    return mask
