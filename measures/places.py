"""The lines, zones and scale that a user lays over the picture. All are in source pixels."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import dist
from typing import Any, NamedTuple

import numpy as np

from ..configs.options import parse_region
from ..errors import InputError, UsageError
from ..media.area import MAX_COORDINATE, MAX_REGIONS, Bitmap, Shape, check_region, draw, shape_of

_NUMBER = r"\s*(-?\d+(?:\.\d*)?)\s*"
_TWO_POINTS = "[,; ]".join([_NUMBER] * 4)
_LONGEST_NAME = 60


class Line(NamedTuple):
    name: str
    x1: float
    y1: float
    x2: float
    y2: float

    @property
    def directions(self) -> tuple[str, str]:
        """Towards its negative side and its positive one, as they lie on the screen."""
        is_upright = abs(self.y2 - self.y1) >= abs(self.x2 - self.x1)
        return ("left", "right") if is_upright else ("up", "down")

    def locate(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of (point, 2): pixels beside the line, and the place along it, from 0 to 1 within it."""
        along = complex(self.x2 - self.x1, self.y2 - self.y1)
        relative = (centres @ np.array([1, 1j]) - complex(self.x1, self.y1)) / along
        is_positive = along.real > 0 if "down" in self.directions else along.imag < 0
        return relative.imag * abs(along) * (1 if is_positive else -1), relative.real


class Zone(NamedTuple):
    name: str
    shape: Shape

    @lru_cache(MAX_REGIONS)  # noqa: B019
    def mask(self, size: tuple[int, int]) -> np.ndarray:
        """(y, x) bool. Raises InputError if it does not fit a frame of that size."""
        if not (mask := draw([self.shape], size)).any():
            raise InputError(f"--zone {self.name} has nothing of its {size[0]}×{size[1]} pixels.")
        return mask


class Scale(NamedTuple):
    per_pixel: float
    unit: str

    def of(self, pixels: float) -> float:
        """To six figures."""
        return float(f"{pixels * self.per_pixel:.6g}")


def parse_lines(texts: Sequence[str]) -> tuple[Line, ...]:
    lines = []
    for name, text in _by_name("--line", texts, "NAME=X1,Y1,X2,Y2").items():
        if not (ends := _two_points(text)):
            raise UsageError(
                f"--line {name}={text:.60}: give two different points, as X1,Y1,X2,Y2."
            )
        lines.append(Line(name, *ends))
    return tuple(lines)


def parse_zones(texts: Sequence[str]) -> tuple[Zone, ...]:
    zones = []
    for name, text in _by_name("--zone", texts, "NAME=REGION").items():
        try:
            zones.append(Zone(name, shape_of(check_region(parse_region(text)))))
        except ValueError as error:
            raise UsageError(f"--zone {name}: {str(error).removesuffix('.')}.") from None
    return tuple(zones)


def parse_scale(text: str) -> Scale:
    points, _, length = text.partition("=")
    ends, known = _two_points(points), re.fullmatch(rf"{_NUMBER}([^\W\d_]{{1,20}})\s*", length)
    if not (ends and known and float(known[1]) > 0):
        raise UsageError(
            f"--scale {text:.60}: give two points and the length between them, "
            "such as 20,300,620,300=50cm."
        )
    return Scale(float(known[1]) / dist(ends[:2], ends[2:]), known[2])


def check_places(lines: Sequence[Line], zones: Sequence[Zone], size: tuple[int, int]) -> None:
    """What lies outside the picture would count nothing, without a word."""
    for zone in zones:
        zone.mask(size)
    for line in lines:
        ends = np.reshape(line[1:], (2, 2))
        if (ends.max(axis=0) < 0).any() or (ends.min(axis=0) > size).any():
            raise InputError(f"--line {line.name} lies outside its {size[0]}×{size[1]} pixels.")


def recorded_places(recorded: Mapping[str, Any]) -> dict[str, Any]:
    """From the options of a manifest, which has them as plain lists."""

    def shape(parts: list[Any]) -> Shape:
        return Bitmap(tuple(parts[0]), parts[1]) if isinstance(parts[0], list) else tuple(parts)

    scale = recorded.get("scale")
    return {
        "lines": tuple(Line(*each) for each in recorded.get("lines", ())),
        "zones": tuple(Zone(name, shape(parts)) for name, parts in recorded.get("zones", ())),
        "scale": scale and Scale(*scale),
    }


def _by_name(option: str, texts: Sequence[str], form: str) -> dict[str, str]:
    if len(texts) > MAX_REGIONS:
        raise UsageError(f"{option} is given {len(texts)} times. The limit is {MAX_REGIONS}.")
    found: dict[str, str] = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if not (value and 0 < len(name) <= _LONGEST_NAME and name.isprintable()):
            raise UsageError(f"{option} {text!r:.80}: write it as {form}, with a short name.")
        if name in found:
            raise UsageError(f"{option} {name} is given twice. Give each a name of its own.")
        found[name] = value
    return found


def _two_points(text: str) -> list[float] | None:
    numbers = list(map(float, match.groups())) if (match := re.fullmatch(_TWO_POINTS, text)) else []
    return (
        numbers if numbers[:2] != numbers[2:] and max(map(abs, numbers)) <= MAX_COORDINATE else None
    )
