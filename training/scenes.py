"""Generated footage with exact truth: layers of photographs under one camera."""

from collections.abc import Callable, Collection, Mapping

import cv2
import numpy as np

from .layers import HEIGHT, SIZE, WIDTH, Layer, project
from .materials import Materials
from .movers import Movers
from .overlays import overlay, scoreboard
from .recording import Recorder
from .scenery import Scenery
from .things import Dice
from .world import ORIGIN, WIDE, World

TRAITS: Mapping[str, float] = {
    "turning": 0.75,
    "parallax": 0.55,
    "shaking": 0.4,
    "far apart": 0.06,
    "near ground": 0.3,
    "occluders": 0.25,
    "water": 0.18,
    "leaves": 0.2,
    "movers": 0.85,
    "jointed": 0.7,
    "followed": 0.45,
    "close-up": 0.16,
    "tiny": 0.12,
    "crowd": 0.08,
    "rests": 0.15,
    "shadows": 0.4,
    "reflections": 0.12,
    "smoke": 0.15,
    "night": 0.08,
    "drawn": 0.11,
    "blur": 0.3,
    "flicker": 0.1,
    "compression": 0.7,
    "in place": 0.4,
    "subject": 0.25,
    "orbit": 0.1,
    "tripod": 0.14,
    "plain": 0.05,
    "clouds": 0.08,
    "low resolution": 0.1,
    "alongside": 0.14,
    "logo": 0.16,
    "bush": 0.07,
    "snow": 0.04,
    "headlights": 0.04,
    "hunting focus": 0.03,
    "wide lens": 0.08,
    "rolling shutter": 0.06,
    "swift": 0.13,
    "street": 0.1,
    "round picture": 0.035,
    "panorama": 0.035,
    "lost packets": 0.025,
    "lamps": 0.035,
    "scoreboard": 0.07,
    "portrait": 0.2,
}
"""What a scene may have, each with the share of the training scenes that do."""

CAMERA_MOTIONS = {
    "turning",
    "parallax",
    "shaking",
    "orbit",
    "far apart",
    "alongside",
    "street",
    "rolling shutter",
}

_OF_DIAGRAMS = {"drawn", "jointed", "tiny", "crowd", "swift", "compression", "low resolution"}

Backdrop = Callable[[int], tuple[np.ndarray, np.ndarray]]
"""From a time to a real RGB picture and its (y, x) truth, which take the scenery's place."""


def draw_traits(seed: int, without: Collection[str] = ()) -> set[str]:
    dice = Dice([seed, 0])
    traits = {name for name, share in TRAITS.items() if dice.chance(share)} - set(without)
    if "alongside" in traits:
        traits -= {"close-up", "tiny", "orbit", "tripod", "rests"}
        if dice.chance(0.35):  # As from one boat to another.
            traits = traits - {"in place", "jointed"} | {"water"}
    elif {"drawn", "plain", "bush"} & traits and dice.chance(0.5):
        traits |= {"tripod"}
    if "water" in traits and dice.chance(0.5):
        traits = traits - {"shadows"} | {"reflections"}
    if "lamps" in traits or ({"night", "round picture", "panorama"} & traits and dice.chance(0.4)):
        traits = traits - {"alongside", "orbit", "plain", "tripod"} | {"street"}
    if "drawn" in traits and dice.chance(0.5):  # An animated diagram: a lone shape is what moves.
        traits = traits & _OF_DIAGRAMS | {"tripod", "movers", "blank"}
    elif "drawn" in traits:  # On a blank ground, a still subject would look just like that.
        traits -= {"subject", "orbit"}
    if "drawn" in traits and dice.chance(0.5):
        traits |= {"outlined"}
    if "lamps" in traits:
        traits -= {"night", "drawn", "outlined", *["movers"] * dice.chance(0.5)}
    return traits - set(without)


class Scene:
    """A shot around time 0, where its movers are placed."""

    def __init__(
        self,
        seed: int,
        traits: Collection[str],
        materials: Materials,
        backdrop: Backdrop | None = None,
    ) -> None:
        traits = set(traits) - CAMERA_MOTIONS if "tripod" in traits else set(traits)
        self.is_fixed = not CAMERA_MOTIONS & traits
        self._traits, self._backdrop = traits, backdrop
        world = World(dice := Dice([seed, 1]), traits, materials)
        scenery, movers = Scenery(world), Movers(world)

        self._behind, self._movers = [], []
        if {"orbit", "plain", "blank"} & traits or ("drawn" in traits and dice.chance(0.5)):
            self._behind = scenery.table()
        elif "street" in traits:
            self._behind = scenery.street()
        elif "in place" in traits and materials.labelled and "drawn" not in traits:
            # At time 0 it is the photograph itself, with no pasted edge to go by.
            texture, things = world.things.lifted(WIDE, SIZE)
            self._behind = [scenery.backdrop_of(texture)]
            most = movers.count() and dice.pick([1, 1, 2, 3, 9])
            self._movers = [layer for thing in things[:most] for layer in movers.one(thing)]
            self._behind += [scenery.standing(*thing) for thing in things[most:]]
        elif not backdrop:
            self._behind = scenery.landscape()
        if {"subject", "orbit"} & traits:
            self._behind += scenery.subject()
        if "bush" in traits:
            self._behind.append(scenery.bush())
        if "trees" in traits:
            self._behind += [scenery.tree() for _ in range(dice.pick([1, 1, 2, 3]))]
        if not self._movers:
            self._movers = [layer for _ in range(movers.count()) for layer in movers.one()]
        count = dice.pick([1, 1, 2, 4]) if "occluders" in traits and not backdrop else 0
        self._before = [scenery.occluder() for _ in range(count)]
        self._atmosphere = scenery.snow() if "snow" in traits else []
        self._recorder = Recorder(world, seed)
        self.area = self._recorder.area
        """(y, x) bool: what lies within a round picture."""
        self._faint = None
        if "faint" in traits:
            tint = dice.pick([-1, 1]) * dice.log_uniform(10, 40) + dice.normal(0, 4, 3)
            self._faint = tint, dice.uniform(0, 0.4)
        if "insects" in traits:
            self._atmosphere += scenery.insects()
        if "lamps" in traits:
            self._behind += scenery.lamps()  # Movers are lit, or nobody could see them.
        if "scoreboard" in traits:
            self._before.append(scoreboard(world))
        if "logo" in traits:
            self._before += [overlay(world) for _ in range(dice.pick([1, 1, 2, 3]))]

    def render(self, time: int, *, empty: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """An RGB frame, and the share of each pixel that moves. An `empty` one has no movers."""
        picture = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
        truth = np.zeros((HEIGHT, WIDTH), np.float32)
        if self._backdrop:
            picture[:], truth[:] = self._backdrop(time)
        for layer in [
            *self._behind,
            *([] if empty else self._movers),
            *self._before,
            *self._atmosphere,
        ]:
            if found := layer.render(time):
                part, colours = found
                if "blur" in self._traits:
                    colours = _smear(colours, layer, time)
                alpha = colours[..., 3] * np.float32(1 / 255)
                rgb = cv2.cvtColor(colours, cv2.COLOR_RGBA2RGB)
                if layer.moves and self._faint is not None:
                    rgb = _camouflage(rgb, picture[part], *self._faint)
                picture[part] = cv2.blendLinear(rgb, picture[part], alpha, 1 - alpha)
                if layer not in self._atmosphere:  # It leaves no holes in a mask.
                    truth[part] += alpha * (layer.moves - truth[part])
        picture, truth = (self._recorder.distort(each, time) for each in (picture, truth))
        picture = self._recorder.record(picture, time)
        if "lost slice" in self._traits:
            self._recorder.lose_slice(picture, truth, time)
        return picture, truth

    def object_ids(self, time: int) -> np.ndarray:
        """(y, x): a number from 1 for each mover. It leaves out any distortion of the lens."""
        ids = np.zeros((HEIGHT, WIDTH), np.uint8)
        for number, layer in enumerate([*self._movers, *self._before], 1):
            if found := layer.render(time):
                part, colours = found
                ids[part][colours[..., 3] > 127] = number * layer.moves
        return ids


def _camouflage(
    colours: np.ndarray, behind: np.ndarray, tint: np.ndarray, pattern: float
) -> np.ndarray:
    """A mover in nearly the colour of what lies behind it, with a share of its own `pattern`."""
    own, ground = (np.array(cv2.mean(each)[:3]) for each in (colours, behind))
    return cv2.transform(
        colours, np.column_stack([pattern * np.eye(3), ground + tint - pattern * own])
    )


def _smear(colours: np.ndarray, layer: Layer, time: int) -> np.ndarray:
    """The motion blur of a shutter that is open for half of the time."""
    before, after = (project(layer.placement(time + at), ORIGIN) for at in (-0.25, 0.25))
    width, height = np.abs(after - before).clip(0, 20) // 2 * 2 + 1
    return cv2.blur(colours, (int(width), int(height)))
