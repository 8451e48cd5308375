"""What an editor lays over a generated scene: logos, captions, clocks and scoreboards."""

from functools import cache
from itertools import pairwise
from string import ascii_letters, digits

import cv2
import numpy as np

from .layers import SIZE, Layer, similarity
from .things import Dice
from .world import World

_FONTS = (cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_TRIPLEX)


def overlay(world: World) -> Layer:
    """It keeps its place near the picture's edge, and its text may change."""
    dice = world.dice
    letters, height = dice.pick([1, 2, 2, 2, 3, 6, 16, 30]), int(dice.log_uniform(8, 26))
    lines = 1 if letters > 6 else dice.pick([1, 1, 2])
    size = (letters + 1) * height * 3 // 4, (3 * lines + 1) * height // 2
    plate, font = _plate(dice, size), dice.pick(_FONTS)
    top, left = np.subtract(plate.shape[:2], size[::-1]) // 2
    ink = [*dice.pick([[255] * 3, dice.uniform(0, 255, 3).tolist()]), dice.pick([150, 255, 255])]
    strokes = [([0, 0, 0, 255], 3)] * dice.chance(0.4) + [(ink, 1 + height // 16)]
    lasts, seed = dice.pick([1, 10, 30, 999, 999]), int(dice.generator.integers(2**31))

    @cache
    def picture(turn: int) -> np.ndarray:
        drawn, words = plate.copy(), Dice([seed, turn % 2**31])
        for line in range(lines):
            text = _text(words, letters)
            start = int(left + height // 3), int(top + (2 + 3 * line) * height // 2 + height // 4)
            for colour, thickness in strokes:
                cv2.putText(drawn, text, start, font, height / 28, colour, thickness, cv2.LINE_AA)
        return drawn

    placement = _near_edge(dice, plate)
    return Layer(lambda time: picture(int(time + seed % 30) // lasts), lambda _: placement)


def scoreboard(world: World) -> Layer:
    """A table of small text, with flags or marks, in cells of a few colours."""
    dice = world.dice
    height, rows = int(dice.log_uniform(6, 16)), dice.pick([1, 2, 3, 4, 4, 6])
    edges = np.cumsum([0, 1.4, dice.uniform(4, 12), *dice.uniform(1, 4, dice.pick([1, 1, 3]))])
    edges = (height * edges).astype(int).tolist()
    fills = dice.uniform(0, [[70], [150], [255]], (3, 3)).tolist()
    opacity = dice.pick([170, 220, 255, 255])
    # Drawn large, since OpenCV's letters have strokes of whole pixels.
    table = np.zeros((3 * rows * height, 3 * edges[-1], 4), np.uint8)
    for row in np.split(table, rows):
        fill = dice.pick(fills)
        flag, *cells = (row[:-2, 3 * left : 3 * right] for left, right in pairwise(edges))
        for stripe in np.array_split(flag, 3):
            stripe[:] = [*255 * dice.generator.integers(2, size=3), 255]
        for cell in cells:
            cell[:] = [*dice.pick([fill, fill, *fills]), opacity]
            ink = [255 * int(cell[0, 0, :3].mean() < 150)] * 3 + [255]
            text = _text(dice, cell.shape[1] // (2 * height))
            cv2.putText(cell, text, (3, 7 * height // 3), _FONTS[0], height / 12, ink, 2)
    table = cv2.resize(table, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)
    placement = _near_edge(dice, table)
    return Layer(lambda _: table, lambda _: placement)


def _text(dice: Dice, letters: int) -> str:
    return "".join(dice.pick(ascii_letters + digits + ":" + " " * 9) for _ in range(letters))


def _near_edge(dice: Dice, picture: np.ndarray) -> np.ndarray:
    room = np.maximum(SIZE - picture.shape[1::-1], 0) / 2
    centre = room * [dice.pick([-1, 1, dice.uniform(-1, 1)]), dice.pick([-1, 1])]
    return similarity(centre * dice.uniform(0.75, 1))


def _plate(dice: Dice, size: tuple[int, int]) -> np.ndarray:
    """RGBA: nothing, a box or a disc."""
    colour = [*dice.uniform(0, 255, 3).tolist(), dice.pick([0, 0, 150, 255, 255, 255])]
    if size[0] > 2 * size[1] or dice.chance(0.4):
        return np.full((*size[::-1], 4), colour, np.uint8)
    disc = np.zeros((max(size), max(size), 4), np.uint8)
    return cv2.circle(disc, (len(disc) // 2,) * 2, len(disc) // 2, colour, -1, cv2.LINE_AA)
