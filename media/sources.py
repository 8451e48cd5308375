"""One input, and its frames: video files, a stack or a folder of pictures, or arrays in memory."""

from bisect import bisect_right
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Self

import numpy as np

from ..errors import InputError, UsageError
from . import photos
from .area import Area, Bitmap, Box
from .files import File, PinnedFiles
from .formats.colour import Space
from .formats.depth import Levels, to_rgb
from .formats.image_file import Picture
from .formats.images import image_size, open_image
from .formats.landmark import Landmark
from .formats.names import IMAGE_SUFFIXES
from .formats.scaling import resize
from .formats.sound import SoundTrack
from .formats.stacks import STACK_SUFFIXES, read_stack
from .formats.transparency import hide_transparent, visible_in
from .parts import Part

FOLDER_RATE = 24
"""Frames a second at which a frame folder is taken to play, unless the user states a rate."""
ARRAY_RATE = 25
MAX_FRAMES = 10_000_000
"""Taken of one source in one run."""
OPEN_END = 10**15
"""Stops a range of frames whose end is not known."""
RECORDS = ".motionmask"
"""The folder, within an output folder, that records what was written there."""

Size = tuple[int, int]
"""Width and height."""


@dataclass(frozen=True)
class Survey:
    """What a look at a source has found."""

    size: Size
    corrections: tuple[str, ...] = ()
    """What is done to its pixels, beyond converting them as they are tagged."""
    levels: Levels | None = None
    """Black and white, if its values fill only part of their type's range."""
    picture: Box | None = None
    """What lies within its bars, or the window of a screen recording in which a video plays."""
    surround: Bitmap | None = None
    """What is no part of the picture: the black around a round one, or what stays transparent."""
    space: Space | None = None
    """That of its RGB values, if they are HDR or have a wide gamut."""
    sound: tuple[SoundTrack, ...] = ()
    gap: int = 1
    """Frames over which its motion is large enough to measure. More than 1 in slow motion."""
    starts_fixed: bool = False
    """Whether the camera stays in place during its first frames."""
    mover_side: int = 0
    """If only small things on a plain ground move then: their usual size in pixels."""
    landmark: Landmark | None = None
    """Shortly before the first frame that is taken."""
    streams: int = 1
    """The videos that its file holds: tracks, or the series of a TIFF."""
    unknown_unit: str = ""
    """That of a stack's interval, if it cannot be converted."""
    times: tuple[float, ...] = ()
    """Those of a folder's photographs in seconds, by EXIF."""
    turns: Mapping[int, int] = field(default_factory=dict)
    """By index, the quarter turns counter-clockwise that make a photograph lie as the rest do."""


@dataclass(frozen=True)
class Source:
    """Its files lie on a disk or in S3."""

    name: str
    path: File
    images: tuple[File, ...] = ()
    """The frames of a folder."""
    videos: tuple[File, ...] = ()
    """The files of a folder that is joined into one recording."""
    parts: tuple[Part, ...] = field(default=(), compare=False, repr=False)
    """Where each of those lies in it. A pipeline sets this."""
    arrays: tuple[np.ndarray, ...] = field(default=(), compare=False, repr=False)
    """The frames of a caller who has no files: RGB, uint8, all of one size."""
    pinned: PinnedFiles | None = field(default=None, compare=False, repr=False)
    """Its files as they were keyed. It is not decoded once they have changed. S3 checks its own."""
    survey: Survey = field(default=Survey((0, 0)), compare=False, repr=False)
    area: Area = field(default=Area(), compare=False, repr=False)
    """What the user wants analysed. A pipeline sets this, the survey and the rate."""
    rate: Fraction | None = field(default=None, compare=False, repr=False)
    """Frames a second, if the user states them. They replace the source's own times."""
    stream: int = field(default=0, compare=False, repr=False)
    """Which of its file's videos it is, counted from 0."""
    seek: tuple[float, float] | None = field(default=None, compare=False, repr=False)
    """For a survey's look into a video: it then begins between these shares of its duration."""

    @classmethod
    def of_arrays(cls, frames: Iterable[np.ndarray]) -> Self:
        """Check a caller's frames, and make grey and RGBA ones RGB."""
        images = [np.atleast_3d(frame).copy() for frame in frames]  # A reader may reuse its buffer.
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
        for index, image in enumerate(images):
            images[index] = image.take(channels, axis=2)
        return cls("frames", Path(), arrays=tuple(images))

    @property
    def files(self) -> tuple[File, ...]:
        """The files whose bytes define this source."""
        return () if self.arrays else self.images or self.videos or (self.path,)

    @property
    def is_stack(self) -> bool:
        """Whether it is one image file with many frames."""
        suffixes = IMAGE_SUFFIXES | STACK_SUFFIXES
        return not (self.length or self.videos) and self.path.suffix.lower() in suffixes

    @property
    def is_video(self) -> bool:
        """Whether FFmpeg reads it."""
        return not (self.length or self.is_stack)

    @property
    def analysed(self) -> Area:
        """The user's `area`, less the picture's surround."""
        surround = self.survey.surround
        return replace(self.area, ignore=(*self.area.ignore, surround)) if surround else self.area

    @property
    def box(self) -> Box:
        """The part of each frame that is analysed: within any bars, and around `analysed`."""
        picture = self.survey.picture or Box(0, 0, *self.survey.size)
        return self.analysed.within(picture, self.survey.size)[0] if self.analysed else picture

    @property
    def area_mask(self) -> np.ndarray:
        """(y, x) bool: what is `analysed` within the `box`."""
        return self.analysed.within(self.box, self.survey.size)[1]

    @property
    def length(self) -> int | None:
        """The number of frames, where that is known without decoding."""
        return len(self.images or self.arrays) or None

    def shown_size(self, index: int, usual: Size) -> Size:
        """That of one frame by itself. A photograph may stand upright among others that lie."""
        return (usual[1], usual[0]) if index in self.survey.turns else usual

    def part_at(self, index: int) -> int:
        """The number of the part that holds a frame."""
        return max(bisect_right(self.parts, index, key=lambda part: part.frames.start) - 1, 0)

    def paused_before(self, index: int) -> Fraction:
        """The seconds between its files, up to a frame."""
        return self.parts[self.part_at(index)].paused if self.parts else Fraction(0)

    def frame_name(self, index: int) -> str:
        return self.images[index].stem if self.images else f"{index:05d}"

    def is_unchanged(self, file: int) -> bool:
        """Whether this process sees that file as it was when the source was pinned."""
        return not self.pinned or self.pinned.is_unchanged(file)

    def check_unchanged(self) -> None:
        """Raise InputError if any file has changed since the source was pinned."""
        if self.pinned:
            self.pinned.check_unchanged()


@dataclass(frozen=True)
class Frame:
    render: Callable[..., np.ndarray]
    """Gives it as (y, x, 3) uint8 RGB, upright, with square pixels: at a size, or at its own if
    that is None. With `rough=True`, a small size costs less."""
    time: float
    """Seconds since the source's first frame."""
    duration: float = 1 / FOLDER_RATE
    """Seconds for which the source says to show it."""
    size: Size | None = None
    visible: Callable[[], np.ndarray | None] = lambda: None
    """Gives (y, x) bool at its own size, if some of it is fully transparent. That part is black."""
    follows_pause: bool = False
    """Whether the recording has stopped since the frame that is taken before it."""

    @cached_property
    def image(self) -> np.ndarray:
        """At `size`. It is made on first use, since that costs more than decoding."""
        return self.render(self.size)


def frame_size(source: Source) -> Size:
    """As a player shows the first frame, or most of a folder's first photographs."""
    if source.survey.size != (0, 0):
        return source.survey.size
    if source.arrays:
        height, width, _ = source.arrays[0].shape
        return width, height
    if source.images:
        return photos.usual(photos.read_headers(source.images[: photos.VOTERS])).size
    if source.is_stack:
        with open_image(source.path, stream=source.stream) as image:
            return image.size
    from .formats.video import describe

    return describe(source.files[0], source.stream).size


def probe(source: Source) -> Size:
    """`frame_size`, after reading all headers. Raises InputError if the source is unusable."""
    size = frame_size(source)
    for index, path in enumerate(source.images):
        found = image_size(path)
        _check_same_size(source, size, path, found[::-1] if index in source.survey.turns else found)
    return size


def stated_length(source: Source) -> int:
    """About how many frames there are. Good for estimates only: headers can be wrong, or absent."""
    if source.length:
        return source.length
    if source.parts:
        return source.parts[-1].frames.stop
    if source.is_stack:
        with open_image(source.path, stream=source.stream) as image:
            return image.length()
    from .formats.container import open_container, video_stream

    with open_container(source.path) as container:
        stream = video_stream(container, source.path, source.stream)
        rate = stream.average_rate or stream.guessed_rate or FOLDER_RATE
        # A frame takes at least a byte, whatever a broken header says.
        return min(round((container.duration or 0) / 1e6 * rate), container.size or 0)


def too_long(source: Source) -> InputError:
    return InputError(
        f"{source.path}: above the limit of {MAX_FRAMES:,} frames. "
        "Take fewer with --frames or --step."
    )


def decode(
    source: Source,
    start: int = 0,
    stop: int | None = None,
    size: Size | None = None,
    *,
    step: int = 1,
) -> Generator[Frame, None, None]:
    """Every `step`th frame from `start` up to `stop`, scaled to `size` if that is given.

    Damage raises InputError once the sound frames before it have been yielded.
    """
    if source.seek:  # The size may have changed by then.
        size = size or source.survey.size
    read = _read_arrays if source.arrays else _read_folder if source.images else _read_file
    frames = (_read_parts if source.parts else read)(source, slice(start, stop, step))
    for index, frame in zip(count(start, step), frames):
        file = index if source.images else source.part_at(index)
        if not source.is_unchanged(file):  # Or new pixels would go under the old bytes' key.
            raise InputError(
                f"{source.files[file]} changed while it was read. Run the command again."
            )
        if index >= start + MAX_FRAMES * step:
            raise too_long(source)
        if source.rate:
            frame = replace(frame, time=float(index / source.rate), duration=float(1 / source.rate))
        yield replace(frame, duration=frame.duration * step, size=size)


def _read_file(source: Source, taken: slice) -> Iterator[Frame]:
    path, stream, levels = source.path, source.stream, source.survey.levels
    if source.is_stack:
        pages = read_stack(path, taken, 1 / FOLDER_RATE, stream=stream, deep=bool(levels))
        yield from (_frame_of(picture, levels, *times) for picture, *times in pages)
        return
    from .formats.container import Seek
    from .formats.video import read_frames

    seek = source.seek and Seek(*source.seek)
    landmark = None if seek else source.survey.landmark
    frames = read_frames(path, stream, taken, levels, seek, landmark=landmark)
    for render, visible, time, duration in frames:
        yield Frame(render, float(time), float(duration), visible=visible)


def _read_parts(source: Source, taken: slice) -> Iterator[Frame]:
    from .formats.video import read_frames

    wanted = range(taken.start, OPEN_END if taken.stop is None else taken.stop, taken.step)
    for part in source.parts[source.part_at(wanted.start) :]:
        first = part.frames.start
        rest = wanted[len(range(wanted.start, first, wanted.step)) :]
        if first >= wanted.stop:
            return
        own = slice(rest.start - first, wanted.stop - first, wanted.step)
        frames = read_frames(part.file, source.stream, own, source.survey.levels, before=first)
        for (render, visible, time, duration), index in zip(frames, rest, strict=False):
            follows_pause = part.paused > source.paused_before(index - wanted.step)
            times = float(part.start + time), float(duration)
            yield Frame(render, *times, visible=visible, follows_pause=follows_pause)


def _read_folder(source: Source, taken: slice) -> Iterator[Frame]:
    full_size, survey = frame_size(source), source.survey
    for index in range(len(source.images))[taken]:
        path = source.images[index]
        try:
            with open_image(path, deep=bool(survey.levels)) as file:
                if file.is_stack:
                    raise InputError(
                        f"{path}: is a whole video, inside a folder of frames. Move it out."
                    )
                values, alpha = file.picture()
        except InputError as error:
            way_out = f" --frames 0:{index} takes the frames before it." if index else ""
            raise InputError(f"{error}{way_out}") from error
        turn = partial(np.rot90, k=survey.turns.get(index, 0))
        picture = Picture(turn(values), None if alpha is None else turn(alpha))
        _check_same_size(source, full_size, path, picture.values.shape[1::-1])
        time = survey.times[index] if survey.times else index / FOLDER_RATE
        yield _frame_of(picture, survey.levels, time, 1 / FOLDER_RATE)


def _frame_of(picture: Picture, levels: Levels | None, time: float, duration: float) -> Frame:
    visible = visible_in(picture.alpha)
    image = hide_transparent(to_rgb(picture.values, levels), visible)
    return Frame(partial(resize, image), time, duration, visible=lambda: visible)


def _read_arrays(source: Source, taken: slice) -> Iterator[Frame]:
    import cv2

    def render(image: np.ndarray, size: Size | None, rough: bool = False) -> np.ndarray:
        size = size or frame_size(source)
        if rough:
            return resize(image, size, rough)
        method = cv2.INTER_AREA if size < frame_size(source) else cv2.INTER_CUBIC
        return cv2.resize(image, size, interpolation=method)

    for index in range(len(source.arrays))[taken]:
        yield Frame(partial(render, source.arrays[index]), index / ARRAY_RATE)


def _check_same_size(source: Source, expected: Size, path: File, found: tuple[int, ...]) -> None:
    if found != expected:
        raise InputError(
            f"{source.path}: frames differ in size: {source.images[0].name} is "
            f"{expected[0]}×{expected[1]}, but {path.name} is {found[0]}×{found[1]}. "
            "Resize them, or move the odd ones out."
        )
