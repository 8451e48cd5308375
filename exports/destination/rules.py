"""Which files an export may replace, and how it takes their place."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from ...errors import UsageError
from ..kind import DATA_SET, OBJECT_TABLE, PLAYLIST, Export, records_folder
from ..segmentation import Segmentation
from .folder import STAGING
from .manifest import Entry, Manifest, Part, write_manifest
from .output import FileStatus, Output
from .records import Records

PARTLY_REPLACED = "partly replaced"
"""The identity of a part that has lost some frames to a range that overlaps it."""


@dataclass(frozen=True)
class _Change:
    manifest_path: PurePosixPath
    folder: Path
    """Where the incoming files are staged."""
    outgoing: list[PurePosixPath]
    incoming: list[PurePosixPath]
    during: Manifest
    """Old and new both count as ours in it, and neither as current."""
    after: Manifest


def check(
    exports: Sequence[Export],
    records: Records,
    inputs: Sequence[Path] = (),
    *,
    find_edits: bool = True,
) -> None:
    """Raise UsageError unless all that lies in the way is our own earlier, unchanged output.

    Without `find_edits`, recorded files are not read.
    """
    output = records.output
    records.check_source()
    records.check_other_frames()
    for export in exports:
        manifest = records.manifest(export)
        unrecorded = sorted(set(_possible_paths(export, output)).difference(manifest.paths))
        paths = [*unrecorded, *records.replaced(export).paths]
        _check_folders(export, output, [*paths, *manifest.paths])
        _check_files(export, output, paths, manifest, inputs, find_edits=find_edits)
        if isinstance(picture := export.options.background, Path) and not picture.is_file():
            raise UsageError(
                f"{output.locate(export.path)} must be made again, but its background {picture} "
                "is gone. Add --export composite with another --background, or delete that export."
            )


def publish(
    staged: Mapping[Export, Path], records: Records, segmentation: Segmentation, staging: Path
) -> None:
    """Replace earlier files by those in each export's folder. It is safe to be killed at any point.

    Every old file goes before a new one comes, so two results never lie side by side.
    """
    output = records.output
    changes = [_plan_change(export, staged[export], records, segmentation) for export in staged]
    records.write_source(staging)
    for change in changes:
        write_manifest(output, change.manifest_path, change.during, staging)
    for change in changes:
        output.remove(change.outgoing)
    for change in changes:
        for path in change.incoming:
            output.move_in(change.folder / path, path)
        write_manifest(output, change.manifest_path, change.after, staging)


def _plan_change(
    export: Export, folder: Path, records: Records, segmentation: Segmentation
) -> _Change:
    provenance = records.origin.provenance(export, segmentation)
    new = Part(export.identity(segmentation.stamp), _staged_files(folder), provenance)
    old, paths = records.manifest(export), [*new.paths, *records.replaced(export).paths]
    _check_folders(export, records.output, paths)
    _check_files(export, records.output, paths, old)
    touched = set(paths)
    during = (
        part if touched.isdisjoint(part.paths) else replace(part, identity=None)
        for part in (*old.parts, new)
    )
    # Every range has the same description of the data set, so they share that file.
    shared = {export.folder / DATA_SET}
    replaced = records.replaced(export).parts
    kept = (_remainder(part, touched - shared) for part in old.parts if part not in replaced)
    return _Change(
        export.manifest_path,
        folder,
        outgoing=[path for path in old.paths if path in touched],
        incoming=new.paths,
        during=Manifest(tuple(during)),
        after=Manifest((*(part for part in kept if part.files), new)),
    )


def _remainder(part: Part, taken: set[PurePosixPath]) -> Part:
    files = tuple(entry for entry in part.files if entry.path not in taken)
    if files == part.files:
        return part
    return replace(part, identity=part.identity and PARTLY_REPLACED, files=files)


def _staged_files(staging: Path) -> tuple[Entry, ...]:
    files = sorted(path for path in staging.rglob("*") if path.is_file())
    return tuple(Entry.of(file, PurePosixPath(*file.relative_to(staging).parts)) for file in files)


def _possible_paths(export: Export, output: Output) -> list[PurePosixPath]:
    """The files that the export may come to write, whichever frames are asked for."""
    if export.format == "zarr":
        return output.list_tree(export.path)
    folder = export.folder
    if export.is_clips:
        return [folder / PLAYLIST, *_named(output.list_folder(folder), r"\d{5,}-\d{5,}\.mp4")]
    if not export.has_file_per_frame:
        return [export.path, *([folder / OBJECT_TABLE] if export.kind == "tracks" else [])]
    paths = [folder / DATA_SET] if export.kind == "yolo" else []
    if images := export.source.images:
        return paths + [folder / n for at in range(len(images)) for n in export.frame_files(at)]

    # A video's length is not known yet, so any frame number counts.
    for first in (folder / name for name in export.frame_files(0)):
        suffix = re.escape(first.name.removeprefix(export.source.frame_name(0)))
        paths += [first, *_named(output.list_folder(first.parent), r"\d{5,}" + suffix)]
    return paths


def _named(paths: Iterable[PurePosixPath], pattern: str) -> list[PurePosixPath]:
    return [path for path in paths if re.fullmatch(pattern, path.name)]


def _check_folders(export: Export, output: Output, paths: Sequence[PurePosixPath]) -> None:
    source = export.source
    for folder in {records_folder(source) / STAGING, *(path.parent for path in paths)}:
        cause = output.why_unusable(folder)
        if not cause and source.images and output.resolve(folder) == source.path.resolve():
            cause = f"{output.locate(folder)} holds the input's own frames"
        if cause:
            raise UsageError(
                f"{cause}, so the {export.kind} export cannot go there. "
                "Choose another output folder."
            )


def _check_files(
    export: Export,
    output: Output,
    paths: Sequence[PurePosixPath],
    manifest: Manifest,
    inputs: Sequence[Path] = (),
    *,
    find_edits: bool = True,
) -> None:
    if not (present := output.stat(list(dict.fromkeys(paths)))):
        return
    read_by_run = _resolved_inputs(export, inputs)
    recorded_paths, recorded_files = set(manifest.paths), set(manifest.files)
    for path, file in present.items():
        if output.resolve(path) in read_by_run:
            cause = "is an input of this run"
        elif path not in recorded_paths:
            cause = "was not written by motionmask"
        elif find_edits and not _is_unedited(file, output, recorded_files):
            cause = "was edited after motionmask wrote it"
        else:
            continue
        raise UsageError(
            f"{output.locate(path)} {cause}, and the {export.kind} export would replace it. "
            "Move it elsewhere, or choose another output folder."
        )


def _resolved_inputs(export: Export, inputs: Sequence[Path]) -> set[object]:
    background = export.options.background
    pictures = [background] if isinstance(background, Path) else []
    return {file.resolve() for file in (*export.source.files, *pictures, *inputs)}


def _is_unedited(file: FileStatus, output: Output, recorded: set[Entry]) -> bool:
    if file.size is None or file.is_link:
        return False
    return Entry(file.path, file.size, output.digest(file)) in recorded
