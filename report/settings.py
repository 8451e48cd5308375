"""A run's settings as a page lists them."""

import json
import re
import shlex
from dataclasses import dataclass
from typing import Any

from ..tasks.pipeline.settings import Settings, allowed_values, load_settings


@dataclass(frozen=True)
class Setting:
    stage: str
    name: str
    value: str
    meaning: str
    allowed: str
    default: str | None
    """The preset's value, or that which a user's stage declares."""

    @property
    def is_changed(self) -> bool:
        return self.value != self.default

    @property
    def option(self) -> str:
        """As it is typed in a shell. A setting that is not set has a stand-in for its value."""
        value = "VALUE" if self.value == "null" else self.value
        plain = re.fullmatch(r'"([a-zA-Z][\w/@.-]*)"', value)
        is_plain = plain and plain[1] not in ("true", "false", "inf", "nan")
        return "--set " + shlex.quote(
            f"{self.stage}.{self.name}={value[1:-1] if is_plain else value}"
        )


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
                allowed_values(fields[name]),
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
