"""Carrying a source's sound into an exported video, in step with its pictures."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from fractions import Fraction
from typing import Self

import av
from av.container import InputContainer, OutputContainer
from av.error import BlockingIOError, EOFError, FFmpegError
from av.filter import Graph

from ..container import Clock, open_container, read_packets, sound_tracks
from ..sources import Source

_ENCODERS = {"mp4": "aac", "mov": "pcm_s24le", "webm": "libopus"}
_SAMPLE_RATE = 48000
_BITS_PER_CHANNEL = 96_000
_LAYOUTS = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}  # What every encoder takes.
_LEAD_IN = Fraction(1, 10)  # Seconds. A decoder needs the packets just before the first it plays.


class Soundtracks:
    """Every sound track of the source that can be decoded.

    `start` is the time in the source of the first exported picture.
    """

    def __init__(self, source: Source, output: OutputContainer) -> None:
        self._source, self._output = source, output
        self._tracks: list[_Track] = []

    def __enter__(self) -> Self:
        with ExitStack() as files:
            for index in self._track_indices():
                # Each is read at its own pace, however the file interleaves them.
                container = files.enter_context(open_container(self._source.path))
                self._tracks.append(_Track(container, index, self._output))
            self._files = files.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    def advance(self, start: Fraction, elapsed: Fraction) -> None:
        for track in self._tracks:
            track.advance(start, elapsed)

    def finish(self, start: Fraction, length: Fraction) -> None:
        for track in self._tracks:
            track.finish(start, length)

    def _track_indices(self) -> list[int]:
        if not self._source.is_video:
            return []
        with open_container(self._source.path) as container:
            return sound_tracks(container)


class _Track:
    """Copies AAC where the format takes it, and encodes anything else anew."""

    def __init__(self, container: InputContainer, index: int, output: OutputContainer) -> None:
        self._input, self._output = container.streams.audio[index], output
        self._time_base = self._input.time_base or Fraction(1, self._input.rate)
        self._packets = self._read(container)
        self._next = next(self._packets, None)
        self._graph: Graph | None = None
        self._kind: tuple[int, str, str] | None = None
        self._samples = 0

        self._copy = self._input.codec_context.name == "aac" and output.format.name != "webm"
        if self._copy:
            self._stream = output.add_stream_from_template(self._input)
        else:
            layout = _LAYOUTS.get(self._input.channels, "stereo")
            stream = output.add_stream(_ENCODERS[output.format.name], _SAMPLE_RATE, layout=layout)
            assert isinstance(stream, av.AudioStream)
            stream.bit_rate = _BITS_PER_CHANNEL * stream.channels
            self._stream = stream

    def advance(self, start: Fraction, elapsed: Fraction) -> None:
        while (packet := self._next) is not None:
            stamp = (packet.pts or 0) - round(start / self._time_base)
            if stamp * self._time_base >= elapsed:
                return
            if (stamp + (packet.duration or 0)) * self._time_base > -_LEAD_IN:
                packet.pts = packet.dts = stamp
                self._write(packet)
            self._next = next(self._packets, None)

    def finish(self, start: Fraction, length: Fraction) -> None:
        self.advance(start, length)
        if self._graph is not None:
            self._push(None)
            self._output.mux(self._stream.encode())

    def _read(self, container: InputContainer) -> Iterator[av.Packet]:
        clock = Clock(self._time_base)
        # Whether a damaged file may be used is decided by its pictures.
        with suppress(FFmpegError):
            for packet in read_packets(container):
                if packet.stream_index == self._input.index:
                    packet.pts = clock.tick(packet.pts, packet.duration or 0)
                    yield packet

    def _write(self, packet: av.Packet) -> None:
        if self._copy:
            # MP4's edit list hides what lies before time 0.
            packet.stream = self._stream
            self._output.mux(packet)
            return
        try:
            blocks = self._input.decode(packet)
        except FFmpegError:
            return  # The gap is filled with silence.
        for block in blocks:
            self._encode(block)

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
        graph.link_nodes(
            graph.add_abuffer(
                sample_rate=block.sample_rate,
                format=block.format.name,
                layout=block.layout.name,
                time_base=self._time_base,
            ),
            graph.add("aresample", f"async=1:min_hard_comp=0.02:first_pts={first}"),
            graph.add("aformat", f"f=fltp:r={_SAMPLE_RATE}:cl={self._stream.layout.name}"),
            graph.add("abuffersink"),
        ).configure()
        return graph
