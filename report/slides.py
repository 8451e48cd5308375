"""The pictures behind a slider: as many frames as a size limit allows."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .drawing import Size
from .panels import Panel

MOST_ENLARGEMENT = 3


@dataclass(frozen=True)
class Limits:
    frames: int
    side: int
    """Pixels along a picture's longer side."""
    size: int
    """Bytes in the page. One frame is shown whatever it takes."""


@dataclass(frozen=True)
class Slides:
    panels: Sequence[Panel]
    """The first is the frame itself, which some others lie over."""
    size: Size
    frames: list[dict[str, Any]]
    """For the page's script, in order: `frame`, `label`, and each panel's picture."""
    start: int
    """The index of the one that is shown first."""


def draw_slides(
    panels: Sequence[Panel],
    frames: Iterable[int],
    label: Callable[[int], str],
    source_size: Size,
    limits: Limits,
) -> Slides:
    """Draw `frames`, the most wanted first, until a limit is reached."""
    scale = min(limits.side / max(source_size), MOST_ENLARGEMENT)
    width, height = (max(round(side * scale), 1) for side in source_size)
    drawn_frames: dict[int, dict[str, Any]] = {}
    spent = 0
    for frame in list(dict.fromkeys(frames))[: limits.frames]:
        drawn = (panel.draw(frame, (width, height)) for panel in panels)
        pictures = [
            each and {"url": each.as_url(), "note": each.note, "keys": each.keys} for each in drawn
        ]
        spent += sum(len(picture["url"]) for picture in pictures if picture)
        if drawn_frames and spent > limits.size:
            break
        drawn_frames[frame] = {"frame": frame, "label": label(frame), "pictures": pictures}
    shown = sorted(drawn_frames)
    most_wanted = shown.index(next(iter(drawn_frames)))
    return Slides(panels, (width, height), [drawn_frames[frame] for frame in shown], most_wanted)


def with_brief_slides(
    slides: Slides,
    titles: Collection[str],
    frames: Iterable[int],
    label: Callable[[int], str],
    limits: Limits,
) -> Slides:
    """Add those of `frames` that it lacks, cheaply: with only the panels of these titles."""
    present = {each["frame"] for each in slides.frames}
    if not (lacking := [frame for frame in frames if frame not in present]):
        return slides
    panels = [p if p.title in titles else replace(p, draw=lambda *_: None) for p in slides.panels]
    added = draw_slides(panels, lacking, label, slides.size, replace(limits, side=max(slides.size)))
    merged = [*slides.frames, *(each | {"brief": True} for each in added.frames)]
    merged.sort(key=lambda each: each["frame"])
    return replace(slides, frames=merged, start=merged.index(slides.frames[slides.start]))


def spread(frames: Sequence[int], most: int) -> list[int]:
    """Evenly spaced frames, ordered so that any number of the first ones still span them all."""
    count = min(len(frames), most)
    chosen = [frames[i] for i in np.linspace(0, len(frames) - 1, count).round().astype(int)]
    coarse_to_fine = sorted(range(1, count - 1), key=lambda i: f"{i:032b}"[::-1])
    return list(dict.fromkeys([*chosen[:1], *chosen[-1:], *(chosen[i] for i in coarse_to_fine)]))
