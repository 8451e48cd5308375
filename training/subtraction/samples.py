"""Samples: a frame beside the background that other frames of its view give."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, partial

import cv2
import numpy as np

from ...scoring.dataset import VOID
from ...vision.camera import alignment
from ...vision.fixed import background
from ...vision.fixed.comparison import Comparison
from ...vision.fixed.subtraction import difference_maps
from ..clips import Clip
from ..layers import HEIGHT, WIDTH
from ..materials import Materials
from ..scenes import CAMERA_MOTIONS, Scene, draw_traits
from ..things import Dice

Sample = np.ndarray
"""(map, y, x) uint8: the `difference_maps`, then the truth's mean over time and the truth itself.
Those two are in 0–254, and the last may be `VOID`."""

Render = Callable[[int], tuple[np.ndarray, np.ndarray]]

FIXED_TRAITS: Mapping[str, float] = {
    "shaking": 0.12,
    "distant": 0.5,
    "minute": 0.14,
    "crowd": 0.1,
    "faint": 0.2,
    "shadows": 0.3,
    "sunlight": 0.3,
    "insects": 0.06,
    "grey": 0.15,
    "water": 0.05,
    "bush": 0.08,
    "snow": 0.05,
    "headlights": 0.07,
    "hunting focus": 0.04,
    "lost slice": 0.035,
    "trees": 0.14,
    "slow": 0.15,
}
"""What a fixed camera's scene may have besides the other scenes' traits, and how often."""

_BARE = frozenset({"movers", "plain", "jointed", "compression", "grey", "crowd", "shadows", "slow"})
_RARE = (
    {"hunting focus"},
    {"hunting focus", "distant"},
    {"lost slice"},
    {"headlights", "night"},
    {"headlights", "night", "distant"},
    {"plain", "minute"},
    {"plain", "minute", "faint"},
    {"plain", "distant", "faint"},
    {"distant", "crowd"},
    {"plain", "minute", "slender", "slow"},
    {"plain", "minute", "slender", "crowd"},
    {"distant", "lanes", "movers"},
    {"distant", "lanes", "movers", "drawn"},
    {"trees", "distant"},
)
"""Kinds of scene that no real clip has, and that the network was slow to learn."""

_WEATHER = {
    "trees",
    "sunlight",
    "insects",
    "grey",
    "snow",
    "headlights",
    "hunting focus",
    "lost slice",
}
_PASTED = {"movers", "jointed", "distant", "minute", "crowd", "faint", "shadows"}
_SNAPSHOTS = 7
_FARTHEST = 0.04
"""The displacement up to which a snapshot is of the same view."""


def fixed_traits(seed: int, without: Collection[str] = ()) -> set[str]:
    dice = Dice([seed, 6])
    traits = draw_traits(seed) - CAMERA_MOTIONS - {"tripod", "round picture", "panorama", "lamps"}
    traits |= {name for name, share in FIXED_TRAITS.items() if dice.chance(share)}
    if {"distant", "minute"} & traits:
        traits -= {"in place", "close-up"}
    return traits - set(without)


def rare_traits(seed: int, without: Collection[str] = ()) -> set[str]:
    dice, traits = Dice([seed, 9]), fixed_traits(seed) - {"in place", "close-up"}
    if "plain" in (wanted := dice.pick(_RARE)):  # An arena, a slide or the sky.
        traits = traits & _BARE | dice.pick([{"blank"}, {"blank", "drawn"}])
    elif "lanes" in wanted:
        traits -= {
            "smoke",
            "reflections",
            "jointed",
            "swift",
            "faint",
            "subject",
            "minute",
            "low resolution",
        }
    return (traits | wanted) - set(without)


def generated_samples(seed: int, traits: Collection[str], materials: Materials) -> list[Sample]:
    """Two frames of one scene. Its movers may have joined the background, or left a ghost in it."""
    dice, scene = Dice([seed, 7]), Scene(seed, traits, materials)
    render, empty = cache(scene.render), partial(scene.render, empty=True)
    span = round(dice.log_uniform(5, 40))
    times = np.linspace(-span, span, _SNAPSHOTS).astype(int).tolist()
    kind = dice.pick(["empty"] * 4 + ["short"] * 2 + ["ghost"])
    if kind == "short" or "lanes" in traits:  # They are never empty.
        snapshots = [render(time)[0] for time in times]
    else:
        snapshots = [empty(time)[0] for time in dice.generator.integers(-60, 60, len(times))]
    if kind == "ghost":
        parked, share = render(times[0] * 2)
        snapshots = [cv2.blendLinear(parked, each, share, 1 - share) for each in snapshots]
    if dice.chance(0.15):  # The light has changed since, and not in proportion.
        curve = (255 * np.linspace(0, 1, 256) ** dice.log_uniform(0.7, 1.4)).astype(np.uint8)
        snapshots = [cv2.LUT(each, curve) for each in snapshots]
    seen = times if kind == "short" else [0, *times[:: dice.pick([6, 6, 99])]]
    lingering = np.mean([render(time)[1] for time in seen], axis=0)
    lingering *= 1 if kind == "short" else dice.uniform(0, 1) ** 2
    return _compare(render, [0, times[1]], snapshots, lingering)


def real_samples(clip: Clip, seed: int, count: int, materials: Materials) -> Iterator[Sample]:
    """Some have weather or further movers. A camera that moves gives none."""
    dice, frames = Dice([seed, 8]), [_resize(each) for each in clip.read()]
    labels = clip.truths(len(frames))
    truth = cache(lambda frame: _resize(labels[frame](), cv2.INTER_NEAREST_EXACT))
    for frame in np.resize(dice.generator.permutation(list(labels)), count * bool(labels)).tolist():
        span = dice.pick([len(frames), len(frames), 24])
        near = np.arange(max(frame - span, 0), min(frame + span, len(frames)))
        times = np.sort(dice.generator.choice(near, _SNAPSHOTS + 2)).tolist()
        if not _is_one_view([frames[t] for t in (frame, times[0], times[-1])]):
            continue
        own, moves = int(dice.generator.integers(2**31)), truth(frame) == 1
        wanted = _PASTED if dice.chance(0.5) else set()
        traits = fixed_traits(own) & (wanted | (_WEATHER if dice.chance(0.3) else set()))

        def backdrop(time: int, at: int = frame, moves: np.ndarray = moves) -> tuple:
            return frames[min(max(at + time, 0), len(frames) - 1)], moves

        scene = Scene(own, traits, materials, backdrop)
        snapshots = [scene.render(time - frame, empty=True)[0] for time in times]
        seen = [t for t in labels if abs(t - frame) <= min(span, 80)]
        lingering = np.mean([truth(t) == 1 for t in seen[:: len(seen) // 8 + 1]], axis=0)
        for sample in _compare(cache(scene.render), [0], snapshots, lingering):
            sample[-1][(truth(frame) == VOID) & (sample[-1] < 127)] = VOID
            yield sample


def _is_one_view(pictures: Sequence[np.ndarray]) -> bool:
    return len(_align(alignment.View(pictures[0]), pictures)) == len(pictures)


def _align(view: alignment.View, pictures: Sequence[np.ndarray]) -> dict[int, np.ndarray]:
    """By index, the homographies to those pictures that show the view."""
    return {
        index: found
        for index, picture in enumerate(pictures)
        if (found := view.align(picture)) is not None
        and alignment.displacement(picture.shape, found) < _FARTHEST
    }


def _compare(
    render: Render, times: Sequence[int], snapshots: Sequence[np.ndarray], lingering: np.ndarray
) -> list[Sample]:
    stretch = _align(alignment.View(snapshots[len(snapshots) // 2]), snapshots)
    if len(stretch) < len(snapshots) / 2:
        return []
    scene = background.empty_scene(*background.aligned(snapshots.__getitem__, stretch, stretch))
    view = alignment.View(scene.colour)
    is_fixed = all(each is alignment.IDENTITY for each in stretch.values())

    def compare(time: int) -> Comparison:
        image = render(time)[0]
        found = None if is_fixed else view.align(image)
        return Comparison.of(image, scene, alignment.IDENTITY if found is None else found)

    def sample(time: int) -> Sample:
        maps = difference_maps([compare(time + step) for step in (-1, 0, 1)])
        labels = np.rint(254 * np.array([lingering, render(time)[1]])).astype(np.uint8)
        return np.concatenate([maps, labels])

    return [sample(time) for time in times]


def _resize(picture: np.ndarray, interpolation: int = cv2.INTER_AREA) -> np.ndarray:
    return cv2.resize(picture, (WIDTH, HEIGHT), interpolation=interpolation)
