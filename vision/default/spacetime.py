"""A window of frames as one graph, whose nodes are superpixels.

Values on the nodes are (frame, superpixel, ...) arrays. Matrices number the nodes frame by frame.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from scipy import sparse

_COLOUR_SCALE = 7
"""The difference in colour at which a link keeps a quarter of its weight."""


def link_matrix(targets: np.ndarray, weights: np.ndarray, *, ahead: int) -> sparse.csr_array:
    """(frame, superpixel, link) tables as a matrix. Links that leave the window are dropped.

    Each link leads to superpixel `targets` of the frame that lies `ahead` of its own.
    """
    frames, count, _ = targets.shape
    reached = (np.arange(frames, dtype=np.int32) + ahead)[:, None, None]
    kept = (weights > 0) & (reached >= 0) & (reached < frames)
    starts = np.append(0, kept.sum(axis=2).cumsum()).astype(np.int32)
    columns = (reached * count + targets)[kept].astype(np.int32)
    return sparse.csr_array(
        (weights[kept].astype(np.float32), columns, starts), shape=(frames * count,) * 2
    )


def averaging(links: sparse.csr_array, *, leak: float = 1e-9) -> sparse.coo_array:
    """Row-normalise the links. `leak` is added to each row's sum, which damps weak rows.

    With so few links in a row, COO multiplies faster than CSR.
    """
    starts = sources(links)
    weights = (links.data / (links.sum(axis=1) + leak)[starts]).astype(np.float32)
    return sparse.coo_array((weights, (starts, links.indices)), links.shape)


def apply(links: sparse.coo_array, values: np.ndarray, *, times: int = 1) -> np.ndarray:
    """Multiply (frame, superpixel, ...) values by a matrix."""
    flat = values.reshape(values.shape[0] * values.shape[1], -1).astype(np.float32)
    for _ in range(times):
        flat = links @ flat
    return flat.reshape(values.shape)


def sources(links: sparse.csr_array) -> np.ndarray:
    """The node at which each link starts, as `links.indices` holds the one where it ends."""
    return np.repeat(np.arange(len(links.indptr) - 1, dtype=np.int32), np.diff(links.indptr))


def reweigh(links: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    """The same links with other weights, in the order of `links.data`."""
    return sparse.csr_array((weights.astype(np.float32), links.indices, links.indptr), links.shape)


def differences(links: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """The distance across each link between (frame, superpixel, channel) values."""
    counts, channels = np.diff(links.indptr), values.reshape(-1, values.shape[-1]).T
    return np.sqrt(sum((x.repeat(counts) - x.take(links.indices)) ** 2 for x in channels))


@dataclass(frozen=True)
class SuperpixelGraph:
    """The superpixels of a window and their links. A side is that of an average superpixel."""

    looks: np.ndarray
    """(frame, superpixel, 8): colour and texture, from `looks.describe`."""
    centres: np.ndarray
    """(frame, superpixel, 2), in sides."""
    areas: np.ndarray
    """(frame, superpixel), 1 for an average superpixel, and 0 for one that is left out."""
    touching: sparse.csr_array
    """The length of the boundary that two superpixels share, in sides."""
    forward: sparse.csr_array
    """The area that reliable flow carries into a superpixel of the next frame."""
    backward: sparse.csr_array
    """Likewise, into the previous frame."""

    @cached_property
    def colours(self) -> np.ndarray:
        """Lab with the lightness halved, so that a step in any channel is about as visible."""
        return self.looks[..., :3] * np.array([0.5, 1, 1], np.float32)

    @cached_property
    def spatial(self) -> sparse.csr_array:
        """Links within frames, weak across changes of colour."""
        return self._by_colour(self.touching)

    @cached_property
    def temporal(self) -> sparse.csr_array:
        """Symmetric links between consecutive frames, weak across changes of colour."""
        onward = self._by_colour(sparse.csr_array(self.forward + self.backward.T) / 2)
        return sparse.csr_array(onward + onward.T)

    @cached_property
    def neighbour_mean(self) -> sparse.coo_array:
        """The matrix that averages over the superpixels that touch each one."""
        return averaging(self.touching)

    @cached_property
    def similar_mean(self) -> sparse.coo_array:
        """The matrix that averages over neighbours in space and time, if their colour is alike."""
        return averaging(sparse.csr_array(self.spatial + 2 * self.temporal + self._loops))

    def smooth_in_time(self, values: np.ndarray, *, steps: int) -> np.ndarray:
        """Average (frame, superpixel) values along the flow, up to `steps` frames each way."""
        return apply(self._temporal_step, values, times=steps)

    def linked_sum(
        self, links: sparse.csr_array, frame: int, other: int, values: np.ndarray
    ) -> np.ndarray:
        """For each superpixel of a frame, the weighted sum of another's (superpixel,) values."""
        count = len(values)
        starts = links.indptr[frame * count : (frame + 1) * count + 1]
        return _row_sums(
            starts, links.indices, links.data, other * count, values.astype(np.float32)
        )

    def linked_mean(
        self,
        links: sparse.csr_array,
        frame: int,
        other: int,
        values: np.ndarray,
        *,
        leak: float = 1e-9,
    ) -> np.ndarray:
        """Likewise their mean, with `leak` as in `averaging`."""
        total, weight = (
            self.linked_sum(links, frame, other, x) for x in (values, np.ones(len(values)))
        )
        return total / (weight + np.float32(leak))

    @cached_property
    def _temporal_step(self) -> sparse.coo_array:
        return averaging(sparse.csr_array(self.temporal + self._loops))

    @property
    def _loops(self) -> sparse.dia_array:
        """A link from each node to itself, so that an average keeps part of its value."""
        return sparse.diags_array(np.full(self.areas.size, 0.3, np.float32))

    def _by_colour(self, links: sparse.csr_array) -> sparse.csr_array:
        contrast = differences(links, self.colours) / _COLOUR_SCALE
        return reweigh(links, links.data / (1 + contrast**2) ** 2)


@njit(cache=True, nogil=True)
def _row_sums(
    starts: np.ndarray, columns: np.ndarray, weights: np.ndarray, first: int, values: np.ndarray
) -> np.ndarray:
    """A block of a CSR matrix times a vector. SciPy takes far longer to slice the block out."""
    sums = np.zeros(len(starts) - 1, np.float32)
    for row in range(len(sums)):
        for link in range(starts[row], starts[row + 1]):
            if 0 <= columns[link] - first < len(values):
                sums[row] += weights[link] * values[columns[link] - first]
    return sums
