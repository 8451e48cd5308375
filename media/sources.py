"""One input, and its frames: a video file, a folder of pictures, or arrays in memory."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from ..errors import InputError, UsageError
from .files import File, check_unchanged, version_of
from .images import image_size, read_image

FOLDER_RATE = 24
"""Frames a second at which a frame folder is taken to play."""
ARRAY_RATE = 25
RECORDS = ".motionmask"
"""The folder, within an output folder, that records what was written there."""

Size = tuple[int, int]
"""Width and height."""


@dataclass(frozen=True)
class Source:
    """Its files lie on a disk or in S3."""

    name: str
    path: File
    images: tuple[File, ...] = ()
    """The frames of a folder."""
    arrays: tuple[np.ndarray, ...] = field(default=(), compare=False, repr=False)
    """The frames of a caller who has no files: RGB, uint8, all of one size."""
    versions: tuple[object, ...] = field(default=(), compare=False, repr=False)
    """What `pinned` saw of each file."""

    @classmethod
    def of_arrays(cls, frames: Iterable[np.ndarray]) -> Self:
        """Check a caller's frames, and make grey and RGBA ones RGB."""
        images = [np.atleast_3d(frame) for frame in frames]
        if not images:
            raise UsageError("There are no frames.")
        for index, image in enumerate(images):
            if image.dtype != np.uint8 or image.shape[2:] not in [(1,), (3,), (4,)]:
                raise UsageError(
                    f"Frame {index} is {image.dtype} of shape {image.shape}. "
                    "Give uint8 frames of shape (y, x, 3) or (y, x)."
                )
            if image.shape != images[0].shape:
                raise UsageError(f"Frame {index} has shape {image.shape}, unlike frame 0.")
        channels = [0, 0, 0] if images[0].shape[2] == 1 else [0, 1, 2]
        return cls("frames", Path(), arrays=tuple(each.take(channels, axis=2) for each in images))

    @property
    def files(self) -> tuple[File, ...]:
        """The files whose bytes define this source."""
        return () if self.arrays else self.images or (self.path,)

    @property
    def length(self) -> int | None:
        """The number of frames, where that is known without decoding."""
        return len(self.images or self.arrays) or None

    def frame_name(self, index: int) -> str:
        return self.images[index].stem if self.images else f"{index:05d}"

    def pinned(self) -> Self:
        """The same source, which refuses to be decoded once its files have changed."""
        return replace(self, versions=tuple(map(version_of, self.files)))

    def is_unchanged(self, file: int) -> bool:
        """Whether this process sees that file as it was when the source was pinned."""
        try:
            return not self.versions or version_of(self.files[file]) == self.versions[file]
        except OSError:
            return False

    def check_unchanged(self) -> None:
        """Raise InputError if any file has changed since the source was pinned."""
        for file, version in zip(self.files, self.versions, strict=False):
            check_unchanged(file, version)


@dataclass(frozen=True)
class Frame:
    image: np.ndarray
    """(y, x, 3) uint8 RGB, upright, with square pixels."""
    time: float
    """Seconds since the source's first frame."""
    duration: float = 1 / FOLDER_RATE
    """Seconds for which the source says to show it."""


def frame_size(source: Source) -> Size:
    """That of the first frame, as a player shows it."""
    if source.arrays:
        height, width, _ = source.arrays[0].shape
        return width, height
    if source.images:
        return image_size(source.images[0])
    from .video import describe

    return describe(source.path).size


def probe(source: Source) -> Size:
    """`frame_size`, after reading all headers. Raises InputError if the source is unusable."""
    size = frame_size(source)
    for path in source.images[1:]:
        _check_same_size(source, size, path, image_size(path))
    return size


def stated_length(source: Source) -> int:
    """About how many frames there are. Good for estimates only: headers can be wrong, or absent."""
    if source.length:
        return source.length
    from .container import open_container, video_stream

    with open_container(source.path) as container:
        stream = video_stream(container, source.path)
        rate = stream.average_rate or stream.guessed_rate or FOLDER_RATE
        return round((container.duration or 0) / 1e6 * rate)


def decode(
    source: Source, start: int = 0, stop: int | None = None, size: Size | None = None
) -> Generator[Frame, None, None]:
    """The frames from `start` up to `stop`, scaled to `size` if that is given.

    Damage raises InputError once the sound frames before it have been yielded.
    """
    read = _read_arrays if source.arrays else _read_folder if source.images else _read_video
    for index, frame in enumerate(read(source, start, stop, size), start):
        file = index if source.images else 0
        if not source.is_unchanged(file):  # Or new pixels would go under the old bytes' key.
            raise InputError(
                f"{source.files[file]} changed while it was read. Run the command again."
            )
        yield frame


def _read_video(source: Source, start: int, stop: int | None, size: Size | None) -> Iterator[Frame]:
    from .video import read_frames

    for image, time, duration in read_frames(source.path, start, stop, size):
        yield Frame(image, float(time), float(duration))


def _read_folder(
    source: Source, start: int, stop: int | None, size: Size | None
) -> Iterator[Frame]:
    import cv2

    full_size = frame_size(source)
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


def _read_arrays(
    source: Source, start: int, stop: int | None, size: Size | None
) -> Iterator[Frame]:
    import cv2

    size = size or frame_size(source)
    method = cv2.INTER_AREA if size < frame_size(source) else cv2.INTER_CUBIC
    for index, image in enumerate(source.arrays[start:stop], start):
        yield Frame(cv2.resize(image, size, interpolation=method), index / ARRAY_RATE)


def _check_same_size(source: Source, expected: Size, path: File, found: Size) -> None:
    if found != expected:
        raise InputError(
            f"{source.path}: frames differ in size: {source.images[0].name} is "
            f"{expected[0]}×{expected[1]}, but {path.name} is {found[0]}×{found[1]}. "
            "Resize them, or move the odd ones out."
        )
