"""Testing point tracks against a rigid scene with depth.

Between two frames, a still point either follows the scene's main plane, or leaves it by parallax
along its epipolar line. Something that moves in a straight line can pass for the latter, so the
parallax must also be one that the scene could have.
"""

from enum import IntEnum
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from ..common.sampling import evenly

_PAIRS = ((-1, 1), (-4, 4), (-8, 0), (0, 7))
"""Frames compared, counted from the anchor. Blurred points last only for the first."""
_LEAST_POINTS = 20
_MOST_POINTS = 150
_TRIALS = 60
_LEAST_SURVIVORS = 0.2
"""Two frames are compared if this share of the scene's points lasts between them."""
_SOLID_SURVIVORS = 0.3
"""Those that last for four frames from the anchor."""
_DEPTH_RANGE = 4
"""A still point's parallax is at most this many times the scene's upper quartile."""
_TALLEST = 2.5
"""Something that stands on the ground is at most this many times as tall as the picture.

Where the ground shows beneath it, it is at most as tall as the picture.
"""


class Camera(IntEnum):
    FIXED = 0
    SHAKING = 1
    TURNING = 2
    """It pans, tilts or zooms."""
    TRAVELLING = 3


class Rigidity(NamedTuple):
    independent: np.ndarray
    """(point,): the log of the motion that no rigid scene explains, in units of the noise."""
    off_plane: np.ndarray
    """(point,): likewise, of the motion that the main plane does not explain."""
    has_depth: bool
    """Whether the scene shows parallax, so that the camera travels."""
    is_solid: bool = True
    """Whether the scene's points last for long enough to trust this. On open water they do not."""


def measure_rigidity(
    tracks: np.ndarray, anchor: int, claimed: np.ndarray, size: tuple[int, int], *, fixed: bool
) -> Rigidity:
    """Fit the scene to the (frame, point, 2) tracks that are not `claimed`, and test all of them.

    `anchor` is the index of the frame that has every point, and `size` its width and height.
    Points that no pair of frames could test are NaN.
    """
    alive = np.isfinite(tracks[..., 0])
    frames = np.flatnonzero(alive.any(axis=1))
    sums, counts, depths = np.zeros((2, alive.shape[1])), np.zeros(alive.shape[1]), []
    least = max(_LEAST_POINTS, _LEAST_SURVIVORS * np.count_nonzero(alive[anchor] & ~claimed))
    pairs = {
        tuple(np.clip(np.add(anchor, p), frames[0], frames[-1])) for p in _PAIRS if len(frames)
    }
    test = _test_still if fixed else partial(_test_pair, size=size)
    for first, last in sorted(pair for pair in pairs if pair[0] < pair[1]):
        both = alive[first] & alive[last]
        if np.count_nonzero(both & ~claimed) >= least and (
            found := test(tracks[first, both], tracks[last, both], claimed[both])
        ):
            sums[:, both] += found.independent, found.off_plane
            counts += both
            depths.append((last - first, found.has_depth))
    independent, off_plane = sums / np.where(counts > 0, counts, np.nan)
    longest = [has_depth for span, has_depth in depths if 2 * span > max(depths)[0]]
    scene = alive[:, alive[anchor] & ~claimed].sum(axis=1)
    ends = [end for end in (anchor - 4, anchor + 4) if end in frames]
    is_solid = not ends or bool(scene[ends].mean() >= _SOLID_SURVIVORS * scene[anchor])
    return Rigidity(independent, off_plane, is_solid and 2 * sum(longest) > len(longest), is_solid)


def classify_camera(tracks: np.ndarray, *, has_depth: bool) -> Camera:
    """From the (frame, point, 2) tracks of the background, if the camera is not fixed."""
    if has_depth:
        return Camera.TRAVELLING
    lasting = _lasting(tracks)
    path = np.linalg.norm(np.diff(lasting, axis=0), axis=-1).sum(axis=0)
    net = np.linalg.norm(lasting[-1:] - lasting[:1], axis=-1)
    return Camera.SHAKING if 2 * net.sum() < path.sum() else Camera.TURNING


def is_fixed(tracks: np.ndarray) -> bool:
    """Whether some of the background's points stay put. Leaves and water may hold most of them."""
    lasting = _lasting(tracks)
    if not lasting.size:
        return tracks.shape[1] < _LEAST_POINTS
    return bool(np.quantile(np.ptp(lasting, axis=0).max(axis=1), 0.15) < 0.5)


def _lasting(tracks: np.ndarray) -> np.ndarray:
    tracks = tracks[np.isfinite(tracks[..., 0]).any(axis=1)]
    return tracks[:, np.isfinite(tracks[..., 0]).all(axis=0)]


def _test_still(start: np.ndarray, end: np.ndarray, claimed: np.ndarray) -> Rigidity:
    """A fixed camera sees no parallax."""
    shifts = np.linalg.norm(end - start, axis=1)
    motion = np.log(shifts / (0.15 + min(1.5 * np.quantile(shifts[~claimed], 0.6), 0.5)) + 0.5)
    return Rigidity(motion, motion, has_depth=False)


def _test_pair(
    start: np.ndarray, end: np.ndarray, claimed: np.ndarray, size: tuple[int, int]
) -> Rigidity | None:
    scene = evenly(np.flatnonzero(~claimed), _MOST_POINTS)
    plane, _ = cv2.findHomography(start[scene], end[scene], cv2.LMEDS, maxIters=_TRIALS)
    if plane is None:
        return None
    parallax = (end - cv2.perspectiveTransform(start[None], plane)[0]) @ np.array([1, 1j])
    off_plane = np.abs(parallax)
    matrix, _ = cv2.findFundamentalMat(start[scene], end[scene], cv2.FM_LMEDS, 1, 0.99, _TRIALS)
    off_line = np.minimum(_epipolar_distances(matrix, start, end), off_plane)

    scatter, spread = (np.quantile(each[scene], 0.75) for each in (off_line, off_plane))
    noise, depth = 0.15 + 1.5 * scatter, max(spread - 1.5 * scatter, 0)
    tolerance = noise + 0.02 * off_plane
    shear = _shear(plane, size)
    # The ground is nearer towards the picture's foot, and so shears. This is that shear over the
    # picture's height, in units of a point's parallax: positive if the point would be in front.
    footing = (shear / (parallax + 1e-6)).imag

    # What the camera follows seems far away, and yet hides the ground.
    behind = 3 * np.clip(-footing, 0, 1.5) * np.minimum(off_plane / (3 * spread + 1e-6), 1)
    too_deep = (off_plane / (_DEPTH_RANGE * depth + 1e-3)) ** 2
    among_scenery = np.max([off_line / tolerance, too_deep, behind], axis=0)

    # A plane alone leaves the epipole open, so there the claimed points help to find it.
    off_joint_line = _fit_jointly(start, end, scene[off_line[scene] <= 2 * scatter], claimed)
    tallest = np.where(_is_above(start, start[scene], size), 1, _TALLEST)
    too_tall = (tallest * np.maximum(footing, 1e-3)) ** -2
    on_the_plane = np.maximum(off_joint_line / tolerance, too_tall)

    unexplained = np.min([off_plane / noise, among_scenery, on_the_plane], axis=0)
    shift = np.median(np.linalg.norm((end - start)[scene], axis=1))
    # A lens's distortion and a rolling shutter give a little of both in a pan.
    has_depth = bool(depth > 0.6 + 0.01 * shift or abs(shear) > 4 + 0.1 * shift)
    return Rigidity(np.log(unexplained + 0.5), np.log(off_plane / noise + 0.5), has_depth)


def _is_above(points: np.ndarray, scene: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Whether some of the scene lies straight beneath each of the (point, 2) x and y."""
    across, down = ((scene[:, i] - points[:, i, None]) / np.float64(size[i]) for i in (0, 1))
    return np.count_nonzero((np.abs(across) < 0.05) & (down > 0.1), axis=1) >= 2


def _shear(homography: np.ndarray, size: tuple[int, int]) -> complex:
    """The distortion at the centre that no turn or zoom gives, in pixels over the picture's height.

    Vectors are x + iy. It is the parallax's direction times the gradient of nearness.
    """
    points = np.divide(size, 2) + np.array([[0, 0], [1, 0], [0, 1]])
    centre, right, down = cv2.perspectiveTransform(points[None], homography)[0] @ np.array([1, 1j])
    along_x, along_y = right - centre, down - centre
    return 2 * size[1] * (along_x + 1j * along_y) / (along_x - 1j * along_y + 1e-9)


def _fit_jointly(
    start: np.ndarray, end: np.ndarray, scene: np.ndarray, claimed: np.ndarray
) -> np.ndarray:
    """Each point's distance from its epipolar line, if scene and claimed points are one body."""
    distances = np.full(len(start), np.inf)
    if np.count_nonzero(claimed) >= 4:
        half = _MOST_POINTS // 2
        used = np.concatenate([scene, np.resize(evenly(np.flatnonzero(claimed), half), half)])
        for _ in range(2):
            matrix, _ = cv2.findFundamentalMat(start[used], end[used], cv2.FM_8POINT)
            distances = _epipolar_distances(matrix, start, end)
            used = used[np.argsort(distances[used], kind="stable")[: round(0.85 * len(used))]]
    return distances


def _epipolar_distances(
    matrix: np.ndarray | None, start: np.ndarray, end: np.ndarray
) -> np.ndarray:
    if matrix is None:
        return np.full(len(start), np.inf)
    lines = start @ matrix[:3, :2].T + matrix[:3, 2]
    offsets = (lines[:, :2] * end).sum(axis=1) + lines[:, 2]
    return np.abs(offsets) / (np.hypot(lines[:, 0], lines[:, 1]) + 1e-12)
