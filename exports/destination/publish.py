"""How new files take the place of earlier ones. It is safe to be killed at any point."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from ..kind import Export
from . import rules
from .manifest import Entry, Manifest, Part, Provenance, manifest_path, write_manifest
from .records import Records


@dataclass(frozen=True)
class Change:
    export: Export
    folder: Path
    """Where the incoming files are staged, laid out as in the output folder."""
    new: Part
    """Without files, the export's replaced parts are only removed."""

    @classmethod
    def of(cls, export: Export, folder: Path, made: Provenance) -> "Change":
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        entries = (Entry.of(file, PurePosixPath(*file.relative_to(folder).parts)) for file in files)
        return cls(export, folder, Part(export.identity(made.stamp), tuple(entries), made))


def publish(changes: Sequence[Change], records: Records, staging: Path) -> None:
    """On a disk, every old file goes before a new one comes, so two results never mix.

    An upload takes long and may fail, so in S3 the old files stay until the new ones are there.
    """
    output = records.output
    plans = [(change, *_plan(change, records)) for change in changes]
    for change, _, during, _ in plans:
        write_manifest(output, manifest_path(change.export), during, staging)
    for _, outgoing, _, _ in () if output.is_remote else plans:
        output.remove(outgoing)
    for change, outgoing, _, after in plans:
        incoming = {path: change.folder / path for path in change.new.paths}
        output.move_in(incoming)
        if output.is_remote:
            output.remove([path for path in outgoing if path not in incoming])
        write_manifest(output, manifest_path(change.export), after, staging)


def _plan(change: Change, records: Records) -> tuple[list[PurePosixPath], Manifest, Manifest]:
    """The files to remove, and the manifests for while they are replaced and for afterwards.

    In the first, old and new files both count as ours, and neither as current.
    """
    export, new = change.export, [change.new] if change.new.files else []
    old, replaced = records.manifest(export), records.replaced(export)
    staying = [part for part in old.parts if part not in replaced.parts]
    shared = export.shared_paths.intersection(Manifest(tuple(staying)).paths)
    outgoing = [path for path in replaced.paths if path not in shared]
    rules.check_paths(export, records, [*change.new.paths, *outgoing])
    unfinished = (replace(part, identity=None) for part in (*replaced.parts, *new))
    return outgoing, Manifest((*staying, *unfinished)), Manifest((*staying, *new))
