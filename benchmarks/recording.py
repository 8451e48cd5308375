"""A generated 720p recording from a fixed camera, which is idle nine tenths of the time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np
from skimage import data

WIDTH, HEIGHT, RATE, LENGTH = 1280, 720, 25, 5000

READ_NOISE, SHOT_NOISE = 1.5, 0.07
"""A sensor's noise in grey levels, and the variance that each level of light adds to it."""
ENCODING = {"preset": "veryfast", "b": "4M", "g": str(2 * RATE)}
"""A surveillance camera's rate and key frames. At this rate the noise survives."""


@dataclass(frozen=True)
class Event:
    name: str
    size: tuple[int, int]
    path: tuple[tuple[int, int, int], ...]
    """Frames, each with the object's left and top. It is just out of sight at both ends."""

    @property
    def frames(self) -> range:
        return range(self.path[0][0] + 1, self.path[-1][0])

    def corner(self, frame: int) -> np.ndarray:
        times, *axes = zip(*self.path, strict=True)
        return np.array([np.interp(frame, times, axis) for axis in axes])


EVENTS = [
    Event("walker", (90, 220), ((602, -90, 380), (703, WIDTH, 440))),
    Event("small", (14, 14), ((1811, 900, -14), (1912, WIDTH, 150))),
    Event("slow", (60, 120), ((2905, WIDTH, 120), (2975, WIDTH - 35, 120), (3046, WIDTH, 120))),
    Event(
        "resting",
        (80, 160),
        ((4103, 500, HEIGHT), (4123, 500, 480), (4244, 500, 480), (4264, 500, HEIGHT)),
    ),
]


def write_recording(path: Path) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, ENCODING)
        stream.width, stream.height = WIDTH, HEIGHT
        for image in _frames():
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())


def repeat_recording(path: Path, target: Path, times: int) -> None:
    """Copy it so many times in a row. It ends in the light in which it begins."""
    with av.open(str(target), "w") as output:
        stream = None
        for turn in range(times):
            with av.open(str(path)) as source:
                original = source.streams.video[0]
                stream = stream or output.add_stream_from_template(original)
                shift = round(turn * LENGTH / RATE / original.time_base)
                for packet in (each for each in source.demux(original) if each.size):
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = stream
                    output.mux(packet)


def _frames() -> Iterator[np.ndarray]:
    random = np.random.default_rng(0)
    photos = [data.coffee(), data.rocket(), data.chelsea(), data.astronaut()[:288]]
    tiles = [cv2.resize(photo, (WIDTH // 2, HEIGHT // 2)) for photo in photos]
    scene = np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])]) * np.float32(0.8) + 10
    spread = np.sqrt(READ_NOISE**2 + SHOT_NOISE * scene)
    grains = [_grain(random) for _ in range(5)]
    across = np.linspace(-1, 1, WIDTH, dtype=np.float32).repeat(3).reshape(WIDTH, 3)
    for frame in range(LENGTH):
        image = scene.copy()
        for event in EVENTS:
            if frame in event.frames:
                _draw(image, event, frame)
        # Daylight rises and falls by a fifth, and more on one side.
        angle = 2 * np.pi * frame / LENGTH
        image *= 1 + float(np.sin(angle)) * (0.2 + 0.08 * across)
        top, left = random.integers(HEIGHT, size=2)
        noise = grains[frame % len(grains)][top : top + HEIGHT, left : left + WIDTH]
        cv2.accumulateProduct(noise, spread, image)
        yield cv2.convertScaleAbs(np.maximum(image, 0, out=image))


def _grain(random: np.random.Generator) -> np.ndarray:
    """Noise of deviation 1, as it is once a Bayer sensor's colours have been interpolated."""
    raw = random.normal(2**15, 2**10, (2 * HEIGHT, WIDTH + HEIGHT)).astype(np.uint16)
    grain = cv2.cvtColor(raw, cv2.COLOR_BayerRG2RGB).astype(np.float32)
    return (grain - 2**15) / grain.std()


def _draw(image: np.ndarray, event: Event, frame: int) -> None:
    cloth = cv2.resize(data.immunohistochemistry()[:256, :128, ::-1], event.size)
    shift = np.column_stack([np.eye(2), event.corner(frame)])
    layer = np.dstack([0.8 * cloth, np.ones(cloth.shape[:2])]).astype(np.float32)
    placed = cv2.warpAffine(layer, shift, (WIDTH, HEIGHT))
    image *= 1 - placed[..., 3:]
    image += placed[..., :3]
