"""The ground truth of one video: in a folder that the user names, or in the data set around it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..media.formats.masks import read_mask
from ..media.formats.names import list_images
from ..media.sources import RECORDS, Source
from .catalogues import LAYOUTS, Catalogue
from .dataset import Sequence, sized_as_frame

DEEPEST_LAYOUT = 6
"""Folders from a data set's top down to its frames, at most: YouTube-Objects has this many."""


@dataclass(frozen=True)
class Truth:
    """Frames are counted as in the source."""

    folder: Path
    labelled: Collection[int]
    scored: Collection[int]
    read: Callable[[int], np.ndarray]
    """A labelled frame's 0, 1 and `VOID`, at the source's size."""


def truth_in(folder: Path, source: Source, size: tuple[int, int], length: int | None) -> Truth:
    """The masks in `folder/<name>`, else in `folder`. `length` is the source's, where known."""
    own = folder / source.name
    place = own if own.is_dir() else folder
    paths = list_images(place) if place.is_dir() else []
    if not paths:
        raise InputError(f"{folder}: holds no masks of {source.name}. Put them there or in {own}.")
    by_stem = {image.stem: frame for frame, image in enumerate(source.images)}
    files: dict[int, Path] = {}
    for path in paths:
        numbered = not source.images and path.stem.isdecimal()
        frame = int(path.stem) if numbered else by_stem.get(path.stem)
        if frame is None or (length and frame >= length):
            raise InputError(
                f"{path}: matches no frame of {source.name}. "
                f"Name each mask after its frame, like {source.frame_name(0)}.png for the first."
            )
        if files.setdefault(frame, path) != path:
            raise InputError(f"{path}: labels the same frame as {files[frame].name}. Keep one.")
    return Truth(place, files, files, lambda t: sized_as_frame(read_mask(files[t]), files[t], size))


def truth_around(source: Source) -> Truth | None:
    """The labels of a frame folder that is a sequence of a data set."""
    if not (source.images and isinstance(source.path, Path)):
        return None
    sequence = next(_sequences_at(source.path), None)
    if not (sequence and sequence.labels):
        return None
    first_mask = next(iter(sequence.labels.values()))[0]
    if _is_our_output(first_mask):
        return None
    # A data set may leave a stray image out, which shifts its count of the frames.
    in_source = {image: frame for frame, image in enumerate(source.images)}
    labelled = {in_source[sequence.images[t]]: t for t in sorted(sequence.labels)}
    scored = [in_source[sequence.images[t]] for t in sequence.scored_frames()]
    return Truth(first_mask.parent, labelled, scored, lambda t: sequence.truth(labelled[t]))


def _sequences_at(frames: Path) -> Iterator[Sequence]:
    for catalogue in _catalogues_above(frames):
        for name in catalogue.present:
            if set(name.split("/")) <= set(frames.parts):
                with suppress(InputError):  # Incomplete labels are for `evaluate` to refuse.
                    sequence = catalogue.load(name)
                    if sequence.images and sequence.images[0].parent == frames:
                        yield sequence


def _catalogues_above(frames: Path) -> Iterator[Catalogue]:
    # Layout by layout, since the last and loosest one also fits parts of the others.
    for layout, root in product(LAYOUTS, frames.parents[:DEEPEST_LAYOUT]):
        with suppress(InputError, OSError):  # The folders above may be anybody's.
            if catalogue := layout(root):
                yield catalogue


def _is_our_output(mask: Path) -> bool:
    """`segment frames/clip -o .` leaves masks just where a data set has its true ones."""
    return any(
        folder.name == "masks" and any(folder.parent.glob(f"{RECORDS}/*/masks-*.json"))
        for folder in mask.parents
    )
