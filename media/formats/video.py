"""Reading a video file's frames as a player shows them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from datetime import datetime
from fractions import Fraction
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from ...errors import InputError
from ..files import File
from ..parts import Header
from .colour import wide_space
from .container import (
    Seek,
    open_container,
)
from .decoding import READABLE_MATRICES, Decoded, VideoInfo, decode_video
from .depth import Levels, to_rgb
from .interlacing import deinterlaced
from .landmark import Landmark
from .scaling import resize, shrink
from .transparency import hide_transparent, visible_in

PRECISE_AREA = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


def describe(path: File, stream: int = 0) -> VideoInfo:
    """What the header and the first frame say about one of a file's videos."""
    with closing(decode_video(path, stream)) as frames:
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
        for decoded in decode_video(path, stream):
            count, last = count + 1, decoded
    if last is None:
        return 0, Fraction(0)
    # Matroska rounds to milliseconds, which would add up over many files.
    seconds, nominal = last.time + last.duration, count / last.info.rate
    return count, nominal if abs(seconds - nominal) <= 2 * last.info.time_base else seconds


def has_two_frames(path: File) -> bool:
    """Whether it is a video. FFmpeg also reads stills and cover art, as one frame."""
    try:
        with closing(decode_video(path, 0)) as frames:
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

    def visible(decoded: Decoded, size: tuple[int, int] | None = None) -> np.ndarray | None:
        frame, info = decoded.frame, decoded.info
        if not any(each.is_alpha for each in frame.format.components):
            return None
        return visible_in(convert(frame, info, size or info.size, "rgba")[..., 3])

    def render(decoded: Decoded, size: tuple[int, int] | None, rough: bool = False) -> np.ndarray:
        frame, info = decoded.frame, decoded.info
        size = size or info.size
        if levels:
            frame = av.VideoFrame.from_ndarray(to_rgb(_deep_values(frame), levels), "rgb24")
        elif frame.colorspace not in READABLE_MATRICES or "BT.709" in info.corrections:
            frame.colorspace = info.colours[0]
        if rough and frame.format.name in ("yuv420p", "yuvj420p") and not any(info.crop):
            frame = _shrunk(frame, size[:: -1 if info.transpose else 1])
        return hide_transparent(convert(frame, info, size, "rgb24"), visible(decoded, size))

    # Seeks are not exact in every format, so all frames from the start or a landmark are decoded.
    landmark = landmark if landmark and landmark.frame < (taken.start or 0) else None
    passed = landmark.frame if landmark else 0
    start, stop = (each and each - passed for each in (taken.start, taken.stop))
    with closing(decode_video(path, stream, seek, before, landmark)) as frames:
        for each in islice(deinterlaced(frames), start, stop, taken.step):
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
    with closing(decode_video(path, stream)) as frames:
        for decoded in islice(frames, taken.start, taken.stop, taken.step):
            yield _deep_values(decoded.frame)


def _deep_values(frame: av.VideoFrame) -> np.ndarray:
    return frame.to_ndarray(format="rgb48le" if frame.format.is_rgb else "gray16le", threads=1)


def _upright(image: np.ndarray, info: VideoInfo) -> np.ndarray:
    if info.transpose:
        image = cv2.transpose(image)
    if info.flip_x:
        image = cv2.flip(image, 1)
    if info.flip_y:
        image = cv2.flip(image, 0)
    return np.ascontiguousarray(image)
