"""The graphs of consecutive frames, joined along the flow.

Values on the nodes are (frame, superpixel, ...) arrays. Matrices number the nodes frame by frame.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from ..common.graph import FORWARD, Graph

_OWN_WEIGHT = 0.3
"""Of a node in an average over its links, so that it keeps part of its value."""


class Window:
    def __init__(self, frames: Sequence[Graph]) -> None:
        self.frames = frames
        self.areas = np.array([frame.areas for frame in frames])
        self.steps = [later.links_from(earlier, FORWARD) for earlier, later in pairwise(frames)]
        """From each frame to the next."""
        self.spatial = _in_blocks([frame.links for frame in frames])
        self.touching = _in_blocks([f.matrix(f.contacts > 0, f.contacts) for f in frames])
        count = self.areas.shape[1]
        nothing = [sparse.coo_array(shape, dtype=np.float32) for shape in [(count, 0), (0, count)]]
        onward = _in_blocks([nothing[0], *self.steps, nothing[1]])
        self.temporal = sparse.csr_array(onward + onward.T)
        loops = sparse.diags_array(np.full(self.areas.size, _OWN_WEIGHT, np.float32))
        self._around, self._along = _averaging(self.touching), _averaging(self.temporal + loops)

    def mean_around(self, values: np.ndarray, *, steps: int = 1) -> np.ndarray:
        """Over the superpixels that touch each one."""
        return _multiply(self._around, values, steps)

    def mean_along_flow(self, values: np.ndarray) -> np.ndarray:
        return _multiply(self._along, values, 1)


def _in_blocks(blocks: Sequence[sparse.sparray]) -> sparse.csr_array:
    return sparse.csr_array(sparse.block_diag(blocks, format="csr"))


def _averaging(links: sparse.csr_array) -> sparse.coo_array:
    """With so few links in a row, COO multiplies faster than CSR."""
    mean = links.tocoo(copy=True)
    mean.data /= (links.sum(axis=1) + np.float32(1e-9))[mean.row]
    return mean


def _multiply(links: sparse.coo_array, values: np.ndarray, times: int) -> np.ndarray:
    flat = values.reshape(values.shape[0] * values.shape[1], -1).astype(np.float32)
    for _ in range(times):
        flat = links @ flat
    return flat.reshape(values.shape)
