"""Writing a source's exports, a frame at a time."""

import gc
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from ..configs.options import ExportOptions
from ..media.sources import Source
from .destination import rules
from .destination.ids import FolderIds
from .destination.manifest import Part, Provenance, records_folder
from .destination.origin import Origin
from .destination.output import Output
from .destination.publish import Change, publish
from .destination.records import Records
from .frames import masked_frames, with_neighbours
from .kind import Export
from .segmentation import Segmentation, check_kept, with_class

_SHARED_PASS_PIXELS = 2048 * 1152  # Above it, several encoders at once take gigabytes.


@dataclass
class Delivery:
    """What has become of a video's exports. Paths are relative to the output folder."""

    written_again: list[str] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)
    """Those that still show an earlier result, and why."""
    removed: dict[str, str] = field(default_factory=dict)
    """Those that `--replace` could neither write again nor leave, and why."""
    remarks: list[str] = field(default_factory=list)
    """On the files that this run has written."""


def write_outdated(
    source: Source,
    stored: Segmentation,
    options: ExportOptions,
    origin: Origin,
    output: Output,
    check_inputs: Callable[[], None],
) -> Delivery:
    """Bring the exports of one source up to date. None is replaced until all are ready."""
    stamp, folder, delivery = stored.stamp, records_folder(source), Delivery()
    with output.lock(folder):
        records = Records(source, origin, output)
        outdated = [*records.missing(options, stamp), *records.stale(options, stamp)]
        if not (outdated or records.upgraded or output.has_staged_files(folder)):
            return delivery
        rules.check(outdated, records)

    with output.staging(folder) as staging:
        # Another run may have done the work, or other work, while this one waited for the lock.
        records = Records(source, origin, output)
        rules.check_losses(records)
        ids, exports, changes = FolderIds(records, stored), records.missing(options, stamp), []
        for export in records.stale(options, stamp):
            is_known = records.knows_options(export)
            if followed := is_known and ids.followed(export):
                exports.append(followed)
                continue
            why = _why_not_followed(export) if is_known else "its options are not recorded"
            path = str(records.name(export, stored.frames).path)
            if any(map(origin.loss, records.made_earlier(export))):
                delivery.removed[path] = why
                changes.append(Change(export, staging, Part()))
            else:
                delivery.left[path] = why
        exports = [records.name(export, stored.frames) for export in exports]
        delivery.written_again = [str(each.path) for each in exports if records.made_earlier(each)]

        has_ids = any("ids" in export.needs for export in exports)
        result = ids.numbering.applied_to(stored) if has_ids else stored
        check_kept(result, options.keep if exports else (), source.name)
        for group in filter(None, _passes(exports, result.size)):
            _write_together(group, staging, with_class(result, _choice(group[0])[1]))
            if any("pixels" in each.needs or not each.has_file_per_frame for each in group):
                gc.collect()  # PyAV frees its buffers only with their reference cycles.
        check_inputs()
        delivery.remarks = [remark for export in exports for remark in export.remarks]
        for export in exports:
            made = _provenance(export, origin, stored, ids)
            changes.append(Change.of(export, staging / export.label, made))
        records = Records(source, origin, output)  # S3 has no lock.
        rules.check_losses(records)
        records.save_upgrade(staging)
        publish(changes, records, staging)
    return delivery


def _why_not_followed(export: Export) -> str:
    kept = ",".join(str(each) for each in export.options.keep if isinstance(each, int))
    return f"the new result has no sure match for its --keep {kept}"


def _provenance(export: Export, origin: Origin, stored: Segmentation, ids: FolderIds) -> Provenance:
    return Provenance(
        stored.frames,
        stored.stamp,
        origin.video,
        origin.location,
        origin.settings,
        origin.corrections,
        export.own_options,
        ids.numbering if "ids" in export.needs else None,
        ids.sightings if "ids" in export.needs else {},
        stored.unedited,
    )


def _choice(export: Export) -> tuple[tuple[int | str, ...], str | None]:
    """The objects that its frames show, and their class."""
    return export.options.keep, export.options.class_name


def _passes(exports: Sequence[Export], size: tuple[int, int]) -> list[list[Export]]:
    """The exports to write in each pass over the frames. Those that need no decoding come first."""
    if len(choices := dict.fromkeys(map(_choice, exports))) > 1:
        alike = ([each for each in exports if _choice(each) == choice] for choice in choices)
        return [group for same in alike for group in _passes(same, size)]
    quick = [export for export in exports if "pixels" not in export.needs]
    rest = [export for export in exports if "pixels" in export.needs]
    if size[0] * size[1] <= _SHARED_PASS_PIXELS:
        return [quick, rest]
    stills = [export for export in rest if export.has_file_per_frame]
    return [quick, stills, *([export] for export in rest if not export.has_file_per_frame)]


def _write_together(exports: Sequence[Export], staging: Path, segmentation: Segmentation) -> None:
    """One pass over the frames feeds every export, so decoding and matting are done once."""
    with ExitStack() as stack:
        writers, needs = [], set()
        for export in exports:
            path = staging / export.label / export.path
            path.parent.mkdir(parents=True)
            if write := stack.enter_context(export.kind.write(export, path, segmentation)):
                writers.append(write)
                needs |= export.needs
        source, keep = exports[0].source, exports[0].options.keep
        spans = [segmentation.frames] if writers else []
        frames = masked_frames(source, segmentation, spans, keep, with_pixels="pixels" in needs)
        stack.enter_context(closing(frames))
        if "neighbours" in needs:
            frames = with_neighbours(frames, segmentation.shots())
        for frame in frames:
            for write in writers:
                write(frame)
