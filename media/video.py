"""Reading a video file's frames as a player shows them."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from ..errors import InputError
from .container import DECODER_LIMITS, Clock, open_container, video_stream
from .damage import CorruptVideo, Inspector
from .files import File
from .images import check_size

PRECISE_AREA = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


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


@dataclass(frozen=True)
class _Decoded:
    frame: av.VideoFrame
    time: Fraction
    duration: Fraction
    info: VideoInfo


def describe(path: File) -> VideoInfo:
    """What the header and the first frame say about a video."""
    with closing(_decode(path)) as frames:
        return next(frames).info


def read_frames(
    path: File, start: int, stop: int | None, size: tuple[int, int] | None
) -> Iterator[tuple[np.ndarray, Fraction, Fraction]]:
    """Each frame's upright RGB image, its time since the first frame and its duration."""
    scaler = VideoReformatter()
    # Seeks are not exact in every format, so the frames before `start` are decoded too.
    with closing(_decode(path)) as frames:
        for decoded in islice(frames, start, stop):
            frame, info = decoded.frame, decoded.info
            width, height = (size or info.size)[:: -1 if info.transpose else 1]
            frame = scaler.reformat(
                frame, width, height, "rgb24", interpolation=PRECISE_AREA, threads=1
            )
            yield _upright(frame.to_ndarray(), info), decoded.time, decoded.duration


def _upright(image: np.ndarray, info: VideoInfo) -> np.ndarray:
    if info.transpose:
        image = cv2.transpose(image)
    if info.flip_x:
        image = cv2.flip(image, 1)
    if info.flip_y:
        image = cv2.flip(image, 0)
    return np.ascontiguousarray(image)


def _decode(path: File) -> Generator[_Decoded, None, None]:
    """Every frame with a usable time. Yields at least one, or raises InputError."""
    inspector = Inspector(path)
    with ExitStack() as stack:
        with inspector.listening():
            container = stack.enter_context(open_container(path))
        stream = video_stream(container, path)
        check_size(path, stream.width, stream.height)
        stream.codec_context.options = dict(DECODER_LIMITS)
        time_base = stream.time_base or Fraction(1, av.time_base)
        rate = stream.guessed_rate or stream.average_rate or Fraction(25)
        step = max(round(1 / (rate * time_base)), 1)
        # AVI stores no display times, and FFmpeg's guesses are out of order with B-frames.
        is_avi = container.format.name == "avi"

        clock, count, first, last, first_stamp = Clock(time_base), 0, None, None, 0
        try:
            for frame in inspector.frames(container, stream):
                ticks = step if is_avi else frame.duration or step
                stamp = clock.tick(frame.dts if is_avi else frame.pts, ticks)
                if first is None:
                    origin = Fraction(0) if is_avi else stamp * time_base
                    info = _describe(frame, stream, time_base, rate, origin)
                    check_size(path, *info.size)
                    first, first_stamp = _Decoded(frame, Fraction(0), 1 / rate, info), stamp
                _check_same_size(path, first.frame, frame, count)
                time = (stamp - first_stamp) * time_base
                if inspector.suspicious and last and time - last.time > 1.5 * last.duration:
                    raise CorruptVideo
                count, last = count + 1, _Decoded(frame, time, ticks * time_base, first.info)
                yield last
            if last is None:
                raise CorruptVideo
        except CorruptVideo as error:
            raise InputError(_damage_report(path, count, last, container.duration)) from error


def _describe(
    frame: av.VideoFrame,
    stream: av.VideoStream,
    time_base: Fraction,
    rate: Fraction,
    origin: Fraction,
) -> VideoInfo:
    size = max(round(frame.width * (stream.sample_aspect_ratio or 1)), 1), frame.height
    # A stored pixel (x, y) is shown at (ax + cy, bx + dy).
    a, b, c, d = 1, 0, 0, 1
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    transpose = abs(b) > abs(a)
    if transpose:
        size, a, d = (size[1], size[0]), c, b
    colours = frame.colorspace, frame.color_primaries, frame.color_trc
    return VideoInfo(size, time_base, rate, origin, colours, transpose, a < 0, d < 0)


def _check_same_size(path: File, first: av.VideoFrame, frame: av.VideoFrame, index: int) -> None:
    if (frame.width, frame.height) != (first.width, first.height):
        raise InputError(
            f"{path}: frames differ in size: frame 0 is {first.width}×{first.height}, but frame "
            f"{index} is {frame.width}×{frame.height}. --frames 0:{index} takes the first part."
        )


def _damage_report(path: File, count: int, last: _Decoded | None, stated: int | None) -> str:
    if last is None:
        return f"{path}: truncated or damaged: 0 frames decoded. Copy or download it again."
    seconds, whole = float(last.time + last.duration), (stated or 0) / av.time_base
    length = f"{seconds:.1f} s" + (f" of {whole:.1f} s" if whole > seconds + 0.1 else "")
    return (
        f"{path}: truncated or damaged: only the first {count} frames ({length}) decoded. "
        f"Copy it again, or take that part with --frames 0:{count}."
    )
