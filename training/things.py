"""Random textures and things for generated scenes, as (y, x, 4) uint8 RGBA pictures."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import cv2
import numpy as np

from ..vision.common.area import fill_outside
from ..vision.common.flow import pixel_places
from .materials import Materials, cut_out

T = TypeVar("T")

Thing = Callable[[float], np.ndarray]
"""From a time to its picture, centred."""


class Dice:
    """Seeded random choices."""

    def __init__(self, seed: int | Sequence[int]) -> None:
        self.generator = np.random.default_rng(seed)
        self.uniform, self.normal = self.generator.uniform, self.generator.normal

    def chance(self, probability: float) -> bool:
        return self.generator.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self.generator.random())

    def pick(self, items: Sequence[T]) -> T:
        return items[int(self.generator.integers(len(items)))]

    def noise(self, cells: float, size: tuple[int, int], channels: int = 1) -> np.ndarray:
        """Smooth standard normal values with about so many bumps across: (y, x, channel)."""
        columns = max(2, round(cells))
        shape = max(2, round(columns * size[1] / size[0])), columns, channels
        coarse = self.generator.standard_normal(shape, np.float32)
        return np.atleast_3d(cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC))


class Things:
    """With `drawn`, everything has flat colours, as in a cartoon.

    `outlined` things have a dark line around one colour, which is often near that of the `paper`.
    """

    def __init__(
        self, dice: Dice, materials: Materials, *, drawn: bool = False, outlined: bool = False
    ) -> None:
        self.paper = dice.uniform(120, 255, 3) if outlined else None
        self._dice, self._materials, self._drawn = dice, materials, drawn

    def texture(self, size: tuple[int, int], alpha: np.ndarray | None = None) -> np.ndarray:
        """Part of a photograph, at this width and height."""
        dice, photo = self._dice, self._dice.pick(self._materials.photographs)
        if self._drawn:
            palette = dice.uniform(0, 255, (4, 3)).astype(np.uint8)
            levels = dice.noise(dice.uniform(2, 7), size)[..., 0] * dice.pick([0, 1, 1])
            colours = palette[np.digitize(levels, [-0.8, 0.3, 1.2])]
        else:
            room = np.array(photo.shape[1::-1])
            width, height = (np.multiply(size, min(room / size)) * dice.uniform(0.45, 1)).astype(
                int
            ) + 1
            left, top = dice.uniform(0, np.maximum(room - (width, height), 0)).astype(int)
            colours = _resize(photo[top : top + height, left : left + width], size)
        opacity = np.full(size[::-1], 255) if alpha is None else 255 * alpha.clip(0, 1)
        return np.dstack([colours, opacity.astype(np.uint8)])

    def thing(self, side: float, liveliness: float) -> Thing:
        """About `side` pixels large. Its parts move by about `liveliness` pixels a frame."""
        dice, materials = self._dice, self._materials
        if materials.animations and liveliness > 0.3 and not self._drawn and dice.chance(0.3):
            return self._animation(side)
        if materials.cut_outs and dice.chance(0.8):
            picture = self._scaled(dice.pick(materials.cut_outs)[0], side)
            if self._drawn or dice.chance(0.12):
                picture = self.texture(picture.shape[1::-1], picture[..., 3] / 255)
        else:
            picture = self._shape(side)
        thing = self.bending(self._with_outline(picture), liveliness)
        return self._with_limbs(thing, liveliness) if liveliness and dice.chance(0.25) else thing

    def _with_outline(self, picture: np.ndarray) -> np.ndarray:
        if self.paper is None:
            return picture
        dice, alpha = self._dice, picture[..., 3]
        width = 1 + 2 * dice.pick([1, 1, 2])
        inside = cv2.erode(alpha, np.ones((width, width)), borderValue=[0])[..., None] / 255
        fill = dice.normal(self.paper, dice.pick([12, 25, 90])).clip(0, 255)
        colours = inside * fill + (1 - inside) * dice.uniform(0, 70)
        return np.dstack([colours.astype(np.uint8), alpha])

    def lifted(
        self, size: tuple[int, int], seen: np.ndarray
    ) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
        """A photograph without its things, and those with their places from its centre.

        The first thing lies in the part that is `seen`, a smaller width and height.
        """
        dice = self._dice
        photo, masks = dice.pick(self._materials.labelled)
        masks = [masks[index] for index in dice.generator.permutation(len(masks))[:6]]
        room = np.array(photo.shape[1::-1])
        scaled = np.rint(room * max(seen / room) * dice.pick([1, dice.uniform(1, 1.6)]))
        focus = np.argwhere(masks[0]).mean(axis=0)[::-1] * scaled / room
        middle = np.clip(focus + dice.normal(0, 0.15, 2) * seen, seen / 2, scaled - seen / 2)
        shift = np.column_stack([np.eye(2), np.rint(np.divide(size, 2) - middle)])

        def placed(picture: np.ndarray, border: int) -> np.ndarray:
            picture = cv2.resize(picture, scaled.astype(int).tolist(), interpolation=cv2.INTER_AREA)
            return cv2.warpAffine(picture, shift, size, borderMode=border)

        photo = placed(photo, cv2.BORDER_REPLICATE)
        masks = [each for mask in masks if (each := placed(mask, cv2.BORDER_CONSTANT)).any()]
        covered = cv2.dilate(np.max(masks, axis=0) // 255, np.ones((2, 2))) > 0
        places = (np.rint(np.argwhere(mask).mean(axis=0)[::-1]) + 0.5 for mask in masks)
        things = [
            (cut_out(photo, mask), place - np.divide(size, 2))
            for mask, place in zip(masks, places, strict=True)
        ]
        return cv2.cvtColor(fill_outside(photo, ~covered), cv2.COLOR_RGB2RGBA), things

    def _scaled(self, picture: np.ndarray, side: float) -> np.ndarray:
        size = np.array(picture.shape[1::-1]) * side / max(picture.shape[:2])
        picture = _resize(picture, tuple(np.maximum(size, 3).astype(int)))
        return cv2.flip(picture, 1) if self._dice.chance(0.5) else picture

    def _shape(self, side: float) -> np.ndarray:
        """An oval, a box or a lumpy blob."""
        dice = self._dice
        size = tuple(
            np.maximum(side * dice.generator.permutation([1, dice.uniform(0.35, 1)]), 4).astype(int)
        )
        x, y = np.meshgrid(*(np.abs(np.linspace(-1.1, 1.1, length)) for length in size))
        power, lumps = dice.pick([2, 2, 8]), dice.pick([0, 0.15]) * dice.noise(5, size)[..., 0]
        radius = (x**power + y**power) ** (1 / power) + np.abs(lumps)
        return self.texture(size, (1 - radius) * min(size) / 2 + 0.5)

    def _animation(self, side: float) -> Thing:
        dice = self._dice
        frames = dice.pick(self._materials.animations)
        start, way = int(dice.uniform(0, len(frames))), dice.pick([-1, 1])
        scale, order = side / max(frames[start].shape), [*dice.generator.permutation(3), 3]
        mirror, period = dice.pick([-1, 1]), 2 * len(frames) - 2

        def picture(time: float) -> np.ndarray:
            index = (start + way * round(time)) % period
            frame = frames[min(index, period - index)]
            size = np.maximum(np.array(frame.shape[1::-1]) * scale, 3).astype(int)
            return np.ascontiguousarray(_resize(frame, tuple(size))[:, ::mirror, order])

        return picture

    def bending(self, picture: np.ndarray, liveliness: float) -> Thing:
        """Its parts swing to and fro, and some hardly move at all."""
        if not liveliness:
            return lambda time: picture
        dice, pad = self._dice, max(picture.shape) // 12 + 1
        picture = np.pad(picture, ((pad, pad), (pad, pad), (0, 0)))
        size = picture.shape[1::-1]
        reach = min(pad / 2, liveliness * dice.uniform(3, 12))
        active = (dice.noise(2, size) + dice.uniform(0, 1)).clip(0.1, 1)
        first, second = (dice.noise(dice.uniform(2, 5), size, 2) * active * reach for _ in range(2))
        grid, rate = pixel_places(size), liveliness / reach

        def bent(time: float) -> np.ndarray:
            places = grid + first * np.sin(rate * time) + second * (np.cos(rate * time) - 1) / 2
            x, y = cv2.split(places.astype(np.float32))
            return cv2.remap(picture, x, y, cv2.INTER_LINEAR)

        return bent

    def _with_limbs(self, body: Thing, liveliness: float) -> Thing:
        dice = self._dice
        height, width = body(0).shape[:2]
        length = int(max(height, width) * dice.uniform(0.3, 0.6)) + 1
        skin = self.texture((width + 2 * length, height + 2 * length))
        joints = dice.uniform(0.35, 0.65, (dice.pick([2, 4, 5]), 2)) * (width, height) + length
        angles, phases = dice.normal(np.pi / 2, 0.8, len(joints)), dice.uniform(0, 7, len(joints))
        thickness, rate = max(1, int(length * dice.uniform(0.06, 0.3))), 4 * liveliness / length

        def jointed(time: float) -> np.ndarray:
            limbs = np.zeros(skin.shape[:2], np.uint8)
            for joint, angle in zip(
                joints, angles + 0.5 * np.sin(rate * time + phases), strict=True
            ):
                end = joint + 1.3 * length * np.array([np.cos(angle), np.sin(angle)])
                line = np.rint(16 * np.array([joint, end])).astype(np.int32)
                cv2.polylines(limbs, [line], False, [255], thickness, cv2.LINE_AA, 4)
            trunk = np.pad(body(time), ((length, length), (length, length), (0, 0)))
            behind = np.dstack([skin[..., :3], limbs])
            return np.where(trunk[..., 3:] > limbs[..., None] // 2, trunk, behind)

        return jointed


def _resize(picture: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    is_smaller = size[0] < picture.shape[1] / 1.5
    return cv2.resize(
        picture, size, interpolation=cv2.INTER_AREA if is_smaller else cv2.INTER_LINEAR
    )
