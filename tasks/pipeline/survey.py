"""A source's survey, made once and remembered in the store, and its part in the frames' key."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

from ...media.area import Area
from ...media.sources import OPEN_END, Source, Survey
from ...store.keys import key_of
from ...store.store import Store
from ..stages.common.frames import Frames, working_size
from .source import remembered

VERSION = 4
"""Raise it whenever a survey of the same bytes could find something else."""

_KEYED_APART = {"roi", "ignore", "step", "stream", "most_pixels"}


def as_set(source: Source, settings: Frames) -> Source:
    """The source with the stream, the area and the rate that the settings state."""
    area, rate = Area.of(settings.roi, settings.ignore), settings.rate and _as_ratio(settings.rate)
    return replace(source, stream=settings.stream - 1, area=area, rate=rate or source.rate)


def surveyed(
    source: Source, key: str, span: tuple[int, int | None], settings: Frames, store: Store
) -> Source:
    def look() -> Survey:
        from ...media.survey import survey  # It loads OpenCV.

        return survey(source, range(span[0], span[1] or OPEN_END, settings.step))

    parts = [VERSION, key, span, settings.step, source.area.key, *filter(None, [settings.rate])]
    found = remembered(source, f"survey-{key_of(*parts)}", Survey, look, store)
    return replace(source, survey=found)


def frames_content(source: Source, settings: Frames) -> dict[str, Any]:
    """What decides the frames' pixels, besides the source's bytes.

    All that is at rest stays out, so that an ordinary source has the key that it always had.
    """
    survey = source.survey
    found = {"corrections": survey.corrections, "levels": survey.levels, "picture": survey.picture}
    found["surround"] = survey.surround and survey.surround.key
    size = working_size(source.box.size, settings, survey.mover_side)
    found["size"] = size != working_size(source.box.size, settings) and size
    return chosen_content(source, settings) | {name: each for name, each in found.items() if each}


def chosen_content(source: Source, settings: Frames) -> dict[str, Any]:
    """The part of that which the user chose. A region counts by its content, not by its path."""
    special = {"area": source.area and source.area.key, "step": settings.step > 1 and settings.step}
    usual = settings.model_dump(mode="json", exclude=_KEYED_APART, exclude_none=True)
    return usual | {name: value for name, value in special.items() if value}


def _as_ratio(rate: float) -> Fraction:
    """With terms small enough for a video's time base. 30000/1001 and 1/3600 come out exact."""
    return Fraction(rate).limit_denominator(1001) if rate >= 1 else 1 / _as_ratio(1 / rate)
