"""Where a video's frames come from: files, or arrays in memory."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from ..errors import InputError, UsageError
from ..media.sources import Frame, Source, decode, probe
from ..store.keys import key_of, key_of_array
from ..store.store import Store

Size = tuple[int, int]
"""Width and height."""

ARRAY_FRAME_RATE = 25


class Footage(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def key(self) -> str:
        """The key of the content, whatever it is called."""
        ...

    @property
    def span(self) -> tuple[int, int | None]:
        """The first frame to take, and the one to stop at."""
        ...

    def fetched(self) -> AbstractContextManager["Footage"]:
        """The same footage, on this machine. Only that can tell its size, or be decoded."""
        ...

    def size(self) -> Size: ...

    def decode(self, size: Size) -> Iterator[Frame]: ...


@dataclass(frozen=True)
class FileFootage:
    source: Source
    key: str
    span: tuple[int, int | None]
    states: tuple[tuple[int, int], ...]
    """Each file's size and time when the key was taken."""

    @classmethod
    def identify(cls, source: Source, store: Store, span: tuple[int, int | None]) -> Self:
        try:
            states = file_states(source)
            return cls(source, store.key_of_files(source.files), span, states)
        except OSError as error:
            raise InputError(f"{error.filename}: cannot be read: {error.strerror}.") from None

    @property
    def name(self) -> str:
        return self.source.name

    def is_within_reach(self) -> bool:
        """Whether this process sees the same files as the one that took the key."""
        try:
            return all(_state(self.source.files[i]) == self.states[i] for i in (0, -1))
        except OSError:
            return False

    def fetched(self) -> AbstractContextManager["FileFootage"]:
        return nullcontext(self)

    def size(self) -> Size:
        return probe(self.source)

    def decode(self, size: Size) -> Iterator[Frame]:
        files = self.source.files
        for index, frame in enumerate(decode(self.source, *self.span, size), self.span[0]):
            file = index if self.source.images else 0
            # Or new pixels would be stored under the old bytes' key.
            if _state(files[file]) != self.states[file]:
                raise InputError(f"{files[file]} changed while it was read. Run the command again.")
            yield frame


@dataclass(frozen=True)
class ArrayFootage:
    images: Sequence[np.ndarray]
    """RGB, uint8, all of one size."""
    name: str = "frames"
    span: tuple[int, int | None] = (0, None)

    @classmethod
    def of(cls, frames: Iterable[np.ndarray]) -> Self:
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
        return cls([image.take(channels, axis=2) for image in images])

    @property
    def key(self) -> str:
        return key_of([key_of_array(image) for image in self.images])

    def fetched(self) -> AbstractContextManager[Self]:
        return nullcontext(self)

    def size(self) -> Size:
        height, width, _ = self.images[0].shape
        return width, height

    def decode(self, size: Size) -> Iterator[Frame]:
        import cv2

        interpolation = cv2.INTER_AREA if size < self.size() else cv2.INTER_CUBIC
        for index, image in enumerate(self.images):
            resized = cv2.resize(image, size, interpolation=interpolation)
            yield Frame(resized, index / ARRAY_FRAME_RATE)


def file_states(source: Source) -> tuple[tuple[int, int], ...]:
    return tuple(map(_state, source.files))


def _state(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns
