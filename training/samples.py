"""Training samples: one frame's inputs for the network, measured as the stages measure them."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from typing import Any

import cv2
import numpy as np

from ..scoring.dataset import VOID
from ..tasks.stages.default.camera import LONGEST_GAP
from ..vision.camera import alignment, residuals
from ..vision.common.flow import estimate_flow, resize_flow
from ..vision.default.network import scene_maps
from ..vision.fixed import background
from ..vision.fixed.comparison import Comparison
from .clips import UNLABELLED, Clip
from .layers import HEIGHT, WIDTH
from .materials import Materials
from .scenes import TRAITS, Scene, draw_traits
from .things import Dice

Sample = dict[str, np.ndarray]
"""`image`, the network's inputs, and `truth` in 0–254 with `VOID`, which a teacher may fill."""

_PORTRAIT_WIDTH = HEIGHT * 9 // 16
_FLOWS = {
    "default": {"scale": 1, "stride": 5, "refinements": 2},
    "small video": {"scale": 0.75, "stride": 5, "refinements": 2},
    "fast": {"scale": 0.4, "stride": 6, "refinements": 0},
}
"""The flows that the network may meet."""
_SNAPSHOTS = 8
_LEAST_BACKGROUND = 96
_PASTED_TRAITS = {
    "movers",
    "jointed",
    "tiny",
    "crowd",
    "rests",
    "shadows",
    "blur",
    "close-up",
    "logo",
    "scoreboard",
}


def measure(
    dice: Dice,
    picture: Callable[[int], np.ndarray],
    shot: range,
    truth: np.ndarray,
    scene: np.ndarray | None = None,
    area: np.ndarray | None = None,
) -> Sample:
    """The sample of frame 0. `scene` is its `scene_maps`, if it has a background."""
    picture = cache(picture)
    small = cache(lambda time: residuals.to_map_size(picture(time)))
    options: dict[str, Any] = dict(_FLOWS[dice.pick([*_FLOWS, "default"])])
    shape = picture(0).shape[:2]
    scale = options.pop("scale")

    def flow_to(time: int) -> np.ndarray:
        pair = (cv2.resize(picture(t), None, None, scale, scale, cv2.INTER_AREA) for t in (0, time))
        return resize_flow(estimate_flow(*pair, method="dis", **options), shape)

    flows = {time: residuals.flow_to_map_size(flow_to(time)) for time in (1, -1) if time in shot}
    # The stage takes the pace from a whole block, and so may choose another gap.
    gap = round(residuals.long_gap(flows.values(), LONGEST_GAP) * dice.log_uniform(0.7, 1.4))
    gap = min(max(gap, 2), LONGEST_GAP)
    inside = True if area is None else residuals.to_map_size(area.astype(np.float32)) > 0.5
    found = residuals.compare_with_neighbours(small, flows.get, 0, shot, gap, inside)
    size = small(0).shape[1::-1]
    is_void = cv2.resize((truth == VOID).view(np.uint8), size, interpolation=cv2.INTER_NEAREST) > 0
    known = np.where(truth == VOID, 0, truth).astype(np.float32)
    shares = cv2.resize(known, size, interpolation=cv2.INTER_AREA)
    return {
        "image": picture(0),
        "picture": small(0),
        "motion": found.motion,
        "errors": found.errors,
        "scene": scene_maps(None, size) if scene is None else scene,
        "truth": np.where(is_void, VOID, np.rint(254 * shares)).astype(np.uint8),
    }


def generated_sample(seed: int, materials: Materials, without: Collection[str] = ()) -> Sample:
    traits = draw_traits(seed, without)
    dice, scene = Dice([seed, 3]), Scene(seed, traits, materials)
    frame = _portrait(dice) if "portrait" in traits else np.asarray
    render = cache(lambda time: [frame(each) for each in scene.render(time)])
    copies, phase = (dice.pick([2, 3]), dice.pick([0, 1, 2])) if dice.chance(0.04) else (1, 0)
    image, truth = render(0)
    maps = None
    if scene.is_fixed and dice.chance(0.5):
        # Sometimes the movers never left, and the background shows them too.
        times = dice.generator.integers(-12, 12, 3).tolist()
        empty = dice.chance(0.75)
        views = np.array([frame(scene.render(time, empty=empty)[0]) for time in times])
        if Dice([seed, 5]).chance(0.2):  # The light has changed since, and not in proportion.
            views = (255 * (views / 255) ** dice.log_uniform(0.7, 1.4)).astype(np.uint8)
        found = background.empty_scene(views, np.ones(views.shape[:3], bool))
        compared = Comparison.of(image, found, alignment.IDENTITY)
        maps = scene_maps(compared.against_noise(), residuals.map_size(image.shape))

    def picture(time: int) -> np.ndarray:
        return render((time + phase % copies) // copies * copies)[0]

    shot, area = _cut_short(dice, range(-99, 99)), frame(scene.area.astype(np.float32)) > 0.5
    return measure(dice, picture, shot, truth * area, maps, area)


def _portrait(dice: Dice) -> Callable[[np.ndarray], np.ndarray]:
    """What takes an upright part near the middle of a scene's picture, and enlarges it."""
    left = int((WIDTH - _PORTRAIT_WIDTH) / 2 + dice.uniform(-0.12, 0.12) * WIDTH)
    return lambda values: cv2.resize(values[:, left : left + _PORTRAIT_WIDTH], (HEIGHT, WIDTH))


def real_samples(
    clip: Clip, seed: int, count: int, materials: Materials, *, labelled: bool = True
) -> Iterator[Sample]:
    """Random crops of random frames, at several speeds, and some with things pasted in."""
    dice, frames = Dice([seed, 4]), clip.read()
    truths = clip.truths(len(frames)) if labelled else {}
    compare = _comparisons(frames)
    times = dice.generator.permutation(list(truths) or len(frames))
    for frame in np.resize(times, count).tolist():
        truth = truths[frame]() if truths else np.full((1, 1), VOID, np.uint8)
        yield _real_sample(dice, clip, frames, frame, truth, compare(frame), materials)


def _real_sample(
    dice: Dice,
    clip: Clip,
    frames: list[np.ndarray],
    frame: int,
    truth: np.ndarray,
    differences: np.ndarray | None,
    materials: Materials,
) -> Sample:
    height, width = frames[0].shape[:2]
    truth = cv2.resize(truth, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    is_portrait = dice.chance(0.7 if height > width else TRAITS["portrait"])
    size = (HEIGHT, WIDTH) if is_portrait else (WIDTH, HEIGHT)
    scale = min(width / size[0], height / size[1]) * dice.pick([1, 1, dice.uniform(0.55, 1)])
    extent = np.rint(scale * np.array(size)).astype(int)
    spare = np.maximum((width, height) - extent, 0)
    corner = dice.uniform(0, spare)
    if is_portrait and (truth == 1).any() and dice.chance(0.8):  # Most would miss the object.
        corner = (
            dice.generator.choice(np.argwhere(truth == 1))[::-1] - dice.uniform(0.3, 0.7) * extent
        )
    left, top = corner.clip(0, spare).astype(int)
    part = np.s_[top : top + extent[1], left : left + extent[0]]

    def crop(values: np.ndarray, interpolation: int = cv2.INTER_AREA) -> np.ndarray:
        # OpenCV enlarges by area as it does by the nearest pixel.
        is_blocky = interpolation == cv2.INTER_AREA and scale < 1
        method = cv2.INTER_LINEAR if is_blocky else interpolation
        return cv2.resize(values[part], size, interpolation=method)

    step = dice.pick([1, 2, 4, 10] if clip.kind == "still" else [1, 1, 1, 1, 2, 3])
    shot = _cut_short(dice, range(-(frame // step), (len(frames) - 1 - frame) // step + 1))
    truth = crop(truth, cv2.INTER_NEAREST_EXACT)

    def picture(time: int) -> np.ndarray:
        return crop(frames[frame + step * time])

    if differences is not None and dice.chance(0.7):
        maps = scene_maps(crop(differences), residuals.map_size(truth.shape))
        return measure(dice, picture, shot, truth, maps)
    if is_portrait or clip.kind == UNLABELLED or truth.max() == VOID or not dice.chance(0.3):
        return measure(dice, picture, shot, truth)
    seed = int(dice.generator.integers(2**31))
    traits = draw_traits(seed) & _PASTED_TRAITS | {"movers"}
    render = cache(Scene(seed, traits, materials, lambda time: (picture(time), truth)).render)
    return measure(dice, lambda time: render(time)[0], shot, render(0)[1])


def _cut_short(dice: Dice, shot: range) -> range:
    """Some samples lie near an end of their shot."""
    if dice.chance(0.12):
        return range(shot.start, min(shot.stop, dice.pick([1, 1, 2, 3]) + (shot.start == 0)))
    return shot


def _comparisons(frames: list[np.ndarray]) -> Callable[[int], np.ndarray | None]:
    """From a frame's index to how it differs from the empty scene, where the view lasts."""
    snapshots = frames[::_SNAPSHOTS] if len(frames) >= _LEAST_BACKGROUND else []
    known: Mapping[int, tuple[background.Background, np.ndarray]] = {}
    for stretch in alignment.find_stretches(snapshots.__getitem__, len(snapshots)):
        if (max(stretch) - min(stretch) + 1) * _SNAPSHOTS >= _LEAST_BACKGROUND:
            scenes = background.backgrounds_over_time(snapshots.__getitem__, stretch)
            known = {
                **known,
                **dict(zip(stretch, zip(scenes, stretch.values(), strict=True), strict=True)),
            }

    def compare(frame: int) -> np.ndarray | None:
        if (index := round(frame / _SNAPSHOTS)) not in known:
            return None
        scene, guess = known[index]
        found = alignment.View(scene.colour).align(frames[frame], guess)
        homography = guess if found is None else found
        return Comparison.of(frames[frame], scene, homography).against_noise()

    return compare
