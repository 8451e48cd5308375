"""Which files an export may replace: only our own, unchanged, and with no loss."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from ...errors import UsageError
from ..kind import Export, is_per_frame
from .folder import STAGING
from .manifest import Entry, Manifest, records_folder
from .output import FileStatus, Output
from .records import Records


def check_losses(records: Records) -> None:
    """Raise UsageError if the run would take from what an earlier one delivered."""
    for export, loss in () if records.origin.replace else records.losses():
        ways = f"{loss.remedy}, choose" if loss.remedy else "Choose"
        raise UsageError(
            f"{records.output.locate(export.path)} {loss.difference}. {ways} another output "
            "folder with -o, or add --replace to let this run's exports take its place."
        )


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
    check_losses(records)
    for export in exports:
        manifest = records.manifest(export)
        unrecorded = sorted(set(_possible_paths(export, output)).difference(manifest.paths))
        paths = [*unrecorded, *records.replaced(export).paths]
        _check_folders(export, output, [*paths, *manifest.paths])
        _check_files(export, output, paths, manifest, inputs, find_edits=find_edits)
        for picture in (each for each in export.pictures if not each.is_file()):
            raise UsageError(
                f"{output.locate(export.path)} must be made again, but its picture {picture} is "
                f"gone. Add --export {export.kind.name} with another one, or delete that export."
            )


def check_paths(export: Export, records: Records, paths: Sequence[PurePosixPath]) -> None:
    """The same for the very files that are about to be written or removed."""
    _check_folders(export, records.output, paths)
    _check_files(export, records.output, paths, records.manifest(export))


def _possible_paths(export: Export, output: Output) -> Iterator[PurePosixPath]:
    """The files that the export may come to write, whichever frames are asked for."""
    for pattern in export.patterns:
        if pattern.endswith("/**"):
            yield from output.list_tree(PurePosixPath(export.stem + pattern).parent)
        elif "{" not in pattern:
            yield PurePosixPath(export.stem + pattern)
        elif is_per_frame(pattern) and (length := export.source.length):
            yield from (PurePosixPath(export.stem + export.fill(pattern, i)) for i in range(length))
        else:  # A video's length is not known yet, so any frame number counts.
            first = PurePosixPath(export.stem + export.fill(pattern, 0))
            name = re.escape(first.name).replace("00000", r"\d{5,}")
            yield first
            yield from (p for p in output.list_folder(first.parent) if re.fullmatch(name, p.name))


def _check_folders(export: Export, output: Output, paths: Sequence[PurePosixPath]) -> None:
    source = export.source
    cause = output.why_unusable([records_folder(source) / STAGING / "any", export.path, *paths])
    for folder in {path.parent for path in paths} if source.images and not cause else ():
        if output.resolve(folder) == source.path.resolve():
            cause = f"{output.locate(folder)} holds the input's own frames"
    if cause:
        raise UsageError(
            f"{cause}, so the {export.kind.name} export cannot go there. "
            "Choose another output folder, or rename what is in the way."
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
        elif find_edits and not is_unedited(file, output, recorded_files):
            cause = "was edited after motionmask wrote it"
        else:
            continue
        raise UsageError(
            f"{output.locate(path)} {cause}, and the {export.kind.name} export would replace it. "
            "Move it elsewhere, or choose another output folder."
        )


def _resolved_inputs(export: Export, inputs: Sequence[Path]) -> set[object]:
    return {file.resolve() for file in (*export.source.files, *export.pictures, *inputs)}


def is_unedited(file: FileStatus, output: Output, recorded: set[Entry]) -> bool:
    if file.size is None or file.is_link:
        return False
    return Entry(file.path, file.size, output.digest(file)) in recorded
