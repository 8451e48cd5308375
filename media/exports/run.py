"""Writing a source's exports, a frame at a time."""

import gc
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing

import numpy as np

from ...errors import InputError
from ..sources import Source, decode
from .annotations import coco_writer, tracks_writer
from .destination import Destination
from .pictures import MaskedFrame
from .segmentation import Segmentation
from .stills import png_writer

Writer = AbstractContextManager[Callable[[MaskedFrame], None]]

_SHARED_PASS_PIXELS = 2048 * 1152  # Above it, several encoders at once take gigabytes.


def write_missing(places: Sequence[Destination], segmentation: Segmentation) -> None:
    """Bring the exports of one source up to date."""
    partial = places[0].partial
    missing = [place for place in places if not place.is_current(segmentation.stamp)]
    if not missing and not partial.exists():
        return
    for place in missing:
        place.check()
    if missing:
        _check_kept_objects(places[0], segmentation)

    places[0].records.mkdir(parents=True, exist_ok=True)
    with places[0].lock():
        # Another run may have done the work while this one waited.
        missing = [place for place in places if not place.is_current(segmentation.stamp)]
        shutil.rmtree(partial, ignore_errors=True)
        try:
            size = segmentation.size
            for group in filter(None, _passes(missing, size)):
                _write_together(group, segmentation, size)
                if any(place.needs_pixels or not place.is_folder for place in group):
                    gc.collect()  # PyAV frees its buffers only with their reference cycles.
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _passes(places: Sequence[Destination], size: tuple[int, int]) -> list[list[Destination]]:
    """The exports to write in each pass over the frames. Those that need no decoding come first."""
    quick = [place for place in places if not place.needs_pixels]
    rest = [place for place in places if place.needs_pixels]
    if size[0] * size[1] <= _SHARED_PASS_PIXELS:
        return [quick, rest]
    stills = [place for place in rest if place.is_folder]
    return [quick, stills, *([place] for place in rest if not place.is_folder)]


def _write_together(
    places: Sequence[Destination], segmentation: Segmentation, size: tuple[int, int]
) -> None:
    """One pass over the frames feeds every export, so decoding and matting are done once."""
    source, keep = places[0].source, places[0].options.keep
    with_pixels = any(place.needs_pixels for place in places)
    with ExitStack() as stack:
        writers = [stack.enter_context(_writer(place, segmentation, size)) for place in places]
        for frame in _frames(source, segmentation, size, keep, with_pixels):
            for write in writers:
                write(frame)
    for place in places:
        place.publish(segmentation.stamp)


def _writer(place: Destination, segmentation: Segmentation, size: tuple[int, int]) -> Writer:
    place.staged_path.parent.mkdir(parents=True)
    if place.is_folder:
        return png_writer(place, size)
    if place.format == "zarr":
        from .arrays import zarr_writer  # Slow to import, as PyAV is below.

        return zarr_writer(place, segmentation)
    if place.kind == "coco":
        return coco_writer(place, segmentation.frames, size)
    if place.kind == "tracks":
        return tracks_writer(place, segmentation)
    from .encoding import video_writer

    return video_writer(place, size)


def _frames(
    source: Source,
    segmentation: Segmentation,
    size: tuple[int, int],
    keep: Sequence[int],
    with_pixels: bool,
) -> Iterator[MaskedFrame]:
    indices = segmentation.frames
    if not with_pixels:
        yield from (MaskedFrame(segmentation, index, size, keep) for index in indices)
        return
    with closing(decode(source, indices.start, indices.stop)) as frames:
        for index in indices:
            if (frame := next(frames, None)) is None:
                raise InputError(
                    f"{source.path}: has no frame {index} any more. It changed during the run: "
                    "run the command again."
                )
            yield MaskedFrame(segmentation, index, size, keep, frame)


def _check_kept_objects(place: Destination, segmentation: Segmentation) -> None:
    """A mistyped id must not pass for a video in which nothing moves."""
    keep, found = place.options.keep, set()
    if not keep:
        return
    for index in segmentation.frames:
        found.update(np.unique(segmentation.objects(index)).tolist())
        if not found.isdisjoint(keep):
            return
    if ids := sorted(found - {0}):
        raise InputError(
            f"{place.source.name}: has none of the objects named by --keep. Its ids are "
            f"{', '.join(map(str, ids))}; --export objects or tracks shows which is which."
        )
