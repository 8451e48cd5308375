"""The empty scene, from pictures of it with objects in them. All show the same view.

A median takes whoever rests for long for the scene. So each place where two pictures disagree is
decided by its outline.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import repeat
from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from ..camera.alignment import Stretch, View, coverage, to_view
from ..common import blobs
from ..common.sampling import evenly
from .differences import differences, distance
from .lighting import relight
from .outlines import outline_votes
from .specks import remove_specks

_LEAST_CHANGE = 12
"""Grey levels, on top of a multiple of the noise."""
_LEAST_AREA = 8
_LARGEST_SHARE = 0.3
"""Of the picture. One that differs in more has a fault, or something close before the lens."""
_LEAST_VOTE = 0.2
"""How clearly a region's outline must be the median's, for that to lose."""
_CALM = 6
"""The noise, in grey levels, up to which a pixel can follow a slow change of light."""
_MOST_PICTURES = 48
_RIVALS = 16
"""Of those pictures, so many are searched for a view of the scene behind a resting object."""
_STEP = 6
"""Pictures from one adaptation to the light to the next."""


class Background(NamedTuple):
    colour: np.ndarray
    """(y, x, 3) uint8 RGB."""
    noise: np.ndarray
    """(y, x, 2) float32: how large each of the `differences` from it usually is."""


def backgrounds_over_time(
    picture: Callable[[int], np.ndarray], stretch: Stretch, given: np.ndarray | None = None
) -> list[Background]:
    """One for each picture of a stretch, in its view. Neighbours share theirs.

    A `given` picture of the empty scene is taken, if it shows that view.
    """
    indices = list(stretch)

    chosen = evenly(np.array(indices), _MOST_PICTURES).tolist()
    scene = empty_scene(*aligned(picture, stretch, chosen))
    if given is not None and (homography := View(scene.colour).align(given)) is not None:
        covered = coverage(given.shape, homography)[..., None]
        scene = scene._replace(colour=np.where(covered, to_view(given, homography), scene.colour))
    # A slow change of light is followed step by step, both ways from when the scene looked so.
    starts = range(0, len(indices), _STEP)
    colours = dict.fromkeys(starts, scene.colour)
    for order in (starts[::-1], starts):
        last = scene.colour
        for start in order:
            chosen = indices[max(0, start - _STEP // 2) : start + 3 * _STEP // 2]
            near = aligned(picture, stretch, chosen)
            last = colours[start] = _adapt([scene.colour, colours[start], last], scene.noise, *near)
    return [Background(colours[i - i % _STEP], scene.noise) for i in range(len(indices))]


def aligned(
    picture: Callable[[int], np.ndarray], stretch: Stretch, chosen: Collection[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Some pictures of a stretch in its view, and which pixels each covers."""
    views = [to_view(picture(index), stretch[index]) for index in chosen]
    return np.stack(views), np.stack([coverage(views[0].shape, stretch[i]) for i in chosen])


def empty_scene(pictures: np.ndarray, covered: np.ndarray) -> Background:
    """From (picture, y, x, 3) uint8 in order of time, and which pixels each covers."""
    scene = _median(pictures, covered)
    pictures = np.stack([_to_bytes(relight(picture, scene)) for picture in pictures])
    scene = _median(pictures, covered)
    noise = _noise(pictures, covered, scene)
    chosen = evenly(np.arange(len(pictures)), _RIVALS)
    for index in [*chosen, *chosen[::-1]]:
        rival = np.where(covered[index, ..., None], pictures[index], scene)
        _remove_objects(scene, rival, noise[..., 0])
    is_speck = np.zeros(scene.shape[:2], bool)
    if covered.all():  # Shake would seem to bare them.
        is_speck = remove_specks(scene, pictures[chosen], noise[..., 0])
    scene = _mean_of_agreeing(pictures, covered, Background(scene, noise))
    noise = _noise(pictures, covered, scene)
    noise[is_speck] = np.median(noise[::4, ::4], axis=(0, 1))
    return Background(scene, noise)


def _adapt(
    guesses: Sequence[np.ndarray], noise: np.ndarray, pictures: np.ndarray, covered: np.ndarray
) -> np.ndarray:
    """The scene as it looks in a few pictures from one time, wherever it shows in them.

    Each pixel starts from whichever of the `guesses` at it is the most like them.
    """
    usual = _median(pictures, covered)
    scene, *others = (_to_bytes(relight(guess, usual)) for guess in guesses)
    for other in others:
        own_error, error = (cv2.blur(distance(each, usual), (5, 5)) for each in (scene, other))
        is_better = (error + _LEAST_CHANGE / 2 < own_error) & (noise[..., 0] < _CALM)
        scene = np.where(is_better[..., None], other, scene)
    return _mean_of_agreeing(pictures, covered, Background(scene, noise))


def _remove_objects(scene: np.ndarray, rival: np.ndarray, noise: np.ndarray) -> None:
    """Copy those regions of `rival` in which it is `scene` that shows an object."""
    differs = cv2.blur(distance(scene, rival), (3, 3)) > _LEAST_CHANGE + 3 * noise
    differs = cv2.morphologyEx(differs.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5)))
    regions = blobs.label(blobs.fill_holes(differs > 0))
    is_object = outline_votes(scene, rival, regions) > _LEAST_VOTE
    areas = blobs.sums(regions)
    is_object &= (areas >= _LEAST_AREA) & (areas < _LARGEST_SHARE * regions.size)
    replaced = blobs.grow(is_object[regions] & (regions > 0), 2)
    scene[replaced] = rival[replaced]


def _noise(pictures: np.ndarray, covered: np.ndarray, scene: np.ndarray) -> np.ndarray:
    """Something at rest differs from the scene, but not from itself a while before."""

    def usual(others: Iterable[np.ndarray], seen: np.ndarray) -> np.ndarray:
        found = [cv2.convertScaleAbs(each, alpha=4) for each in map(differences, pictures, others)]
        return _median(np.stack(found), seen)

    from_scene = usual(repeat(scene), covered)
    from_next = usual(pictures[1:], covered[1:] & covered[:-1])
    return cv2.blur(np.minimum(from_scene, from_next) / np.float32(4), (3, 3))


def _mean_of_agreeing(
    pictures: Sequence[np.ndarray] | np.ndarray, covered: np.ndarray, scene: Background
) -> np.ndarray:
    fine, coarse = cv2.split(scene.noise)
    count = 0.2 + (fine / 4) ** 2
    total = scene.colour * count[..., None]
    limit, blurred = _LEAST_CHANGE + 2 * fine, cv2.blur(scene.colour, (7, 7))
    for picture, seen in zip(pictures, covered, strict=True):
        # On water and leaves an object can hide within the noise, but not once that is blurred.
        agrees = distance(cv2.blur(picture, (7, 7)), blurred) < _LEAST_CHANGE + 2 * coarse
        agrees &= cv2.blur(distance(picture, scene.colour), (3, 3)) < limit
        agrees = (agrees & seen).view(np.uint8)
        cv2.accumulate(picture, total, agrees)
        count += agrees
    return _to_bytes(total / count[..., None])


def _to_bytes(picture: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(np.maximum(picture, 0))


@njit(cache=True, nogil=True)
def _median(pictures: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """Over the pictures that cover each pixel. It is found bit by bit, which vectorises."""
    count, height, width, channels = pictures.shape
    values = pictures.reshape(count, height, width * channels)
    result = np.zeros((height, width * channels), np.uint8)
    weights = np.empty((count, width * channels), np.int16)
    for y in range(height):
        for index in range(count):
            for x in range(width):
                for channel in range(channels):
                    weights[index, x * channels + channel] = 256 * covered[index, y, x] + 1
        row = result[y]
        for bit in (128, 64, 32, 16, 8, 4, 2, 1):
            balance = np.zeros(len(row), np.int32)
            for index in range(count):
                own, weight = values[index, y], weights[index]
                for x in range(len(row)):
                    balance[x] += weight[x] if own[x] >= row[x] + bit else -weight[x]
            for x in range(len(row)):
                row[x] += bit * (balance[x] > 0)
    return result.reshape(height, width, channels)
