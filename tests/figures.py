"""Flat figures with exact masks and flow, for tests of object ids."""

from typing import NamedTuple

import numpy as np

RED, BLUE, GREEN = (220, 30, 30), (30, 30, 220), (30, 200, 30)


class Figure(NamedTuple):
    """A rectangle with its (left, top) in each frame, or None where it is not there."""

    path: list
    size: tuple = (20, 20)
    colour: tuple = RED


def walk(start, *legs):
    """A path from legs of (frames, pixels a frame along x)."""
    steps = [speed for frames, speed in legs for _ in range(frames)]
    return [(start[0] + int(x), start[1]) for x in np.cumsum([0, *steps[:-1]])]


def draw(figures, size=(200, 80)):
    """Each frame's figure numbers from 1, image and forward flow. Later figures are in front."""
    for frame in range(max(len(figure.path) for figure in figures)):
        truth, flow = np.zeros(size[::-1], int), np.zeros((2, *size[::-1]), np.float32)
        image = np.full((*size[::-1], 3), 90, np.uint8)
        for number, (path, (width, height), colour) in enumerate(figures, 1):
            now, then = [*path[frame : frame + 2], None, None][:2]
            if now:
                left, top, right, bottom = np.maximum([*now, now[0] + width, now[1] + height], 0)
                place = np.s_[top:bottom, left:right]
                truth[place], image[place] = number, colour
                flow[0][place], flow[1][place] = np.subtract(then or now, now)
        yield truth, image, flow


def ids_by_figure(ids, truth):
    """For each figure, the ids that most of it has in some frame that shows most of it."""
    found = []
    for number in range(1, np.max(truth) + 1):
        seen = [each[own == number] for each, own in zip(ids, truth, strict=True)]
        whole = max(map(len, seen))
        found.append({int(np.median(each)) for each in seen if len(each) > 0.6 * whole})
    return found
