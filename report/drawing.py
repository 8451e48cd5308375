"""Arrays as small pictures. A `size` is a width and a height."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import BytesIO

import cv2
import numpy as np
from PIL import Image, ImageDraw

from ..exports.overlay import object_colour, objects_layer
from ..measures.classes import ObjectClasses, label_of

Size = tuple[int, int]
Colour = tuple[int, int, int]
Scale = tuple[float, float]
"""The values at the two ends of a heat map's colours."""

MASK, BORDER = (255, 40, 110), (255, 255, 255)
# These three stay apart in colour blindness.
FOUND, EXTRA, MISSED = (70, 225, 170), (255, 70, 40), (50, 110, 255)
NEGATIVE, ZERO, POSITIVE = (40, 110, 220), (15, 15, 20), (255, 235, 110)
FILL_OPACITY = 145
MOST_IDS_NAMED = 24
SLOWEST_FULL_COLOUR = 2
"""Pixels a frame. Without a floor, the noise of a still frame would look like motion."""


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    """RGB, or with transparency to lie over the frame."""
    note: str = ""
    keys: Sequence[tuple[str, Colour]] = ()
    """The colours of this frame alone, with their meaning."""

    def as_url(self) -> str:
        content = BytesIO()
        kind = "webp" if self.image.mode == "RGB" else "png"
        self.image.save(content, kind, quality=60, method=1, compress_level=4)
        return f"data:image/{kind};base64,{b64encode(content.getvalue()).decode()}"


def photograph(image: np.ndarray, size: Size) -> Picture:
    return Picture(Image.fromarray(_smoothly(image, size)))


def flow_colours(flow: np.ndarray, size: Size, full: float) -> Picture:
    """(2, y, x), x first, with full colour at a speed of `full`.

    White is the median shift, or a panning camera would paint everything in one colour.
    """
    median = _median_shift(flow)
    across, down = (_smoothly(part, size) - shift for part, shift in zip(flow, median, strict=True))
    note = f"scene moves by ({median[0]:z.0f}, {median[1]:z.0f}) px"
    return Picture(Image.fromarray(_hues(across / full, down / full)), note)


def full_speed(flows: Iterable[np.ndarray]) -> float:
    """One scale for these flows, so that a calm frame is paler than a busy one."""

    def fastest(flow: np.ndarray) -> float:
        relative = flow[:, ::4, ::4] - _median_shift(flow)[:, None, None]
        return float(np.percentile(np.hypot(*relative), 99.5))

    return max(float(np.percentile([*map(fastest, flows)] or [0], 75)), SLOWEST_FULL_COLOUR)


def shift_colour(across: float, down: float) -> Colour:
    return tuple(_hues(*np.array([[[across]], [[down]]], np.float32))[0, 0].tolist())


def heat(values: np.ndarray, size: Size, scale: Scale) -> Picture:
    """(y, x). The note says if values lie beyond the scale."""
    known = np.where(np.isfinite(values), values, 0).astype(np.float32)
    (low, high), least, most = scale, float(known.min()), float(known.max())
    levels = np.rint((_smoothly(known, size) - low) * (255 / (high - low))).clip(0, 255)
    colours = np.array(heat_colours(scale, 256), np.uint8)[levels.astype(np.uint8)]
    is_beyond = max(low - least, most - high) > 0.01 * (high - low)
    return Picture(Image.fromarray(colours), f"values from {least:.3g} to {most:.3g}" * is_beyond)


def heat_scale(frames: Iterable[np.ndarray]) -> Scale:
    """One that holds these values. With negative ones, it has 0 in the middle."""
    known = [values[np.isfinite(values)] for values in frames]
    reach = max((float(np.abs(values).max(initial=0)) for values in known), default=0) or 1
    return -reach if any((values < 0).any() for values in known) else 0, reach


def heat_colours(scale: Scale, count: int) -> list[Colour]:
    """From the low end to the high one. 0 is always darkest."""
    steps = np.linspace(0, 255, count)
    if scale[0] < 0:
        channels = zip(NEGATIVE, ZERO, POSITIVE, strict=True)
        colours = np.transpose([np.interp(steps, (0, 127.5, 255), each) for each in channels])
    else:
        colours = cv2.applyColorMap(steps.astype(np.uint8)[None], cv2.COLORMAP_INFERNO)[0, :, ::-1]
    return [tuple(colour) for colour in colours.astype(int).tolist()]


def borders(labels: np.ndarray, size: Size) -> Picture:
    lines = _changes(_sharply(labels.astype(np.int32), size)).astype(np.uint8)
    return Picture(_layer(lines, [(*BORDER, 130)]))


def regions(mask: np.ndarray, size: Size) -> Picture:
    """(y, x), tinted where it is not 0."""
    share = np.count_nonzero(mask) / mask.size
    small = _sharply((mask > 0).astype(np.uint8), size)
    return Picture(_tinted(small, [MASK]), f"{share:.1%} of the frame")


def objects(
    ids: np.ndarray, mask: np.ndarray, size: Size, classes: ObjectClasses | None = None
) -> Picture:
    """(y, x) ids and their mask, as the preview draws them."""
    small = _sharply(ids.astype(np.uint32).view(np.int32), size).view(np.uint32)
    layer = objects_layer(small, _sharply(mask.astype(np.uint8), size) > 0)
    present = np.unique(ids[ids > 0]).tolist()
    named = present[:MOST_IDS_NAMED]
    keys = [
        (f"id {label_of(each, (classes or {}).get(each))}", object_colour(each)) for each in named
    ]
    return Picture(Image.fromarray(layer), f"{len(present)} in this frame", keys)


def boxes(drawn: Sequence[tuple[np.ndarray, Colour, str]], size: Size, note: str) -> Picture:
    """Each has its left, top, right and bottom in the picture's pixels, a colour and a label."""
    colours = list(dict.fromkeys(colour for _, colour, _ in drawn))
    layer = _layer(np.zeros(size[::-1], np.uint8), [(*c, 255) for c in [(0, 0, 0), *colours]])
    canvas = ImageDraw.Draw(layer)
    for corners, colour, label in drawn:
        left, top, right, bottom = corners.clip(-2, np.tile(size, 2) + 2).round().tolist()
        index = 2 + colours.index(colour)
        canvas.rectangle((left, top, max(left, right), max(top, bottom)), outline=index, width=2)
        if label:
            place = max(left, 0), max(top - 11, 0)
            canvas.rectangle(canvas.textbbox(place, f" {label} "), fill=index)
            canvas.text(place, f" {label} ", fill=1)
    return Picture(layer, note)


def comparison(mask: np.ndarray, truth: np.ndarray, size: Size, note: str) -> Picture:
    """Two boolean masks: where they agree, and where only one of them is set."""
    found, wanted = (_sharply(each.astype(np.uint8), size) for each in (mask, truth))
    return Picture(_tinted(found + 2 * wanted, [EXTRA, MISSED, FOUND]), note)


def _median_shift(flow: np.ndarray) -> np.ndarray:
    return np.median(flow[:, ::8, ::8], axis=(1, 2))


def _hues(across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """RGB. Hue is the direction, clockwise from red for right. A shift of 1 has full colour."""
    speed, angle = cv2.cartToPolar(across, down, angleInDegrees=True)
    hsv = cv2.merge([angle, np.minimum(speed, 1), np.ones_like(speed)])
    return cv2.convertScaleAbs(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), alpha=255)


def _tinted(numbers: np.ndarray, colours: Sequence[Colour]) -> Image.Image:
    """Regions numbered from 1, each filled lightly and outlined in its colour."""
    outline = _changes(numbers) | _changes(numbers[::-1, ::-1])[::-1, ::-1]
    indices = numbers + len(colours) * (outline & (numbers > 0))
    palette = [(*colour, opacity) for opacity in (FILL_OPACITY, 255) for colour in colours]
    return _layer(indices.astype(np.uint8), palette)


def _layer(indices: np.ndarray, palette: Sequence[tuple[int, ...]]) -> Image.Image:
    """Index 0 is clear, and the RGBA colours of `palette` follow."""
    image = Image.fromarray(indices)
    image.putpalette(np.array([(0, 0, 0, 0), *palette], np.uint8).tobytes(), "RGBA")
    return image


def _changes(labels: np.ndarray) -> np.ndarray:
    padded = np.pad(labels, (0, 1), mode="edge")
    return (labels != padded[:-1, 1:]) | (labels != padded[1:, :-1])


def _smoothly(values: np.ndarray, size: Size) -> np.ndarray:
    # Bilinear sampling is several times quicker, and skips no pixel down to half the size.
    method = cv2.INTER_AREA if values.shape[1] > 2 * size[0] else cv2.INTER_LINEAR
    return cv2.resize(values, size, interpolation=method)


def _sharply(values: np.ndarray, size: Size) -> np.ndarray:
    return cv2.resize(values, size, interpolation=cv2.INTER_NEAREST_EXACT)
