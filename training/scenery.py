"""The layers of a generated scene that are no movers, though some ripple or sway."""

from dataclasses import replace

import cv2
import numpy as np

from ..vision.common.flow import pixel_places
from .layers import HEIGHT, SIZE, WIDTH, Layer, similarity
from .world import COARSE, ORIGIN, PLACES, WIDE, World, foot_of


class Scenery:
    def __init__(self, world: World) -> None:
        self._world, self._dice, self._things = world, world.dice, world.things

    def landscape(self) -> list[Layer]:
        dice, things = self._dice, self._things
        layers = [self.backdrop_of(things.texture(WIDE))]
        if "water" in self._world.traits:
            layers.append(self._water())
        for _ in range(dice.pick([0, 1, 2, 3, 5])):
            side, centre = dice.log_uniform(30, 300), dice.uniform(-0.5, 0.5, 2) * SIZE
            plane = self._world.slanted(self._world.ground(centre[1] + side / 2.5), centre)
            layers.append(self._world.still(things.thing(side, 0)(0), centre, plane))
        if "near ground" in self._world.traits:
            layers.append(self._bank())
        if "leaves" in self._world.traits:
            layers.append(self._foliage(dice.uniform(0, 1), sways=True))
        return layers

    def backdrop_of(self, texture: np.ndarray) -> Layer:
        """Uneven ground, up to the horizon."""
        dice = self._dice
        rows = np.linspace(-0.5, 0.5, COARSE[1])[:, None, None] * HEIGHT
        nearness = np.maximum(rows - self._world.horizon, 0) / HEIGHT
        bumps = np.abs(dice.noise(dice.uniform(3, 9), COARSE)) * dice.uniform(0, 0.25)
        photo = self._world.still(texture, ORIGIN, np.zeros(3))
        return replace(photo, tiles=True, warp=self._world.relief(nearness + bumps))

    def street(self) -> list[Layer]:
        """Or a corridor or a room: the ground, and a wall on either side."""
        dice, world = self._dice, self._world
        x, y = np.moveaxis(pixel_places(WIDE) - np.divide(WIDE, 2), -1, 0)
        below, vanishing = (y - world.horizon) / HEIGHT, dice.normal(0, 0.12) * WIDTH
        planes = [(np.zeros(3), None), (np.array([0, 1, -world.horizon]) / HEIGHT, 200 * below)]
        for side in (-1, 1)[: dice.pick([1, 2, 2])]:
            plane = side * dice.log_uniform(0.4, 1.6) * np.array([1, 0, -vanishing]) / HEIGHT
            nearness = plane[0] * x + plane[2]
            roof = nearness * dice.log_uniform(0.5, 6) + below
            planes.append((plane, 200 * np.minimum(nearness - below.clip(0), roof)))
        layers = [
            replace(world.still(self._things.texture(WIDE, alpha), ORIGIN, plane), tiles=True)
            for plane, alpha in planes
        ]
        for _ in range(dice.pick([1, 3, 6])):
            side, centre = dice.log_uniform(25, 130), dice.uniform(-0.45, 0.45, 2) * SIZE
            layers.append(self.standing(self._things.thing(side, 0)(0), centre))
        return layers

    def table(self) -> list[Layer]:
        """One plane, often with a fine grain, that fills the picture."""
        dice, texture = self._dice, self._things.texture(WIDE)
        if dice.chance(0.6) or "blank" in self._world.traits:
            grain = sum(dice.noise(cells, WIDE) * dice.uniform(0, 12) for cells in (6, 40, 170))
            grain *= (
                0 if "drawn" in self._world.traits else 0.2 if "plain" in self._world.traits else 1
            )
            paper = self._things.paper
            colour = texture[..., :3].mean(axis=(0, 1)) if paper is None else paper
            texture[..., :3] = (colour + grain).clip(0, 255)
        plane = np.array([0, 1, -self._world.horizon]) / HEIGHT
        return [replace(self._world.still(texture, ORIGIN, plane), tiles=True)]

    def subject(self) -> list[Layer]:
        """Something that is framed as a mover is, and stands still."""
        dice = self._dice
        side, centre = dice.log_uniform(60, 300), dice.normal(0, 0.12, 2) * SIZE
        picture = self._things.thing(side, 0)(0)
        layer = self.standing(picture, centre)
        flat = self._world.still(picture, centre, np.array([0, 1, -self._world.horizon]) / HEIGHT)
        return [self._world.shadow(flat, foot_of(picture))] * dice.chance(0.6) + [layer]

    def standing(self, picture: np.ndarray, centre: np.ndarray) -> Layer:
        """Upright on the ground, and rounded."""
        dice, side = self._dice, max(picture.shape[:2])
        nearness = self._world.ground(centre[1] + foot_of(picture))
        lean = dice.uniform(0, 0.7) / HEIGHT * ("orbit" in self._world.traits)
        plane = self._world.slanted(nearness, centre) + lean * np.array([0, -1, centre[1]])
        bulge = np.exp(-(((PLACES - centre) * 3 / side) ** 2).sum(axis=2, keepdims=True))
        relief = self._world.relief(bulge * nearness * side / WIDTH * dice.uniform(0, 0.5))
        return replace(self._world.still(picture, centre, plane), warp=relief)

    def occluder(self) -> Layer:
        """A still trunk, rail or bush close to the camera."""
        dice, nearness = self._dice, self._dice.log_uniform(1, 3)
        if dice.chance(0.3):
            return self._foliage(nearness, sways="leaves" in self._world.traits)
        pole = self._things.texture((int(dice.log_uniform(3, 60)), 2 * HEIGHT))
        centre = dice.uniform(-0.45, 0.45, 2) * [WIDTH, HEIGHT / 2]
        pose = similarity(centre, dice.pick([0, 0, np.pi / 2]) + dice.normal(0, 0.12))
        plane = self._world.slanted(nearness, centre)
        return Layer(lambda _: pole, lambda time: self._world.camera.view(time, plane) @ pose)

    def bush(self) -> Layer:
        """Or a hedge or a tree's crown, which sways as a whole and is framed as a mover is."""
        dice = self._dice
        size = tuple((dice.log_uniform(70, 300) * dice.uniform(0.6, 1, 2)).astype(int))
        x, y = np.meshgrid(*(np.abs(np.linspace(-1.2, 1.2, length)) for length in size))
        power, cells = dice.pick([2, 2, 12]), size[0] / dice.log_uniform(2, 9)
        ragged = dice.noise(cells / 2, size)[..., 0] * dice.pick([0, 0.1, 0.2])
        outline = 1 - (x**power + y**power) ** (1 / power) - np.abs(ragged)
        picture = self._things.texture(size, 40 * outline)
        shades = dice.normal([70, 105, 50], 18) + dice.uniform(15, 45) * dice.noise(cells, size)
        picture[..., :3] = shades.clip(0, 255)
        centre = dice.uniform(-0.4, 0.4, 2) * SIZE
        layer = self._world.still(picture, centre, self._world.slanted(dice.uniform(0, 1), centre))
        reach, rate = dice.log_uniform(0.7, 6), dice.log_uniform(0.1, 0.9)
        return replace(layer, warp=self._world.waves(dice.log_uniform(2, 12), reach, rate))

    def tree(self) -> Layer:
        """With bare or leafy branches, between which the scene shows. It bends in the wind."""
        dice = self._dice
        side = int(dice.log_uniform(90, 330))
        foot, spread = np.array([side / 2, side]), dice.uniform(0.15, 0.45) * side
        alpha, droop = np.zeros((side, side), np.uint8), dice.uniform(-0.7, 0.4)
        strokes = [[foot, foot * [1, 0.05]]]
        for height in dice.uniform(0.08, 0.85, int(dice.log_uniform(10, 50))):
            start, length = foot * [1, height], spread * (0.2 + height) * dice.uniform(0.5, 1)
            branch = length * np.array([dice.pick([-1, 1]), droop + dice.normal(0, 0.2)])
            twigs = start + dice.uniform(0.2, 1, (int(dice.log_uniform(4, 40)), 1)) * branch
            strokes += [[start, start + branch]]
            strokes += [[each, each + dice.normal(0, side / 45, 2)] for each in twigs]
        cv2.polylines(
            alpha,
            list(np.array(strokes, np.int32)),
            False,
            [255],
            dice.pick([1, 1, 2, 3]),
            cv2.LINE_AA,
        )
        colour = dice.normal([65, 90, 55], 18) * dice.uniform(0.4, 1.4)
        shades = colour + dice.uniform(8, 40) * dice.noise(side / dice.uniform(2, 8), (side, side))
        picture = np.dstack([shades.clip(0, 255).astype(np.uint8), alpha])
        centre = dice.uniform([-0.4, -0.2], [0.4, 0.3]) * SIZE
        upright = self._world.still(picture, centre, np.zeros(3))
        reach, (rate, phase) = dice.log_uniform(0.01, 0.12), dice.uniform([0.08, 0], [0.9, 7])

        def placement(time: float) -> np.ndarray:
            lean = reach * np.sin(rate * time + phase) * (1 + 0.5 * np.sin(rate * time / 3.7))
            return upright.placement(time) @ [[1, lean, -lean * side / 2], [0, 1, 0], [0, 0, 1]]

        flutter = self._world.waves(dice.log_uniform(5, 30), dice.log_uniform(0.3, 2), 2 * rate)
        return replace(upright, placement=placement, warp=flutter)

    def snow(self) -> list[Layer]:
        """Or rain, in sheets at several depths."""
        dice = self._dice
        wind, is_rain = dice.normal(0, 0.3), dice.chance(0.35)

        def sheet(radius: int) -> Layer:
            speed = radius * dice.log_uniform(1.5, 6) * (4 if is_rain else 1)
            velocity, alpha = speed * np.array([wind, 1]), np.zeros(WIDE[::-1], np.uint8)
            for start in dice.uniform(0, WIDE, (int(dice.log_uniform(60, 900) / radius), 2)):
                streak = np.rint([start, start + velocity / 2 * is_rain]).astype(np.int32)
                cv2.polylines(alpha, [streak], False, [dice.uniform(90, 255)], radius, cv2.LINE_AA)
            flakes = cv2.merge([np.full_like(alpha, 240)] * 3 + [cv2.blur(alpha, (radius,) * 2)])
            return Layer(lambda _: flakes, lambda time: similarity(velocity * time), tiles=True)

        return [sheet(radius) for radius in (1, 2, 4)[: dice.pick([2, 3]) - is_rain]]

    def lamps(self) -> list[Layer]:
        """Darkness, in which little shows but still lamps and the camera's own headlights."""
        dice, world = self._dice, self._world
        beam = (PLACES - dice.normal([0, 0.4], 0.06) * SIZE) / (dice.uniform(0.15, 0.4, 2) * SIZE)
        lit = np.exp(-(beam**2).sum(axis=2)) * dice.pick([0, dice.uniform(20, 110)])
        darkness = np.zeros((HEIGHT, WIDTH, 4), np.uint8)
        darkness[..., 3] = dice.uniform(190, 248) - cv2.resize(lit, (WIDTH, HEIGHT))
        layers = [Layer(lambda _: darkness, lambda _: np.eye(3), tiles=True)]
        vanishing = np.array([dice.normal(0, 0.1) * WIDTH, max(world.horizon, -HEIGHT / 4)])
        colour, radius = dice.uniform([225, 190, 120], 255), dice.log_uniform(4, 16)
        for side in (-1, 1):
            nearest = dice.uniform([0.2, 0.1], [0.6, 0.5]) * SIZE * [side, -1]
            for nearness in 1 / (dice.uniform(0.7, 2) + np.arange(dice.pick([2, 4, 7]))):
                reach = int(3 * radius * nearness) + 3
                distance = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1])
                alpha = (600 * 0.5 ** (7.5 * distance / reach) - 3).clip(0, 255)
                glow = np.dstack([np.broadcast_to(colour, (*alpha.shape, 3)), alpha])
                place, plane = vanishing + nearest * nearness, np.array([0, 0, nearness])
                layers.append(world.still(glow.astype(np.uint8), place, plane))
        return layers

    def insects(self) -> list[Layer]:
        """Blurred and lit, so close to the lens that they cross the picture in a few frames."""
        dice = self._dice

        def insect() -> Layer:
            radius, velocity = int(dice.log_uniform(2, 14)), dice.normal(0, 45, 2)
            length, start = int(dice.uniform(1, 5) * radius), dice.uniform(-0.5, 0.5, 2) * SIZE
            alpha = np.zeros((6 * radius, 2 * length + 4 * radius), np.uint8)
            body = (length + 2 * radius, 3 * radius), (2 * length, 2 * radius), 0
            cv2.ellipse(alpha, body, [dice.uniform(90, 255)], -1)
            alpha = cv2.GaussianBlur(alpha, (0, 0), radius * dice.uniform(0.2, 0.6))
            glow = cv2.merge([np.full_like(alpha, dice.uniform(200, 255))] * 3 + [alpha])
            heading = np.arctan2(velocity[1], velocity[0])
            return Layer(lambda _: glow, lambda time: similarity(start + velocity * time, heading))

        return [insect() for _ in range(dice.pick([1, 3, 6]))]

    def _water(self) -> Layer:
        dice = self._dice
        rows = np.linspace(-1, 1, WIDE[1])[:, None]
        shore = rows - dice.uniform(-1.2, 0.5) + 0.05 * dice.noise(4, WIDE)[..., 0]
        texture = self._things.texture(WIDE, 40 * shore)
        ripples = cv2.resize(dice.noise(dice.uniform(30, 140), (WIDE[0] // 3, WIDE[1])), WIDE)
        tint = dice.uniform(40, 160) + dice.normal([-15, 5, 15], 10)
        share = dice.uniform(0.3, 1)
        surface = tint + dice.uniform(5, 35) * ripples[..., None]
        texture[..., :3] = (share * surface + (1 - share) * texture[..., :3]).clip(0, 255)
        waves = self._world.waves(
            dice.uniform(8, 60), dice.log_uniform(0.7, 5), dice.log_uniform(0.1, 1)
        )
        current = dice.normal(0, [0.4, 0.2]) * dice.noise(3, COARSE)
        plane = np.array([0, 1, -min(self._world.horizon, -HEIGHT / 2)]) / HEIGHT
        layer = self._world.still(texture, ORIGIN, plane)
        return replace(layer, tiles=True, warp=lambda time: waves(time) + current * time)

    def _bank(self) -> Layer:
        """Rocks or a wall that reach in from an edge, nearer than what lies behind."""
        dice = self._dice
        x, y = np.meshgrid(*(np.linspace(-1, 1, side, dtype=np.float32) for side in WIDE))
        angle = dice.pick([0, 0, 0, np.pi / 2, -np.pi / 2, np.pi]) + dice.normal(0, 0.25)
        rough = dice.noise(4, WIDE) * dice.uniform(0, 0.2)
        rough += dice.noise(30, WIDE) * dice.uniform(0, 0.05)
        inside = x * np.sin(angle) + y * np.cos(angle) + rough[..., 0] - dice.uniform(0.05, 0.6)
        plane = self._world.slanted(dice.log_uniform(0.7, 2.5), ORIGIN)
        return replace(
            self._world.still(self._things.texture(WIDE, 100 * inside), ORIGIN, plane), tiles=True
        )

    def _foliage(self, nearness: float, *, sways: bool) -> Layer:
        dice = self._dice
        leaves = dice.noise(dice.uniform(25, 120), WIDE)
        density = leaves + 2 * dice.noise(3, WIDE) - dice.uniform(1, 2.5)
        texture = self._things.texture(WIDE, 4 * density[..., 0])
        if dice.chance(0.6):
            green = dice.normal([70, 100, 50], 20) * (1 + 0.35 * dice.noise(130, WIDE))
            texture[..., :3] = green.clip(0, 255)
        layer = replace(
            self._world.still(texture, ORIGIN, self._world.slanted(nearness, ORIGIN)), tiles=True
        )
        wind = self._world.waves(
            dice.log_uniform(3, 30), dice.log_uniform(0.5, 8), dice.log_uniform(0.1, 0.9)
        )
        return replace(layer, warp=wind) if sways else layer
