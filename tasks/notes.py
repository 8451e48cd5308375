"""What a user should know of a finished video, besides that it has its masks."""

from collections.abc import Iterator

import numpy as np

from ..configs.exports import FORMATS, ExportOptions
from ..store.store import Store
from .exports import StoredSegmentation
from .pipeline import Pipeline

TOO_FAR_APART = 0.4
"""The median of `shots.change` from which optical flow has lost the picture."""


def notes_on(pipeline: Pipeline, store: Store, options: ExportOptions) -> Iterator[str]:
    survey, result = pipeline.source.survey, StoredSegmentation(store, pipeline.ids)
    if picture := survey.picture:
        yield f"its bars are left out. The picture is at {','.join(map(str, picture))} (X,Y,W,H)."
    if _has_video(options):
        for track in survey.unreadable_sound:
            yield f"sound track {track + 1} has no decoder, so the exported videos lack it."

    changes = store.result(pipeline.ids["shots"]).read("change", range(1, len(result.frames)))
    if changes.size and np.median(changes) >= TOO_FAR_APART:
        way_out = "a smaller --step" if result.frames.step > 1 else "frames that overlap more"
        yield (
            "its frames are too far apart for optical flow to match them, as photographs and "
            f"time-lapse often are, so the masks are unreliable or empty. Use {way_out}."
        )
    elif result.is_empty():
        yield (
            "nothing moves, so every mask is empty. "
            "To mark an object yourself, add --mask INDEX=FILE."
        )


def _has_video(options: ExportOptions) -> bool:
    specs = (spec.partition(":") for spec in options.kinds)
    return any((given or FORMATS[kind][0]) in ("mp4", "mov", "webm") for kind, _, given in specs)
