"""What light, lens, sensor and codec make of a generated scene."""

import cv2
import numpy as np

from ..vision.common.area import fill_outside
from ..vision.common.flow import pixel_places
from .layers import HEIGHT, SIZE, WIDTH
from .things import Dice
from .world import World

_GRAIN = np.random.default_rng(0).standard_normal(2**20, np.float32)

_PIXELS = cv2.split((pixel_places((WIDTH, HEIGHT)) - SIZE / 2).astype(np.float32))


class _Sun:
    """It comes and goes behind clouds, and the crisp shadows of still things with it."""

    def __init__(self, world: World) -> None:
        dice, size = world.dice, (WIDTH, HEIGHT)
        shapes = sum(
            dice.noise(cells, size) / cells**0.7 for cells in (4, 11, 40)[: dice.pick([2, 3])]
        )
        self._reached = (np.asarray(shapes) * dice.log_uniform(8, 80) + dice.uniform(0, 14)).clip(
            0, 1
        )
        self._clouds = world.waves(dice.log_uniform(2, 7), 1, dice.log_uniform(0.01, 0.15))
        self._edge = dice.log_uniform(0.5, 12)
        depth = dice.uniform(0.15, 0.65) * (1 + dice.uniform(0, 0.2) * np.array([1, 0, -1]))
        self._depth = depth.astype(np.float32)

    def light(self, picture: np.ndarray, time: int) -> np.ndarray:
        clouds = cv2.resize(self._clouds(time)[..., 0].astype(np.float32), (WIDTH, HEIGHT))
        shade = 1 - (0.5 + self._edge * clouds).clip(0, 1) * self._reached[..., 0]
        gains = cv2.merge([1.1 - depth * shade for depth in self._depth])
        return cv2.multiply(picture, gains, dtype=cv2.CV_8U)


class Recorder:
    def __init__(self, world: World, seed: int) -> None:
        dice, traits = world.dice, world.traits
        self._seed, self._traits = seed, traits
        self._exposure = dice.uniform(0.12, 0.4) if "night" in traits else dice.uniform(0.8, 1.1)
        self._haze = dice.pick([0, 0, 0, dice.uniform(0, 0.6)])
        self._noise = dice.log_uniform(0.2, 7 if {"night", "lamps"} & traits else 4) * (
            "drawn" not in traits
        )
        self._softness = dice.uniform(0.5, 1.6) if "blur" in traits and dice.chance(0.4) else 0
        self._quality = int(dice.uniform(35, 95))
        self._reduction = dice.log_uniform(1.5, 7) if "low resolution" in traits else 1
        self._clouds = world.waves(dice.uniform(2, 8), 0.3, dice.log_uniform(0.02, 0.3))
        self._bands = dice.pick([0, dice.uniform(0, 0.12)]), dice.log_uniform(6, 40)
        self._beam = dice.normal(0, 0.25, 2) * SIZE, dice.normal(0, [4, 1]) * dice.pick([0, 1, 1])
        self._beam_size, self._beam_gain = (
            dice.uniform(0.08, 0.3, 2) * SIZE,
            dice.log_uniform(0.5, 6),
        )
        self._focus = dice.log_uniform(0.1, 0.8), dice.uniform(0, 7), dice.uniform(1, 4)
        self._barrel = dice.log_uniform(0.05, 0.8) * ("wide lens" in traits)
        self._wobble = dice.log_uniform(0.3, 4) * ("rolling shutter" in traits)
        self._panorama = dice.uniform([0.2, 0.2, 0], [0.7, 0.6, 7]) * ("panorama" in traits)
        self._loss = dice.normal(0, 3), dice.log_uniform(1, 30), *dice.uniform(0, HEIGHT, 2)
        self._rim = float(np.hypot(*SIZE / 2))
        if "round picture" in traits:
            self._barrel, self._rim = dice.log_uniform(0.3, 3), dice.uniform(0.5, 0.75) * HEIGHT
        self.area = np.hypot(*_PIXELS) <= self._rim + 1
        self._sun = _Sun(world) if "sunlight" in traits else None

    def distort(self, values: np.ndarray, time: int) -> np.ndarray:
        """A picture or its truth, as the lens and a rolling shutter bend it."""
        if not self._barrel and not self._wobble and not self._panorama.any():
            return values
        x, y = _PIXELS
        across, down, phase = self._panorama.tolist()
        angle = 2 * np.pi * x / WIDTH
        x, y = x + across * np.sin(angle) * WIDTH / 7, y * (1 + down * np.cos(2 * angle + phase))
        scale = (1 + self._barrel * (x * x + y * y) / self._rim**2) / (1 + self._barrel)
        skew, bend = Dice([self._seed, 3, time % 2**31]).normal(0, self._wobble, 2).tolist()
        sway = skew * y / HEIGHT + bend * (2 * y / HEIGHT) ** 2
        x, y = x * scale + sway + WIDTH / 2, y * scale + HEIGHT / 2
        return cv2.remap(values, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def record(self, picture: np.ndarray, time: int) -> np.ndarray:
        dice = Dice([self._seed, 2, time % 2**31])
        if self._sun:
            picture = self._sun.light(picture, time)
        if "grey" in self._traits:
            picture = cv2.transform(picture, np.full((3, 3), 1 / 3))
        if "clouds" in self._traits:
            light = cv2.resize(1 / (1 + self._clouds(time)[..., 0] ** 2 * 3), (WIDTH, HEIGHT))
            picture = (picture * light[..., None]).astype(np.uint8)
        if "flicker" in self._traits:  # A lamp's, which a rolling shutter turns into bands.
            depth, rows = self._bands
            light = 1 + depth * (np.sin(np.arange(HEIGHT) / rows + dice.uniform(0, 7)) - 1)
            picture = (picture * light.astype(np.float32)[:, None, None]).astype(np.uint8)
        if "headlights" in self._traits:
            centre = self._beam[0] + self._beam[1] * time
            x, y = ((_PIXELS[i] - float(centre[i])) / float(self._beam_size[i]) for i in (0, 1))
            light = 1 + self._beam_gain * np.exp(-((x * x + y * y) ** 1.5))
            picture = cv2.multiply(picture, cv2.merge([light] * 3), dtype=cv2.CV_8U)
        if "hunting focus" in self._traits:
            rate, phase, most = self._focus
            picture = cv2.GaussianBlur(
                picture, (0, 0), 0.1 + most * abs(np.sin(rate * time + phase))
            )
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
        picture = cv2.resize(picture, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
        if "lost packets" in self._traits:
            self._smear_rows(picture, time)
        return fill_outside(picture, self.area)

    def lose_slice(self, picture: np.ndarray, truth: np.ndarray, time: int) -> None:
        """For some frames, a decoder repeats its last good row down to the picture's foot."""
        middle, frames, top, _ = self._loss
        if abs(time - middle) < frames / 2:
            top = 8 * (int(top) // 8)
            picture[top:], truth[top:] = picture[top], 0

    def _smear_rows(self, picture: np.ndarray, time: int) -> None:
        """A decoder fills the blocks that it lacks from those above, or from the wrong place."""
        middle, frames, *rows = self._loss
        top, bottom = (8 * (int(row) // 8) for row in sorted(rows))
        if abs(time - middle) < frames:
            band = picture[top : bottom + 8]
            shifted = np.roll(band, top % 23 + 4, axis=1)
            band[:] = band[0] if top % 16 and len(band) < 60 else shifted
