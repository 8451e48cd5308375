"""Carrying a source's sound into an exported video, in step with its pictures."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from fractions import Fraction
from itertools import chain, islice
from math import ceil
from typing import Self

import av
from av.container import InputContainer, OutputContainer
from av.error import BlockingIOError, EOFError, FFmpegError
from av.filter import Graph

from ...media.formats.container import Clock, open_container, read_packets, sound_tracks
from ...media.formats.sound import SoundTrack
from ...media.sources import Source

_ENCODERS = {"mp4": "aac", "mov": "pcm_s24le", "webm": "libopus"}
_SAMPLE_RATE = 48000
_BITS_PER_CHANNEL = 96_000
_TAGS = ("language", "title")
_MOV_LANGUAGES = {
    "deu": "ger",
    "fre": "fra",
    "nld": "dut",
    "ell": "gre",
    "isl": "ice",
    "zho": "chi",
}
"""These have two codes, of which MOV knows one."""
_LEAD_IN = Fraction(1, 10)  # Seconds. A decoder needs the packets just before the first it plays.
_REMEMBERED = 1  # Seconds. The lead-in, and the longest packet.


class Sound:
    """Reads every sound track of the source that can be decoded.

    Clips that follow each other share one, so that the file is not read from its start for each.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self.readers: list[_Reader] = []

    def __enter__(self) -> Self:
        with ExitStack() as files:
            for index, track in enumerate(self._tracks()):
                if track.codec:  # Each is read at its own pace, however the file interleaves them.
                    container = files.enter_context(open_container(self._source.files[0]))
                    stream = container.streams.audio[index]
                    later = files.enter_context(closing(self._later_packets(index, stream)))
                    packets = chain(_packets(container, stream), later)
                    if self._source.parts:
                        packets = _without_overlap(packets, stream)
                    self.readers.append(_Reader(stream, track, packets))
            self._files = files.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    def _tracks(self) -> tuple[SoundTrack, ...]:
        if not self._source.is_video:
            return ()
        with open_container(self._source.files[0]) as container:
            return sound_tracks(container)

    def _later_packets(self, index: int, first: av.AudioStream) -> Generator[av.Packet, None, None]:
        """Those of a recording's further files, as if the first one went on."""
        parts, time_base = self._source.parts, _time_base(first)
        for part in (each for each in parts[1:] if each.header.sound == parts[0].header.sound):
            begins = parts[0].header.origin + part.start - part.paused
            with open_container(part.file) as container:
                own = _time_base(stream := container.streams.audio[index])
                for packet in _packets(container, stream):
                    seconds = (packet.pts or 0) * own - part.header.origin
                    duration = (packet.duration or 0) * own
                    packet.stream, packet.time_base = first, time_base
                    packet.pts = round((begins + seconds) / time_base)
                    packet.duration = round(duration / time_base)
                    yield packet


def _time_base(stream: av.AudioStream) -> Fraction:
    return stream.time_base or Fraction(1, stream.rate)


def _packets(container: InputContainer, stream: av.AudioStream) -> Iterator[av.Packet]:
    clock = Clock(_time_base(stream))
    # Whether a damaged file may be used is decided by its pictures.
    with suppress(FFmpegError):
        for packet in read_packets(container):
            if packet.stream_index == stream.index:
                packet.pts = clock.tick(packet.pts, packet.duration or 0)
                yield packet


def _without_overlap(packets: Iterator[av.Packet], stream: av.AudioStream) -> Iterator[av.Packet]:
    """A file's sound often outlasts its pictures, or begins before them. That would add up."""
    # A file's last packet plays whole, though it may state less.
    end, whole = None, round(stream.codec_context.frame_size / (stream.rate * _time_base(stream)))
    for packet in packets:
        stamp, packet.duration = packet.pts or 0, max(packet.duration or 0, whole)
        if end is None or stamp + packet.duration / 2 >= end:
            packet.pts = stamp if end is None else max(stamp, end)
            end = packet.pts + packet.duration
            yield packet


class _Reader:
    def __init__(
        self, stream: av.AudioStream, track: SoundTrack, packets: Iterator[av.Packet]
    ) -> None:
        self.stream, self.track, self.time_base = stream, track, _time_base(stream)
        self._packets = packets
        self._ahead: deque[av.Packet] = deque()
        self._behind: deque[av.Packet] = deque()

    def until(self, stamp: int) -> Iterator[av.Packet]:
        """The further packets that begin before `stamp`."""
        while True:
            if not self._ahead:
                self._ahead.extend(islice(self._packets, 1))
            if not self._ahead or (self._ahead[0].pts or 0) >= stamp:
                return
            self._behind.append(packet := self._ahead.popleft())
            oldest = (packet.pts or 0) - int(_REMEMBERED / self.time_base)
            while (self._behind[0].pts or 0) < oldest:
                self._behind.popleft()
            yield packet

    def step_back(self) -> None:
        """Give the last packets again. A clip's lead-in may lie within the clip before it."""
        self._ahead.extendleft(reversed(self._behind))
        self._behind.clear()


class Soundtracks:
    """The sound of one exported video. `start` is the time in the source of its first picture."""

    def __init__(self, sound: Sound, output: OutputContainer) -> None:
        self._tracks = [_Track(reader, output) for reader in sound.readers]

    def advance(self, start: Fraction, elapsed: Fraction) -> None:
        for track in self._tracks:
            track.advance(start, elapsed)

    def finish(self, start: Fraction, length: Fraction) -> None:
        for track in self._tracks:
            track.finish(start, length)


class _Track:
    """Copies AAC where the format takes it, and encodes anything else anew."""

    def __init__(self, reader: _Reader, output: OutputContainer) -> None:
        self._reader, self._output = reader, output
        self._input, self._time_base = reader.stream, reader.time_base
        reader.step_back()
        self._graph: Graph | None = None
        self._kind: tuple[int, str, str] | None = None
        self._samples = 0

        track, container = reader.track, output.format.name
        self._copy, self._is_mixed = track.is_copied(container), track.is_mixed(container)
        if self._copy:
            self._stream = output.add_stream_from_template(self._input)
        else:
            layout = "stereo" if self._is_mixed else track.layout or self._input.layout.name
            stream = output.add_stream(_ENCODERS[container], _SAMPLE_RATE, layout=layout)
            assert isinstance(stream, av.AudioStream)
            stream.bit_rate = _BITS_PER_CHANNEL * stream.channels
            self._stream = stream
        tags = {name: text for name, text in self._input.metadata.items() if name in _TAGS}
        if container == "mov" and tags.get("language") in _MOV_LANGUAGES:
            tags["language"] = _MOV_LANGUAGES[tags["language"]]
        self._stream.metadata.update(tags)
        self._stream.disposition = self._input.disposition

    def advance(self, start: Fraction, elapsed: Fraction) -> None:
        zero, lead_in = round(start / self._time_base), ceil(_LEAD_IN / self._time_base)
        for packet in self._reader.until(zero + ceil(elapsed / self._time_base)):
            stamp = (packet.pts or 0) - zero
            if stamp + (packet.duration or 0) > -lead_in:
                self._write(packet, stamp)

    def finish(self, start: Fraction, length: Fraction) -> None:
        self.advance(start, length)
        if self._graph is not None:
            self._push(None)
            self._output.mux(self._stream.encode())

    def _write(self, packet: av.Packet, stamp: int) -> None:
        """At another time, and leave the packet as it was for the next clip."""
        before = packet.pts, packet.duration
        packet.pts = packet.dts = stamp
        if self._copy:
            # MP4's edit list hides what lies before time 0.
            packet.stream = self._stream
            self._output.mux(packet)
        else:
            for block in self._decode(packet):
                self._encode(block)
        packet.stream, packet.time_base = self._input, self._time_base
        packet.pts, packet.duration = before

    def _decode(self, packet: av.Packet) -> list[av.AudioFrame]:
        try:
            return self._input.decode(packet)
        except FFmpegError:
            return []  # The gap is filled with silence.

    def _encode(self, block: av.AudioFrame) -> None:
        # A broadcast may switch between stereo and surround, and a graph takes only one kind.
        kind = block.sample_rate, block.format.name, block.layout.name
        if kind != self._kind:
            self._push(None)
            self._graph, self._kind = self._aligner(block), kind
        self._push(block)

    def _push(self, block: av.AudioFrame | None) -> None:
        if self._graph is None:
            return
        self._graph.push(block)
        with suppress(BlockingIOError, EOFError):
            while isinstance(aligned := self._graph.pull(), av.AudioFrame):
                aligned.pts, self._samples = self._samples, self._samples + aligned.samples
                self._output.mux(self._stream.encode(aligned))

    def _aligner(self, block: av.AudioFrame) -> Graph:
        """Trims the sound or pads it with silence, so that each block plays at its own time."""
        graph, first = Graph(), self._samples * block.sample_rate // _SAMPLE_RATE
        # FFmpeg takes plain channels for a surround layout, and leaves some out of its mix.
        count, is_plain = block.layout.nb_channels, "channels" in block.layout.name
        mixer = [graph.add("pan", _to_stereo(count))] if self._is_mixed and is_plain else []
        graph.link_nodes(
            graph.add_abuffer(
                sample_rate=block.sample_rate,
                format=block.format.name,
                layout=block.layout.name,
                time_base=self._time_base,
            ),
            graph.add("aresample", f"async=1:min_hard_comp=0.02:first_pts={first}"),
            *mixer,
            graph.add("aformat", f"f=fltp:r={_SAMPLE_RATE}:cl={self._stream.layout.name}"),
            graph.add("abuffersink"),
        ).configure()
        return graph


def _to_stereo(channels: int) -> str:
    """The options of FFmpeg's `pan` that send the channels left and right in turn."""
    left, right = ("+".join(f"c{n}" for n in range(side, channels, 2)) for side in (0, 1))
    return f"stereo|c0<{left}|c1<{right or left}"
