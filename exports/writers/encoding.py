"""Exports that are a video, with the source's timestamps, colours and sound."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter
from timecode.timecode import Timecode

from ...media.formats.colour import BT601, BT709, BT2020, RGB_MATRIX, SRGB_CURVE, Space
from ...media.formats.decoding import VideoInfo
from ...media.formats.video import describe
from ...media.sources import FOLDER_RATE, Source, decode
from ..frames import MaskedFrame, Paint
from ..segmentation import Segmentation
from .sound import Sound, Soundtracks

_MATRICES = {
    BT709: Colorspace.ITU709,
    BT601: Colorspace.ITU601,
    BT2020: Colorspace.BT2020,
}
_STACK_TICKS = 90_000  # A second's. They count both milliseconds and 24ths.
_PRECISE = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INP


@dataclass(frozen=True)
class Encoding:
    """What a kind of export asks of its video."""

    quality: int = 0
    """H.264's constant rate factor."""
    has_alpha: bool = False
    for_browser: bool = False
    is_opacity: bool = False
    """Whether its values are opacity, whatever light the source's stand for."""
    space: Space | None = None
    """That of its pictures, if they keep the source's HDR or wide gamut."""


@dataclass(frozen=True)
class _Codec:
    name: str
    pixels: str
    options: dict[str, str]


def _choose_codec(container: str, encoding: Encoding, size: tuple[int, int]) -> _Codec:
    alpha = "a" if encoding.has_alpha else ""
    if container == "mov":
        # A fixed quantiser spares the encoder its slow search for one.
        options = {"profile": "4444", "vendor": "apl0", "flags": "+qscale", "global_quality": "472"}
        return _Codec("prores_ks", f"yuv{alpha}444p10le", options)
    if container == "webm":
        options = {"crf": "18", "b": "0", "deadline": "realtime", "cpu-used": "6"}
        return _Codec("libvpx-vp9", f"yuv{alpha}420p", options | {"lag-in-frames": "0"})
    # Without B-frames, MP4 holds every frame's time and duration exactly, at any variable rate.
    options = {"crf": str(encoding.quality), "preset": "veryfast", "bf": "0", "rc-lookahead": "4"}
    return _Codec("libx264", "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p", options)


@contextmanager
def video_writer(
    source: Source,
    path: Path,
    segmentation: Segmentation,
    paint: Paint,
    encoding: Encoding,
    sound: Sound,
) -> Iterator[Callable[[MaskedFrame], None]]:
    """The format is that of the path's suffix."""
    size, step, format_ = segmentation.size, segmentation.frames.step, path.suffix[1:]
    info = _timing_and_colours(source, size)
    if rate := source.rate:
        info = replace(info, rate=rate, time_base=Fraction(1, rate.numerator), timecode=None)
    elif source.is_video and _is_rounded_rate(segmentation.times(), info):
        info = replace(info, time_base=1 / info.rate)
    info = replace(info, timecode=info.timecode if step == 1 else None)
    info = replace(info, rate=info.rate / step)
    # Browsers need 4:2:0, and H.264 allows that only at even sizes.
    right, below = (size[0] % 2, size[1] % 2) if encoding.for_browser else (0, 0)
    size = size[0] + right, size[1] + below
    if encoding.is_opacity or encoding.space != source.survey.space:
        info = replace(info, colours=(BT709, BT709, BT709))

    # Where the sound has ended, FFmpeg would hold ten seconds of pictures back, waiting for more.
    muxing = {"fflags": "+bitexact", "max_interleave_delta": str(av.time_base)}
    if format_ == "mp4":
        muxing["movflags"] = "+faststart"
    with av.open(f"file:{path}", "w", format_, container_options=muxing) as container:
        video = _VideoTrack(container, _choose_codec(format_, encoding, size), size, info)
        tracks = Soundtracks(sound, container)

        def write(frame: MaskedFrame) -> None:
            picture = paint(frame)
            if right or below:
                picture = cv2.copyMakeBorder(picture, 0, below, 0, right, cv2.BORDER_REPLICATE)
            # Photographs may lie hours apart, and are played as frames.
            is_played = source.images and not source.rate
            time = frame.index / FOLDER_RATE if is_played else frame.shown.time
            time -= float(source.paused_before(frame.index))  # Or a picture would stand for hours.
            video.add(picture, time, frame.shown.duration)
            tracks.advance(info.origin + video.start, video.elapsed)

        yield write
        video.finish()
        tracks.finish(info.origin + video.start, video.length)


def _is_rounded_rate(times: np.ndarray, info: VideoInfo) -> bool:
    """Whether the rate is constant, and the clock too coarse for it, as Matroska's is."""
    frames = times * float(info.rate)
    is_on_grid = np.abs(frames - np.rint(frames)).max() <= min(info.time_base * info.rate, 0.25)
    return bool(is_on_grid) and (info.time_base * info.rate).numerator > 1


def _later_timecode(timecode: str, rate: Fraction, frames: int) -> str | None:
    with suppress(ValueError, IndexError):
        return str(Timecode(str(rate), timecode, force_non_drop_frame=";" not in timecode) + frames)
    return None


def _timing_and_colours(source: Source, size: tuple[int, int]) -> VideoInfo:
    """The source's own colour tags are kept. The matrix is stated, or readers would guess."""
    from_rgb = BT709 if size[1] > 576 else BT601, BT709, SRGB_CURVE
    if source.images:
        return VideoInfo(
            size, Fraction(1, FOLDER_RATE), Fraction(FOLDER_RATE), Fraction(0), from_rgb
        )
    if source.is_stack:
        duration = Fraction(next(decode(source)).duration).limit_denominator(_STACK_TICKS)
        rate = 1 / max(duration, Fraction(1, _STACK_TICKS))
        return VideoInfo(size, Fraction(1, _STACK_TICKS), rate, Fraction(0), from_rgb)
    info = describe(source.files[0], source.stream)
    matrix, primaries, curve = info.colours
    if matrix == RGB_MATRIX:
        return replace(info, colours=from_rgb)
    return replace(info, colours=(matrix if matrix in _MATRICES else BT601, primaries, curve))


class _VideoTrack:
    """Encodes pictures at their times. The first one is shown at 0."""

    def __init__(
        self, container: OutputContainer, codec: _Codec, size: tuple[int, int], info: VideoInfo
    ) -> None:
        stream = container.add_stream(
            codec.name, info.rate, codec.options, time_base=info.time_base
        )
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = *size, codec.pixels
        stream.colorspace, stream.color_primaries, stream.color_trc = info.colours
        stream.color_range = ColorRange.MPEG
        stream.thread_count = 1  # The same bytes on every machine.
        self._container, self._stream, self._info = container, stream, info
        self._converter = VideoReformatter()
        self._first: int | None = None
        self._latest = 0
        self._held: av.Packet | None = None
        self._last_duration = 1

    @property
    def start(self) -> Fraction:
        """The first picture's time in the source."""
        return (self._first or 0) * self._info.time_base

    @property
    def elapsed(self) -> Fraction:
        return self._latest * self._info.time_base

    @property
    def length(self) -> Fraction:
        return (self._latest + self._last_duration) * self._info.time_base

    def add(self, picture: np.ndarray, time: float, duration: float) -> None:
        time_base = self._info.time_base
        stamp = round(time / time_base)
        if self._first is None:
            self._first = stamp
            self._start_timecode()
        self._latest, self._last_duration = stamp - self._first, round(duration / time_base)

        if picture.ndim == 2:
            picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)
        layout = "rgba" if picture.shape[2] == 4 else "rgb24"
        frame = self._converter.reformat(
            av.VideoFrame.from_ndarray(picture, layout),
            format=self._stream.pix_fmt,
            dst_colorspace=_MATRICES[self._info.colours[0]],
            dst_color_range=ColorRange.MPEG,
            interpolation=_PRECISE,
            threads=1,
        )
        frame.colorspace, frame.color_primaries, frame.color_trc = self._info.colours
        frame.pts, frame.time_base = self._latest, time_base
        self._mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._mux(self._stream.encode())
        if self._held is not None:
            self._held.duration = self._last_duration
            self._container.mux(self._held)

    def _start_timecode(self) -> None:
        first, rate = self._info.timecode, self._info.rate
        if first and (timecode := _later_timecode(first, rate, round(self.start * rate))):
            self._stream.metadata["timecode"] = timecode

    def _mux(self, packets: list[av.Packet]) -> None:
        """A packet lasts until the next one, so each is held back until that is known."""
        for packet in packets:
            if self._held is not None:
                self._held.duration = (packet.pts or 0) - (self._held.pts or 0)
                self._container.mux(self._held)
            self._held = packet
