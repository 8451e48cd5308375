"""From --export and its options to the exports of a source."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from math import inf
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from PIL import ImageColor

from ..configs.options import (
    MAX_OBJECT_ID,
    Amounts,
    ExportOptions,
    Output,
    flag_of,
    options_of,
    parse_class,
    parse_kept,
)
from ..errors import UsageError
from ..measures.places import parse_lines, parse_scale, parse_zones, recorded_places
from ..media.sources import Source
from .kind import Export, ExportKind
from .kinds import KINDS, MASKS


def parse_exports(
    specs: Sequence[str],
    *,
    background: str | None = None,
    keep: Sequence[int | str] = (),
    class_name: str | None = None,
    include: Sequence[str] = (),
    lines: Sequence[str] | None = None,
    zones: Sequence[str] | None = None,
    scale: str | None = None,
    start: str | None = None,
    used: Collection[str] = (),
    **amounts: float | None,
) -> ExportOptions:
    """Check --export and its options, of which `amounts` are the numbers. Raises UsageError.

    The options in `used` have an effect without any export.
    """
    specs = [*specs, *["bins"] * (amounts.get("bin") is not None)]
    parsed = [_parse_spec(part) for spec in specs for part in spec.split(",")]
    asked = [
        (kind, each)
        for kind, format_ in parsed
        for each in ([kind.formats[0], format_] if format_ in kind.extras else [format_])
    ]
    if not any(kind is MASKS for kind, _ in asked):
        asked.insert(0, (MASKS, MASKS.formats[0]))
    kinds = tuple(dict.fromkeys(f"{kind.name}:{format_}" for kind, format_ in asked))
    given: dict[str, Any] = {"background": background, **amounts}
    given |= {"lines": parse_lines(lines or ()), "zones": parse_zones(zones or ())}
    given["include"] = tuple(sorted({n.strip() for each in include for n in each.split(",")}))
    given["scale"] = None if scale is None else parse_scale(scale)
    given["start"] = None if start is None else _parse_start(start)
    values = {n: v for n, v in given.items() if v not in (None, getattr(ExportOptions, n))}
    for name, value in values.items():
        if name not in used and not any(name in kind.options for kind, _ in asked):
            kinds_named = " or ".join(kinds_with(name))
            raise UsageError(f"{flag_of(name)} has no effect without --export {kinds_named}.")
        if name in amounts:
            values[name] = _parse_amount(name, value)
    for kind, _ in asked:
        if kind.requires and kind.requires not in values:
            flag, option = flag_of(kind.requires), options_of(Output)[kind.requires]
            raise UsageError(f"--export {kind.name} needs {flag} {option.metavar}.")
    kept = sorted(set(map(parse_kept, keep)), key=lambda each: (isinstance(each, str), each))
    for each in kept:
        if isinstance(each, int) and not 1 <= each <= MAX_OBJECT_ID:
            raise UsageError(f"--keep {each}: object ids run from 1 to {MAX_OBJECT_ID}.")
    if background is not None:
        values["background"] = _parse_background(background)
    if class_name is not None:
        try:
            values["class_name"] = parse_class(class_name)
        except ValueError as error:
            raise UsageError(f"--class {class_name!r:.60}: {error}.") from None
    return ExportOptions(kinds=kinds, keep=tuple(kept), **values)


def recorded_options(recorded: Mapping[str, Any]) -> ExportOptions:
    """From a manifest, whose JSON has lists for tuples and text for paths."""
    values: dict[str, Any] = {
        n: tuple(v) if isinstance(v, list) else v for n, v in recorded.items()
    }
    if isinstance(values.get("background"), str):
        values["background"] = Path(values["background"])
    return ExportOptions(**values | recorded_places(recorded))


def kinds_with(option: str) -> list[str]:
    return [name for name, kind in KINDS.items() if option in kind.options]


def list_exports(source: Source, options: ExportOptions) -> list[Export]:
    return [Export(source, *_parse_spec(spec), options) for spec in options.kinds]


def every_export(source: Source) -> list[Export]:
    """One of each kind and format, with the default options."""
    options = ExportOptions()
    return [Export(source, kind, each, options) for kind in KINDS.values() for each in kind.formats]


def _parse_amount(name: str, value: Any) -> float:
    option, is_whole = options_of(Amounts)[name], Amounts.__annotations__[name] in (int, int | None)
    low, high = option.limits or (-inf, inf)
    if not (isinstance(value, Integral if is_whole else Real) and low <= float(value) <= high):
        raise UsageError(f"{flag_of(name)} {value}: give {low} to {high} {option.metavar.lower()}.")
    return int(float(value)) if is_whole else float(value)


def _parse_start(text: str) -> str:
    try:
        return datetime.fromisoformat(text.strip()).replace(tzinfo=None).isoformat()
    except ValueError:
        raise UsageError(
            f"--start {text:.60}: give the date and the time, such as '2026-05-04 09:30:00'."
        ) from None


def _parse_spec(spec: str) -> tuple[ExportKind, str]:
    name, _, format_ = spec.strip().lower().partition(":")
    if not (kind := KINDS.get(name)):
        nearest = difflib.get_close_matches(name, KINDS, n=1)
        hint = f"Did you mean {nearest[0]}?" if nearest else f"The kinds are {', '.join(KINDS)}."
        raise UsageError(f"--export {spec}: unknown kind. {hint}")
    format_ = format_.removeprefix(".") or kind.formats[0]
    if format_ not in kind.formats:
        choices = " or ".join(f"{name}:{each}" for each in kind.formats)
        cause = f"{format_} {why}" if (why := kind.refusals.get(format_)) else "unknown format"
        raise UsageError(f"--export {spec}: {cause}. Use {choices}.")
    return kind, format_


def _parse_background(text: str) -> tuple[int, int, int] | Path | None:
    if text.lower() == "blur":
        return None
    try:
        red, green, blue, *alpha = ImageColor.getrgb(text)
    except ValueError:
        if Path(text).is_file():
            return Path(text).absolute()
        raise UsageError(
            f"--background {text}: neither a colour (white, '#00b140'), an image file nor blur."
        ) from None
    if alpha not in ([], [255]) or max(red, green, blue) > 255:
        raise UsageError(
            f"--background {text}: give an opaque colour with values up to 255. "
            "For transparency, use --export cutout."
        )
    return red, green, blue
