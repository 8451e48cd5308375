"""Reading presets, config files, and the settings typed on a command line."""

import json
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import UsageError

PRESETS = {file.stem: file for file in sorted(Path(__file__).with_name("presets").glob("*.toml"))}
WEIGHTS = {file.stem: file for file in sorted(Path(__file__).with_name("weights").glob("*.onnx"))}


def read_preset(name: str) -> tuple[list[str], dict[str, Any]]:
    """Its stages in order, and the settings in which it departs from their defaults."""
    if name not in PRESETS:
        raise UsageError(f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
    tables = tomllib.loads(PRESETS[name].read_text("utf-8"))
    del tables["description"]
    return tables.pop("stages"), tables


@cache
def read_fitted(name: str) -> Any:
    """A table of fitted weights."""
    return json.loads(Path(__file__).with_name("weights").joinpath(f"{name}.json").read_bytes())


def read_config(path: Path) -> dict[str, Any]:
    try:
        content = path.read_bytes()
        # Windows tools write byte order marks and UTF-16.
        return tomllib.loads(content.decode(json.detect_encoding(content), errors="replace"))
    except OSError as error:
        raise UsageError(f"{path}: cannot read this config file: {error.strerror}.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. `motionmask config` prints a valid file."
        ) from None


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
