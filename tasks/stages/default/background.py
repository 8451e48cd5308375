"""The empty scene, wherever the camera stays in place."""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from pydantic import Field

from ....store.schema import Array
from ....vision import camera, common, fixed
from ...named_files import identify_file
from ...stage import Entry, Outputs, Stage, StageSettings
from ...stage_inputs import StageInputs
from ...units import BLOCK, Windows, overlap
from ..common.flow import HalvingSettings

RUN = 32
"""Frames that share one stored background."""
FREE_DISPLACEMENT = 0.03
"""If the view moves by more, parallax may pass for an object. So motion must confirm each."""
_IDLE_STRIDE = 4
"""One in so many idle blocks gives a snapshot."""
_FEWEST_SNAPSHOTS = 6
_SHORT_VIDEO, _FAR_APART = 96, 0.15
"""Among so many first frames, each that follows a pause of so many seconds gives a snapshot."""
_OPENING = frozenset([*range(0, 16, 2), *range(16, 48, 4)])
"""These frames give snapshots too, so that a clip of a second has enough."""
_LEAST_SECONDS, _FEWEST_PHOTOGRAPHS = 10, 4
"""A view that lasts so long, in so many snapshots, needs no `least_frames`."""
_IN_PLACE = 0.01
"""Nor does one that lasts for a whole shot, with no larger displacement."""


class Snapshots(HalvingSettings):
    """A small copy of every eighth frame, and of more at the start, for the background."""


class Background(StageSettings):
    """The empty scene, wherever the camera stays in place."""

    horizon: int = Field(default=2000, ge=100, le=20_000)
    """Frames before and after in which the scene is looked for. What rests longer may join it."""

    least_frames: int = Field(default=96, ge=24, le=10**6)
    """A view of fewer frames gets no background, unless it lasts ten seconds or a whole shot."""

    empty_scene: str | None = None
    """A picture of the scene without its objects, in place of the one that the video gives."""


def take_snapshots(inputs: StageInputs, settings: Snapshots) -> Outputs:
    def snapshot(frame: int) -> np.ndarray:
        image = inputs.read("frames.image", frame)
        image = common.flow.halve(image) if min(image.shape[:2]) >= settings.halve_from else image
        return image | 1  # The lowest bit is noise, and takes room.

    chosen = _snapshot_frames(inputs.frames, inputs.stack("frames.time", inputs.frames))
    chosen += _OPENING.intersection(inputs.frames)
    images = {frame: snapshot(frame) for frame in chosen}
    blank = np.zeros_like(images[inputs.frames.start])
    return ({"image": images.get(frame, blank)} for frame in inputs.frames)


def _snapshot_frames(frames: range, seconds: np.ndarray) -> list[int]:
    pauses = zip(frames, np.diff(seconds, prepend=seconds[0]), strict=True)
    return [t for t, pause in pauses if t % BLOCK == 0 or (t < _SHORT_VIDEO and pause > _FAR_APART)]


def compute_background(inputs: StageInputs, settings: Background) -> Outputs:
    context, seconds = inputs.context, inputs.stack("shots.time", inputs.context)
    taken = _snapshot_frames(context, seconds)
    if len(context) < settings.least_frames:
        taken = sorted(_OPENING.intersection(context).union(taken))
    times = [t for t in taken if t % (_IDLE_STRIDE * BLOCK) == 0 or not inputs.is_idle(t)]

    def lasts(stretch: "camera.alignment.Stretch") -> bool:
        first, last = min(stretch), max(stretch)
        start, end = (seconds[context.index(times[each])] for each in (first, last))
        is_slow = end - start >= _LEAST_SECONDS and len(stretch) >= _FEWEST_PHOTOGRAPHS
        return is_slow or times[last] - times[first] + BLOCK >= settings.least_frames

    def fills_shot(stretch: "camera.alignment.Stretch") -> bool:
        is_whole = len(times) - 1 == max(stretch) - min(stretch)
        is_whole &= len(stretch) >= _FEWEST_PHOTOGRAPHS
        return is_whole and _farthest(shape, stretch) < _IN_PLACE

    # Straight from the store, since a window of them would not fit in memory.
    picture = lru_cache(16)(
        lambda index: inputs.stack("snapshots.image", range(times[index], times[index] + 1))[0]
    )
    active = next(frame for frame in inputs.frames if not inputs.is_idle(frame))
    shape = inputs.read("snapshots.image", active).shape
    blank = {"colour": np.zeros(shape, np.uint8), "noise": np.zeros((*shape[:2], 2), np.float32)}
    unknown = {**blank, "known": False, "lasting": False, "age": 0, "displacement": 0}
    unknown["homography"] = np.eye(3)

    frame = inputs.frames.start
    given = _read_empty_scene(settings.empty_scene, inputs, shape) if settings.empty_scene else None
    for stretch in camera.alignment.find_stretches(picture, len(times)):
        first, last = min(stretch), max(stretch)
        start = times[first] if first else inputs.context.start
        stop = min([times[last] + BLOCK, *times[last + 1 : last + 2]])
        frames = overlap(range(start, stop), inputs.frames)
        if frames and (lasts(stretch) or fills_shot(stretch)):
            yield from [unknown] * (frames.start - frame)
            for entry in _stretch_entries(inputs, stretch, picture, times, frames, unknown, given):
                yield {**entry, "lasting": entry["known"] and lasts(stretch)}
            frame = frames.stop
    yield from [unknown] * (inputs.frames.stop - frame)


def _stretch_entries(
    inputs: StageInputs,
    stretch: "camera.alignment.Stretch",
    picture: Callable[[int], np.ndarray],
    times: list[int],
    frames: range,
    unknown: Entry,
    given: np.ndarray | None,
) -> Iterator[Entry]:
    def nearest(frame: int, among: np.ndarray) -> int:
        return int(np.abs(among - frame).argmin())

    even, shape = _evenly_in_time(stretch, times), np.shape(unknown["colour"])
    backgrounds = fixed.background.backgrounds_over_time(picture, even, given)
    homographies = list(stretch.values())
    taken, taken_evenly = (np.take(times, list(each)) for each in (stretch, even))
    start, farthest = frames.start, _farthest(shape, stretch)
    for frame in frames:
        if inputs.is_idle(frame):
            start = frame + 1
            yield unknown
            continue
        age = (frame - start) % RUN
        yield {
            **(unknown if age else backgrounds[nearest(frame + RUN // 2, taken_evenly)]._asdict()),
            "known": True,
            "age": age,
            "homography": homographies[nearest(frame, taken)],
            "displacement": farthest,
        }


def _farthest(shape: tuple[int, ...], stretch: "camera.alignment.Stretch") -> float:
    return max(camera.alignment.displacement(shape, each) for each in stretch.values())


def _pin_empty_scene(settings: Background) -> Background:
    if not settings.empty_scene:
        return settings
    pinned = "@".join(identify_file(settings.empty_scene, "--empty-scene"))
    return settings.model_copy(update={"empty_scene": pinned})


def _read_empty_scene(pinned: str, inputs: StageInputs, shape: tuple[int, ...]) -> np.ndarray:
    """As a snapshot would show it."""
    import cv2

    from ....media.formats.images import read_image

    path, _ = identify_file(pinned, "--empty-scene")
    part = read_image(Path(path))[inputs.source_box.slices]
    image = cv2.resize(part, inputs.area.shape[::-1], interpolation=cv2.INTER_AREA)
    image = common.area.hide_outside(image, inputs.area)
    return image if image.shape == shape else common.flow.halve(image)


def _evenly_in_time(
    stretch: "camera.alignment.Stretch", times: list[int]
) -> "camera.alignment.Stretch":
    """Where much is idle, thin out the other snapshots too, or objects would be in most of them."""
    even = {i: each for i, each in stretch.items() if times[i] % (_IDLE_STRIDE * BLOCK) == 0}
    is_sparse = (
        max(stretch) - min(stretch) < 0.8 * (times[max(stretch)] - times[min(stretch)]) / BLOCK
    )
    return even if is_sparse and len(even) >= _FEWEST_SNAPSHOTS else stretch


class Backgrounds:
    """Lays frames beside their empty scenes. The unit must reach `RUN` frames back."""

    def __init__(self, inputs: StageInputs) -> None:
        self._inputs, self._view = inputs, cache(self._read_view)

    def has(self, frame: int) -> bool:
        read, context = self._inputs.read, self._inputs.context
        return bool(read("background.known", frame)) and self._holder(frame) in context

    def compare(self, frame: int) -> "fixed.comparison.Comparison":
        read = self._inputs.read
        background, view = self._view(self._holder(frame))
        image = read("frames.image", frame)
        if image.shape != background.colour.shape:
            image = common.flow.halve(image)
        homography = read("background.homography", frame).astype(np.float64)
        if read("background.displacement", frame):
            found = view.align(image, homography)
            homography = homography if found is None else found
        return fixed.comparison.Comparison.of(image, background, homography)

    def _holder(self, frame: int) -> int:
        return frame - int(self._inputs.read("background.age", frame))

    def _read_view(
        self, frame: int
    ) -> tuple["fixed.background.Background", "camera.alignment.View"]:
        colour, noise = (self._inputs.read(f"background.{n}", frame) for n in ("colour", "noise"))
        return fixed.background.Background(colour, noise), camera.alignment.View(colour)


_PICTURE = ("row", "column", "channel")

STAGES = [
    Stage(
        name="snapshots",
        version=4,
        settings=Snapshots,
        reads=("frames",),
        writes={
            "image": Array(
                _PICTURE,
                "uint8",
                "RGB in the frames that give a snapshot, and else black",
                deltas=("channel", "row"),
            )
        },
        compute=take_snapshots,
        decoded=True,
        bytes_per_pixel=0.07,
    ),
    Stage(
        name="background",
        version=5,
        settings=Background,
        reads=("snapshots", "shots"),
        writes={
            "known": Array((), "uint8", "1 if the frame has a background"),
            "lasting": Array((), "uint8", "1 if its view lasts for `least_frames` or ten seconds"),
            "age": Array((), "uint8", "Frames back to the one that holds its colour and noise"),
            "colour": Array(
                _PICTURE,
                "uint8",
                "The empty scene where `age` is 0, and else black",
                deltas=("channel", "row"),
            ),
            "noise": Array(
                ("row", "column", "measure"),
                "uint8",
                "The usual difference from it: as it is, and blurred",
                scale=1 / 4,
            ),
            "homography": Array(
                ("to", "from"), "float32", "From its pixels to the frame's, roughly"
            ),
            "displacement": Array(
                (), "float32", "How far the view moves while it lasts, as a share of its size"
            ),
        },
        compute=compute_background,
        bytes_per_pixel=0.03,
        skips_idle=True,
        unit=lambda settings: Windows(
            4 * settings.horizon, settings.horizon, idle_stride=_IDLE_STRIDE, anchored=True
        ),
        pin=_pin_empty_scene,
    ),
]
