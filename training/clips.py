"""The real footage: a folder for each kind, and which clips are set aside."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from ..media.search import find_sources
from ..media.sources import Source, decode
from ..scoring.dataset import Sequence
from ..scoring.layouts import EVERYTHING, open_dataset
from ..tasks.stage_inputs import StageInputs

LABELLED = ("davis", "segtrack", "objects", "several", "fixed", "weather")
"""Each of these folders holds data sets, in any layout that `motionmask evaluate` reads."""
STILL = ("still", "scans")
"""These hold clips in which nothing moves."""
UNLABELLED = "unlabelled"

SET_ASIDE = {
    "davis": ("boat", "dog-agility", "hockey", "mallard-water", "rollerblade", "swing"),
    "segtrack": ("cheetah", "parachute"),
    "objects": ("cars7", "marple13"),
    "several": ("horses03",),
    "fixed": ("HighwayI", "zoomInZoomOut"),
    "weather": ("bottle", "rain"),
    "still": ("orbit",),
    "scans": ("valley",),
}
"""A fifth of each kind, on which choices are made."""

_LONGER_SIDE = 640
_MOST_FRAMES = 460


@dataclass(frozen=True)
class Clip:
    kind: str
    name: str
    source: Source
    sequence: Sequence | None = None
    """The labels, if it has any."""

    @property
    def is_set_aside(self) -> bool:
        return self.name in SET_ASIDE.get(self.kind, ())

    def read(self) -> list[np.ndarray]:
        """RGB frames, reduced if they are large."""
        return [_reduce(frame.image) for frame in islice(decode(self.source), _MOST_FRAMES)]

    def truths(self, length: int) -> Mapping[int, Callable[[], np.ndarray]]:
        """By frame, what reads its (y, x) truth: 0, 1 and `VOID`, at any size."""
        if self.kind in STILL:
            return dict.fromkeys(range(length), lambda: np.zeros((1, 1), np.uint8))
        if not self.sequence:
            return {}
        read = lru_cache(64)(self.sequence.truth)
        return {t: lambda t=t: read(t) for t in self.sequence.labels if t < length}


@cache
def find_clips(footage: Path) -> list[Clip]:
    """Of a clip that two data sets have, the later is taken."""
    return list({(clip.kind, clip.name): clip for clip in _all_clips(footage)}.values())


def _all_clips(footage: Path) -> Iterator[Clip]:
    for kind in LABELLED:
        for folder in sorted((footage / kind).glob("*/")):
            for sequence in open_dataset(folder, EVERYTHING).sequences:
                yield Clip(kind, sequence.name, sequence.source, sequence)
    for kind in (*STILL, UNLABELLED):
        for path in sorted((footage / kind).glob("*")):
            yield Clip(kind, path.stem, find_sources([path])[0])


def as_analysed(truth: np.ndarray, inputs: StageInputs, shape: tuple[int, ...]) -> np.ndarray:
    """The part of a frame's truth, of any size, that the stages see."""
    whole = cv2.resize(truth, inputs.source_size, interpolation=cv2.INTER_NEAREST_EXACT)
    part = whole[inputs.source_box.slices]
    return cv2.resize(part, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _reduce(image: np.ndarray) -> np.ndarray:
    scale = min(1, _LONGER_SIDE / max(image.shape))
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
