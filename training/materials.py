"""What generated scenes are made of: photographs, and things cut out of them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from skimage import data

from .clips import Clip

CutOut = Sequence[np.ndarray]
"""(y, x, 4) uint8 RGBA pictures of one thing, centred: one, or one for each frame of a clip."""

_LEAST_AREA = 2500
_FREE_LICENCES = {4, 5, 7, 8}
"""COCO's numbers of those that allow any use, changes included."""


class Labelled(NamedTuple):
    photograph: np.ndarray
    masks: list[np.ndarray]
    """(y, x) uint8, one for each of its larger things."""


@dataclass
class Materials:
    photographs: list[np.ndarray]
    labelled: list[Labelled] = field(default_factory=list)
    cut_outs: list[CutOut] = field(default_factory=list)
    animations: list[CutOut] = field(default_factory=list)

    @classmethod
    def built_in(cls) -> "Materials":
        """The photographs that come with scikit-image, and roughly the cup in one of them."""
        photographs = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket()]
        cup = cv2.ellipse(np.zeros((400, 600), np.uint8), ((288, 160), (240, 290), 0), [255], -1)
        return cls(photographs, [Labelled(photographs[2], [cup])])

    def add_photographs(self, folder: Path, *, only_free: bool = False) -> None:
        """From each of COCO's JSON files in the folder, with the pictures in its namesake."""
        for listing in sorted(folder.glob("*.json")):
            coco = json.loads(listing.read_bytes())
            for entry in coco["images"]:
                path = listing.with_suffix("") / entry["file_name"]
                if path.exists() and (entry["license"] in _FREE_LICENCES or not only_free):
                    things = [
                        each for each in coco["annotations"] if each["image_id"] == entry["id"]
                    ]
                    self._add_photograph(np.asarray(cv2.imread(path, cv2.IMREAD_COLOR_RGB)), things)

    def add_clips(self, clips: Iterable[Clip]) -> None:
        """A few frames of each, and the objects of those in which every frame is labelled."""
        for clip in clips:
            frames = clip.read()
            self.photographs += frames[:: len(frames) // 3 + 1]
            if clip.kind == "davis":
                truths = clip.truths(len(frames))
                size = frames[0].shape[1::-1]
                masks = [cv2.resize(truths[t]() * np.uint8(255), size) for t in range(len(frames))]
                if min(map(np.count_nonzero, masks)) > _LEAST_AREA / 2:
                    self.animations.append(list(map(cut_out, frames, masks)))

    def _add_photograph(self, image: np.ndarray, things: list[dict]) -> None:
        self.photographs.append(image)
        masks = []
        for thing in things:
            if thing["area"] > _LEAST_AREA and not thing["iscrowd"]:
                outlines = [np.int32(each).reshape(-1, 2) for each in thing["segmentation"]]
                mask = cv2.fillPoly(np.zeros(image.shape[:2], np.uint8), outlines, [255])
                # Tables and beds fill the picture, and have no outline of their own.
                if 0 < np.count_nonzero(mask) < 0.45 * mask.size:
                    masks.append(mask)
        self.cut_outs += [[cut_out(image, mask)] for mask in masks]
        if masks:
            self.labelled.append(Labelled(image, masks))


def cut_out(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Centred on its centre of mass, which moves more smoothly than its box."""
    ys, xs = np.nonzero(mask)
    x, y = round(xs.mean()), round(ys.mean())
    across, down = np.abs(xs - x).max() + 2, np.abs(ys - y).max() + 2
    shift = np.array([[1.0, 0, across - x], [0, 1, down - y]])
    return cv2.warpAffine(np.dstack([image, mask]), shift, (2 * across + 1, 2 * down + 1))
