"""Objects drawn over a picture, each in its own colour and with its id and class."""

import colorsys
from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image

from ..measures.classes import ObjectClass, label_of
from ..measures.regions import Region, split_objects

NO_OBJECT = (190, 190, 190)
"""The colour of mask pixels that have no id."""

ClassOf = Callable[[int], ObjectClass | None]

_FILL_OPACITY = 102
_FIRST_HUE = 0.946
_GOLDEN_ANGLE = 0.381966  # In turns. It keeps the hues of nearby ids furthest apart.
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def object_colour(object_id: int) -> tuple[int, int, int]:
    """RGB. It depends on the id alone, so it is the same in every frame and on every page."""
    hue = (_FIRST_HUE + (object_id - 1) * _GOLDEN_ANGLE) % 1
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.84, 1))
    return red, green, blue


def draw_objects(
    image: np.ndarray,
    ids: np.ndarray,
    mask: np.ndarray | None = None,
    *,
    labels: bool = True,
    class_of: ClassOf = lambda _: None,
) -> np.ndarray:
    """A copy of a (y, x, 3) uint8 RGB image, with `objects_layer` over it."""
    picture = Image.fromarray(image)
    layer = Image.fromarray(objects_layer(ids, mask, labels=labels, class_of=class_of))
    picture.paste(layer, mask=layer)
    return np.array(picture)


def objects_layer(
    ids: np.ndarray,
    mask: np.ndarray | None = None,
    *,
    labels: bool = True,
    class_of: ClassOf = lambda _: None,
) -> np.ndarray:
    """(y, x, 4) uint8 with straight alpha: each object tinted, outlined and labelled.

    `ids` is (y, x) at the size to be shown. Pixels of the bool `mask` that have no id are grey.
    """
    layer = np.zeros((*ids.shape, 4), np.uint8)
    if mask is not None:
        layer[mask & (ids == 0)] = *NO_OBJECT, _FILL_OPACITY
    thickness, regions = max(round(min(ids.shape) / 400), 1), split_objects(ids)
    kernel = np.ones((2 * thickness + 1,) * 2, np.uint8)
    for region in regions:
        inner = cv2.erode(region.pixels, kernel, borderType=cv2.BORDER_CONSTANT, borderValue=[0])
        part, colour = layer[region.box.slices], object_colour(region.id)
        part[region.pixels > inner] = *colour, 255
        part[inner > 0] = *colour, _FILL_OPACITY
    for region in regions if labels else ():
        _label(layer, region, label_of(region.id, class_of(region.id)))
    return layer


def _label(layer: np.ndarray, region: Region, text: str) -> None:
    """On the object's highest point."""
    highest = np.flatnonzero(region.pixels[0])
    middle = region.box.left + int(highest[len(highest) // 2])
    draw_tag(layer, text, middle, region.box.top, object_colour(region.id))


def draw_tag(picture: np.ndarray, text: str, x: int, y: int, colour: tuple[int, int, int]) -> None:
    """It stands on that point of an RGB or RGBA picture, and stays within the frame."""
    rows, columns, channels = picture.shape
    scale = max(min(rows, columns) / 800, 0.4)
    weight, pad = max(round(1.5 * scale), 1), round(5 * scale)
    (width, height), _ = cv2.getTextSize(text, _FONT, scale, weight)
    tag = np.full((height + 2 * pad, width + 2 * pad, 3), colour, np.uint8)
    cv2.putText(tag, text, (pad, pad + height), _FONT, scale, (0, 0, 0), weight, cv2.LINE_AA)
    tag = cv2.cvtColor(tag[:rows, :columns], cv2.COLOR_RGB2RGBA)[..., :channels]
    height, width = tag.shape[:2]
    left, top = min(max(x - width // 2, 0), columns - width), min(max(y - height, 0), rows - height)
    picture[top : top + height, left : left + width] = tag
