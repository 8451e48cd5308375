"""What a run leaves in its output folder, on a disk or in S3."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ..configs.options import ExportOptions
from ..errors import UsageError
from ..media.formats.images import image_size
from ..media.sources import Source
from ..urls import Location, Url, storage_errors
from .destination import rules
from .destination.bucket import Bucket
from .destination.folder import Folder
from .destination.origin import WHOLE_VIDEO, Origin
from .destination.output import Output
from .destination.records import Records
from .kind import Export, list_exports, records_folder
from .segmentation import Segmentation, check_kept, events_of, full_mask, full_objects, full_score

__all__ = [
    "Export",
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
    "outdated",
]


@storage_errors()
def is_current(
    source: Source, stamp: str, options: ExportOptions, out: Location, origin: Origin = WHOLE_VIDEO
) -> bool:
    """Whether `out` already holds every export of this result untouched, and none of another."""
    output = _open_output(out)
    if output.has_staged_files(records_folder(source)):
        return False
    records = Records(source, origin, output)
    return records.knows_source and not records.outdated(options, stamp)


@storage_errors()
def outdated(
    source: Source, stamp: str, options: ExportOptions, out: Location, origin: Origin = WHOLE_VIDEO
) -> list[Export]:
    """What `export` would write."""
    return Records(source, origin, _open_output(out)).outdated(options, stamp)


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
    if isinstance(options.background, Path):
        image_size(options.background)  # Raises if it is no image.
    output = _open_output(out)
    with output.lock(records_folder(source)):
        records = Records(source, origin, output)
        exports = records.outdated(options, stamp)
        rules.check(exports, records, inputs, find_edits=not output.is_remote)


@storage_errors()
def export(
    source: Source,
    segmentation: Segmentation,
    options: ExportOptions,
    out: Location,
    origin: Origin = WHOLE_VIDEO,
    check_inputs: Callable[[], None] = lambda: None,
) -> list[Location]:
    """Write the exports that are not current. Returns the file or folder of each kind asked for.

    `check_inputs` is called when the new files are complete, and may raise to discard them.
    """
    from av.error import FFmpegError

    from .write import write_outdated

    output = _open_output(out)
    try:
        write_outdated(source, segmentation, options, origin, output, check_inputs)
    except (OSError, FFmpegError) as error:
        advice = (
            "Make room in the temporary folder, or set TMPDIR."
            if output.is_remote
            else "Make room there, or choose another output folder."
        )
        raise UsageError(
            f"{out}: cannot write the exports of {source.name} ({error.strerror or error}). "
            + advice
        ) from error
    return [output.locate(each.path) for each in list_exports(source, options)]


def _open_output(out: Location) -> Output:
    return Bucket(out) if isinstance(out, Url) else Folder(out)
