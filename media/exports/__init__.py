"""What a run leaves in its output folder, on a disk or in S3."""

from collections.abc import Sequence
from pathlib import Path

from ...configs.exports import ExportOptions
from ...errors import UsageError
from ...urls import Location, Url, storage_errors
from ..images import image_size
from ..sources import Source
from . import rules
from .bucket import Bucket
from .folder import Folder
from .layout import list_exports, records_folder
from .output import Output
from .segmentation import Segmentation, full_mask, full_objects

__all__ = [
    "Segmentation",
    "check_destination",
    "export",
    "full_mask",
    "full_objects",
    "is_current",
    "reads_source",
]


@storage_errors()
def is_current(source: Source, stamp: str, options: ExportOptions, out: Location) -> bool:
    """Whether `out` already holds every export of this result, untouched."""
    output = _open_output(out)
    if output.has_staged_files(records_folder(source)):
        return False
    return all(rules.is_current(each, output, stamp) for each in list_exports(source, options))


@storage_errors()
def check_destination(
    source: Source, options: ExportOptions, out: Location, *, inputs: Sequence[Path] = ()
) -> None:
    """Raise UsageError if exporting would replace a file that is not ours to replace.

    `inputs` are further files that the run reads, such as given masks. Nothing is downloaded,
    so in S3 it is `export` that finds a file that was edited.
    """
    if isinstance(options.background, Path):
        image_size(options.background)  # Raises if it is no image.
    output = _open_output(out)
    for each in list_exports(source, options):
        rules.check(each, output, inputs, find_edits=not output.is_remote)


@storage_errors()
def export(
    source: Source, segmentation: Segmentation, options: ExportOptions, out: Location
) -> list[Location]:
    """Write the exports that are not current. Returns the file or folder of each kind."""
    from av.error import FFmpegError

    from .run import write_missing

    exports, output = list_exports(source, options), _open_output(out)
    try:
        write_missing(exports, output, segmentation)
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
    return [output.locate(each.path) for each in exports]


def reads_source(source: Source, options: ExportOptions) -> bool:
    """Whether these exports need the source's files, and not only its names."""
    exports = list_exports(source, options)
    return any(each.needs_pixels or each.is_for_reconstruction for each in exports)


def _open_output(out: Location) -> Output:
    return Bucket(out) if isinstance(out, Url) else Folder(out)
