"""Arrays as small pictures. A `size` is a width and a height."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO

import cv2
import numpy as np
from PIL import Image

Size = tuple[int, int]
Colour = tuple[int, int, int]

REGION_COLOURS = [(255, 40, 110), (0, 200, 255), (255, 205, 0), (90, 230, 90), (180, 110, 255)]
# The legend in report.css repeats these three. They stay apart in colour blindness.
FOUND, EXTRA, MISSED = (70, 225, 170), (255, 70, 40), (50, 110, 255)
FILL_OPACITY = 145
SLOWEST_FULL_COLOUR = 2
"""Pixels a frame. Without a floor, the noise of a still frame would look like motion."""


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    """RGB, or with a palette and transparency to lie over the frame."""
    note: str = ""

    def as_url(self) -> str:
        content = BytesIO()
        kind = "png" if self.image.mode == "P" else "webp"
        self.image.save(content, kind, quality=60, method=1, compress_level=4)
        return f"data:image/{kind};base64,{b64encode(content.getvalue()).decode()}"


def photograph(image: np.ndarray, size: Size) -> Picture:
    return Picture(Image.fromarray(_smoothly(image, size)))


def flow_colours(flow: np.ndarray, size: Size) -> Picture:
    """(2, y, x), x first. Hue is the direction, clockwise from red for right.

    White is the median shift, or a panning camera would paint everything in one colour.
    """
    median = np.median(flow[:, ::8, ::8], axis=(1, 2))
    across, down = (_smoothly(part, size) - shift for part, shift in zip(flow, median, strict=True))
    speed, angle = cv2.cartToPolar(across, down, angleInDegrees=True)
    full = max(float(np.percentile(speed[::4, ::4], 99.5)), SLOWEST_FULL_COLOUR)
    hsv = cv2.merge([angle, np.minimum(speed / full, 1), np.ones_like(speed)])
    rgb = cv2.convertScaleAbs(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), alpha=255)
    return Picture(
        Image.fromarray(rgb), f"{full:.0f} px around ({median[0]:z.0f}, {median[1]:z.0f})"
    )


def heat(values: np.ndarray, size: Size) -> Picture:
    """(y, x) on a scale of 0 to 1, which widens only for values beyond it."""
    known = np.where(np.isfinite(values), values, 0).astype(np.float32)
    low, high = min(float(known.min()), 0), max(float(known.max()), 1)
    levels = cv2.convertScaleAbs(_smoothly(known, size) - low, alpha=255 / (high - low))
    colours = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)
    return Picture(Image.fromarray(colours), f"{low:.2g} to {high:.2g}")


def borders(labels: np.ndarray, size: Size) -> Picture:
    lines = _changes(_sharply(labels.astype(np.int32), size)).astype(np.uint8)
    return Picture(_layer(lines, [(255, 255, 255, 130)]))


def regions(ids: np.ndarray, size: Size) -> Picture:
    """(y, x) uint8: a mask or object ids, with 0 for the background."""
    small = _sharply(ids, size)
    numbers = np.where(small > 0, (small - 1) % len(REGION_COLOURS) + 1, 0)
    share = np.count_nonzero(ids) / ids.size
    return Picture(_tinted(numbers, REGION_COLOURS), f"{share:.1%} of the frame")


def comparison(mask: np.ndarray, truth: np.ndarray, size: Size, note: str) -> Picture:
    """Two boolean masks: where they agree, and where only one of them is set."""
    found, wanted = (_sharply(each.astype(np.uint8), size) for each in (mask, truth))
    return Picture(_tinted(found + 2 * wanted, [EXTRA, MISSED, FOUND]), note)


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
