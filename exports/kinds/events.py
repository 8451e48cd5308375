"""The exports of events: their table, and a clip of each."""

import gc
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

from ...measures.events import Event, event_rows
from ...media.tables import csv_text
from ..frames import masked_frames
from ..kind import PLAYLIST, Export
from ..segmentation import Segmentation, events_of


def write_events(export: Export, path: Path, segmentation: Segmentation) -> None:
    events = events_of(segmentation, export.options.model_copy(update={"keep": export.keep}))
    if export.is_clips:
        _write_clips(export, path, segmentation, events)
    else:
        classes = segmentation.classes
        columns, rows = event_rows(events, classes.objects if classes else None)
        path.write_text(csv_text(list(columns), rows), "utf-8", newline="")


def _write_clips(
    export: Export, folder: Path, segmentation: Segmentation, events: Sequence[Event]
) -> None:
    from ..writers.encoding import video_writer  # PyAV is slow to import.
    from ..writers.sound import Sound

    size, step = segmentation.size, segmentation.frames.step
    spans = [range(event.first_frame, event.last_frame + 1, step) for event in events]
    names = [f"{span[0]:05d}-{span[-1]:05d}.mp4" for span in spans]
    folder.mkdir()
    (folder / PLAYLIST).write_text("\n".join(["#EXTM3U", *names, ""]), "ascii", newline="")
    frames = masked_frames(export, segmentation, spans, with_pixels=True)
    with Sound(export.source) as sound, closing(frames):
        for name, span in zip(names, spans, strict=True):
            with video_writer(export, folder / name, size, step, sound) as write:
                for frame in islice(frames, len(span)):
                    write(frame)
            gc.collect()  # PyAV frees its buffers only with their reference cycles.
