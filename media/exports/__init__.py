"""What a run leaves in its output folder."""

from collections.abc import Sequence
from pathlib import Path

from ...configs.exports import ExportOptions
from ...errors import UsageError
from ..images import image_size
from ..sources import Source
from .destination import Destination
from .segmentation import Segmentation, full_mask, full_objects

__all__ = [
    "Segmentation",
    "check_destination",
    "export",
    "full_mask",
    "full_objects",
    "is_current",
]


def is_current(source: Source, stamp: str, options: ExportOptions, out: Path) -> bool:
    """Whether `out` already holds every export of this result, untouched."""
    places = _destinations(source, options, out)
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
    for place in _destinations(source, options, out):
        place.check(inputs)


def export(
    source: Source, segmentation: Segmentation, options: ExportOptions, out: Path
) -> list[Path]:
    """Write the exports that are not current. Returns the file or folder of each kind."""
    from av.error import FFmpegError

    from .run import write_missing

    places = _destinations(source, options, out)
    try:
        write_missing(places, segmentation)
    except (OSError, FFmpegError) as error:
        raise UsageError(
            f"{out}: cannot write the exports of {source.name} ({error.strerror or error}). "
            "Make room there, or choose another output folder."
        ) from error
    return [place.path for place in places]


def _destinations(source: Source, options: ExportOptions, out: Path) -> list[Destination]:
    specs = dict.fromkeys(("masks", *options.kinds))
    return [Destination(source, spec, options, Path(out)) for spec in specs]
