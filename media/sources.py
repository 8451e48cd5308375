"""Finding the videos and frame folders among a user's inputs, and reading their frames."""

import os
import re
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..configs.exports import FORMATS
from ..errors import InputError, UsageError
from .images import IMAGE_SUFFIXES, image_size, is_image, numeric_order, read_image

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".gif"}
    | {".mpg", ".mpeg", ".vob", ".flv", ".wmv", ".ogv", ".mxf", ".y4m", ".dv"}
)
FOLDER_RATE = 24
"""Frames a second at which a frame folder is taken to play."""
RECORDS = ".motionmask"
"""The folder, within an output folder, that records what was written there."""


@dataclass(frozen=True)
class Source:
    """One video file, or one folder of frames."""

    name: str
    path: Path
    images: tuple[Path, ...] = ()

    @property
    def files(self) -> tuple[Path, ...]:
        """The files whose bytes define this source."""
        return self.images or (self.path,)

    def frame_name(self, index: int) -> str:
        return self.images[index].stem if self.images else f"{index:05d}"


@dataclass(frozen=True)
class Frame:
    image: np.ndarray
    """(y, x, 3) uint8 RGB, upright, with square pixels."""
    time: float
    """Seconds since the source's first frame."""
    duration: float = 1 / FOLDER_RATE
    """Seconds for which the source says to show it."""


def find_sources(inputs: Sequence[Path], *, skip: Sequence[Path] = ()) -> list[Source]:
    """Every video and frame folder in `inputs`, without searching the folders in `skip`."""
    skipped = frozenset(Path(path).resolve() for path in skip)
    by_name: dict[str, Source] = {}
    for path in inputs:
        # Not resolved, because a link is known to its user by its own name.
        for source in _sources_at(Path(os.path.abspath(path)), skipped):  # noqa: PTH100
            # Letter case does not tell names apart on every disk.
            other = by_name.setdefault(source.name.casefold(), source)
            if other.path.resolve() != source.path.resolve():
                raise UsageError(
                    f"{other.path} and {source.path} would share the output name "
                    f"'{source.name}'. Rename one, or run them with separate output folders."
                )
            _check_frame_names(source)
    return list(by_name.values())


def probe(source: Source) -> tuple[int, int]:
    """Width and height as a player shows them. Raises InputError if the source is unusable."""
    if not source.images:
        from .video import describe

        return describe(source.path).size
    size = image_size(source.images[0])
    for path in source.images[1:]:
        _check_same_size(source, size, path, image_size(path))
    return size


def stated_length(source: Source) -> int:
    """About how many frames there are. Good for estimates only: headers can be wrong, or absent."""
    if source.images:
        return len(source.images)
    from .container import open_container, video_stream

    with open_container(source.path) as container:
        stream = video_stream(container, source.path)
        rate = stream.average_rate or stream.guessed_rate or FOLDER_RATE
        return round((container.duration or 0) / 1e6 * rate)


def decode(
    source: Source, start: int = 0, stop: int | None = None, size: tuple[int, int] | None = None
) -> Generator[Frame, None, None]:
    """The frames from `start` up to `stop`, scaled to `size` (width, height) if that is given.

    Damage raises InputError once the sound frames before it have been yielded.
    """
    if source.images:
        yield from _decode_folder(source, start, stop, size)
    else:
        from .video import read_frames

        for image, time, duration in read_frames(source.path, start, stop, size):
            yield Frame(image, float(time), float(duration))


def _decode_folder(
    source: Source, start: int, stop: int | None, size: tuple[int, int] | None
) -> Iterator[Frame]:
    import cv2

    full_size = image_size(source.images[0])
    for index in range(len(source.images))[start:stop]:
        path = source.images[index]
        try:
            image = read_image(path)
        except InputError as error:
            way_out = f" --frames 0:{index} takes the frames before it." if index else ""
            raise InputError(f"{error}{way_out}") from error
        _check_same_size(source, full_size, path, (image.shape[1], image.shape[0]))
        if size is not None and size != full_size:
            method = cv2.INTER_AREA if size[0] <= full_size[0] else cv2.INTER_LINEAR
            image = cv2.resize(image, size, interpolation=method)
        yield Frame(image, index / FOLDER_RATE)


def _check_same_size(
    source: Source, expected: tuple[int, int], path: Path, found: tuple[int, int]
) -> None:
    if found != expected:
        raise InputError(
            f"{source.path}: frames differ in size: {source.images[0].name} is "
            f"{expected[0]}×{expected[1]}, but {path.name} is {found[0]}×{found[1]}. "
            "Resize them, or move the odd ones out."
        )


def _check_frame_names(source: Source) -> None:
    by_stem: dict[str, Path] = {}
    for image in source.images:
        other = by_stem.setdefault(image.stem.casefold(), image)
        if other != image:
            raise UsageError(
                f"{source.path}: {other.name} and {image.name} would share the mask "
                f"{image.stem}.png. Rename or move one of them."
            )


def _sources_at(path: Path, skipped: frozenset[Path]) -> list[Source]:
    if not path.exists():
        raise UsageError(f"{path}: no such file or folder.")
    if path.is_dir():
        sources = _search(path, path, skipped)
        if not sources:
            raise UsageError(f"{path}: holds no videos and no frames (JPEG, PNG, BMP, TIFF, WebP).")
        return sources
    if not path.is_file():
        raise UsageError(f"{path}: a pipe or device cannot be read twice. Save it to a file first.")
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise UsageError(f"{path}: a single image shows no motion. Give the folder of frames.")
    # "...mp4" has the stem "..", which would lead out of the output folder.
    return [Source(path.stem if path.stem.strip(".") else path.name, path)]


def _search(folder: Path, root: Path, skipped: frozenset[Path]) -> list[Source]:
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    except OSError as error:
        raise UsageError(f"{folder}: cannot be listed ({error.strerror}).") from error
    entries.sort(key=numeric_order)
    skipped |= {folder.resolve()}  # A link back to here must not be followed for ever.
    if (folder / RECORDS).is_dir():
        skipped |= {(folder / kind).resolve() for kind in FORMATS}

    found: list[Source] = []
    for entry in entries:
        if entry.is_dir():
            if entry.resolve() not in skipped:
                found += _search(entry, root, skipped)
        elif entry.suffix.lower() in VIDEO_SUFFIXES:
            found.append(Source(entry.relative_to(root).with_suffix("").as_posix(), entry))

    images = tuple(entry for entry in entries if is_image(entry))
    if not images or (found and not _is_sequence(images, beside=found)):
        return found
    name = root.name if folder == root else folder.relative_to(root).as_posix()
    # Images below a frame folder are its annotations or thumbnails, not more footage.
    return [Source(name, folder, images), *(source for source in found if not source.images)]


def _is_sequence(images: Sequence[Path], *, beside: Sequence[Source]) -> bool:
    """Whether images that lie beside other footage are numbered frames, and not its posters."""
    posters = {source.path.stem for source in beside}
    patterns = Counter(re.sub(r"\d+", "0", i.stem) for i in images if i.stem not in posters)
    return max(patterns.values(), default=0) > len(beside)
