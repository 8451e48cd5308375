"""What the layers of a generated scene share: its pace, its ground and its camera."""

import cv2
import numpy as np

from ..vision.common.flow import pixel_places
from .layers import HEIGHT, SIZE, WIDTH, Camera, Layer, Warp, similarity
from .materials import Materials
from .things import Dice, Things

WIDE = (WIDTH * 5 // 4, HEIGHT * 5 // 4)
"""The size of textures that fill the picture."""
COARSE = (WIDTH // 3, HEIGHT // 3)
"""That of warps."""
PLACES = (pixel_places(COARSE) + 0.5) * SIZE / COARSE - SIZE / 2
ORIGIN = np.zeros(2)


class World:
    def __init__(self, dice: Dice, traits: set[str], materials: Materials) -> None:
        self.dice, self.traits = dice, traits
        self.things = Things(
            dice, materials, drawn="drawn" in traits, outlined="outlined" in traits
        )
        self.pace = dice.log_uniform(*((0.08, 1.5) if "close-up" in traits else (0.15, 5)))
        """Pixels a frame."""
        if "far apart" in traits:
            self.pace = dice.log_uniform(6, 25)
        self.horizon = dice.uniform(-0.9, 0.2) * HEIGHT
        if "orbit" in traits:
            self.horizon = -dice.uniform(0.6, 2) * HEIGHT
        elif "street" in traits:
            self.horizon = dice.uniform(-0.3, 0.15) * HEIGHT
        self.camera = self._choose_camera()

    def ground(self, y: float) -> float:
        """The inverse depth of the ground in this row."""
        return max(y - self.horizon, 0) / HEIGHT

    def still(self, texture: np.ndarray, centre: np.ndarray, plane: np.ndarray) -> Layer:
        return Layer(lambda _: texture, lambda t: self.camera.view(t, plane) @ similarity(centre))

    def slanted(self, nearness: float, centre: np.ndarray) -> np.ndarray:
        slope = self.dice.normal(0, 0.2 * nearness / WIDTH, 2)
        return np.append(slope, nearness - slope @ centre)

    def relief(self, nearness: np.ndarray) -> Warp:
        """The parallax of a (y, x, 1) inverse depth."""
        travel = self.camera.travel
        shifts = nearness * (PLACES * travel[2] / (WIDTH / 2) - travel[:2])
        return lambda time: shifts * time

    def waves(self, cells: float, reach: float, rate: float) -> Warp:
        first, second = (self.dice.noise(cells, COARSE, 2) * reach for _ in range(2))
        return lambda time: first * np.sin(rate * time) + second * np.cos(rate * time)

    def shadow(self, layer: Layer, foot: float) -> Layer:
        dice = self.dice
        shear, squash = dice.normal(0, 0.9), dice.pick([-1, 1]) * dice.uniform(0.12, 0.6)
        onto_ground = np.array(
            [[1, shear, -shear * foot], [0, squash, foot * (1 - squash)], [0, 0, 1]]
        )
        darkness, softness = np.diag([0, 0, 0, dice.uniform(0.2, 0.75)]), dice.pick([1, 3, 9])
        return Layer(
            lambda time: cv2.blur(cv2.transform(layer.texture(time), darkness), (softness,) * 2),
            lambda time: layer.placement(time) @ onto_ground,
        )

    def _choose_camera(self) -> Camera:
        dice, traits = self.dice, self.traits
        turn = self.pace * ("turning" in traits) * dice.log_uniform(0.15, 1.5)
        travel = self.pace * ("parallax" in traits) * dice.normal(0, [1.5, 0.3, 1.2])
        travel[2] *= dice.pick([0.1, 1])
        if "orbit" in traits:
            return self._circling()
        if "alongside" in traits:
            speed = dice.pick([-1, 1]) * dice.uniform(1, 5)
            travel = self.pace * dice.normal([speed, 0, 0], [0, 0.1, 0.3])
        elif "street" in traits:
            self.pace = min(self.pace, 3)
            travel = self.pace * dice.normal([0, 0, dice.pick([-4, 4])], [0.3, 0.1, 1.2])
        # A camera that circles its subject turns against its travel.
        pan = (
            -travel[:2] * dice.uniform(0, 1)
            if dice.chance(0.4)
            else dice.normal(0, [turn, turn / 3])
        )
        shake = dice.normal(0, min(self.pace, 1) * dice.log_uniform(0.1, 1.5), (64, 2))
        zoom = dice.normal(0, turn / 250) * dice.chance(0.3)
        return Camera(pan, dice.normal(0, turn / 1200), zoom, travel, shake * ("shaking" in traits))

    def _circling(self) -> Camera:
        """It keeps the middle of the ground in view."""
        dice = self.dice
        travel = self.pace * dice.normal(0, [2.5, 0.6, 0.8])
        pan = -travel[:2] * self.ground(0) * dice.uniform(0.7, 1.3)
        shake = dice.normal(0, dice.log_uniform(0.05, 1), (64, 2))
        return Camera(pan, dice.uniform(-1, 1) * travel[0] / 300, 0, travel, shake)


def foot_of(picture: np.ndarray) -> float:
    """How far below its centre an RGBA thing ends."""
    rows = np.flatnonzero(picture[..., 3].max(axis=1) > 127)
    return rows[-1] - len(picture) / 2 if len(rows) else 0
