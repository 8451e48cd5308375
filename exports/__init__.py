"""What a run leaves in its output folder, on a disk or in S3."""

import errno
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from ..configs.options import ExportOptions
from ..errors import UsageError
from ..media.formats.images import image_size
from ..media.sources import RECORDS, Source
from ..urls import Location, Url, storage_errors
from .asked import list_exports, parse_exports
from .destination import rules
from .destination.bucket import Bucket
from .destination.folder import Folder
from .destination.ids import FolderIds
from .destination.manifest import read_manifest, records_folder
from .destination.origin import Loss, Origin
from .destination.output import Output
from .destination.records import Records
from .kind import Export
from .numbering import Numbering
from .segmentation import (
    Segmentation,
    check_kept,
    events_of,
    full_mask,
    full_objects,
    full_score,
    with_class,
)
from .write import Delivery, write_outdated

__all__ = [
    "Delivery",
    "Export",
    "Loss",
    "Numbering",
    "Origin",
    "Segmentation",
    "check_destination",
    "check_kept",
    "events_of",
    "export",
    "full_mask",
    "full_objects",
    "full_score",
    "is_current",
    "list_exports",
    "losses",
    "numbering_in",
    "open_output",
    "outdated",
    "parse_exports",
    "recorded_files",
    "with_class",
]

WHOLE_VIDEO = Origin()


@storage_errors()
def is_current(
    source: Source, stamp: str, options: ExportOptions, out: Location, origin: Origin = WHOLE_VIDEO
) -> bool:
    """Whether `out` already holds every export of this result untouched, and none of another."""
    output = open_output(out)
    if output.has_staged_files(records_folder(source)):
        return False
    records = Records(source, origin, output)
    return not (records.upgraded or _outdated(records, options, stamp))


@storage_errors()
def outdated(
    source: Source, stamp: str, options: ExportOptions, out: Location, origin: Origin = WHOLE_VIDEO
) -> list[Export]:
    """What `export` would write."""
    return _outdated(Records(source, origin, open_output(out)), options, stamp)


@storage_errors()
def losses(source: Source, out: Location, origin: Origin) -> list[Loss]:
    """What a run would take from the exports that `out` holds."""
    return [loss for _, loss in Records(source, origin, open_output(out)).losses()]


@storage_errors()
def numbering_in(source: Source, stored: Segmentation, out: Location, origin: Origin) -> Numbering:
    """The ids that `out` has for a result, or would give it."""
    records = Records(source, origin, open_output(out))
    if any(records.numbered()):
        return FolderIds(records, stored).numbering
    return Numbering()  # It spares a pass over the result.


@storage_errors()
def check_destination(
    source: Source,
    options: ExportOptions,
    out: Location,
    origin: Origin = WHOLE_VIDEO,
    *,
    stamp: str = "",
    inputs: Sequence[Path] = (),
) -> None:
    """Raise UsageError if exporting would replace a file that is not ours to replace.

    `inputs` are further files that the run reads, such as given masks. Nothing is downloaded,
    so in S3 it is `export` that finds a file that was edited.
    """
    for picture in {each for export in list_exports(source, options) for each in export.pictures}:
        image_size(picture)  # Raises if it is no image.
    output = open_output(out)
    with output.lock(records_folder(source)):
        records = Records(source, origin, output)
        exports = _outdated(records, options, stamp)
        rules.check(exports, records, inputs, find_edits=not output.is_remote)


@storage_errors()
def export(
    source: Source,
    segmentation: Segmentation,
    options: ExportOptions,
    out: Location,
    origin: Origin = WHOLE_VIDEO,
    check_inputs: Callable[[], None] = lambda: None,
) -> Delivery:
    """Write the exports that are not current.

    `check_inputs` is called when the new files are complete, and may raise to discard them.
    """
    from av.error import FFmpegError

    output = open_output(out)
    try:
        return write_outdated(source, segmentation, options, origin, output, check_inputs)
    except (OSError, FFmpegError) as error:
        if error.errno == errno.ENAMETOOLONG:
            advice = "Give the video or its frames shorter names, or choose a shorter -o."
        elif error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            place = "in the temporary folder, or set TMPDIR"
            advice = f"Make room {place if output.is_remote else 'there, or choose another -o'}."
        else:
            advice = "Set TMPDIR to another folder." if output.is_remote else "Choose another -o."
        raise UsageError(
            f"{out}: cannot write the exports of {source.name} ({error.strerror or error}). "
            + advice
        ) from error


def open_output(out: Location) -> Output:
    return Bucket(out) if isinstance(out, Url) else Folder(out)


def recorded_files(out: Location) -> set[Location]:
    """All that motionmask wrote there."""
    output = open_output(out)
    records = output.list_tree(PurePosixPath(RECORDS))
    manifests = (path for path in records if path.suffix == ".json" and len(path.parts) <= 3)
    return {output.locate(file) for path in manifests for file in read_manifest(output, path).paths}


def _outdated(records: Records, options: ExportOptions, stamp: str) -> list[Export]:
    return [*records.missing(options, stamp), *records.stale(options, stamp)]
