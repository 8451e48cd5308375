"""A run's settings as a page lists them."""

import json
from dataclasses import dataclass
from typing import Any

from ..tasks.pipeline.settings import Settings, load_settings


@dataclass(frozen=True)
class Setting:
    stage: str
    name: str
    value: str
    meaning: str
    default: str | None
    """The preset's value, or that which a user's stage declares."""

    @property
    def is_changed(self) -> bool:
        return self.value != self.default


def list_settings(settings: Settings) -> dict[str, list[Setting]]:
    """By stage, for those that have any."""
    preset = load_settings(settings.preset).as_dict()
    listed = {}
    for stage, values in settings.as_dict().items():
        section = settings.sections[stage]
        fields = section.model_json_schema()["properties"]
        if stage in settings.user_stages:
            defaults = type(section).model_construct().model_dump(mode="json", warnings=False)
        else:
            defaults = preset[stage]
        listed[stage] = [
            Setting(
                stage,
                name,
                _text(value),
                fields[name].get("description", ""),
                # Compared as values, since a default of 1 equals the 1.0 that it becomes.
                _text(value if defaults[name] == value else defaults[name])
                if name in defaults
                else None,
            )
            for name, value in values.items()
        ]
    return {stage: each for stage, each in listed.items() if each}


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
