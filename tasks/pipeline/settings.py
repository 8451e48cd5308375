"""The stages of a run with their settings: from a preset, a config file and overrides."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from inspect import cleandoc
from os import PathLike
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError

from ...configs.load import read_config, read_preset
from ...errors import UsageError
from ..stage import Stage, StageSettings
from ..stages import STAGES
from .arrangement import arrange
from .pickled_stages import SUFFIX, PickledStage
from .user_stages import UserStage


@dataclass(frozen=True)
class Settings:
    preset: str
    stages: Mapping[str, Stage[Any]]
    """In the order in which they run."""
    sections: Mapping[str, StageSettings]
    """Each stage's settings."""
    user_stages: Mapping[str, UserStage | PickledStage]
    """Where those stages are declared that are not built in."""

    @property
    def import_paths(self) -> list[str]:
        return [stage.path for stage in self.user_stages.values()]

    def as_dict(self) -> dict[str, dict[str, Any]]:
        return {stage: section.model_dump(mode="json") for stage, section in self.sections.items()}

    def as_toml(self) -> str:
        """A config file that holds every setting with its meaning."""
        document = tomlkit.document().add("preset", self.preset)
        if self.user_stages:
            document.add("stages", self.import_paths)
        for stage, values in self.as_dict().items():
            schema, table = self.sections[stage].model_json_schema(), tomlkit.table()
            if values and "description" in schema:
                table.comment(schema["description"].splitlines()[0])
            for name, value in values.items():
                for line in _explain(schema["properties"][name]):
                    table.add(tomlkit.comment(line))
                if value is None:  # TOML has no word for it.
                    table.add(tomlkit.comment(f"{name} is not set."))
                else:
                    table.add(name, value)
            document.add(stage, table)
        return document.as_string()


def load_settings(
    preset: str | None = None,
    config: str | PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    stages: Sequence[str] = (),
) -> Settings:
    """Check and merge the settings. The later of the arguments wins.

    `overrides` has names such as "diffusion.iterations", and `stages` has import paths.
    """
    file = Path(config or "").expanduser()
    from_file = read_config(file) if config else {}
    preset_in_file = from_file.pop("preset", "default")
    preset = preset or str(preset_in_file)
    names, from_preset = read_preset(preset)

    found = [*_find(from_file.pop("stages", ()), file.parent), *_find(stages, Path())]
    user_stages = {each.load().name: each for each in found}
    arranged = arrange([STAGES[name] for name in names], [s.load() for s in user_stages.values()])
    # The preset's values are for its own stages, and not for the user's in their place.
    from_preset = {name: table for name, table in from_preset.items() if name not in user_stages}
    layers = [("", from_preset), (f"{file}: ", from_file), ("", overrides or {})]
    values = _merge(layers, arranged, preset)
    sections = {name: _validate(stage, values[name]) for name, stage in arranged.items()}
    return Settings(preset, arranged, sections, user_stages)


def _find(paths: object, folder: Path) -> list[UserStage | PickledStage]:
    listed = paths if isinstance(paths, list | tuple) else [paths]
    if wrong := [path for path in listed if not isinstance(path, str)]:
        kind = type(wrong[0]).__name__
        raise UsageError(f'`stages` takes stages or paths such as "my_flow:STAGE", and no {kind}.')
    return [
        PickledStage.find(path) if path.endswith(SUFFIX) else UserStage.find(path, folder)
        for path in map(str, listed)
    ]


def _merge(
    layers: Iterable[tuple[str, Mapping[str, Any]]], stages: Mapping[str, Stage[Any]], preset: str
) -> dict[str, dict[str, Any]]:
    """Each layer comes with the words that name it at the start of an error."""
    values: dict[str, dict[str, Any]] = {name: {} for name in stages}
    known = [f"{s.name}.{name}" for s in stages.values() for name in s.settings.model_fields]
    for origin, layer in layers:
        for key, value in _flatten(layer):
            if key not in known:
                raise UsageError(origin + _unknown_setting(key, known, stages, preset))
            stage, name = key.split(".")
            values[stage][name] = value
    return values


def _flatten(layer: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in layer.items():
        if isinstance(value, Mapping) and "." not in key:
            yield from ((f"{key}.{name}", each) for name, each in value.items())
        else:
            yield key, value


def _unknown_setting(key: str, known: list[str], stages: Iterable[str], preset: str) -> str:
    stage, _, name = key.rpartition(".")
    if stage not in stages and stage in STAGES and name in STAGES[stage].settings.model_fields:
        return f"{key} does not apply: preset {preset} has no stage {stage}. Try another --preset."
    nearest = get_close_matches(key.lower(), known, n=1, cutoff=0.5)
    way_out = f"Did you mean {nearest[0]}?" if nearest else "`motionmask config` lists them all."
    return f"There is no setting {key!r} in preset {preset}. {way_out}"


def _validate(stage: Stage[Any], values: Mapping[str, Any]) -> StageSettings:
    try:
        return stage.settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join([stage.name, *map(str, first["loc"][:1])])
        if first["type"] == "missing" and len(first["loc"]) == 1:
            raise UsageError(f"{key} has no default. Give it with --set {key}=VALUE.") from None
        reason = first["msg"].replace("Input should", "it should").removeprefix("Value error, ")
        raise UsageError(f"{key} cannot be {first['input']!r:.200}: {reason}.") from None


def allowed_values(field: Mapping[str, Any]) -> str:
    """Of a setting, from its JSON schema. Empty if it names no limits."""
    field = {**field, **field.get("anyOf", [{}])[0]}
    signs = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}
    limits = [f"{sign} {field[bound]}" for bound, sign in signs.items() if bound in field]
    choices = ["true", "false"] if field.get("type") == "boolean" else field.get("enum", limits)
    return ", ".join(map(str, choices))


def _explain(field: Mapping[str, Any]) -> list[str]:
    allowed = allowed_values(field)
    meaning = cleandoc(field.get("description", "")).splitlines()
    return [*meaning, *([f"({allowed})"] if allowed else [])]
