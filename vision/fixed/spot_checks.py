"""What motion says of a single frame, with no stored flow, superpixels or consensus."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from scipy.special import expit

from ..camera import residuals
from ..camera.kind import Camera
from ..common import blobs
from ..common.flow import estimate_flow
from ..default.network import Network, network_inputs, scene_maps
from .comparison import Comparison
from .subtraction import resize

_CLEAR, _MOSTLY = 4, 0.7
_SPECK = 0.0002
"""The share of the picture by which two masks may always differ."""


def claims_of_motion(
    picture: Callable[[int], np.ndarray],
    frame: int,
    shot: range,
    compared: Comparison,
    network: Network,
    longest_gap: int,
) -> tuple[np.ndarray, Camera]:
    """The chances that the frame's pixels move, at the maps' size, and the kind of camera."""
    small = cache(lambda time: residuals.to_map_size(picture(time)))
    flows = {
        time: estimate_flow(small(frame), small(time), method="dis", stride=5, refinements=2)
        for time in (frame - 1, frame + 1)
        if time in shot
    }
    gap = residuals.long_gap(flows.values(), longest_gap)
    found = residuals.compare_with_neighbours(small, flows.get, frame, shot, gap)
    scene = scene_maps(compared.against_noise(), small(frame).shape[1::-1])
    inputs = network_inputs(small(frame), found.motion, found.errors, scene)
    return expit(network(inputs)), found.kind


def may_be_in_scene(compared: Comparison, lingering: np.ndarray) -> np.ndarray:
    """(y, x): where motion mostly claims something that the background is like, or is unsure of.

    It then differs from the background in some frames only, which may be just those checked.
    """
    is_clear = compared.distance > _CLEAR * compared.noise[..., 0]
    return (resize(lingering, is_clear.shape) > _MOSTLY) & ~is_clear


def agree(first: Sequence[np.ndarray], second: Sequence[np.ndarray], overlap: float) -> bool:
    """Whether two lists of masks have this overlap, but for specks and the rims of objects."""
    differing = either = 0
    for own, other in zip(first, second, strict=True):
        beyond = own & ~blobs.grow(other, 1) | other & ~blobs.grow(own, 1)
        differing += np.count_nonzero(beyond) - _SPECK * own.size
        either += np.count_nonzero(own | other)
    return bool(differing <= (1 - overlap) * either)
