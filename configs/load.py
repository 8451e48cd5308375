"""Settings from a preset, a config file and single overrides; the later wins."""

import json
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..errors import UsageError
from .schema import SECTIONS, Settings
from .section import Section

PRESETS = {file.stem: file for file in sorted(Path(__file__).with_name("presets").glob("*.toml"))}


def load_settings(
    preset: str | None = None,
    config: str | PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Settings:
    """Check and merge the settings. `overrides` has names such as "diffusion.iterations"."""
    from_file = _read_config(Path(config).expanduser()) if config else {}
    preset_in_file = from_file.pop("preset", "default")
    preset = preset or str(preset_in_file)
    if preset not in PRESETS:
        raise UsageError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")

    recipe = tomllib.loads(PRESETS[preset].read_text("utf-8"))
    del recipe["description"]
    values: dict[str, dict[str, Any]] = {stage: {} for stage in recipe.pop("stages")}
    known = [f"{stage}.{name}" for stage in values for name in SECTIONS[stage].model_fields]
    for layer in (recipe, from_file, overrides or {}):
        for key, value in _flatten(layer):
            if key not in known:
                raise UsageError(_unknown_setting(key, known, preset))
            stage, name = key.split(".")
            values[stage][name] = value
    return Settings(preset, {stage: _check(stage, chosen) for stage, chosen in values.items()})


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Turn `--set` arguments such as "flow.method=deepflow" into overrides."""
    return {key: _parse_value(text) for key, text in map(_split, assignments)}


def parse_grid(axes: Iterable[str]) -> dict[str, list[Any]]:
    """Turn `--grid` arguments such as "diffusion.iterations=1,3" into each setting's values."""
    grid: dict[str, list[Any]] = {}
    for key, text in map(_split, axes):
        grid.setdefault(key, []).extend(_parse_value(item.strip()) for item in text.split(","))
    return grid


def _split(assignment: str) -> tuple[str, str]:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise UsageError(f"{assignment!r} has no value. Write it like diffusion.iterations=3.")
    return key.strip(), text.strip()


def _parse_value(text: str) -> Any:
    """TOML's values, and bare words as text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _read_config(path: Path) -> dict[str, Any]:
    try:
        content = path.read_bytes()
        # Windows tools write byte order marks and UTF-16. Only comments hold anything but ASCII.
        return tomllib.loads(content.decode(json.detect_encoding(content), errors="replace"))
    except OSError as error:
        raise UsageError(f"{path}: cannot read this config file: {error.strerror}.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. `motionmask config` prints a valid file."
        ) from None


def _flatten(tables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tables.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _unknown_setting(key: str, known: list[str], preset: str) -> str:
    stage, _, name = key.rpartition(".")
    if stage in SECTIONS and name in SECTIONS[stage].model_fields:
        return f"{key} does not apply: preset {preset} has no stage {stage}. Try another --preset."
    nearest = get_close_matches(key.lower(), known, n=1, cutoff=0.5)
    way_out = f"Did you mean {nearest[0]}?" if nearest else "`motionmask config` lists them all."
    return f"There is no setting {key!r} in preset {preset}. {way_out}"


def _check(stage: str, values: Mapping[str, Any]) -> Section:
    try:
        return SECTIONS[stage].model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join([stage, *map(str, first["loc"][:1])])
        reason = first["msg"].replace("Input should", "it should").removeprefix("Value error, ")
        raise UsageError(f"{key} cannot be {first['input']!r}: {reason}.") from None
