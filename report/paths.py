"""Pictures of a whole video: where its objects went, and where they spent their time."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from ..exports import Segmentation
from ..exports.overlay import draw_tag, object_colour
from ..exports.places_overlay import PlacesOverlay
from ..measures.paths import Paths
from ..measures.regions import split_objects
from ..measures.tracks import Measures
from . import drawing

SIDE = 720
"""Pixels along the pictures' longer side."""
_MOST_TAGS = 30
_SPREAD = 0.015
"""Of each sighting on the map of time, as a share of that side."""


@dataclass(frozen=True)
class Overview:
    title: str
    meaning: str
    url: str


def rough_paths(result: Segmentation) -> Paths:
    """In source pixels, but measured at working size, which is faster."""
    paths, box = Paths(result.frames, result.times(), result.size), result.box

    def measures(frame: int) -> Iterator[Measures]:
        if (mask := result.mask(frame)).any():
            factor = np.divide(box.size, mask.shape[::-1])
            for seen in map(Measures.of, split_objects(result.objects(frame))):
                x, y = np.add(seen.centre, 0.5) * factor - 0.5 + box[:2]
                yield seen._replace(centre=(x, y), area=round(seen.area * factor.prod()))

    for frame in result.frames:
        paths.add(measures(frame))
    return paths


def overviews(paths: Paths, scene: np.ndarray, places: PlacesOverlay) -> list[Overview]:
    """`scene` is an RGB picture of the overlay's `view`. Without objects, there are none."""
    view, found = places.view, list(paths)
    if not found:
        return []
    factor = SIDE / max(view.size)
    size = max(round(view.width * factor), 1), max(round(view.height * factor), 1)
    scene = cv2.convertScaleAbs(cv2.resize(scene, size, interpolation=cv2.INTER_AREA), alpha=0.7)
    traced, seconds = scene.copy(), np.zeros(size[::-1], np.float32)
    for path in found:
        points = ((path.centres + 0.5 - view[:2]) * factor).clip(0, np.subtract(size, 1))
        points, colour = points.astype(np.int32), object_colour(path.id)
        cv2.polylines(traced, [points], False, colour, 2, cv2.LINE_AA)
        if len(found) <= _MOST_TAGS:
            x, y = points[-1].tolist()
            draw_tag(traced, str(path.id), x, y, colour)
        np.add.at(seconds, (points[:, 1], points[:, 0]), path.ends - path.times)

    seconds = cv2.GaussianBlur(seconds, (0, 0), _SPREAD * SIDE)
    level = np.sqrt(seconds / (seconds.max() or 1))  # Or one long rest would hide all else.
    heat = np.array(drawing.heat(level, size, (0, 1)).image)
    opacity = np.minimum(3 * level, 0.9)
    mapped = cv2.blendLinear(heat, scene, opacity, 1 - opacity)

    def url(picture: np.ndarray) -> str:
        drawn = places.drawn(picture, int(paths.frames[-1]), None)
        return drawing.Picture(Image.fromarray(drawn)).as_url()

    return [
        Overview(
            "Paths", "Each object's centre, in the picture. Its id stands at the end.", url(traced)
        ),
        Overview(
            "Time spent",
            "Yellow where centres stayed longest, and violet where they passed.",
            url(mapped),
        ),
    ]
