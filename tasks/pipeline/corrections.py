"""How corrections enter a pipeline: by the index of their frames, and as further stages."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from ...configs.corrections import Box, Correction, Mask, Merge, Not, Place, Point, Stroke, picks
from ...errors import UsageError
from ...media.sources import Size
from ...store.keys import key_of_array
from ..stage import Stage
from ..stages.best.touch_up import TOUCH_UP
from ..stages.corrections import id_edits, selection

P = TypeVar("P", bound=Correction | Place)


def with_correcting_stages(stages: Mapping[str, Stage[Any]]) -> Iterator[Stage[Any]]:
    marking = selection.STAGES
    if TOUCH_UP.corrects in stages:  # Strokes then act on what the models have outlined.
        marking = [replace(each, takes=Point | Not | Box | Mask) for each in marking]
    for stage in stages.values():
        yield stage
        if stage.name == marking[-1].corrects:
            yield from marking
        if stage.name == TOUCH_UP.corrects and marking[-1].corrects in stages:
            yield TOUCH_UP
    yield from id_edits.STAGES


def adds(correction: Correction) -> bool:
    """Whether it may mark something that the automatic result lacks."""
    return picks(correction) or correction.kind == "paint"


def index_of(frame: int, taken: range) -> int:
    """Its place among the frames taken, which is negative if it comes before them."""
    first, step = taken.start, taken.step
    if frame > first and (frame - first) % step:
        raise UsageError(
            f"Frame {frame} has a mask or a correction, but --step takes frames {first}, "
            f"{first + step}, {first + 2 * step} and so on."
        )
    return (frame - first) // step


def by_index(correction: P, taken: range) -> P:
    return _renumbered(correction, lambda frame: index_of(frame, taken))


def by_frame(correction: P, taken: range) -> P:
    return _renumbered(correction, lambda index: taken.start + index * taken.step)


def in_order(
    masks: Mapping[int, np.ndarray], corrections: Sequence[Correction], taken: range
) -> tuple[Correction, ...]:
    """As the stages take them: by index, and the masks first.

    A mask's `file` is the key of its content, and nothing if it is empty.
    """
    given = (
        Mask.model_construct(frame=at, file=key_of_array(mask) if mask.any() else "")
        for at, mask in sorted(masks.items())
    )
    return (*given, *(by_index(each, taken) for each in corrections if not isinstance(each, Mask)))


def places_of(corrections: Iterable[Correction]) -> Iterator[Correction | Place]:
    for each in corrections:
        yield each
        if isinstance(each, Merge):
            yield each.into


def lies_within(place: Correction | Place, size: Size) -> bool:
    """A box or a stroke may pass the picture's edge."""
    if isinstance(place, Mask):
        return True
    if isinstance(place, Stroke):
        low, high = np.min(place.path, 0) - place.radius, np.max(place.path, 0) + place.radius
    else:
        low = np.array([place.x, place.y])
        high = low + ((place.width, place.height) if isinstance(place, Box) else 0)
    return bool((low < size).all() and (high >= 0).all())


def _renumbered(correction: P, number: Callable[[int], int]) -> P:
    changes: dict[str, Any] = {"frame": number(correction.frame)}
    if isinstance(correction, Merge):
        changes["into"] = _renumbered(correction.into, number)
    return correction.model_copy(update=changes)
