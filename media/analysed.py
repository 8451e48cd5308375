"""A source's frames as the stages see them: cropped, and with what is left out hidden."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from ..vision import common
from .sources import Frame, Size, Source, decode, resize


def decode_analysed(
    source: Source, start: int, stop: int | None, size: Size, *, step: int = 1
) -> Generator[Frame, None, None]:
    """As `decode`, of the source's `box`."""
    box = source.box
    is_whole = box.size == source.survey.size
    area = analysed_area(source, size) if source.area else None
    for frame in decode(source, start, stop, size if is_whole else None, step=step):
        image = frame.image if is_whole else resize(frame.image[box.slices].copy(), size)
        yield replace(frame, image=image if area is None else common.area.hide_outside(image, area))


def analysed_area(source: Source, size: tuple[int, ...]) -> np.ndarray:
    """(y, x) bool, for the source's `box` at another width and height."""
    return common.area.resize_area(source.area_mask, (size[0], size[1]))
