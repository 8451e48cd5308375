"""Reading a video file's frames as a player shows them."""

from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from fractions import Fraction
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.error import BlockingIOError, EOFError
from av.filter import Graph
from av.video.reformatter import Interpolation, VideoReformatter

from ...errors import InputError
from ..files import File
from ..parts import Header
from .colour import BT709, UNSPECIFIED, wide_space
from .container import (
    DECODER_LIMITS,
    Clock,
    Seek,
    cropping,
    open_container,
    sound_tracks,
    video_stream,
    video_streams,
)
from .damage import CorruptVideo, Inspector
from .depth import Levels, to_rgb
from .image_file import check_size
from .landmark import Landmark
from .scaling import resize, shrink
from .sound import SoundTrack
from .transparency import hide_transparent, visible_in

PRECISE_AREA = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT

_LEAST_PASSED = 64
_HD_LINES = 720
_NEARLY_SQUARE = Fraction(11, 1000)
_RESERVED_MATRIX = 3
_UNREADABLE_MATRICES = {8: "YCgCo", 10: "BT.2020 constant luminance", 14: "ICtCp"}
_READABLE_MATRICES = (0, 1, 2, 4, 5, 6, 7, 9)


@dataclass(frozen=True)
class VideoInfo:
    size: tuple[int, int]
    """Width and height as shown."""
    time_base: Fraction
    rate: Fraction
    """Nominal frames a second."""
    origin: Fraction
    """When the first frame is shown, in seconds on the clock that the file's sound follows."""
    colours: tuple[int, int, int]
    """FFmpeg's numbers for the YUV matrix, the primaries and the transfer curve."""
    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False
    corrections: tuple[str, ...] = ()
    """What is done to its pixels, beyond converting them as they are tagged."""
    is_deep: bool = False
    """Whether it may hold a sensor's counts: grey of more than 8 bits, or 16-bit RGB."""
    sound: tuple[SoundTrack, ...] = ()
    streams: int = 1
    """The video tracks of its file."""
    crop: tuple[int, ...] = (0, 0, 0, 0)
    """Pixels that a player hides of the stored picture: left, right, top and bottom."""
    timecode: str | None = None
    """That of the first frame."""


@dataclass(frozen=True)
class _Decoded:
    frame: av.VideoFrame
    time: Fraction
    duration: Fraction
    info: VideoInfo


def describe(path: File, stream: int = 0) -> VideoInfo:
    """What the header and the first frame say about one of a file's videos."""
    with closing(_decode(path, stream)) as frames:
        return next(frames).info


def read_header(path: File, stream: int) -> Header:
    """What decides whether it can be joined to other files."""
    info, created = describe(path, stream), None
    with open_container(path) as container:
        rates = [each.codec_context and each.rate for each in container.streams.audio]
        with suppress(KeyError, ValueError):
            created = datetime.fromisoformat(container.metadata["creation_time"])
    space, sound = wide_space(*info.colours[1:]), repr([*zip(info.sound, rates, strict=True)])
    created = created and created.replace(tzinfo=None)
    return Header(info.size, info.rate, info.origin, space, sound, created)


def measure(path: File, stream: int) -> tuple[int, Fraction]:
    """Its frames and seconds, up to any damage. Only decoding tells them exactly."""
    count, last = 0, None
    with suppress(InputError):
        for decoded in _decode(path, stream):
            count, last = count + 1, decoded
    if last is None:
        return 0, Fraction(0)
    # Matroska rounds to milliseconds, which would add up over many files.
    seconds, nominal = last.time + last.duration, count / last.info.rate
    return count, nominal if abs(seconds - nominal) <= 2 * last.info.time_base else seconds


def find_landmark(path: File, stream: int, frame: int) -> Landmark | None:
    """The last one before this frame, if decoding from there gives the very same picture."""
    found, picture = None, None
    with suppress(InputError):
        for index, each in enumerate(islice(_decode(path, stream), frame + 1)):
            stamp, info = each.frame.pts or 0, each.info
            is_as_stored = info.origin + each.time == stamp * info.time_base
            if each.frame.key_frame and is_as_stored and _LEAST_PASSED <= index < frame:
                found = Landmark(index, stamp)
            if index == frame:
                picture = each.frame.to_ndarray(format="rgb24")
        if found and picture is not None:
            again = islice(_decode(path, stream, landmark=found), frame - found.frame, None)
            if any(
                np.array_equal(picture, e.frame.to_ndarray(format="rgb24"))
                for e in islice(again, 1)
            ):
                return found
    return None


def has_two_frames(path: File) -> bool:
    """Whether it is a video. FFmpeg also reads stills and cover art, as one frame."""
    try:
        with closing(_decode(path, 0)) as frames:
            return len(list(islice(frames, 2))) == 2
    except (InputError, OSError):
        return False


class VideoFrame(NamedTuple):
    render: Callable[..., np.ndarray]
    """Gives its upright RGB image at a size, or at that of the first frame if that is None. With
    `rough`, it shrinks the frame at a fraction of the cost."""
    visible: Callable[[], np.ndarray | None]
    time: Fraction
    duration: Fraction


def read_frames(
    path: File,
    stream: int,
    taken: slice,
    levels: Levels | None = None,
    seek: Seek | None = None,
    before: int = 0,
    landmark: Landmark | None = None,
) -> Iterator[VideoFrame]:
    """Times count from the first frame, or from where `seek` lands.

    So many frames of its recording lie `before` it, in other files.
    """
    scalers: dict[object, VideoReformatter] = defaultdict(VideoReformatter)

    def convert(
        frame: av.VideoFrame, info: VideoInfo, size: tuple[int, int], layout: str
    ) -> np.ndarray:
        width, height = size[:: -1 if info.transpose else 1]
        scaled = (frame.width, frame.height) if any(info.crop) else (width, height)
        image = (
            scalers[size, frame.format.name, layout]
            .reformat(frame, *scaled, layout, interpolation=PRECISE_AREA, threads=1)
            .to_ndarray()
        )
        if any(info.crop):
            left, right, top, bottom = info.crop
            shown = image[top : frame.height - bottom, left : frame.width - right]
            image = resize(np.ascontiguousarray(shown), (width, height))
        return _upright(image, info)

    def visible(decoded: _Decoded, size: tuple[int, int] | None = None) -> np.ndarray | None:
        frame, info = decoded.frame, decoded.info
        if not any(each.is_alpha for each in frame.format.components):
            return None
        return visible_in(convert(frame, info, size or info.size, "rgba")[..., 3])

    def render(decoded: _Decoded, size: tuple[int, int] | None, rough: bool = False) -> np.ndarray:
        frame, info = decoded.frame, decoded.info
        size = size or info.size
        if levels:
            frame = av.VideoFrame.from_ndarray(to_rgb(_deep_values(frame), levels), "rgb24")
        elif frame.colorspace not in _READABLE_MATRICES or "BT.709" in info.corrections:
            frame.colorspace = info.colours[0]
        if rough and frame.format.name in ("yuv420p", "yuvj420p") and not any(info.crop):
            frame = _shrunk(frame, size[:: -1 if info.transpose else 1])
        return hide_transparent(convert(frame, info, size, "rgb24"), visible(decoded, size))

    # Seeks are not exact in every format, so the frames before those taken are decoded too.
    landmark = landmark if landmark and landmark.frame < (taken.start or 0) else None
    passed = landmark.frame if landmark else 0
    start, stop = (each and each - passed for each in (taken.start, taken.stop))
    with closing(_decode(path, stream, seek, before, landmark)) as frames:
        for each in islice(_deinterlaced(frames), start, stop, taken.step):
            yield VideoFrame(
                partial(render, each), partial(visible, each), each.time, each.duration
            )


def _shrunk(frame: av.VideoFrame, size: tuple[int, ...]) -> av.VideoFrame:
    layouts: list[Any] = list(frame.planes)
    planes = [
        shrink(np.ndarray((each.height, each.width), np.uint8, each, 0, (each.line_size, 1)), size)
        for each in layouts
    ]
    small = av.VideoFrame.from_ndarray(np.stack(planes), frame.format.name.replace("420", "444"))
    small.colorspace, small.color_range = frame.colorspace, frame.color_range
    return small


def read_deep_frames(path: File, stream: int, taken: slice) -> Iterator[np.ndarray]:
    """The values of a video that `is_deep`, as uint16."""
    with closing(_decode(path, stream)) as frames:
        for decoded in islice(frames, taken.start, taken.stop, taken.step):
            yield _deep_values(decoded.frame)


def _deep_values(frame: av.VideoFrame) -> np.ndarray:
    return frame.to_ndarray(format="rgb48le" if frame.format.is_rgb else "gray16le", threads=1)


def _has_chroma(layout: av.VideoFormat) -> bool:
    return len(layout.components) >= 3 and not layout.is_rgb


def _deinterlaced(frames: Iterator[_Decoded]) -> Iterator[_Decoded]:
    """One whole picture for each frame. A broadcast may turn interlaced at any frame."""
    for first in frames:
        if first.frame.interlaced_frame:
            break
        yield first
    else:
        return
    deinterlacer = _Deinterlacer(first)
    try:
        for decoded in frames:
            if not deinterlacer.fits(decoded.frame):
                yield from deinterlacer.push(None)
                deinterlacer = _Deinterlacer(decoded)
            else:
                yield from deinterlacer.push(decoded)
    except InputError:
        yield from deinterlacer.push(None)  # The frame that it holds back is sound.
        raise
    yield from deinterlacer.push(None)


class _Deinterlacer:
    """FFmpeg's bwdif, for frames of one kind. It holds each back until it has seen the next."""

    def __init__(self, first: _Decoded) -> None:
        self._kind, self._count = self._kind_of(first.frame), 0
        self._waiting: deque[_Decoded] = deque()
        self._graph = graph = Graph()
        graph.threads = 1
        graph.link_nodes(
            graph.add("buffer", f"{self._kind}:time_base=1/25"),
            graph.add("bwdif", "mode=send_frame:deint=interlaced"),
            graph.add("buffersink"),
        ).configure()
        self.push(first)

    def fits(self, frame: av.VideoFrame) -> bool:
        return self._kind_of(frame) == self._kind

    def push(self, decoded: _Decoded | None) -> list[_Decoded]:
        """The frames that are ready after this one. None is the end."""
        if decoded:
            decoded.frame.pts, self._count = self._count, self._count + 1
            self._waiting.append(decoded)
        self._graph.vpush(decoded.frame if decoded else None)
        ready = []
        with suppress(BlockingIOError, EOFError):
            while frame := self._graph.vpull():
                ready.append(replace(self._waiting.popleft(), frame=frame))
        return ready

    @staticmethod
    def _kind_of(frame: av.VideoFrame) -> str:
        return (
            f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:"
            f"colorspace={frame.colorspace}:range={frame.color_range}"
        )


def _upright(image: np.ndarray, info: VideoInfo) -> np.ndarray:
    if info.transpose:
        image = cv2.transpose(image)
    if info.flip_x:
        image = cv2.flip(image, 1)
    if info.flip_y:
        image = cv2.flip(image, 0)
    return np.ascontiguousarray(image)


def _decode(
    path: File,
    index: int,
    seek: Seek | None = None,
    before: int = 0,
    landmark: Landmark | None = None,
) -> Generator[_Decoded, None, None]:
    """Every frame with a usable time. Yields at least one, or raises InputError."""
    inspector = Inspector(path)
    with ExitStack() as stack:
        with inspector.listening():
            container = stack.enter_context(open_container(path))
        stream = video_stream(container, path, index)
        check_size(path, stream.width, stream.height)
        stream.codec_context.options = dict(DECODER_LIMITS)
        time_base = stream.time_base or Fraction(1, av.time_base)
        rate = stream.guessed_rate or stream.average_rate or Fraction(25)
        step = max(round(1 / (rate * time_base)), 1)
        # AVI stores no display times, and FFmpeg's guesses are out of order with B-frames.
        is_avi = container.format.name == "avi"

        clock, count, first, last, first_stamp = Clock(time_base), 0, None, None, 0
        try:
            frames = inspector.frames(container, stream, landmark and landmark.stamp)
            for frame in seek.apply(container, frames) if seek else frames:
                ticks = step if is_avi else frame.duration or step
                stamp = clock.tick(frame.dts if is_avi else frame.pts, ticks)
                if first is None:
                    origin = Fraction(0) if is_avi else stamp * time_base
                    info = _describe(frame, stream, time_base, rate, origin)
                    check_size(path, *info.size)
                    _check_matrix(path, info.colours[0])
                    first, first_stamp = _Decoded(frame, Fraction(0), 1 / rate, info), stamp
                    if landmark:
                        count = landmark.frame
                        continue
                check_size(path, frame.width, frame.height)
                time = (stamp - first_stamp) * time_base
                if inspector.suspicious and last and time - last.time > 1.5 * last.duration:
                    raise CorruptVideo
                count, last = count + 1, _Decoded(frame, time, ticks * time_base, first.info)
                yield last
            if last is None:
                raise CorruptVideo
        except CorruptVideo as error:
            report = _damage_report(path, before, count, last, container.duration)
            raise InputError(report) from error


def _describe(
    frame: av.VideoFrame,
    stream: av.VideoStream,
    time_base: Fraction,
    rate: Fraction,
    origin: Fraction,
) -> VideoInfo:
    corrections = ["deinterlaced"] if frame.interlaced_frame else []
    crop = left, right, top, bottom = cropping(stream)
    corrections += ["cropped"] * any(crop)
    width, height = frame.width - left - right, frame.height - top - bottom
    aspect = stream.sample_aspect_ratio or 1
    size = max(round(width * aspect), 1), height
    if size[0] != width and abs(aspect - 1) <= _NEARLY_SQUARE:
        size = width, height
        corrections.append("square pixels")
    space = frame.colorspace
    if space == _RESERVED_MATRIX or not (_has_chroma(frame.format) or space in _READABLE_MATRICES):
        space = UNSPECIFIED
    if space == UNSPECIFIED and frame.height >= _HD_LINES and _has_chroma(frame.format):
        space = BT709
        corrections.append("BT.709")
    # A stored pixel (x, y) is shown at (ax + cy, bx + dy).
    a, b, c, d = 1, 0, 0, 1
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    transpose = abs(b) > abs(a)
    if transpose:
        size, a, d = (size[1], size[0]), c, b
    colours = space, frame.color_primaries, frame.color_trc
    bits = frame.format.components[0].bits
    container = stream.container
    assert isinstance(container, InputContainer)
    tagged = (each.metadata for each in (stream, container, *container.streams))
    return VideoInfo(
        size,
        time_base,
        rate,
        origin,
        colours,
        transpose,
        flip_x=a < 0,
        flip_y=d < 0,
        corrections=tuple(corrections),
        is_deep=bits >= 16 if frame.format.is_rgb else bits > 8 and not _has_chroma(frame.format),
        sound=sound_tracks(container),
        streams=len(video_streams(container)),
        crop=crop,
        timecode=next(filter(None, (t.get("timecode") or t.get("TIMECODE") for t in tagged)), None),
    )


def _check_matrix(path: File, matrix: int) -> None:
    if matrix not in _READABLE_MATRICES:
        name = _UNREADABLE_MATRICES.get(matrix, f"matrix {matrix} of H.273")
        raise InputError(
            f"{path}: its colours are coded as {name}, which cannot be read. Convert it first: "
            "ffmpeg -i INPUT -vf zscale=matrix=709 OUTPUT.mp4"
        )


def _damage_report(
    path: File, before: int, count: int, last: _Decoded | None, stated: int | None
) -> str:
    if last is None:
        return f"{path}: truncated or damaged: 0 frames decoded. Copy or download it again."
    seconds, whole = float(last.time + last.duration), (stated or 0) / av.time_base
    length = f"{seconds:.1f} s" + (f" of {whole:.1f} s" if whole > seconds + 0.1 else "")
    return (
        f"{path}: truncated or damaged: only the first {count} frames ({length}) decoded. "
        f"Copy it again, or take that part with --frames 0:{before + count}."
    )
