"""What a kind of export is. Its paths, identity, help text and checks all derive from this."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from ..configs.options import ExportOptions
from ..measures.stamps import Stamps
from ..media.formats.names import RARE_SUFFIXES
from ..media.sources import Source
from ..store.keys import key_of, key_of_file
from .frames import MaskedFrame
from .segmentation import Segmentation

Need = Literal["objects", "ids", "pixels", "neighbours", "matte", "files"]
"""The separate objects; their ids too; decoded frames; the frames around each; soft alpha; the
source's files as such."""

Write = Callable[[MaskedFrame], None]
Writing = Iterator[Write | None]
"""Of a context manager. It yields what takes each frame, or None if it needs no frames."""

_IMPLIED: list[tuple[Need, Need]] = [
    ("ids", "objects"),
    ("matte", "pixels"),
    ("matte", "neighbours"),
    ("pixels", "files"),
]
VIDEO_FORMATS = ("mp4", "mov", "webm")


def usual_files(export: "Export") -> list[str]:
    """A picture for each frame, a Zarr group, or one file."""
    by_format = {"png": "/{frame}.png", "zarr": ".zarr/**"}
    return [by_format.get(export.format, f".{export.format}")]


@dataclass(frozen=True, kw_only=True, eq=False)
class ExportKind:
    name: str
    summary: str
    """A few words for the review page."""
    formats: Sequence[str]
    """The first is the default."""
    write: Callable[["Export", Path, Segmentation], AbstractContextManager[Write | None]]
    """It is given the `path` to write, in a staging folder."""
    version: int = 1
    """Raise it when the same result and options give other files."""
    options: Sequence[str] = ()
    """Those of `ExportOptions` that change its files, besides `keep` and `class_name`."""
    requires: str | None = None
    """The one of those without which it cannot be written."""
    needs: Collection[Need] | Callable[["Export"], Collection[Need]] = ()
    reads: Callable[["Export"], Collection[str]] = lambda _: ()
    """The stages that must be stored for it, besides the products."""
    files: Callable[["Export"], Sequence[str]] = usual_files
    """Its paths after `<kind>/<name>`, the main one first.

    {frame} and {image} stand for each frame's name and file name, {range} for two frame numbers,
    and ** for a whole tree. Beside files for each frame, the other files are shared by all ranges.
    """
    extras: Collection[str] = ()
    """The formats that are written with the default one, and not in its place."""
    refusals: Mapping[str, str] = field(default_factory=dict)
    """Why it lacks some formats that users may try."""


@dataclass(frozen=True)
class Export:
    """One kind and format of one source. Its paths are relative to the output folder."""

    source: Source
    kind: ExportKind
    format: str
    options: ExportOptions
    frames: range | None = None
    """In its name, where it has no file per frame and other frames have the plain name already."""
    remarks: list[str] = field(default_factory=list, init=False, compare=False)
    """What the user should know of its files. Its writer adds them."""

    @property
    def label(self) -> str:
        return f"{self.kind.name}-{self.format}"

    @cached_property
    def needs(self) -> frozenset[Need]:
        declared = self.kind.needs
        needs: set[Need] = set(declared(self) if callable(declared) else declared)
        if self.options.keep:
            needs.add("ids")
        for need, implied in _IMPLIED:
            if need in needs:
                needs.add(implied)
        return frozenset(needs)

    @cached_property
    def patterns(self) -> Sequence[str]:
        return self.kind.files(self)

    @property
    def has_file_per_frame(self) -> bool:
        return any(map(is_per_frame, self.patterns))

    @property
    def stem(self) -> str:
        """What its paths begin with."""
        suffix = f".{self.frames[0]}-{self.frames[-1] + 1}" if self.frames else ""
        return f"{self.kind.name}/{self.source.name}{suffix}"

    @property
    def path(self) -> PurePosixPath:
        """Its main file or folder."""
        return PurePosixPath(self.stem + self.patterns[0].partition("/")[0])

    @property
    def shared_paths(self) -> set[PurePosixPath]:
        others = (each for each in self.patterns if not is_per_frame(each))
        return {PurePosixPath(self.stem + each) for each in others if self.has_file_per_frame}

    def fill(self, pattern: str, index: int) -> str:
        """One of its `files`, for this frame."""
        frame, image = self.source.frame_name(index), self.image_name(index)
        return pattern.format(frame=frame, image=image, range=f"{index:05d}-{index:05d}")

    def frame_file(self, folder: Path, pattern: str, index: int) -> Path:
        """Where `write` puts it, given its `path`."""
        path = folder / self.fill(pattern, index).removeprefix("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def image_name(self, index: int) -> str:
        """The name of a frame's picture: the source's own, or that of the frame as exported.

        The programs that take these names read neither HEIC nor EXR.
        """
        images = self.source.images
        if images and images[index].suffix.lower() not in RARE_SUFFIXES:
            return images[index].name
        return f"{self.source.frame_name(index)}.png"

    def may_hold(self, path: PurePosixPath) -> bool:
        """Whether this kind of export may have written the file, for any frames."""
        return ".." not in path.parts and bool(self._own_paths.match(str(path)))

    @cached_property
    def _own_paths(self) -> re.Pattern[str]:
        name = re.escape(f"{self.kind.name}/{self.source.name}")
        frames = "" if self.has_file_per_frame else r"(\.\d+-\d+)?"
        ends = (
            each.partition("/")[0] if re.search("[{*]", each) else each for each in self.patterns
        )
        return re.compile(rf"{name}{frames}({'|'.join(map(re.escape, ends))})(/|\Z)")

    @property
    def own_options(self) -> dict[str, Any]:
        """Those that change this export's files."""
        classes = ["class_name"] * bool(self.options.class_name and "objects" in self.needs)
        return {
            name: getattr(self.options, name) for name in ("keep", *classes, *self.kind.options)
        }

    @cached_property
    def stamps(self) -> Stamps:
        return Stamps.of(self.source.parts, self.options.start)

    @property
    def pictures(self) -> list[Path]:
        """The files that its options name."""
        return [each for each in self.own_options.values() if isinstance(each, Path)]

    def identity(self, stamp: str) -> str:
        """A hash of the result, and of all else that changes this export's files."""
        return key_of(
            self.kind.version,
            stamp,
            [key_of_file(v) if isinstance(v, Path) else v for v in self.own_options.values()],
            [file.name for file in self.source.images or self.source.videos],
            "pixels" in self.needs and self.source.survey.space,
        )


def is_per_frame(pattern: str) -> bool:
    return "{frame}" in pattern or "{image}" in pattern
