"""Which exports a run writes, and how."""

import difflib
from collections.abc import Sequence
from pathlib import Path

from PIL import ImageColor
from pydantic import BaseModel, ConfigDict

from ..errors import UsageError

FORMATS: dict[str, tuple[str, ...]] = {
    "masks": ("png", "zarr"),
    "objects": ("png",),
    "preview": ("mp4",),
    "cutout": ("mov", "webm", "png"),
    "matte": ("mp4", "mov", "webm", "png"),
    "composite": ("mp4", "mov", "webm", "png"),
    "colmap": ("png",),
    "nerfstudio": ("png",),
    "coco": ("json",),
    "tracks": ("csv",),
}
"""The formats of each kind of export. The first is its default."""

MAX_MARGIN = 1000
MAX_OBJECT_ID = 254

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

    keep: tuple[int, ...] = ()
    """The ids of the objects to export. Empty is all of them."""

    @property
    def needs_objects(self) -> bool:
        return bool(self.keep) or not {"objects", "coco", "tracks"}.isdisjoint(self.kinds)


def parse_exports(
    specs: Sequence[str],
    *,
    background: str | None = None,
    margin: int | None = None,
    keep: Sequence[int] = (),
) -> ExportOptions:
    """Check the values of --export, --background, --margin and --keep. Raises UsageError."""
    listed = [part for spec in specs for part in spec.split(",")]
    asked = [_parse_spec(spec) for spec in listed]
    kinds = tuple(dict.fromkeys(asked if "masks:zarr" in asked else ["masks", *asked]))
    names = {kind.partition(":")[0] for kind in kinds}
    if background is not None and "composite" not in names:
        raise UsageError("--background has no effect without --export composite.")
    if margin is not None and names.isdisjoint({"colmap", "nerfstudio"}):
        raise UsageError("--margin has no effect without --export colmap or nerfstudio.")
    if margin is not None and not 0 <= margin <= MAX_MARGIN:
        raise UsageError(f"--margin {margin}: give 0 to {MAX_MARGIN} pixels.")
    for object_id in keep:
        if not 1 <= object_id <= MAX_OBJECT_ID:
            raise UsageError(f"--keep {object_id}: object ids run from 1 to {MAX_OBJECT_ID}.")
    options = ExportOptions(kinds=kinds, margin=margin, keep=tuple(sorted(set(keep))))
    if background is None:
        return options
    return options.model_copy(update={"background": _parse_background(background)})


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
