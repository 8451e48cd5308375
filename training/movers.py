"""The movers of a generated scene, and what goes with them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from ..vision.common.flow import pixel_places
from .layers import HEIGHT, SIZE, WIDTH, Layer, project, similarity
from .world import World, foot_of


class Movers:
    def __init__(self, world: World) -> None:
        self._world, self._dice, self._things = world, world.dice, world.things

    @cached_property
    def _usual_side(self) -> float:
        """Of movers that a camera watches from afar."""
        if "lanes" in self._world.traits:
            return self._dice.log_uniform(9, 32)
        return self._dice.log_uniform(*((3, 9) if "minute" in self._world.traits else (10, 90)))

    @cached_property
    def _lanes(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Side by side, each with its middle and its velocity."""
        dice, angle = self._dice, self._dice.pick([0, 0, self._dice.uniform(0, np.pi)])
        along, across = similarity(np.zeros(2), angle)[:2, :2].T
        spacing, speed = self._usual_side * dice.uniform(0.8, 1.8), dice.log_uniform(0.5, 6)
        offsets = np.arange(-0.47 * HEIGHT, 0.47 * HEIGHT, spacing)[: dice.pick([3, 6, 10])]
        return [
            (at * across, dice.pick([-1, 1]) * speed * dice.uniform(0.7, 1.3) * along)
            for at in offsets
        ]

    def count(self) -> int:
        if "movers" not in self._world.traits or "far apart" in self._world.traits:
            return 0
        if {"subject", "orbit"} & self._world.traits and self._dice.chance(0.55):
            return 0
        if "lanes" in self._world.traits:
            return int(self._dice.uniform(0.4, 1.6) * len(self._lanes) * WIDTH / self._usual_side)
        if {"minute", "distant"} & self._world.traits:
            most = 1200 / self._usual_side if "crowd" in self._world.traits else 10
            return int(self._dice.log_uniform(max(1, most / 8), most + 1))
        if "crowd" in self._world.traits and "close-up" not in self._world.traits:
            return int(self._dice.log_uniform(6, 60 if "tiny" in self._world.traits else 16))
        return self._dice.pick(
            [1, 1, 1, 1, 2] if "close-up" in self._world.traits else [1, 1, 1, 2, 2, 3]
        )

    def one(self, given: tuple[np.ndarray, np.ndarray] | None = None) -> list[Layer]:
        """With its shadow, reflection and smoke. Its picture and centre may be `given`."""
        dice, traits = self._dice, self._world.traits
        side, centre = dice.log_uniform(45, 300), dice.normal(0, 0.2, 2) * SIZE
        if "close-up" in traits:
            side, centre = dice.uniform(220, 430), dice.normal([0, 0.2], [0.2, 0.1]) * SIZE
        elif {"minute", "distant"} & traits:
            side = self._usual_side * dice.log_uniform(0.7, 1.4)
            centre = dice.uniform(-0.48, 0.48, 2) * SIZE
        elif "tiny" in traits or "crowd" in traits:
            side = dice.log_uniform(7, 35) if "tiny" in traits else dice.log_uniform(40, 130)
            centre = dice.uniform(-0.45, 0.45, 2) * SIZE
        if given:
            side, centre = max(given[0].shape[:2]), given[1]
        speed = self._world.pace * dice.log_uniform(0.35, 2.5)
        liveliness = speed * dice.uniform(0.1, 0.7) * ("jointed" in traits and side > 20)
        things = self._things
        thing = things.bending(given[0], liveliness) if given else things.thing(side, liveliness)
        path = self._path(
            centre, side, speed / (dice.log_uniform(3, 20) if "slow" in traits else 1)
        )
        stop, way = dice.uniform(-2, 3), dice.pick([-1, 1])
        rests = "rests" in traits and dice.chance(0.7)

        def own_time(time: float) -> float:
            return way * min(way * time, stop) if rests else time

        mover = Layer(lambda t: thing(own_time(t)), lambda t: path(t, own_time(t)), moves=True)
        foot = foot_of(thing(0))
        layers = [self._world.shadow(mover, foot)] * ("shadows" in traits)
        if "reflections" in traits:
            layers.append(self._reflection(mover, foot))
        if "smoke" in traits and side > 40 and "crowd" not in traits:
            layers.append(self._smoke(mover, side))
        return [*layers, mover]

    def _path(
        self, centre: np.ndarray, side: float, speed: float
    ) -> Callable[[float, float], np.ndarray]:
        """From the camera's time and the mover's own to its placement."""
        dice, plane = self._dice, np.array([0, 0, self._world.ground(centre[1] + side / 2.5)])
        heading = dice.normal(0, [1, 0.4])
        velocity = speed * heading / np.hypot(*heading)
        steady = replace(self._world.camera, shake=np.zeros((1, 2)))
        drift = project(steady.view(1, plane), centre) - centre
        if "followed" in self._world.traits and np.hypot(*drift) > 0.3 * self._world.pace:
            velocity = dice.normal(0, 0.12 * np.hypot(*drift), 2) - drift
        if "alongside" in self._world.traits and steady.travel.any():
            # It keeps to its epipolar line, so only the ground at its foot gives it away.
            travel = steady.travel[:2] * max(plane[2], 0.2)
            pace = dice.log_uniform(0.6, 2.5) if dice.chance(0.25) else -dice.log_uniform(0.3, 1.6)
            velocity, speed = travel * pace, speed * dice.pick([0.1, 0.5])
        if "swift" in self._world.traits:  # Often too fast for the flow.
            velocity = dice.log_uniform(8, 50) * heading / np.hypot(*heading)
        if "lanes" in self._world.traits:
            middle, velocity = dice.pick(self._lanes)
            heading, speed = velocity / np.hypot(*velocity), 0
            centre = middle + heading * dice.uniform(-0.75, 0.75) * WIDTH
        spin, growth = dice.normal(0, 0.35 * speed / max(side, 60), 2)
        slender = np.eye(3)
        if "slender" in self._world.traits:  # A fish, a larva or a car from above.
            turn = similarity(np.zeros(2), np.arctan2(heading[1], heading[0]))
            slender = turn @ np.diag([dice.uniform(1.2, 2.5), dice.uniform(0.4, 0.8), 1])
        swerve = dice.normal(0, 0.02 * speed, 2)

        def placement(time: float, own: float) -> np.ndarray:
            place = centre + velocity * own + swerve * own * np.tanh(own / 8) * 8
            return (
                self._world.camera.view(time, plane)
                @ similarity(place, spin * own, np.exp(growth * own))
                @ slender
            )

        return placement

    def _reflection(self, mover: Layer, foot: float) -> Layer:
        dice = self._dice
        mirror = np.array([[1, 0, 0], [0, -1, 2 * foot], [0, 0, 1]])
        faded = np.diag([*[dice.uniform(0.25, 0.9)] * 3, dice.uniform(0.2, 0.95)])
        return Layer(
            lambda time: cv2.transform(mover.texture(time), faded),
            lambda time: mover.placement(time) @ mirror,
            warp=self._world.waves(50, dice.uniform(0, 2.5), 0.5),
        )

    def _smoke(self, mover: Layer, side: float) -> Layer:
        """Or spray or dust, which churns beside the mover and trails away."""
        dice, way = self._dice, self._dice.pick([-1, 1])
        size = tuple((side * dice.uniform([0.8, 0.3], [2, 0.9])).astype(int))
        puffs = sum(dice.noise(cells, size)[..., 0] / cells**0.4 for cells in (4, 10, 25, 60))
        x, y = np.meshgrid(*(np.linspace(-1, 1, length, dtype=np.float32) for length in size))
        envelope = (1 - x * x - y * y).clip(0) * dice.uniform(0.7, 2)
        colour = dice.uniform(140, 245) + dice.normal([5, 0, -5], 6)
        churn = (
            (dice.noise(8, size, 2) * 0.5 + [-way, 0.2])
            * self._world.pace
            * dice.log_uniform(0.3, 1.5)
        )
        grid = pixel_places(size)

        def picture(time: float) -> np.ndarray:
            x, y = cv2.split((grid + churn * time).astype(np.float32))
            seen = cv2.remap(
                np.asarray(puffs), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
            )
            layers = [colour + 30 * seen[..., None], 255 * envelope * (0.7 + 0.6 * seen)]
            return np.dstack(layers).clip(0, 255).astype(np.uint8)

        beside = similarity(side * np.array([0.55 * way, 0.2]))
        return Layer(picture, lambda time: mover.placement(time) @ beside)
