"""The events: their table, and a clip of each if asked."""

import gc
from collections.abc import Sequence
from contextlib import closing, contextmanager
from itertools import islice
from operator import attrgetter
from pathlib import Path

from ...measures.events import Event, event_rows
from ..frames import masked_frames
from ..kind import Export, ExportKind, Writing
from ..segmentation import Segmentation, events_of
from ..writers.tables import save_table

_PLAYLIST = "all.m3u"


@contextmanager
def _write(export: Export, path: Path, segmentation: Segmentation) -> Writing:
    events = events_of(segmentation, export.options)
    if export.format == "mp4":
        _write_clips(export, path, segmentation, events)
    else:
        classes = segmentation.classes
        columns, rows = event_rows(events, classes.objects if classes else None)
        save_table(export, path, (columns, list(rows)))
    yield None


def _write_clips(
    export: Export, folder: Path, segmentation: Segmentation, events: Sequence[Event]
) -> None:
    from ..writers.encoding import Encoding, video_writer
    from ..writers.sound import Sound

    source, step = export.source, segmentation.frames.step
    spans = [range(event.first_frame, event.last_frame + 1, step) for event in events]
    names = [f"{span[0]:05d}-{span[-1]:05d}.mp4" for span in spans]
    folder.mkdir()
    (folder / _PLAYLIST).write_text("\n".join(["#EXTM3U", *names, ""]), "ascii", newline="")
    frames = masked_frames(source, segmentation, spans, with_pixels=True)
    paint, encoding = attrgetter("picture"), Encoding(quality=18, for_browser=True)
    with Sound(source) as sound, closing(frames):
        for name, span in zip(names, spans, strict=True):
            with video_writer(source, folder / name, segmentation, paint, encoding, sound) as write:
                for frame in islice(frames, len(span)):
                    write(frame)
            gc.collect()  # PyAV frees its buffers only with their reference cycles.


KINDS = [
    ExportKind(
        name="events",
        summary="when something happens",
        formats=("csv", "mp4"),
        extras=["mp4"],
        options=("min_event", "event_gap", "event_padding", "start"),
        needs=lambda export: ["objects", "pixels"] if export.format == "mp4" else ["objects"],
        files=lambda e: ["/{range}.mp4", f"/{_PLAYLIST}"] if e.format == "mp4" else [".csv"],
        write=_write,
        version=2,
    )
]
