"""When an export is current, which files it may replace, and how it takes their place."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from ...errors import UsageError
from .folder import STAGING
from .layout import Export, records_folder
from .manifest import Entry, Manifest, changing_manifest, read_manifest
from .output import FileStatus, Output


def is_current(export: Export, output: Output, stamp: str) -> bool:
    """Whether the export shows this result, and all of its files are as they were written."""
    manifest = _own_manifest(export, output)
    if manifest.identity != export.identity(stamp):
        return False
    found = output.stat(manifest.paths)
    sizes = {path: file.size for path, file in found.items()}
    if any(sizes.get(entry.path) != entry.size for entry in manifest.files):
        return False
    if output.is_remote:  # A cached run must not cost a download for each file.
        return True
    recorded_at = output.stat([export.manifest_path])[export.manifest_path].modified_ns
    newer = (entry for entry in manifest.files if found[entry.path].modified_ns >= recorded_at)
    return all(output.digest(found[entry.path]) == entry.sha256 for entry in newer)


def check(
    export: Export, output: Output, inputs: Sequence[Path] = (), *, find_edits: bool = True
) -> None:
    """Raise UsageError unless all that lies in the way is our own earlier, unchanged output.

    Without `find_edits`, recorded files are not read.
    """
    with output.lock(records_folder(export.source)):
        manifest = _own_manifest(export, output)
        paths = [*_possible_paths(export, output), *manifest.paths]
        _check_folders(export, output, paths)
        _check_files(export, output, paths, manifest, inputs, find_edits=find_edits)


def publish(export: Export, output: Output, staging: Path, stamp: str) -> None:
    """Replace the earlier files by those in `staging`. It is safe to be killed at any point."""
    old = _own_manifest(export, output)
    new = Manifest(export.identity(stamp), _staged_files(staging))
    paths = [*new.paths, *old.paths]
    _check_folders(export, output, paths)
    _check_files(export, output, paths, old)

    with changing_manifest(output, export.manifest_path, old, new, staging):
        # All go first, so that an interruption cannot leave the masks of two runs side by side.
        output.remove(old.paths)
        for path in new.paths:
            output.move_in(staging / path, path)


def _own_manifest(export: Export, output: Output) -> Manifest:
    """A manifest is believed only about files at its own export's path."""
    manifest = read_manifest(output, export.manifest_path)
    own = (
        entry
        for entry in manifest.files
        if entry.path.is_relative_to(export.path) and ".." not in entry.path.parts
    )
    return Manifest(manifest.identity, tuple(own))


def _staged_files(staging: Path) -> tuple[Entry, ...]:
    files = sorted(path for path in staging.rglob("*") if path.is_file())
    return tuple(Entry.of(file, PurePosixPath(*file.relative_to(staging).parts)) for file in files)


def _possible_paths(export: Export, output: Output) -> list[PurePosixPath]:
    """The files that the export may come to write, whichever frames are asked for."""
    if export.format == "zarr":
        return output.list_tree(export.path)
    if not export.has_file_per_frame:
        return [export.path]
    if images := export.source.images:
        return [export.path / export.frame_file(index) for index in range(len(images))]

    # A video's length is not known yet, so any frame number counts.
    first = export.path / export.frame_file(0)
    suffix = first.name.removeprefix(export.source.frame_name(0))
    paths = [first, *_numbered(output.list_folder(first.parent), suffix)]
    if export.is_for_reconstruction:
        paths += _numbered(output.list_folder(export.path / "images"), ".png")
    return paths


def _numbered(paths: Iterable[PurePosixPath], suffix: str) -> list[PurePosixPath]:
    return sorted(path for path in paths if re.fullmatch(r"\d{5,}" + re.escape(suffix), path.name))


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
