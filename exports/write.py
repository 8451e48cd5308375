"""Writing a source's exports, a frame at a time."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path

from ..configs.options import MATTED, ExportOptions
from ..media.sources import Source
from .destination import rules
from .destination.origin import Origin
from .destination.output import Output
from .destination.records import Records
from .frames import MaskedFrame, masked_frames, with_neighbours
from .kind import Export, records_folder
from .kinds.annotations import coco_writer, mot_writer, tracks_writer
from .kinds.events import write_events
from .kinds.yolo import yolo_writer
from .segmentation import Segmentation, check_kept
from .writers.stills import stills_writer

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
        events = [export for export in exports if export.kind == "events"]
        for export in events:
            write_events(export, _staged_path(export, staging), segmentation)
        others = [export for export in exports if export not in events]
        for group in filter(None, _passes(others, segmentation.size)):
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


def _staged_path(export: Export, staging: Path) -> Path:
    path = _staging_folder(export, staging) / export.path
    path.parent.mkdir(parents=True)
    return path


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
    with_pixels = any(export.needs_pixels for export in exports)
    with ExitStack() as stack:
        writers = [
            stack.enter_context(_writer(export, _staged_path(export, staging), segmentation))
            for export in exports
        ]
        frames = masked_frames(exports[0], segmentation, [segmentation.frames], with_pixels)
        stack.enter_context(closing(frames))
        if any(export.kind in MATTED for export in exports):
            frames = with_neighbours(frames, segmentation.shots())
        for frame in frames:
            for write in writers:
                write(frame)


def _writer(export: Export, path: Path, segmentation: Segmentation) -> Writer:
    if export.kind == "yolo":
        return yolo_writer(export, path, segmentation)
    if export.has_file_per_frame:
        return stills_writer(export, path, segmentation.size)
    if export.format == "zarr":
        from .writers.arrays import zarr_writer  # Slow to import, as PyAV is below.

        return zarr_writer(export, path, segmentation)
    if export.kind == "coco":
        return coco_writer(export, path, segmentation)
    if export.kind == "mot":
        return mot_writer(path)
    if export.kind == "tracks":
        return tracks_writer(export, path, segmentation)
    return _video_writer(export, path, segmentation)


@contextmanager
def _video_writer(
    export: Export, path: Path, segmentation: Segmentation
) -> Iterator[Callable[[MaskedFrame], None]]:
    from .writers.encoding import video_writer
    from .writers.sound import Sound

    size, step = segmentation.size, segmentation.frames.step
    with Sound(export.source) as sound, video_writer(export, path, size, step, sound) as write:
        yield write


def _check_kept_objects(
    exports: Sequence[Export], asked: ExportOptions, segmentation: Segmentation
) -> None:
    for export in {export.keep: export for export in reversed(exports)}.values():
        earlier = (
            f" That --keep is from the earlier {export.kind} export: delete that export, or ask "
            "for it with another --keep."
        )
        advice = "" if export.options == asked else earlier
        check_kept(segmentation, export.keep, export.source.name, advice, export.id_offset)
