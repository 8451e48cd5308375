"""Each hand-written kernel against the library call that does the same job.

A kernel is worth keeping if it is at least twice as fast, and its result as good.
`tests/vision/test_kernels.py` checks the results on small inputs.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from skimage import color, data, filters, graph, measure, segmentation
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from motionmask.scoring.stability import _chi_squared
from motionmask.store import kernels as store_kernels
from motionmask.vision.common import regions
from motionmask.vision.common.flow import estimate_flow
from motionmask.vision.common.slic import seed_grid, slic
from motionmask.vision.common.turbopixels import turbopixels
from motionmask.vision.default.forest import forest_vote
from motionmask.vision.fixed.background import _median
from motionmask.vision.hu.barrier import _spanning_tree
from motionmask.vision.hu.features import colour_histograms, describe_superpixels
from motionmask.vision.hu.neighbours import exact_neighbours
from motionmask.vision.zhang.inside import RAYS, inside_votes

SIZE = 14


def equal(ours: Any, theirs: Any) -> bool:
    ours, theirs = (x.toarray() if sparse.issparse(x) else x for x in (ours, theirs))
    return np.allclose(ours, theirs, rtol=1e-3, atol=2e-3)


@dataclass(frozen=True)
class Pair:
    kernel: str
    library: str
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    as_good: Callable[[Any, Any], bool] = equal


class Scene:
    """Two views of a photographed scene, with their superpixels and flow."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.image, self.other = (
            cv2.resize(view, size, interpolation=cv2.INTER_AREA)
            for view in data.stereo_motorcycle()[:2]
        )
        self.count = int(np.prod(seed_grid(self.image.shape, size=SIZE)))
        self.labels, self.other_labels = (slic(v, size=SIZE) for v in (self.image, self.other))
        self.flow = estimate_flow(self.image, self.other)
        self.grey = cv2.cvtColor(self.image, cv2.COLOR_RGB2GRAY)
        self.random = np.random.default_rng(0)


def superpixel_pairs(scene: Scene) -> Iterator[Pair]:
    image, count = scene.image, scene.count
    lab = color.rgb2lab(image)

    def unexplained(labels: np.ndarray) -> float:
        """The share of the colours' variance that is left within superpixels."""
        painted = regions.means(lab, labels, labels.max() + 1)[labels]
        return np.square(lab - painted).mean() / lab.var(axis=(0, 1)).mean()

    def as_uniform(ours: np.ndarray, theirs: np.ndarray) -> bool:
        return unexplained(ours) < unexplained(theirs) + 0.02

    yield Pair(
        "SLIC",
        "skimage.segmentation.slic",
        lambda: slic(image, size=SIZE),
        lambda: segmentation.slic(image / np.float32(255), count, 12, max_num_iter=4),
        as_uniform,
    )
    yield Pair(
        "TurboPixels",
        "skimage.segmentation.watershed",
        lambda: turbopixels(image, size=SIZE),
        lambda: segmentation.watershed(
            filters.sobel(scene.grey),
            count,
            compactness=0.01,  # pyright: ignore[reportArgumentType]
        ),
        as_uniform,
    )


def region_pairs(scene: Scene) -> Iterator[Pair]:
    image, labels, count = scene.image, scene.labels, scene.count
    present = np.unique(labels)

    def touching() -> np.ndarray:
        found = np.zeros((count, count), bool)
        first, second = np.array(graph.RAG(labels, connectivity=1).edges).T
        found[first, second] = found[second, first] = True
        return found

    def overlap() -> sparse.csr_array:
        x, y = np.floor(np.indices(labels.shape)[::-1] + scene.flow + 0.5).astype(int)
        seen = (x >= 0) & (x < labels.shape[1]) & (y >= 0) & (y < labels.shape[0])
        ends = labels[seen], scene.other_labels[y[seen], x[seen]]
        return sparse.csr_array((np.ones(seen.sum(), np.float32), ends), (count, count))

    def strongest() -> np.ndarray:
        rows = np.repeat(np.arange(count), np.diff(links.indptr))
        order = np.lexsort((np.negative(links.data), rows))
        rank = np.arange(len(rows)) - links.indptr[rows]
        values = np.zeros((count, 4), np.float32)
        values[rows[rank < 4], rank[rank < 4]] = links.data[order][rank < 4]
        return values

    def histograms() -> np.ndarray:
        taken = np.indices(labels.shape).sum(axis=0) % 2 == 0
        levels = np.dstack([image, cv2.cvtColor(image, cv2.COLOR_RGB2Lab)])[taken]
        owners, tables = labels[taken].astype(int), []
        for channel, limits in enumerate([(0, 255)] * 4 + [(80, 176)] * 2):
            counts = np.bincount(owners * 256 + levels[:, channel], minlength=count * 256)
            places = np.interp(np.arange(256), limits, (0, 7))
            shares = np.maximum(1 - abs(places[:, None] - np.arange(8)), 0)
            tables.append(counts.reshape(count, 256) @ shares)
        return np.hstack(tables) / np.bincount(owners, minlength=count).clip(min=1)[:, None]

    links = overlap()
    yield Pair(
        "means of regions",
        "scipy.ndimage.mean",
        lambda: regions.means(image, labels, count)[present],
        lambda: np.column_stack([ndimage.mean(c, labels, present) for c in cv2.split(image)]),
    )
    yield Pair(
        "centres of regions",
        "skimage.measure.regionprops",
        lambda: regions.centres(labels, count)[present],
        lambda: [region.centroid for region in measure.regionprops(labels + 1)],
    )
    yield Pair(
        "region graph", "skimage.graph.RAG", lambda: regions.adjacency(labels, count) > 0, touching
    )
    yield Pair(
        "overlap along the flow",
        "scipy.sparse.csr_array",
        lambda: regions.flow_overlap(labels, scene.other_labels, scene.flow, count),
        overlap,
    )
    yield Pair(
        "strongest links",
        "numpy.lexsort",
        lambda: regions.strongest_per_row(links, 4)[1],
        strongest,
    )
    yield Pair(
        "colour histograms",
        "numpy.bincount",
        lambda: colour_histograms(image, labels, count, bins=8),
        histograms,
    )


def filter_pairs(scene: Scene) -> Iterator[Pair]:
    image, grey = scene.image, scene.grey
    pictures = np.array([np.roll(image[::2, ::2], shift, axis=1) for shift in range(15)])
    covered = np.ones(pictures.shape[:3], bool)
    boundary = cv2.Canny(grey, 100, 200)[::3, ::3] > 0

    def odd_crossings(lines: np.ndarray, step_y: int, step_x: int) -> np.ndarray:
        if step_y == 0:
            return odd_crossings(lines.T, step_x, 0).T
        if step_y > 0:
            return odd_crossings(lines[::-1], -1, step_x)[::-1]
        height, width = lines.shape
        wide = np.pad(lines, ((0, 0), (0, height * abs(step_x))))
        # Rows of this length turn each ray into a column.
        rays = np.pad(wide.ravel(), (0, -wide.size % (wide.shape[1] - step_x)))
        rays = rays.reshape(-1, wide.shape[1] - step_x)
        odd = np.logical_xor.accumulate(np.pad(rays[:-1] > rays[1:], ((1, 0), (0, 0))))
        return odd.ravel()[: wide.size].reshape(wide.shape)[:, :width]

    yield Pair(
        "median picture",
        "numpy.median",
        lambda: _median(pictures, covered),
        lambda: np.median(pictures, axis=0),
    )
    yield Pair(
        "crossings of rays",
        "numpy.logical_xor.accumulate",
        lambda: inside_votes(boundary),
        lambda: sum(odd_crossings(boundary, *ray).view(np.uint8) for ray in RAYS),
    )


def graph_pairs(scene: Scene) -> Iterator[Pair]:
    height, width = scene.grey[::4, ::4].shape
    pixels = np.arange(height * width, dtype=np.int32).reshape(height, width)
    edges = np.concatenate([2 * pixels[:, :-1].ravel(), 2 * pixels[:-1].ravel() + 1])
    ends = edges // 2, edges // 2 + np.where(edges % 2, width, 1).astype(np.int32)
    weights = 1 + scene.random.random(2 * pixels.size)
    grid = sparse.csr_array((weights[edges], ends), (pixels.size, pixels.size))
    yield Pair(
        "spanning tree",
        "scipy.sparse.csgraph.minimum_spanning_tree",
        lambda: weights[_spanning_tree(edges[weights[edges].argsort()], height, width)].sum(),
        lambda: minimum_spanning_tree(grid).sum(),
    )


def learning_pairs(scene: Scene) -> Iterator[Pair]:
    views = [(scene.image, scene.labels), (scene.other, scene.other_labels)]
    queries, others = (describe_superpixels(*view, scene.count) for view in views)
    jitter = scene.random.normal(0, 0.02, (7, *others.shape))
    candidates = (others + jitter).reshape(-1, others.shape[1]).astype(np.float32)
    search = NearestNeighbors(n_neighbors=20, algorithm="brute", metric="sqeuclidean")
    yield Pair(
        "nearest neighbours",
        "sklearn.neighbors.NearestNeighbors",
        lambda: exact_neighbours(queries, candidates, count=20)[1],
        lambda: search.fit(candidates).kneighbors(queries)[0],
    )

    features = scene.random.random((30 * scene.count, 6), np.float32)
    truth = np.hypot(*(features[:, :2] - 0.5).T) < 0.3
    labels, even = truth ^ (scene.random.random(len(truth)) < 0.1), np.ones(len(truth))
    trees = ExtraTreesRegressor(
        16, min_samples_leaf=3, max_features=2, bootstrap=True, max_samples=2000, random_state=0
    )
    yield Pair(
        "random forest",
        "sklearn.ensemble.ExtraTreesRegressor",
        lambda: forest_vote(features, labels, even, even, trees=16, samples=2000),
        lambda: trees.fit(features, labels).predict(features),
        lambda ours, theirs: (
            np.mean((ours > 0.5) == truth) > np.mean((theirs > 0.5) == truth) - 0.02
        ),
    )

    before, after = queries[:400].copy(), others[:400].copy()
    yield Pair(
        "χ² distances",
        "sklearn.metrics.pairwise.additive_chi2_kernel",
        lambda: _chi_squared(before, after),
        lambda: -additive_chi2_kernel(before, after) / 2,
    )


def store_pairs(scene: Scene) -> Iterator[Pair]:
    flow, labels = scene.flow.ravel(), scene.labels.ravel()
    factor, low, high = np.array([32, -32767, 32767], np.float32)
    planes, channels = scene.flow.astype(np.int16), scene.image.transpose(2, 0, 1).copy()

    def quantise() -> np.ndarray:
        steps = np.empty(flow.shape, np.int16)
        store_kernels.quantise(flow, factor, low, high, steps)
        return steps

    def summed(values: np.ndarray, *axes: int) -> np.ndarray:
        """The running sum in the order of these axes."""
        ordered = values.transpose(axes)
        sums = ordered.cumsum(dtype=values.dtype).reshape(ordered.shape)
        return sums.transpose(np.argsort(axes))

    yield Pair(
        "quantising",
        "numpy.rint",
        quantise,
        lambda: np.rint(flow * factor).clip(low, high).astype(np.int16),
    )
    yield Pair(
        "deltas along rows",
        "numpy.cumsum",
        lambda: store_kernels.accumulate_flat(labels, 0),
        lambda: summed(labels, 0),
    )
    yield Pair(
        "deltas along columns",
        "numpy.cumsum",
        lambda: store_kernels.accumulate_columns(planes, 0),
        lambda: summed(planes, 0, 2, 1).copy(),
    )
    yield Pair(
        "deltas of an image",
        "numpy.cumsum",
        lambda: store_kernels.accumulate_image(channels),
        lambda: summed(summed(channels, 2, 0, 1).transpose(1, 2, 0), 0, 1, 2),
    )


GROUPS = [superpixel_pairs, region_pairs, filter_pairs, graph_pairs, learning_pairs, store_pairs]


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    """Its result, and its least CPU seconds in a few calls after the first."""
    result, seconds = call(), []
    while len(seconds) < 30 and sum(seconds) < 0.5:
        started = time.process_time()
        call()
        seconds.append(time.process_time() - started)
    return result, min(seconds)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    scene = Scene((854, 480))
    print(
        "| kernel | library | ours, ms | library, ms | times as fast | as good |\n"
        + "|---" * 6
        + "|"
    )
    for pair in (pair for group in GROUPS for pair in group(scene)):
        (ours, our_time), (theirs, their_time) = timed(pair.ours), timed(pair.theirs)
        print(
            f"| {pair.kernel} | `{pair.library}` | {1000 * our_time:.2f} | {1000 * their_time:.2f} "
            f"| {their_time / our_time:.1f} | {'yes' if pair.as_good(ours, theirs) else 'no'} |"
        )


if __name__ == "__main__":
    main()
