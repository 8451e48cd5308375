"""What light, lens, sensor and codec make of a generated scene."""

import cv2
import numpy as np

from .layers import HEIGHT, SIZE, WIDTH
from .things import Dice
from .world import World

_GRAIN = np.random.default_rng(0).standard_normal(2**20, np.float32)


class Recorder:
    def __init__(self, world: World, seed: int) -> None:
        dice, traits = world.dice, world.traits
        self._seed, self._traits = seed, traits
        self._exposure = dice.uniform(0.12, 0.4) if "night" in traits else dice.uniform(0.8, 1.1)
        self._haze = dice.pick([0, 0, 0, dice.uniform(0, 0.6)])
        self._noise = dice.log_uniform(0.2, 7 if "night" in traits else 4) * ("drawn" not in traits)
        self._softness = dice.uniform(0.5, 1.6) if "blur" in traits and dice.chance(0.4) else 0
        self._quality = int(dice.uniform(35, 95))
        self._reduction = dice.log_uniform(1.5, 7) if "low resolution" in traits else 1
        self._clouds = world.waves(dice.uniform(2, 8), 0.3, dice.log_uniform(0.02, 0.3))
        self._bands = dice.pick([0, dice.uniform(0, 0.12)]), dice.log_uniform(6, 40)

    def record(self, picture: np.ndarray, time: int) -> np.ndarray:
        dice = Dice([self._seed, 2, time % 2**31])
        if "clouds" in self._traits:
            light = cv2.resize(1 / (1 + self._clouds(time)[..., 0] ** 2 * 3), (WIDTH, HEIGHT))
            picture = (picture * light[..., None]).astype(np.uint8)
        if "flicker" in self._traits:  # A lamp's, which a rolling shutter turns into bands.
            depth, rows = self._bands
            light = 1 + depth * (np.sin(np.arange(HEIGHT) / rows + dice.uniform(0, 7)) - 1)
            picture = (picture * light.astype(np.float32)[:, None, None]).astype(np.uint8)
        if self._softness:
            picture = cv2.GaussianBlur(picture, (0, 0), self._softness)
        gain = self._exposure * dice.normal(1, 0.06 if "flicker" in self._traits else 0.003)
        start = dice.generator.integers(len(_GRAIN) - HEIGHT * WIDTH)
        grain = _GRAIN[start : start + HEIGHT * WIDTH].reshape(HEIGHT, WIDTH) * self._noise
        veil = cv2.merge([grain + 170 * self._haze * self._exposure] * 3)
        picture = cv2.addWeighted(picture, gain * (1 - self._haze), veil, 1, 0, dtype=cv2.CV_8U)
        size = (SIZE / self._reduction).astype(int).tolist()
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
        if "compression" in self._traits:
            _, encoded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, self._quality])
            picture = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
        return cv2.resize(picture, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
