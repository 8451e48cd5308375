"""One kind of export of one source: the paths of its files, and what decides their content."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Self

from ..configs.options import (
    FORMATS,
    IDS_PER_RANGE,
    MATTED,
    OPTION_KINDS,
    RECONSTRUCTION,
    SHOWING_IDS,
    ExportOptions,
)
from ..media.sources import RECORDS, Source
from .destination.manifest import digest

_VERSION = 1
_REVISIONS = dict.fromkeys(("preview", "tracks", *MATTED), 2)
"""Raise a kind's when the same result and options give other files."""

OBJECT_TABLE, PLAYLIST, DATA_SET = "objects.csv", "all.m3u", "data.yaml"
"""The files that `tracks`, `events:mp4` and `yolo` have once in their folder."""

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
    """In its name, where it has no file per frame and other frames have the plain name already."""
    id_offset: int = 0
    """Added to every id, where other frames have the plain ids already."""

    @property
    def has_file_per_frame(self) -> bool:
        return self.format in ("png", "jpg", "images")

    @property
    def is_for_reconstruction(self) -> bool:
        return self.kind in RECONSTRUCTION

    @property
    def is_clips(self) -> bool:
        return (self.kind, self.format) == ("events", "mp4")

    @property
    def needs_pixels(self) -> bool:
        if self.is_for_reconstruction:
            return not self.source.images
        return self.kind in ("preview", "yolo", *MATTED) or self.format == "images" or self.is_clips

    @property
    def reads_source(self) -> bool:
        """Whether it needs the source's files, and not only its names."""
        return self.needs_pixels or self.is_for_reconstruction

    @property
    def keep(self) -> tuple[int | str, ...]:
        """The classes to keep, and the ids as they are stored: the user may add the offset."""
        offset = self.id_offset
        return tuple(
            each - offset if isinstance(each, int) and 0 < each - offset <= IDS_PER_RANGE else each
            for each in self.options.keep
        )

    @property
    def folder(self) -> PurePosixPath:
        """Its path without the format's suffix."""
        suffix = f".{self.frames[0]}-{self.frames[-1] + 1}" if self.frames else ""
        return PurePosixPath(self.kind, self.source.name + suffix)

    @property
    def path(self) -> PurePosixPath:
        is_folder = self.has_file_per_frame or self.is_clips
        return self.folder if is_folder else PurePosixPath(f"{self.folder}.{self.format}")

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
        return ".." not in path.parts and bool(self._own_paths.match(str(path)))

    @cached_property
    def _own_paths(self) -> re.Pattern[str]:
        name = re.escape(f"{self.kind}/{self.source.name}")
        frames = "" if self.has_file_per_frame else r"(\.\d+-\d+)?"
        suffix = "" if self.path == self.folder else rf"\.{self.format}"
        table = f"|/{re.escape(OBJECT_TABLE)}" if self.kind == "tracks" else ""
        return re.compile(rf"{name}{frames}({suffix}{table})(/|\Z)")

    def recorded_options(self) -> dict[str, Any]:
        """Those that change this export's files, as JSON holds them."""
        names = {name for name, kinds in OPTION_KINDS.items() if self.kind in kinds}
        return self.options.model_dump(mode="json", include={"keep", *names})

    def with_options(self, recorded: dict[str, Any]) -> Self:
        return replace(self, options=ExportOptions(kinds=(self.kind,), **recorded))

    def frame_file(self, index: int) -> str:
        """The picture of one frame, relative to `path`."""
        name = f"{self.source.frame_name(index)}.{self.format}"
        match self.kind:
            case "colmap":
                return f"masks/{self.image_name(index)}.png"
            case "nerfstudio":
                return f"masks/{name}"
            case "yolo":
                return f"images/{name}"
            case "coco":
                return self.image_name(index)
        return name

    def frame_files(self, index: int) -> list[str]:
        """That picture, and the frame's other files."""
        name = self.source.frame_name(index)
        others = [f"{folder}/{name}.png" for folder in self.scaled_folders.values()]
        if self.is_for_reconstruction and self.needs_pixels:
            others.append(f"images/{self.image_name(index)}")
        if self.kind == "yolo":
            others.append(f"labels/{name}.txt")
        return [self.frame_file(index), *others]

    def image_name(self, index: int) -> str:
        """The name of a frame's picture: the source's own, or that of the frame as exported."""
        images = self.source.images
        return images[index].name if images else f"{self.source.frame_name(index)}.png"

    def identity(self, stamp: str, *, as_released: bool = False) -> str:
        """A hash of the result, and of the options that change this export's files.

        `as_released` gives that of release 0.1, without all that has been added since.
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
        if self.kind in _REVISIONS and not as_released:
            parts.append(_REVISIONS[self.kind])
        if self.kind in MATTED and not as_released:
            parts += [self.options.choke, self.options.feather]
        if self.kind == "events":
            parts.append(self.recorded_options())
        if self.kind in SHOWING_IDS and self.id_offset:
            parts.append({"id_offset": self.id_offset})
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
