"""The arguments of the Python functions, and how they become those of a `Request`."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from numbers import Real
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from .configs.corrections import as_entry, mark_from, parse_correction
from .configs.options import parse_kept
from .errors import UsageError
from .media.formats.images import read_object_mask
from .tasks.runs.request import Request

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
Rate = float | Fraction | str
"""Frames a second. Text may be a ratio, such as "30000/1001"."""


def request_from(
    source: Name,
    preset: str | None,
    settings: Mapping[str, Any] | None,
    config: Name | None,
    stages: Sequence[str],
    frames: range | slice | None,
    step: int | None,
    fps: Rate | None,
    roi: Regions,
    ignore: Regions,
) -> Request:
    if frames is not None and frames.step not in (None, 1):
        if step not in (None, frames.step):
            raise UsageError(f"`step` is {step}, but that of `frames` is {frames.step}.")
        step = int(frames.step)
    return Request(
        [fspath(source)],
        preset=preset,
        config=path_text(config),
        settings=dict(settings or {}),
        stages=list(stages) if isinstance(stages, list | tuple) else [stages],  # pyright: ignore
        frames=_span_text(frames),
        step=step,
        fps=None if fps is None else str(fps),
        roi=_regions(roi),
        ignore=_regions(ignore),
    )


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


def _are_numbers(items: Any) -> bool:
    return np.iterable(items) and all(isinstance(each, Real) for each in items)


def corrections_from(
    corrections: Corrections, points: Marks, boxes: Marks, nots: Marks
) -> list[str | dict[str, Any]]:
    """As a request has them, and in the command's order."""
    listed: list[str | dict[str, Any]] = []
    if isinstance(corrections, str | PathLike):
        listed.append(str(fspath(corrections)))
    else:
        listed += [as_entry(parse_correction(each)) for each in corrections or ()]
    for kind, marks in {"box": boxes, "point": points, "not": nots}.items():
        rows: Any = (
            [marks] if not np.iterable(marks) or (len(marks) and _are_numbers(marks)) else marks
        )
        for row in rows:
            numbers = list(map(float, row)) if _are_numbers(row) else []
            listed.append(as_entry(mark_from(kind, numbers, f"The {kind} {row!r:.60}")))
    return listed


def path_text(name: Name | None) -> str | None:
    return fspath(name) if name else None


def _span_text(frames: range | slice | None) -> str | None:
    if frames is None:
        return None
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
    files = {}
    for frame, mask in read_masks(masks).items():
        files[frame] = str(folder / f"{frame}.png")
        alpha = Image.fromarray(mask).convert("L")  # Which is never mistaken for black on white.
        Image.merge("LA", [alpha, alpha]).save(files[frame])
    return files
