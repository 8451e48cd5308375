"""One kind of export of one source: the paths of its files, and what decides their content."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, Self

from ...configs.exports import FORMATS, ExportOptions
from ..sources import RECORDS, Source
from .manifest import digest

_VERSION = 1  # Raise it when the same result and options give other files.

NERFSTUDIO_SCALES = (2, 4, 8)
"""It scales large images down by one of these, and then reads `masks_2/` and so on."""


@dataclass(frozen=True)
class Export:
    """One file, or one folder of files. Its paths are relative to the output folder."""

    source: Source
    kind: str
    format: str
    options: ExportOptions
    frames: range | None = None
    """In the name of a single file, where other frames have the plain name already."""

    @property
    def has_file_per_frame(self) -> bool:
        return self.format == "png"

    @property
    def is_for_reconstruction(self) -> bool:
        return self.kind in ("colmap", "nerfstudio")

    @property
    def needs_pixels(self) -> bool:
        if self.is_for_reconstruction:
            return not self.source.images
        return self.kind in ("preview", "cutout", "matte", "composite")

    @property
    def reads_source(self) -> bool:
        """Whether it needs the source's files, and not only its names."""
        return self.needs_pixels or self.is_for_reconstruction

    @property
    def path(self) -> PurePosixPath:
        suffix = "" if self.has_file_per_frame else f".{self.format}"
        if frames := self.frames:
            suffix = f".{frames[0]}-{frames[-1] + 1}{suffix}"
        return PurePosixPath(self.kind, self.source.name + suffix)

    @property
    def scaled_folders(self) -> dict[int, str]:
        """The folders of smaller copies of the masks, relative to `path`, by their scale."""
        scales = NERFSTUDIO_SCALES if self.kind == "nerfstudio" else ()
        return {scale: f"masks_{scale}" for scale in scales}

    @property
    def manifest_path(self) -> PurePosixPath:
        return records_folder(self.source) / f"{self.kind}-{self.format}.json"

    def may_hold(self, path: PurePosixPath) -> bool:
        """Whether this kind of export may have written the file, for any frames."""
        name = re.escape(f"{self.kind}/{self.source.name}")
        suffix = "" if self.has_file_per_frame else rf"(\.\d+-\d+)?\.{self.format}"
        return ".." not in path.parts and bool(re.match(rf"{name}{suffix}(/|\Z)", str(path)))

    def recorded_options(self) -> dict[str, Any]:
        """Those that change this export's files, as JSON holds them."""
        names = {"keep"}
        if self.is_for_reconstruction:
            names.add("margin")
        if self.kind == "composite":
            names.add("background")
        return self.options.model_dump(mode="json", include=names)

    def with_options(self, recorded: dict[str, Any]) -> Self:
        return replace(self, options=ExportOptions(kinds=(self.kind,), **recorded))

    def frame_file(self, index: int) -> str:
        """The PNG of one frame, relative to `path`."""
        name = f"{self.source.frame_name(index)}.png"
        if self.kind == "colmap":
            return f"masks/{self.image_name(index)}.png"
        return f"masks/{name}" if self.kind == "nerfstudio" else name

    def image_name(self, index: int) -> str:
        """The name of a frame's picture: the source's own, or that of the frame as exported."""
        images = self.source.images
        return images[index].name if images else f"{self.source.frame_name(index)}.png"

    def identity(self, stamp: str, *, as_released: bool = False) -> str:
        """A hash of the result, and of the options that change this export's files.

        `as_released` gives that of release 0.1, without small masks and colour spaces.
        """
        names = [image.name for image in self.source.images]
        parts: list[object] = [_VERSION, stamp, self.options.keep, names]
        if self.is_for_reconstruction:
            parts.append(self.options.margin)
        if self.kind == "nerfstudio" and not as_released:
            parts.append(NERFSTUDIO_SCALES)
        if self.needs_pixels and self.source.survey.space and not as_released:
            parts.append(self.source.survey.space)
        if self.kind == "composite":
            background = self.options.background
            parts.append(digest(background) if isinstance(background, Path) else background)
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def list_exports(source: Source, options: ExportOptions) -> list[Export]:
    specs = (spec.partition(":") for spec in options.kinds)
    return [Export(source, kind, given or FORMATS[kind][0], options) for kind, _, given in specs]


def every_export(source: Source) -> list[Export]:
    """One of each kind and format, with the default options."""
    return [
        Export(source, kind, one, ExportOptions(kinds=(kind,)))
        for kind in FORMATS
        for one in FORMATS[kind]
    ]


def records_folder(source: Source) -> PurePosixPath:
    """Holds the manifests of the source's exports, and on a disk their lock and staging folder."""
    return PurePosixPath(RECORDS, name_hash(source.name))


def name_hash(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
