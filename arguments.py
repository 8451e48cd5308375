"""The arguments of the Python functions, and how they become those of a `Request`."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from numbers import Real
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from .configs.corrections import as_entry, mark_from, parse_correction
from .configs.options import GROUPS, options_of, parse_kept
from .errors import UsageError
from .media.formats.masks import read_object_mask
from .tasks.pipeline.pickled_stages import save_stage
from .tasks.runs.request import Request
from .tasks.stage import Stage

Name = str | PathLike[str]
"""A path or an s3:// URL."""
Masks = Mapping[int, Name | np.ndarray]
Marks = Sequence[Sequence[float]] | Sequence[float] | np.ndarray
"""One or several of (frame, x, y), or for boxes of (frame, x, y, width, height)."""
Corrections = Name | Sequence[Mapping[str, Any]]
"""A corrections file, or its entries."""
Region = Name | Sequence[int] | Sequence[Sequence[int]] | np.ndarray
"""Left, top, width and height; or a polygon's corners; or the path of a mask picture."""
Regions = Region | Sequence[Region]
Lines = Mapping[str, Sequence[float] | Sequence[Sequence[float]]]
"""By name: x1, y1, x2 and y2, or two points."""
Zones = Mapping[str, Region]
ScaleArgument = str | Sequence[Any]
"""As on the command line, or two points, the length between them and its unit."""
Count = int | Mapping[str, int]
"""Of animals: in the picture, or by zone."""
Stages = Sequence[str | Stage[Any]]
"""Import paths, or the stages themselves."""
Rate = float | Fraction | str
"""Frames a second. Text may be a ratio, such as "30000/1001"."""


def request_from(source: Name, arguments: Mapping[str, Any]) -> Request:
    """`arguments` are a function's own, by name. Masks that are arrays are left to the caller."""
    names = {name for group in GROUPS for name in options_of(group)} - {"masks"}
    given = {
        name: value for name, value in arguments.items() if name in names and value is not None
    }
    if (step := getattr(given.get("frames"), "step", None)) not in (None, 1):
        given["step"] = given.get("step", int(step))
        if given["step"] != step:
            raise UsageError(f"`step` is {given['step']}, but that of `frames` is {step}.")
    values = {
        name: _CONVERSIONS[name](each) if name in _CONVERSIONS else each
        for name, each in given.items()
    }
    return Request.of([fspath(source)], **values)


def kept_from(keep: Any) -> list[int | str]:
    """One id or class, or several. Text may list them as the command does."""
    if isinstance(keep, str):
        return list(map(parse_kept, keep.split(",")))
    if np.iterable(keep):
        return [each for item in keep for each in kept_from(item)]
    return [parse_kept(np.asarray(keep).item())]


def _regions(regions: Any) -> list[list[int] | str]:
    """One region or several, as the command has them."""
    if isinstance(regions, str | PathLike):
        return [str(fspath(regions))]
    if not np.iterable(regions):
        raise UsageError(f"A region is (x, y, width, height), corners or a path, not {regions!r}.")
    items = list(regions)
    if len(items) >= 3 and all(_are_numbers(each) and len(each) == 2 for each in items):
        items = [number for corner in items for number in corner]
    if items and _are_numbers(items):
        return [[round(number) for number in items]]
    return [region for each in items for region in _regions(each)]


def _named(places: Any) -> list[str]:
    """Lines or zones, as the command has them."""
    if not isinstance(places, Mapping):
        return list(map(str, _listed(places)))
    return [f"{name}={_place_text(place)}" for name, place in places.items()]


def _place_text(place: Any) -> str:
    if isinstance(place, str | PathLike):
        return str(fspath(place))
    return ",".join(map(_place_text, place)) if np.iterable(place) else str(round(place))


def _scale(scale: Any) -> str:
    if isinstance(scale, str) or len(parts := _listed(scale)) < 3:
        return str(scale)
    *points, length, unit = parts
    return f"{','.join(map(str, np.ravel(points)))}={np.format_float_positional(length)}{unit}"


def _are_numbers(items: Any) -> bool:
    return np.iterable(items) and all(isinstance(each, Real) for each in items)


def _corrections(corrections: Corrections) -> list[str | dict[str, Any]]:
    if isinstance(corrections, str | PathLike):
        return [str(fspath(corrections))]
    return [as_entry(parse_correction(each)) for each in corrections]


def _marks(kind: str, marks: Marks) -> list[list[float]]:
    """One mark or several."""
    rows: Any = [marks] if not np.iterable(marks) or (len(marks) and _are_numbers(marks)) else marks
    numbers = [list(map(float, row)) if _are_numbers(row) else [] for row in rows]
    for row, each in zip(rows, numbers, strict=True):
        mark_from(kind, each, f"The {kind} {row!r:.60}")  # Its message then quotes the argument.
    return numbers


def _listed(items: Any) -> list[Any]:
    return list(items) if np.iterable(items) and not isinstance(items, str) else [items]


def _counts(count: Count) -> list[str]:
    if isinstance(count, Mapping):
        return [f"{zone}={number}" for zone, number in count.items()]
    return list(map(str, _listed(count)))


def _stages(stages: Stages) -> list[str]:
    return [save_stage(each) if isinstance(each, Stage) else each for each in _listed(stages)]


def _background(background: Name | Sequence[int]) -> str | None:
    if isinstance(background, str | PathLike):
        return path_text(background)
    return f"rgb({', '.join(map(str, background))})"


def path_text(name: Name | None) -> str | None:
    return fspath(name) if name else None


def _span_text(frames: range | slice) -> str:
    start, stop = int(frames.start or 0), None if frames.stop is None else int(frames.stop)
    if start < 0 or (frames.step or 1) < 1 or (stop is not None and stop <= start):
        raise UsageError(f"`frames` must be ascending, counted from 0, and not empty: {frames}.")
    return f"{start}:{stop or ''}"


def read_masks(masks: Masks | None) -> dict[int, np.ndarray]:
    def read(mask: Name | np.ndarray) -> np.ndarray:
        if isinstance(mask, str | PathLike):
            return read_object_mask(Path(mask).expanduser())
        if np.ndim(mask) != 2:
            raise UsageError(f"A mask array must be (y, x), not of shape {np.shape(mask)}.")
        values = np.asarray(mask)
        return values > 0.5 if values.dtype.kind == "f" else values != 0

    return {int(frame): read(mask) for frame, mask in (masks or {}).items()}


def save_masks(masks: Masks | None, folder: Path) -> dict[int, str]:
    """The flow's parameters are plain values, so it takes the masks as files."""
    named = {int(f): m for f, m in (masks or {}).items() if isinstance(m, str | PathLike)}
    files = {}
    for frame, mask in read_masks(masks).items():
        if frame in named:  # By its own path, so that no export replaces it.
            files[frame] = str(fspath(named[frame]))
            continue
        files[frame] = str(folder / f"{frame}.png")
        alpha = Image.fromarray(mask).convert("L")  # Which is never mistaken for black on white.
        Image.merge("LA", [alpha, alpha]).save(files[frame])
    return files


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("config", "empty_scene", "flow", "out", "store"), path_text),
    **dict.fromkeys(("only", "exports", "include", "always"), _listed),
    "stages": _stages,
    "count": _counts,
    **dict.fromkeys(("roi", "ignore"), _regions),
    **dict.fromkeys(("lines", "zones"), _named),
    "scale": _scale,
    "settings": dict,
    "frames": _span_text,
    **dict.fromkeys(("fps", "start"), str),
    "corrections": _corrections,
    "points": partial(_marks, "point"),
    "boxes": partial(_marks, "box"),
    "nots": partial(_marks, "not"),
    "keep": kept_from,
    "background": _background,
}
"""From an argument to a request's plain value, where they differ."""
