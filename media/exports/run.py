"""Writing a source's exports, a frame at a time."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..sources import Source, decode
from . import rules
from .annotations import coco_writer, tracks_writer
from .layout import Export, records_folder
from .output import Output
from .pictures import MaskedFrame
from .segmentation import Segmentation
from .stills import png_writer

Writer = AbstractContextManager[Callable[[MaskedFrame], None]]

_SHARED_PASS_PIXELS = 2048 * 1152  # Above it, several encoders at once take gigabytes.


def write_missing(exports: Sequence[Export], output: Output, segmentation: Segmentation) -> None:
    """Bring the exports of one source up to date."""
    stamp, records = segmentation.stamp, records_folder(exports[0].source)
    missing = _missing(exports, output, stamp)
    if not missing and not output.has_staged_files(records):
        return
    for export in missing:
        rules.check(export, output)
    if missing:
        _check_kept_objects(exports[0], segmentation)

    with output.staging(records) as staging:
        # Another run may have done the work while this one waited for the lock.
        missing = _missing(exports, output, stamp)
        for group in filter(None, _passes(missing, segmentation.size)):
            _write_together(group, staging, segmentation)
            for export in group:
                rules.publish(export, output, _staging_folder(export, staging), stamp)
            if any(export.needs_pixels or not export.has_file_per_frame for export in group):
                gc.collect()  # PyAV frees its buffers only with their reference cycles.


def _missing(exports: Sequence[Export], output: Output, stamp: str) -> list[Export]:
    return [export for export in exports if not rules.is_current(export, output, stamp)]


def _staging_folder(export: Export, staging: Path) -> Path:
    """It is laid out like the output folder, and holds this export alone."""
    return staging / f"{export.kind}-{export.format}"


def _passes(exports: Sequence[Export], size: tuple[int, int]) -> list[list[Export]]:
    """The exports to write in each pass over the frames. Those that need no decoding come first."""
    quick = [export for export in exports if not export.needs_pixels]
    rest = [export for export in exports if export.needs_pixels]
    if size[0] * size[1] <= _SHARED_PASS_PIXELS:
        return [quick, rest]
    stills = [export for export in rest if export.has_file_per_frame]
    return [quick, stills, *([export] for export in rest if not export.has_file_per_frame)]


def _write_together(exports: Sequence[Export], staging: Path, segmentation: Segmentation) -> None:
    """One pass over the frames feeds every export, so decoding and matting are done once."""
    source, keep = exports[0].source, exports[0].options.keep
    with_pixels = any(export.needs_pixels for export in exports)
    with ExitStack() as stack:
        writers = [
            stack.enter_context(_writer(export, staging, segmentation)) for export in exports
        ]
        for frame in _frames(source, segmentation, keep, with_pixels):
            for write in writers:
                write(frame)


def _writer(export: Export, staging: Path, segmentation: Segmentation) -> Writer:
    path = _staging_folder(export, staging) / export.path
    path.parent.mkdir(parents=True)
    if export.has_file_per_frame:
        return png_writer(export, path, segmentation.size)
    if export.format == "zarr":
        from .arrays import zarr_writer  # Slow to import, as PyAV is below.

        return zarr_writer(path, segmentation)
    if export.kind == "coco":
        return coco_writer(export, path, segmentation.frames, segmentation.size)
    if export.kind == "tracks":
        return tracks_writer(export, path, segmentation)
    from .encoding import video_writer

    return video_writer(export, path, segmentation.size, segmentation.frames.step)


def _frames(
    source: Source, segmentation: Segmentation, keep: Sequence[int], with_pixels: bool
) -> Iterator[MaskedFrame]:
    indices, size = segmentation.frames, segmentation.size
    if not with_pixels:
        yield from (MaskedFrame(segmentation, index, size, keep) for index in indices)
        return
    with closing(decode(source, indices.start, indices.stop, step=indices.step)) as frames:
        for index in indices:
            if (frame := next(frames, None)) is None:
                raise InputError(
                    f"{source.path}: has no frame {index} any more. It changed during the run: "
                    "run the command again."
                )
            yield MaskedFrame(segmentation, index, size, keep, frame)


def _check_kept_objects(export: Export, segmentation: Segmentation) -> None:
    """A mistyped id must not pass for a video in which nothing moves."""
    keep, found = export.options.keep, set()
    if not keep:
        return
    for index in segmentation.frames:
        found.update(np.unique(segmentation.objects(index)).tolist())
        if not found.isdisjoint(keep):
            return
    if ids := sorted(found - {0}):
        raise InputError(
            f"{export.source.name}: has none of the objects named by --keep. Its ids are "
            f"{', '.join(map(str, ids))}; --export objects or tracks shows which is which."
        )
