"""What an output folder records under one video's name, and what that means for a new run."""

import json
import logging
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path

from ...configs.options import IDS_PER_RANGE, MAX_OBJECT_ID, SHOWING_IDS, ExportOptions
from ...errors import UsageError
from ...media.formats.images import IMAGE_SUFFIXES, numeric_order
from ...media.sources import Source
from ..kind import Export, every_export, list_exports, records_folder
from .manifest import UNREADABLE, Manifest, Part, Provenance, read_manifest, write_record
from .origin import Origin
from .output import Output

SOURCE_RECORD = "source"


class Records:
    """As they were when it was made. `origin` describes the new run."""

    def __init__(self, source: Source, origin: Origin, output: Output) -> None:
        self.source, self.origin, self.output = source, origin, output
        self._source_record = records_folder(source) / SOURCE_RECORD
        present = set(output.list_folder(records_folder(source)))
        self._exports = [each for each in every_export(source) if each.manifest_path in present]
        self._manifests = {each.manifest_path: self._read(each) for each in self._exports}
        self._video, self._locations = "", []
        if self._source_record in present:
            self._read_source()

    def manifest(self, export: Export) -> Manifest:
        return self._manifests.get(export.manifest_path, Manifest())

    def replaced(self, export: Export) -> Manifest:
        """The parts whose frames the run takes all of."""
        parts = self.manifest(export).parts
        return Manifest(tuple(part for part in parts if self.origin.covers(self._made(part))))

    def outdated(self, options: ExportOptions, stamp: str) -> list[Export]:
        """The exports that are asked for and not current, and any others of an earlier result."""
        with_offset = partial(replace, id_offset=self._id_offset())
        asked = list(map(with_offset, list_exports(self.source, options)))
        manifests = {export.manifest_path for export in asked}
        others = (with_offset(e) for e in self._exports if e.manifest_path not in manifests)
        return [
            *(export for export in asked if not self._is_current(export, stamp)),
            *filter(None, (self._refresh(export, stamp) for export in others)),
        ]

    def name(self, export: Export, frames: range) -> Export:
        """The export, named after its frames if a single file of other frames has its name."""
        if export.has_file_per_frame:
            return export
        staying = set(self.manifest(export).paths).difference(self.replaced(export).paths)
        plain = export.path
        taken = any(path.is_relative_to(plain) for path in staying)
        return replace(export, frames=frames) if taken else export

    @property
    def knows_source(self) -> bool:
        """Whether the source is recorded as it is now, and where it is now."""
        is_same = self._video == self.origin.video
        return not self.origin.video or (is_same and self.origin.location in self._locations)

    def write_source(self, staging: Path) -> None:
        if not self.knows_source:
            earlier = self._locations if self._video == self.origin.video else []
            record = {"video": self.origin.video, "locations": [*earlier, self.origin.location]}
            write_record(self.output, self._source_record, record, staging)

    def check_source(self) -> None:
        """Refuse another video of this name: one with other content, and in another place."""
        if not self._video:
            self._check_unrecorded_source()
        if self._video in ("", self.origin.video) or self.origin.location in self._locations:
            return
        for export in self._exports:
            if any(map(self._is_present, self.manifest(export).parts)):
                raise UsageError(
                    f"{self.output.locate(export.path)} was made from {self._locations[-1]}, and "
                    f"{self.source.path} is another video of that name. Choose another output "
                    "folder, rename one of them, or delete the earlier video's exports."
                )

    def check_other_frames(self) -> None:
        """Refuse to leave frames of another result beside this run's."""
        for export in self._exports:
            parts = self.manifest(export).parts
            for part, made in zip(parts, map(self._made, parts), strict=True):
                stays = not self.origin.covers(made)
                if stays and not self.origin.agrees_with(made) and self._is_present(part):
                    raise UsageError(
                        f"{self.output.locate(export.path)} has frames {made.start}:{made.stop}, "
                        "made with other settings or masks, or before the video changed. Take "
                        "those frames too with --frames, or choose another output folder."
                    )

    def _id_offset(self) -> int:
        """What keeps this run's ids apart from those of the ranges that stay beside it."""
        with_ids = (each for each in self._exports if each.kind in SHOWING_IDS)
        parts = [
            (part, self._made(part))
            for export in with_ids
            if export.format != "images"
            for part in self.manifest(export).parts
        ]
        staying = [(part, made) for part, made in parts if not self.origin.covers(made)]
        if not staying:
            return 0
        own = {made.id_offset for _, made in parts} - {made.id_offset for _, made in staying}
        if own:
            return min(own)
        taken = {made.id_offset for part, made in staying if self._is_present(part)}
        for offset in range(0, MAX_OBJECT_ID - IDS_PER_RANGE, IDS_PER_RANGE):
            if offset not in taken:
                return offset
        raise UsageError(
            f"The output folder has {len(taken)} ranges of {self.source.name}, which use up all "
            "object ids. Choose another output folder."
        )

    def _check_unrecorded_source(self) -> None:
        """Release 0.1 recorded no source, but a hash of its result, which the store may hold."""
        for export in (each for each in self._exports if each.kind == "masks"):
            for part in self.manifest(export).parts:
                if self._is_present(part) and self._is_of_another_video(export, part):
                    raise UsageError(
                        f"{self.output.locate(export.path)} was made from another video than "
                        f"{self.source.path}, or before that was edited. Choose another output "
                        "folder, rename the video, or delete the earlier exports."
                    )

    def _is_of_another_video(self, export: Export, part: Part) -> bool:
        def matches(source: Source, stamps: Iterable[str]) -> bool:
            made = replace(export, source=source)
            return any(part.identity == made.identity(each, as_released=True) for each in stamps)

        if matches(self.source, self.origin.stored_stamps):
            return False
        # The hash covers a folder's file names, of which the masks have kept the stems.
        names: list[list[Path]] = [[]]
        if (stems := {path.stem for path in part.paths}) != {i.stem for i in self.source.images}:
            for suffix in IMAGE_SUFFIXES:
                names.append(sorted((Path(stem + suffix) for stem in stems), key=numeric_order))
        sources = [self.source, *(replace(self.source, images=tuple(each)) for each in names)]
        return any(matches(source, self.origin.all_stamps()) for source in sources)

    def _read_source(self) -> None:
        try:
            record = json.loads(self.output.read(self._source_record))
            self._video, self._locations = record["video"], list(record["locations"])
        except UNREADABLE:
            return

    def _read(self, export: Export) -> Manifest:
        """A manifest is believed only about files at its own export's path."""
        parts = (
            replace(part, files=tuple(each for each in part.files if export.may_hold(each.path)))
            for part in read_manifest(self.output, export.manifest_path).parts
        )
        return Manifest(tuple(part for part in parts if part.files))

    def _made(self, part: Part) -> Provenance:
        return part.provenance or self._unrecorded

    @cached_property
    def _unrecorded(self) -> Provenance:
        """For exports of earlier releases, whose frames are known from the names of the masks."""
        [masks] = list_exports(self.source, ExportOptions())
        names = [path.stem for path in self.manifest(masks).paths]
        indices = {image.stem: index for index, image in enumerate(self.source.images)}
        known = [indices.get(name, int(name) if name.isdecimal() else 0) for name in names]
        start, stop = (min(known), max(known) + 1) if known else (0, sys.maxsize)
        return Provenance(start, stop, stamp="", settings="", given="", options={})

    def _is_present(self, part: Part) -> bool:
        """Whether it counts as delivered. What the user has deleted does not."""
        return part.identity is None or bool(self.output.stat(part.paths))

    def _is_current(self, export: Export, stamp: str) -> bool:
        """Whether the export shows this result, and all of its files are as they were written."""
        output, identity = self.output, export.identity(stamp)
        part = next((p for p in self.manifest(export).parts if p.identity == identity), None)
        if part is None or self.replaced(export).parts not in ((), (part,)):
            return False
        found = output.stat(part.paths)
        sizes = {path: file.size for path, file in found.items()}
        if any(sizes.get(entry.path) != entry.size for entry in part.files):
            return False
        if output.is_remote:  # A cached run must not cost a download for each file.
            return True
        recorded_at = output.stat([export.manifest_path])[export.manifest_path].modified_ns
        newer = (entry for entry in part.files if found[entry.path].modified_ns >= recorded_at)
        return all(output.digest(found[entry.path]) == entry.sha256 for entry in newer)

    def _refresh(self, export: Export, stamp: str) -> Export | None:
        """The export with the options that made it, if it has these frames from another result."""
        touches = self.origin.overlaps if export.has_file_per_frame else self.origin.covers
        parts = [part for part in self.manifest(export).parts if touches(self._made(part))]
        if not parts or (parts[-1].identity and self._made(parts[-1]).stamp == stamp):
            return None
        if not any(map(self._is_present, parts)):
            return None
        if made := parts[-1].provenance:
            return export.with_options(made.options)
        return self._refresh_unrecorded(export, parts[-1], stamp)

    def _refresh_unrecorded(self, export: Export, part: Part, stamp: str) -> Export | None:
        """Earlier releases recorded only a hash of the options, so only the defaults are known."""
        if part.identity == export.identity(stamp):
            return None
        stamps = self.origin.stored_stamps
        if any(part.identity == export.identity(each, as_released=True) for each in stamps):
            return export
        _warn_of_unknown_options(str(self.output.locate(export.path)))
        return None


@cache
def _warn_of_unknown_options(location: str) -> None:
    logging.getLogger("motionmask").warning(
        f"{location} may show an earlier result, and the options that made it are not recorded. "
        "Ask for it once more with --export, and later runs will keep it up to date."
    )
