"""Writing a source's exports, a frame at a time."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from pathlib import Path

import numpy as np

from ...configs.exports import ExportOptions
from ...errors import InputError
from ..sources import Source, decode
from . import rules
from .annotations import coco_writer, tracks_writer
from .layout import Export, records_folder
from .origin import Origin
from .output import Output
from .pictures import MaskedFrame
from .records import Records
from .segmentation import Segmentation
from .stills import png_writer

Writer = AbstractContextManager[Callable[[MaskedFrame], None]]

_SHARED_PASS_PIXELS = 2048 * 1152  # Above it, several encoders at once take gigabytes.


def write_outdated(
    source: Source,
    segmentation: Segmentation,
    options: ExportOptions,
    origin: Origin,
    output: Output,
    check_inputs: Callable[[], None],
) -> None:
    """Bring the exports of one source up to date. None is replaced until all are ready."""
    stamp, folder = segmentation.stamp, records_folder(source)
    with output.lock(folder):
        records = Records(source, origin, output)
        exports = records.outdated(options, stamp)
        if not exports and records.knows_source and not output.has_staged_files(folder):
            return
        rules.check(exports, records)
    _check_kept_objects(exports, options, segmentation)

    with output.staging(folder) as staging:
        # Another run may have done the work, or other work, while this one waited for the lock.
        records = Records(source, origin, output)
        exports = [records.name(e, segmentation.frames) for e in records.outdated(options, stamp)]
        for group in filter(None, _passes(exports, segmentation.size)):
            _write_together(group, staging, segmentation)
            if any(export.needs_pixels or not export.has_file_per_frame for export in group):
                gc.collect()  # PyAV frees its buffers only with their reference cycles.
        check_inputs()
        records = Records(source, origin, output)  # S3 has no lock.
        records.check_source()
        records.check_other_frames()
        staged = {export: _staging_folder(export, staging) for export in exports}
        rules.publish(staged, records, segmentation, staging)


def _staging_folder(export: Export, staging: Path) -> Path:
    """It is laid out like the output folder, and holds this export alone."""
    return staging / f"{export.kind}-{export.format}"


def _passes(exports: Sequence[Export], size: tuple[int, int]) -> list[list[Export]]:
    """The exports to write in each pass over the frames. Those that need no decoding come first."""
    keeps = dict.fromkeys(export.options.keep for export in exports)
    if len(keeps) > 1:  # The frames of a pass show one choice of objects.
        alike = ([each for each in exports if each.options.keep == keep] for keep in keeps)
        return [group for same in alike for group in _passes(same, size)]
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


def _check_kept_objects(
    exports: Sequence[Export], asked: ExportOptions, segmentation: Segmentation
) -> None:
    """A mistyped id must not pass for an object that never moves."""
    wanted, found = {each for export in exports for each in export.options.keep}, set()
    for index in segmentation.frames:
        if wanted <= found:
            return
        found.update(np.unique(segmentation.objects(index)).tolist())
    for export in exports:
        if absent := sorted(set(export.options.keep) - found):
            ids = ", ".join(map(str, sorted(found - {0})))
            there = f"Its ids are {ids}; --export objects or tracks shows which is which."
            earlier = (
                f" The earlier {export.kind} export kept it: ask for that again, or delete it."
            )
            raise InputError(
                f"{export.source.name}: has no object {absent[0]} for --keep. "
                + (there if ids else "Nothing moves in it.")
                + ("" if export.options == asked else earlier)
            )
