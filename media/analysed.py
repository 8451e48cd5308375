"""A source's frames as the stages see them: cropped, and with what is left out hidden."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from math import prod

import numpy as np

from ..vision import common
from .area import Box
from .formats.scaling import resize, shrink
from .sources import Frame, Size, Source, decode

_MOST_HELD_PIXELS = 2560 * 1440
"""Larger frames are shrunk at once, since some dozens of frames may be held at a time."""


@dataclass(frozen=True)
class AnalysedFrame:
    """Its pictures are (y, x, 3) uint8 RGB, and are made only if they are asked for."""

    time: float
    render: Callable[[], np.ndarray]
    thumbnail: Callable[[Size], np.ndarray]
    """The same view at a small size, at a fraction of the cost."""
    follows_pause: bool = False

    @cached_property
    def image(self) -> np.ndarray:
        return self.render()


def decode_analysed(
    source: Source, start: int, stop: int | None, size: Size, *, step: int = 1
) -> Generator[AnalysedFrame, None, None]:
    """As `decode`, of the source's `box`."""
    box, whole = source.box, source.survey.size
    area = cache(partial(analysed_area, source))
    nearest = cache(lambda small: common.area.nearest_inside(area(small)))

    def render(frame: Frame) -> np.ndarray:
        if box.size == whole:
            image = frame.render(size)
        else:
            image = resize(frame.render(None)[box.slices].copy(), size)
        return common.area.hide_outside(image, area(size)) if source.analysed else image

    def thumbnail(frame: Frame, small: Size) -> np.ndarray:
        scale = np.divide(small, box.size)
        width, height = np.rint(scale * whole).astype(int).tolist()
        left, top = np.floor(scale * box[:2]).astype(int).tolist()
        image = frame.render((width, height), rough=True)[Box(left, top, *small).slices]
        return image.reshape(-1, 3).take(nearest(small), axis=0) if source.analysed else image

    for frame in decode(source, start, stop, step=step):
        if prod(whole) <= _MOST_HELD_PIXELS:
            views = partial(render, frame), partial(thumbnail, frame)
        else:
            image = render(frame)
            views = image.view, partial(shrink, image)
        yield AnalysedFrame(frame.time, *views, frame.follows_pause)


def analysed_area(source: Source, size: tuple[int, ...]) -> np.ndarray:
    """(y, x) bool, for the source's `box` at another width and height."""
    return common.area.resize_area(source.area_mask, (size[0], size[1]))
