"""Decoding a video file: its frames as they are stored, with their times."""

from collections.abc import Generator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

import av
import numpy as np
from av.container import InputContainer

from ...errors import InputError
from ..files import File
from .colour import BT709, UNSPECIFIED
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
from .image_file import check_size
from .landmark import Landmark
from .sound import SoundTrack

_LEAST_PASSED = 64
_HD_LINES = 720
_NEARLY_SQUARE = Fraction(11, 1000)
_RESERVED_MATRIX = 3
_UNREADABLE_MATRICES = {8: "YCgCo", 10: "BT.2020 constant luminance", 14: "ICtCp"}
READABLE_MATRICES = (0, 1, 2, 4, 5, 6, 7, 9)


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
class Decoded:
    frame: av.VideoFrame
    time: Fraction
    duration: Fraction
    info: VideoInfo


def decode_video(
    path: File,
    index: int,
    seek: Seek | None = None,
    before: int = 0,
    landmark: Landmark | None = None,
) -> Generator[Decoded, None, None]:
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
                    first, first_stamp = Decoded(frame, Fraction(0), 1 / rate, info), stamp
                    if landmark:
                        count = landmark.frame
                        continue
                check_size(path, frame.width, frame.height)
                time = (stamp - first_stamp) * time_base
                if inspector.suspicious and last and time - last.time > 1.5 * last.duration:
                    raise CorruptVideo
                count, last = count + 1, Decoded(frame, time, ticks * time_base, first.info)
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
    if space == _RESERVED_MATRIX or not (_has_chroma(frame.format) or space in READABLE_MATRICES):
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
    if matrix not in READABLE_MATRICES:
        name = _UNREADABLE_MATRICES.get(matrix, f"matrix {matrix} of H.273")
        raise InputError(
            f"{path}: its colours are coded as {name}, which cannot be read. Convert it first: "
            "ffmpeg -i INPUT -vf zscale=matrix=709 OUTPUT.mp4"
        )


def _damage_report(
    path: File, before: int, count: int, last: Decoded | None, stated: int | None
) -> str:
    if last is None:
        return f"{path}: truncated or damaged: 0 frames decoded. Copy or download it again."
    seconds, whole = float(last.time + last.duration), (stated or 0) / av.time_base
    length = f"{seconds:.1f} s" + (f" of {whole:.1f} s" if whole > seconds + 0.1 else "")
    return (
        f"{path}: truncated or damaged: only the first {count} frames ({length}) decoded. "
        f"Copy it again, or take that part with --frames 0:{before + count}."
    )


def find_landmark(path: File, stream: int, frame: int) -> Landmark | None:
    """The last one before this frame, if decoding from there gives the very same picture."""
    found, picture = None, None
    with suppress(InputError):
        for index, each in enumerate(islice(decode_video(path, stream), frame + 1)):
            stamp, info = each.frame.pts or 0, each.info
            is_as_stored = info.origin + each.time == stamp * info.time_base
            if each.frame.key_frame and is_as_stored and _LEAST_PASSED <= index < frame:
                found = Landmark(index, stamp)
            if index == frame:
                picture = each.frame.to_ndarray(format="rgb24")
        if found and picture is not None:
            again = islice(decode_video(path, stream, landmark=found), frame - found.frame, None)
            if any(
                np.array_equal(picture, e.frame.to_ndarray(format="rgb24"))
                for e in islice(again, 1)
            ):
                return found
    return None


def _has_chroma(layout: av.VideoFormat) -> bool:
    return len(layout.components) >= 3 and not layout.is_rgb
