"""The page that lists the videos of a batch, those that most need a look first."""

from collections.abc import Sequence
from contextlib import closing
from io import BytesIO
from pathlib import Path
from urllib.parse import quote

import cv2
import numpy as np
from PIL import Image

from ..exports import Segmentation
from ..exports.documents import Document
from ..exports.frames import masked_frames
from ..exports.overlay import draw_objects
from ..exports.summary import Summary
from ..media.sources import Source
from ..urls import Location
from .page import render

INDEX = "index.html"
_THUMBNAILS, _HEIGHT, _WIDEST = 6, 144, 256


def strip_name(name: str) -> str:
    return f"report/{name}.strip.jpg"


def write_strip(source: Source, result: Segmentation, out: Path) -> None:
    """Some frames with their masks, side by side. A file of its own keeps the page small."""
    frames, (width, height) = _telling_frames(result), result.size
    scale = min(_HEIGHT / height, _WIDEST / width)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    spans = [range(frame, frame + 1, result.frames.step) for frame in frames]
    thumbnails = []
    with closing(masked_frames(source, result, spans, with_pixels=True)) as masked:
        for frame in masked:
            picture = cv2.resize(frame.picture, size, interpolation=cv2.INTER_AREA)
            ids, mask = (
                cv2.resize(each, size, interpolation=cv2.INTER_NEAREST_EXACT)
                for each in (frame.objects.view(np.int32), frame.mask.view(np.uint8))
            )
            picture = draw_objects(picture, ids.view(np.uint32), mask > 0, labels=False)
            thumbnails.append(np.pad(picture, ((0, 0), (0, 2), (0, 0))))
    content = BytesIO()
    Image.fromarray(np.hstack(thumbnails)[:, :-2]).save(content, "jpeg", quality=80)
    Document(out, strip_name(source.name)).write(content.getvalue())


def _telling_frames(result: Segmentation) -> list[int]:
    """The worst, and others that are spread evenly over those that have a mask."""
    rated = [
        (t, rating.area, rating.quality) for t in result.frames for rating in [result.rating(t)]
    ]
    frames = [frame for frame, area, _ in rated if area] or result.frames
    spread = {
        frames[(2 * i + 1) * len(frames) // (2 * _THUMBNAILS - 2)] for i in range(_THUMBNAILS - 1)
    }
    return sorted({*spread, min(rated, key=lambda each: each[2])[0]})


def write_index(summaries: Sequence[Summary], out: Path) -> Location:
    videos = [
        (each, quote(f"report/{each.name}.html"), quote(strip_name(each.name)))
        for each in sorted(summaries, key=lambda each: each.urgency)
    ]
    failed = sum(bool(each.error) for each in summaries)
    return Document(out, INDEX).write(
        render("index.html", "'self' file:", videos=videos, failed=failed)
    )
