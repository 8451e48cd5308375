"""All settings of a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from inspect import cleandoc
from typing import Any

import tomlkit

from . import best, default, footage, hu, objects, shared, zhang
from .section import Section

SECTIONS: dict[str, type[Section]] = {
    **footage.SECTIONS,
    **shared.SECTIONS,
    **hu.SECTIONS,
    **zhang.SECTIONS,
    **default.SECTIONS,
    **best.SECTIONS,
    **objects.SECTIONS,
}


@dataclass(frozen=True)
class Settings:
    preset: str
    sections: Mapping[str, Section]
    """Each stage's settings, in the order in which the stages run."""

    def as_dict(self) -> dict[str, dict[str, Any]]:
        return {stage: section.model_dump(mode="json") for stage, section in self.sections.items()}

    def as_toml(self) -> str:
        """A config file that holds every setting with its meaning."""
        document = tomlkit.document().add("preset", self.preset)
        for stage, values in self.as_dict().items():
            schema = self.sections[stage].model_json_schema()
            table = tomlkit.table()
            table.comment(schema["description"].splitlines()[0])
            for name, value in values.items():
                for line in _explain(schema["properties"][name]):
                    table.add(tomlkit.comment(line))
                table.add(name, value)
            document.add(stage, table)
        return document.as_string()


def _explain(field: Mapping[str, Any]) -> list[str]:
    signs = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}
    limits = [f"{sign} {field[bound]}" for bound, sign in signs.items() if bound in field]
    allowed = ", ".join(map(str, field.get("enum", limits)))
    return [*cleandoc(field["description"]).splitlines(), *([f"({allowed})"] if allowed else [])]
