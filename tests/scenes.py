"""Photographs with cut-outs that move over them: footage whose true masks are known."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from skimage import data


class Sprite(NamedTuple):
    """An oval cut from a photograph, with its centre (x, y) in each frame."""

    path: list
    photo: str = "astronaut"
    radii: tuple = (19, 15)


@cache
def photograph(name, width):
    image = getattr(data, name)()
    height = round(image.shape[0] * width / image.shape[1])
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def line(start, end, count):
    return list(np.linspace(start, end, count))


def panned(path, across):
    """A path in the scenery, as a camera sees it that pans by so many pixels a frame."""
    return [(x - across * t, y) for t, (x, y) in enumerate(path)]


def film(
    count, *sprites, photo="coffee", size=(160, 120), pan=(0, 0), zoom=1.0, flicker=0.0, noise=1.5
):
    """RGB frames, (frame, y, x, 3), and the masks of the sprites, (sprite, frame, y, x).

    `pan` and `zoom` are the camera's motion per frame. `flicker` is the deviation of the exposure,
    and `noise` the sensor's, in grey levels.
    """
    random = np.random.default_rng(0)
    scenery = photograph(photo, 2 * size[0])
    middle = np.array(scenery.shape[1::-1]) / 2
    frames = np.empty((count, size[1], size[0], 3), np.uint8)
    masks = np.zeros((len(sprites), *frames.shape[:3]), bool)
    x, y = np.meshgrid(np.arange(size[0]), np.arange(size[1]))
    for t in range(count):
        scale = zoom**t
        origin = np.array(size) / 2 - scale * (middle + np.array(pan) * (t - count / 2))
        image = _place(scenery, scale, origin, size)
        for mask, (path, skin, radii) in zip(masks, sprites, strict=True):
            across, down = (x - path[t][0]) / radii[0], (y - path[t][1]) / radii[1]
            mask[t] = across**2 + down**2 <= 1
            cloth = photograph(skin, 5 * radii[0])
            cloth = _place(cloth, 1, np.array(path[t]) - np.array(cloth.shape[1::-1]) / 2, size)
            image[mask[t]] = cloth[mask[t]]
        exposed = image * random.normal(1, flicker) + random.normal(0, noise, image.shape)
        frames[t] = exposed.clip(0, 255).round()
    return frames, masks


def _place(image, scale, origin, size):
    matrix = np.column_stack([scale * np.eye(2), origin])
    return cv2.warpAffine(image, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def overlaps(masks, truth):
    """Intersection over union in each frame, and 1 where both are empty."""
    both, either = (masks & truth).sum(axis=(1, 2)), (masks | truth).sum(axis=(1, 2))
    return np.where(either > 0, both / np.maximum(either, 1), 1)


def room(count, *, travel, box=True, sprite=None, size=(192, 144)):
    """Frames of a still floor and wall, with a box standing on the floor, from a camera that
    travels sideways by `travel` pixels a frame at the box's depth. And the masks of `sprite`.
    """
    width, height = size
    x, y = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
    foot = 0.85 * height
    nearness = np.maximum(y / foot - 0.25, 0.15) / 0.75
    scenery, front = photograph("coffee", 3 * width), photograph("chelsea", width)
    frames, masks = film(count, *filter(None, [sprite]), size=size)
    random = np.random.default_rng(0)
    for t in range(count):
        shift = np.float32(travel * (t - count / 2))
        image = cv2.remap(scenery, x + width + shift * nearness, y + 60, cv2.INTER_CUBIC)
        on_box = box & (np.abs(x + shift - width / 2) < 24) & (y > 0.3 * height) & (y < foot)
        image[on_box] = cv2.remap(front, x + shift, y - 20, cv2.INTER_CUBIC)[on_box]
        image = (image + random.normal(0, 1.5, image.shape)).clip(0, 255).round()
        frames[t] = np.where(masks[:, t].any(axis=0)[..., None], frames[t], image)
    return frames, masks.any(axis=0)


def swaying(frames, *, period, reach=2.5, box=(10, 10, 90, 60)):
    """The same with fine foliage in a box (left, top, width, height), which sways to and fro."""
    left, top, width, height = box
    leaves = cv2.GaussianBlur(np.random.default_rng(1).normal(size=(height, width)), (0, 0), 1)
    leaves = (np.array([60, 110, 50]) + 130 * leaves[..., None]).astype(np.float32)
    x, y = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
    frames = frames.copy()
    for t, frame in enumerate(frames):
        shift = reach * np.sin(2 * np.pi * t / period + y / 25)
        moved = cv2.remap(leaves, x + shift, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        frame[top : top + height, left : left + width] = moved.clip(0, 255)
    return frames
