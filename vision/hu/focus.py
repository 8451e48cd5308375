"""The graph of focused diffusion (Hu et al., section 4.4): finer superpixels around the object.

Their size follows the object's, so a small object gets about as many nodes as a large one. Frames
have different numbers of them, and nodes are numbered on through the frames.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from math import sqrt

import cv2
import numpy as np
from skimage.segmentation import slic

from ..common.geometry import padded_box
from ..common.regions import areas, centres, means
from .diffusion import diffuse, sharpen
from .features import colour_histograms, gradient_histograms, mean_colours
from .graph import Graph, spatial_matrix, temporal_matrix, visual_matrix
from .links import openness, spatial_partners
from .neighbours import exact_neighbours

_SMALLEST_SIDE = 3
_NEIGHBOURS = 20
_STEPS = (0, -1, 1, -3, 3, -7, 7)
"""The frames searched for neighbours, relative to a node's own."""


@dataclass(frozen=True)
class Region:
    """The superpixels of one frame's region of focus."""

    box: tuple[slice, slice]
    labels: np.ndarray
    """(y, x) within the box. Pixels outside the region have the label `count`."""
    count: int

    def means(self, values: np.ndarray) -> np.ndarray:
        """Average a whole frame's (y, x) values into (count,)."""
        return means(values[self.box], self.labels, self.count + 1)[:-1]

    def paint(self, scores: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """(count,) scores as a (y, x) map of the whole frame, which is 0 outside the region."""
        painted = np.zeros(shape, np.float32)
        painted[self.box] = np.append(scores, 0)[self.labels]
        return painted

    def labels_at(self, places: np.ndarray) -> np.ndarray:
        """The superpixel at each of the (n, 2) y and x of the frame, or −1."""
        within = np.rint(places).astype(int) - [side.start for side in self.box]
        in_box = np.asarray(((within >= 0) & (within < self.labels.shape)).all(axis=1))
        found = self.labels[*(within * in_box[:, None]).T].astype(np.int32)
        return np.where(in_box & (found < self.count), found, -1)


@dataclass(frozen=True)
class Nodes:
    """What one frame's links are made from. Each table has a row for each superpixel."""

    region: Region
    descriptors: np.ndarray
    colours: np.ndarray
    openness: np.ndarray
    adjacent: np.ndarray
    landings: np.ndarray
    """The y and x to which the flow carries its centre in the next frame."""


def divide_around(
    image: np.ndarray, found: np.ndarray, *, padding: float, least: float, count: int
) -> Region:
    """About `count` SLIC superpixels on and around the (y, x) boolean `found`, which is not empty.

    They reach beyond it by `padding` times the root of its area, plus `least` pixels.
    """
    reach = padding * sqrt(np.count_nonzero(found)) + least
    box = padded_box(found, int(reach))
    assert box is not None
    near = cv2.distanceTransform((~found[box]).view(np.uint8), cv2.DIST_L2, 3) <= reach
    side = max(_SMALLEST_SIDE, sqrt(np.count_nonzero(near) / count))
    labels = slic(
        image[box].astype(np.float32) / 255,
        n_segments=max(1, int(near.size / side**2)),
        compactness=12,
        max_num_iter=4,
        min_size_factor=0.25,
        start_label=0,
    )
    total = int(labels.max()) + 1
    kept = means(near, labels, total) > 0.5
    kept[labels[found[box]]] = True
    renumbered = np.where(kept, np.cumsum(kept) - 1, kept.sum()).astype(np.uint16)
    return Region(box, renumbered[labels], int(kept.sum()))


def describe(
    region: Region,
    image: np.ndarray,
    edges: np.ndarray,
    flow: np.ndarray,
    found: np.ndarray,
    *,
    position: float,
) -> Nodes:
    """The nodes of a region, from the whole frame's image, edge strength and forward flow.

    Places count from the centre of `found`, in roots of its area, times `position`. So a part of
    the object keeps its place while the object moves or comes nearer.
    """
    crop, labels, count = np.ascontiguousarray(image[region.box]), region.labels, region.count + 1
    places, sizes = centres(labels, count)[:-1], areas(labels, count)[:-1]
    found_sizes = region.means(found) * sizes
    centred = (places - np.average(places, axis=0, weights=found_sizes)) / sqrt(found_sizes.sum())
    descriptors = [
        colour_histograms(crop, labels, count, bins=8)[:-1],
        0.5 * gradient_histograms(crop, places, side=sqrt(sizes.mean())),
        position * centred,
    ]
    shifts = np.column_stack([region.means(plane) for plane in flow[::-1]])
    return Nodes(
        region=region,
        descriptors=np.hstack(descriptors, dtype=np.float32),
        colours=mean_colours(crop, labels, count)[:-1],
        openness=openness(edges[region.box], labels, count, steepness=20, threshold=0.2)[:-1],
        adjacent=spatial_partners(places, sizes, most=8),
        landings=places + shifts + [side.start for side in region.box],
    )


def link(
    frames: Mapping[int, Nodes], *, temporal_sigma: float, spatial_sigma: float, sigma: float
) -> Graph:
    """T, E and V over the nodes of those frames that have any, in the mapping's order."""
    firsts = dict(zip(frames, _first_nodes(frames.values()), strict=True))
    successors = []
    for frame, nodes in frames.items():
        landed = np.full(nodes.region.count, -1, np.int32)
        if frame + 1 in frames:
            landed = frames[frame + 1].region.labels_at(nodes.landings)
            landed[landed >= 0] += firsts[frame + 1]
        successors.append(landed[:, None])
    adjacent = np.concatenate([frames[t].adjacent + firsts[t] for t in frames], dtype=np.int32)
    colours = np.concatenate([nodes.colours for nodes in frames.values()])
    free = np.concatenate([nodes.openness for nodes in frames.values()])
    strengths = np.full((len(colours), 1), 2, np.float32)
    return Graph(
        temporal_matrix(np.concatenate(successors), strengths, colours, sigma=temporal_sigma),
        spatial_matrix(adjacent, free, colours, sigma=spatial_sigma, self_weight=1),
        visual_matrix(*_search_neighbours(frames, firsts), sigma=sigma),
    )


def diffuse_again(
    frames: Mapping[int, Nodes],
    graph: Graph,
    first_score: Callable[[int], np.ndarray],
    saliency: Callable[[int], np.ndarray],
    held: Mapping[int, np.ndarray],
    *,
    iterations: int,
    threshold: float,
) -> dict[int, np.ndarray]:
    """The scores of each frame's nodes, in 0–1.

    `first_score` and `saliency` give a frame's (y, x) map, and `held` has the maps to keep.
    """
    # With a given mask, the user may mean something else than what moves most.
    is_steered = any(np.any(score > 0.5) for score in held.values())
    sources = [first_score] if is_steered else [first_score, saliency]
    seeds, fixed = [], []
    for frame, nodes in frames.items():
        region = nodes.region
        seeds.append(np.mean([region.means(source(frame)) for source in sources], axis=0))
        fixed.append(region.means(held[frame]) if frame in held else np.full(region.count, np.nan))
    spread = diffuse(graph, np.concatenate(seeds), np.concatenate(fixed), iterations=iterations)
    score = sharpen(spread, threshold=0.5 if is_steered else threshold, steepness=24)
    return dict(zip(frames, np.split(score, _first_nodes(frames.values())[1:]), strict=True))


def _first_nodes(frames: Iterable[Nodes]) -> np.ndarray:
    """The number of each frame's first node."""
    return np.cumsum([0, *(nodes.region.count for nodes in frames)], dtype=np.int32)[:-1]


def _search_neighbours(
    frames: Mapping[int, Nodes], firsts: Mapping[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's nearest ones in nearby frames, and their squared distances."""
    neighbours, distances = [], []
    for frame, nodes in frames.items():
        searched = [frame + step for step in _STEPS if frame + step in frames]
        numbers = np.concatenate([firsts[t] + np.arange(frames[t].region.count) for t in searched])
        candidates = np.concatenate([frames[t].descriptors for t in searched])
        found, squares = exact_neighbours(nodes.descriptors, candidates, count=_NEIGHBOURS)
        neighbours.append(numbers[found].astype(np.int32))
        distances.append(squares)
    return np.concatenate(neighbours), np.concatenate(distances)
