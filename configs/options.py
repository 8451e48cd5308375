"""Which exports a run writes, and how."""

import difflib
import re
from collections.abc import Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from PIL import ImageColor
from pydantic import BaseModel, ConfigDict

from ..errors import UsageError

FORMATS: dict[str, tuple[str, ...]] = {
    "masks": ("png", "zarr"),
    "objects": ("png", "zarr"),
    "preview": ("mp4",),
    "cutout": ("mov", "webm", "png"),
    "matte": ("mp4", "mov", "webm", "png"),
    "composite": ("mp4", "mov", "webm", "png"),
    "colmap": ("png",),
    "nerfstudio": ("png",),
    "coco": ("json", "images"),
    "yolo": ("jpg",),
    "mot": ("txt",),
    "tracks": ("csv",),
    "events": ("csv", "mp4"),
}
"""The formats of each kind of export. The first is its default."""

MATTED = ("cutout", "matte", "composite")
RECONSTRUCTION = ("colmap", "nerfstudio")
SHOWING_IDS = ("objects", "preview", "coco", "mot", "tracks")

OPTION_KINDS: dict[str, tuple[str, ...]] = {
    "background": ("composite",),
    "margin": RECONSTRUCTION,
    "choke": MATTED,
    "feather": MATTED,
    "min_event": ("events",),
    "event_gap": ("events",),
    "event_padding": ("events",),
}
"""The kinds whose files each option changes. `keep` changes all."""

MAX_OBJECT_ID = 2**32 - 2
IDS_PER_RANGE = 1_000_000
"""In an output folder with several ranges of one video, each range has this many ids of its own."""

_DAY = 86_400
_LIMITS = {
    "margin": (0, 1000, "pixels"),
    "choke": (-100, 100, "pixels"),
    "feather": (0, 100, "pixels"),
    "min_event": (0, _DAY, "seconds"),
    "event_gap": (0, _DAY, "seconds"),
    "event_padding": (0, _DAY, "seconds"),
}
_GOES_WITH = {"coco:images": "coco:json", "events:mp4": "events:csv"}
_WITHOUT_ALPHA = ("mp4", "h264", "m4v", "avi", "jpg", "jpeg", "gif")


class ExportOptions(BaseModel):
    """What to export. `parse_exports` builds it from what a user typed."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kinds: tuple[str, ...] = ("masks",)
    """Each is KIND, or KIND:FORMAT where the kind has several formats."""

    background: tuple[int, int, int] | Path | None = (0, 177, 64)
    """Behind the composite: an RGB colour, an image file, or None for the scene, blurred."""

    margin: int | None = None
    """Pixels by which colmap and nerfstudio masks grow. None is 1% of the frame's diagonal."""

    keep: tuple[int | str, ...] = ()
    """The objects to export: by id, and by the `plain_name` of a class. Empty is all of them."""

    choke: float = 0.0
    """Pixels by which a matte's edge moves inwards, or outwards if negative."""

    feather: float = 0.0
    """Pixels on each side of a matte's edge over which it is softened."""

    min_event: float = 0.2
    """Seconds. Shorter events are left out."""

    event_gap: float = 2.0
    """Seconds. Events that are no further apart are one."""

    event_padding: float = 0.0
    """Seconds added before and after each event."""

    @property
    def needs_objects(self) -> bool:
        names = {kind.partition(":")[0] for kind in self.kinds}
        return bool(self.keep) or not names.isdisjoint({*SHOWING_IDS, "yolo", "events"})


def parse_exports(
    specs: Sequence[str],
    *,
    background: str | None = None,
    keep: Sequence[int | str] = (),
    **amounts: float | None,
) -> ExportOptions:
    """Check --export and its options, of which `amounts` are the numbers. Raises UsageError."""
    parsed = [_parse_spec(part) for spec in specs for part in spec.split(",")]
    asked = [each for spec in parsed for each in (_GOES_WITH.get(spec, spec), spec)]
    kinds = tuple(dict.fromkeys(asked if "masks:zarr" in asked else ["masks", *asked]))
    names = {kind.partition(":")[0] for kind in kinds}
    values: dict[str, Any] = {"background": background, **amounts}
    values = {name: value for name, value in values.items() if value is not None}
    for name, value in values.items():
        option = f"--{name.replace('_', '-')}"
        if names.isdisjoint(OPTION_KINDS[name]):
            raise UsageError(
                f"{option} has no effect without --export {' or '.join(OPTION_KINDS[name])}."
            )
        if name in _LIMITS:
            _check_amount(option, value, *_LIMITS[name], whole=name == "margin")
    kept = sorted(set(map(parse_kept, keep)), key=lambda each: (isinstance(each, str), each))
    for each in kept:
        if isinstance(each, int) and not 1 <= each <= MAX_OBJECT_ID:
            raise UsageError(f"--keep {each}: object ids run from 1 to {MAX_OBJECT_ID}.")
    if background is not None:
        values["background"] = _parse_background(background)
    return ExportOptions(kinds=kinds, keep=tuple(kept), **values)


def parse_kept(item: object) -> int | str:
    """An object's id, or the `plain_name` of a class."""
    if isinstance(item, Integral):
        return int(item)
    if not isinstance(item, str) or not plain_name(item):
        raise UsageError(f"--keep {item!r:.60}: give an object's id, or the name of a class.")
    return int(item) if re.fullmatch(r"\s*[-+]?\d{1,100}\s*", item) else plain_name(item)


def plain_name(name: str) -> str:
    """A class's name as `--keep` compares it, so that traffic_light is "Traffic light"."""
    return " ".join(re.sub("[_,]", " ", name).casefold().split())


def _check_amount(option: str, value: Any, low: int, high: int, unit: str, *, whole: bool) -> None:
    if not (isinstance(value, Integral if whole else Real) and low <= float(value) <= high):
        raise UsageError(f"{option} {value}: give {low} to {high} {unit}.")


def _parse_spec(spec: str) -> str:
    kind, _, format_ = spec.strip().lower().partition(":")
    if kind not in FORMATS:
        nearest = difflib.get_close_matches(kind, FORMATS, n=1)
        hint = f"Did you mean {nearest[0]}?" if nearest else f"The kinds are {', '.join(FORMATS)}."
        raise UsageError(f"--export {spec}: unknown kind. {hint}")
    formats = FORMATS[kind]
    format_ = format_.removeprefix(".") or formats[0]
    if format_ not in formats:
        choices = " or ".join(f"{kind}:{choice}" for choice in formats)
        if kind == "cutout" and format_ in _WITHOUT_ALPHA:
            raise UsageError(
                f"--export {spec}: {format_} has no alpha channel to hold a cutout. "
                f"Use {choices}, or composite for an opaque video."
            )
        raise UsageError(f"--export {spec}: unknown format. Use {choices}.")
    return f"{kind}:{format_}" if len(formats) > 1 and (kind, format_) != ("masks", "png") else kind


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
