"""What a run leaves in its output folder."""

from collections.abc import Sequence
from pathlib import Path

from ...configs.exports import ExportOptions
from ...errors import UsageError
from ..images import image_size
from ..sources import Source
from .destination import RECONSTRUCTION_KINDS, destinations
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


def is_current(source: Source, stamp: str, options: ExportOptions, out: Path) -> bool:
    """Whether `out` already holds every export of this result, untouched."""
    places = destinations(source, options, out)
    interrupted = places[0].partial.exists()
    return not interrupted and all(place.is_current(stamp) for place in places)


def check_destination(
    source: Source, options: ExportOptions, out: Path, *, inputs: Sequence[Path] = ()
) -> None:
    """Raise UsageError if exporting would replace a file that is not ours to replace.

    `inputs` are further files that the run reads, such as given masks.
    """
    if isinstance(options.background, Path):
        image_size(options.background)  # Raises if it is no image.
    for place in destinations(source, options, out):
        place.check(inputs)


def export(
    source: Source, segmentation: Segmentation, options: ExportOptions, out: Path
) -> list[Path]:
    """Write the exports that are not current. Returns the file or folder of each kind."""
    from av.error import FFmpegError

    from .run import write_missing

    places = destinations(source, options, out)
    try:
        write_missing(places, segmentation)
    except (OSError, FFmpegError) as error:
        raise UsageError(
            f"{out}: cannot write the exports of {source.name} ({error.strerror or error}). "
            "Make room there, or choose another output folder."
        ) from error
    return [place.path for place in places]


def reads_source(source: Source, options: ExportOptions) -> bool:
    """Whether these exports need the source's files, and not only its names."""
    places = destinations(source, options, Path())
    return any(place.needs_pixels or place.kind in RECONSTRUCTION_KINDS for place in places)
