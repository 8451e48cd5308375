"""A source's survey, made once and remembered in the store, and its part in the frames' key."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ...errors import InputError
from ...media.area import Area
from ...media.sources import OPEN_END, Source, Survey
from ...store.keys import key_of
from ...store.store import Store
from ..stages.common.frames import Frames

VERSION = 3
"""Raise it whenever a survey of the same bytes could find something else."""

_KEYED_APART = {"roi", "ignore", "step", "stream"}
_JSON = TypeAdapter(Survey)


def surveyed(
    source: Source, video_key: str, span: tuple[int, int | None], settings: Frames, store: Store
) -> Source:
    """The source with its survey, and with the area and the rate that the settings state."""
    source = replace(source, area=Area.of(settings.roi, settings.ignore))
    parts = [VERSION, video_key, span, settings.step, source.area.key]
    if settings.rate:
        source, parts = replace(source, rate=_as_ratio(settings.rate)), [*parts, settings.rate]
    memo = f"sources/survey-{key_of(*parts)}"
    with suppress(ValidationError):
        return replace(source, survey=_JSON.validate_json(store.read(memo) or b""))
    from ...media.survey import survey  # It loads OpenCV.

    found = survey(source, range(span[0], span[1] or OPEN_END, settings.step))
    if not all(map(source.is_unchanged, range(len(source.files)))):
        raise InputError(f"{source.path} changed while it was read. Run the command again.")
    if store.writable:
        store.objects.put(memo, _JSON.dump_json(found))
    return replace(source, survey=found)


def frames_content(source: Source, settings: Frames) -> dict[str, Any]:
    """What decides the frames' pixels, besides the source's bytes.

    All that is at rest stays out, so that an ordinary source has the key that it always had.
    """
    survey = source.survey
    found = {"corrections": survey.corrections, "levels": survey.levels, "picture": survey.picture}
    found["surround"] = survey.surround and survey.surround.key
    return chosen_content(source, settings) | {name: each for name, each in found.items() if each}


def chosen_content(source: Source, settings: Frames) -> dict[str, Any]:
    """The part of that which the user chose. A region counts by its content, not by its path."""
    special = {"area": source.area and source.area.key, "step": settings.step > 1 and settings.step}
    usual = settings.model_dump(mode="json", exclude=_KEYED_APART, exclude_none=True)
    return usual | {name: value for name, value in special.items() if value}


def _as_ratio(rate: float) -> Fraction:
    """With terms small enough for a video's time base. 30000/1001 and 1/3600 come out exact."""
    return Fraction(rate).limit_denominator(1001) if rate >= 1 else 1 / _as_ratio(1 / rate)
