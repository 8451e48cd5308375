"""Opening video files safely, and making their timestamps usable."""

import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

import av
import av.logging
from av.container import InputContainer
from av.error import FFmpegError
from av.stream import Disposition

from ...errors import InputError
from ..files import File
from .image_file import MAX_SIDE, check_stream
from .sound import SoundTrack

# FFmpeg picks the format by content, and a playlist would make it open other files and addresses.
# So this has its readers of video but for playlists, devices, stills and text art.
_FORMATS = (
    "mov,matroska,avi,mpegts,gif,mpeg,flv,live_flv,asf,ogg,mxf,yuv4mpegpipe,dv,ivf,nut,rm,ivr,"
    "wtv,nsv,nuv,gxf,lxf,swf,ty,pva,vivo,vividas,smjpeg,apng,jpegxl_anim,"
    # Bare streams.
    "h261,h263,h264,hevc,vvc,evc,av1,obu,apv,m4v,mpegvideo,vc1,vc1test,dirac,dnxhd,cavsvideo,"
    "avs2,avs3,mjpeg,mjpeg_2000,mpjpeg,jpeg_pipe,"
    # Surveillance recorders, and scientific and cinema cameras.
    "dhav,hxvs,ifv,luodat,lvf,lmlm4,iv8,nc,mxg,sdr2,ingenient,msnwctcp,kux,cine,ser,r3d,"
    # Games and old multimedia.
    "4xm,anm,avs,bethsoftvid,bfi,bink,bmv,c93,cdxl,dfa,dsicin,dxa,ea,film_cpk,flic,gdv,hnm,idcin,"
    "ipmovie,ipu,jv,mgsts,mm,mods,moflex,mtv,mv,mvi,paf,pdv,pmp,psxstr,rl2,roq,rpl,sga,siff,smk,"
    "smush,thp,tiertexseq,tmv,usm,vmd,wc3movie,wsvqa,xmv,yop"
)
DECODER_LIMITS = {"max_pixels": str(MAX_SIDE**2), "threads": "1"}

_log_level = threading.Lock()


@contextmanager
def open_container(path: File) -> Iterator[InputContainer]:
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb"))
            if not file.read(1):
                raise InputError(f"{path}: the file is empty. Copy or download it again.")
            file.seek(0)
            container = av.open(
                f"file:{path}" if isinstance(path, Path) else file,
                "r",
                options=DECODER_LIMITS,
                container_options={"format_whitelist": _FORMATS, "protocol_whitelist": "file"},
                metadata_errors="replace",
            )
        except (FileNotFoundError, PermissionError) as error:
            raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
        except FFmpegError as error:
            raise InputError(f"{path}: {_why_unreadable(path)}") from error
        yield stack.enter_context(container)


def video_streams(container: InputContainer) -> list[av.VideoStream]:
    """Without cover art. An animated AVIF begins with a still, and so do some recorders' files."""
    shown = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    return [stream for stream in shown if stream.frames != 1] or shown[:1]


def video_stream(container: InputContainer, path: File, index: int) -> av.VideoStream:
    if not (streams := video_streams(container)):
        raise InputError(f"{path}: holds no video, only sound or data. Give a file with pictures.")
    check_stream(path, index, len(streams))
    if streams[index].codec_context is None:
        raise InputError(f"{path}: there is no decoder for its video. Convert it to H.264.")
    return streams[index]


def cropping(stream: av.VideoStream) -> tuple[int, ...]:
    """The pixels that its container says to hide: left, right, top and bottom.

    PyAV has them only in FFmpeg's description of the file, which goes through the log.
    """
    with _log_level:
        before = av.logging.get_level()
        av.logging.set_level(av.logging.INFO)
        try:
            description = stream.container.dumps_format()  # pyright: ignore[reportAttributeAccessIssue]
        finally:
            av.logging.set_level(before)
    own = re.search(rf"^ +Stream #0:{stream.index}\b.*(\n {{4,}}.*)*", description, re.MULTILINE)
    found = own and re.search(r"\n +Frame Cropping: (\d+)/(\d+)/(\d+)/(\d+)", own[0])
    left, right, top, bottom = map(int, found.groups()) if found else (0, 0, 0, 0)
    fits = left + right < stream.width and top + bottom < stream.height
    return (left, right, top, bottom) if fits else (0, 0, 0, 0)


def sound_tracks(container: InputContainer) -> tuple[SoundTrack, ...]:
    def describe(stream: av.AudioStream) -> SoundTrack:
        if stream.codec_context is None or not stream.channels:
            return SoundTrack("")
        has_bass = any(channel.name == "LFE" for channel in stream.layout.channels)
        return SoundTrack(stream.codec_context.name, stream.channels, has_bass)

    return tuple(map(describe, container.streams.audio))


def read_packets(container: InputContainer) -> Iterator[av.Packet]:
    """The packets of every stream, in the file's order."""
    for packet in container.demux():
        if packet.size:
            yield packet
        elif packet.pos is None and packet.dts is None:
            return  # PyAV ends with one of these for each stream, and fails on any that began late.


def _why_unreadable(path: File) -> str:
    with path.open("rb") as file:
        head = file.read(64)
    if head[4:8] == b"ftyp" or head.startswith((b"\x1aE\xdf\xa3", b"GIF8")) or b"AVI LIST" in head:
        return "truncated or damaged: 0 frames decoded. Copy or download it again."
    if b"#EXTM3U" in head or b"ffconcat" in head:
        return "a playlist, not a video. Give the video files that it names."
    return "not a video that can be decoded. Give an mp4, mov, mkv, webm, avi, ts or gif file."


class Seek(NamedTuple):
    """A quick way to some frame between two shares of a video's stated duration."""

    earliest: float
    latest: float

    def apply(
        self, container: InputContainer, frames: Iterator[av.VideoFrame]
    ) -> Iterator[av.VideoFrame]:
        """`frames` are the container's, and must not have begun."""
        first, last = ((container.start_time or 0) + at * (container.duration or 0) for at in self)
        try:
            container.seek(round(last))
        except FFmpegError:
            return iter(())
        return dropwhile(lambda frame: (frame.time or 0) * av.time_base < first, frames)


class Clock:
    """Makes a stream's timestamps rise strictly, where they are missing, repeated or restart."""

    def __init__(self, time_base: Fraction) -> None:
        self._restart = Fraction(1, 4) / time_base
        self._offset = 0
        self._last: int | None = None
        self._next = 0

    def tick(self, stamp: int | None, duration: int) -> int:
        """The timestamp to use for the next frame. All values count the stream's time base."""
        now = self._next if stamp is None else stamp + self._offset
        if self._last is not None and now <= self._last:
            if self._last - now > self._restart:  # Two recordings, joined end to end.
                self._offset += self._next - now
                now = self._next
            else:
                now = self._last + 1
        self._last, self._next = now, now + max(duration, 1)
        return now
