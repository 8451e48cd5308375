"""The measures that match predicted objects with true ones, one to one over a whole sequence."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import product

import numpy as np
import scipy  # Loads `optimize`, which is slow to import, only when it is used.

from . import metrics, truth
from .dataset import VOID, Sequence, sized_as_frame

MOST_PROPOSALS = 20
"""DAVIS 2017 allows a method this many objects in a sequence."""
EXTRACTED_F = 0.75
"""FBMS counts an object as extracted above this F."""

IdReader = Callable[[int], np.ndarray]
"""From a frame's index to its predicted (y, x) ids, with 0 for the background."""


@dataclass(frozen=True)
class ObjectScores:
    """A true object against the predicted one that it is matched with, in each scored frame."""

    id: int
    match: int | None
    j: list[float]
    f: list[float]
    highest_id: int = 0
    """Of all that were predicted in its sequence."""


@dataclass(frozen=True)
class RegionScores:
    """A true region, over all labelled frames. The background is one too."""

    precision: float
    recall: float


def match_objects(sequence: Sequence, predicted: IdReader, frames: list[int]) -> list[ObjectScores]:
    """DAVIS 2017's unsupervised protocol (Caelles et al., 2019): the matching of highest J&F."""

    def true_ids(frame: int) -> np.ndarray:
        return truth.object_ids(sequence.labels[frame][0])

    areas: Counter[int] = Counter()
    objects: set[int] = set()
    for frame in frames:
        areas.update(_areas(predicted(frame)))
        objects |= _areas(true_ids(frame)).keys() - {VOID}
    if not objects:
        return []
    proposals: list[int | None] = [each for each, _ in areas.most_common(MOST_PROPOSALS)]
    proposals += [None] * (len(objects) - len(proposals))

    scores = np.zeros((len(objects), len(proposals), 2, len(frames)))
    for index, frame in enumerate(frames):
        labels = true_ids(frame)
        ids = np.where(labels == VOID, 0, predicted(frame))
        for (i, wanted), (j, found) in product(
            enumerate(_masks(labels, sorted(objects))), enumerate(_masks(ids, proposals))
        ):
            scores[i, j, :, index] = _j_and_f(found, wanted)
    matched = scipy.optimize.linear_sum_assignment(scores.mean(axis=(2, 3)), maximize=True)
    pairs = zip(*matched, strict=True)
    return [
        ObjectScores(
            sorted(objects)[i],
            proposals[j],
            *scores[i, j].tolist(),
            highest_id=max(areas, default=0),
        )
        for i, j in pairs
    ]


def match_regions(sequence: Sequence, predicted: IdReader, frames: list[int]) -> list[RegionScores]:
    """FBMS's protocol (Ochs, Malik and Brox, 2014): the matching of highest F."""
    assert sequence.truth_file
    values = truth.region_values(sequence.truth_file)
    by_id: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(len(values)))
    for frame in frames:
        ids, [path] = predicted(frame), sequence.labels[frame]
        size = ids.shape[1], ids.shape[0]
        regions = sized_as_frame(truth.region_indices(path, values), path, size)
        weights = sized_as_frame(truth.region_weights(path), path, size)
        for each in np.unique(ids).tolist():
            inside = ids == each
            by_id[each] += np.bincount(regions[inside], weights[inside], len(values))
    if not by_id:
        return []

    overlaps = np.array(list(by_id.values()))
    overlaps = overlaps[overlaps.any(axis=1)][:, overlaps.any(axis=0)]
    found, wanted = overlaps.sum(axis=1), overlaps.sum(axis=0)
    pairs = scipy.optimize.linear_sum_assignment(
        2 * overlaps / np.add.outer(found, wanted), maximize=True
    )
    matched = [
        RegionScores(float(overlaps[i, j] / found[i]), float(overlaps[i, j] / wanted[j]))
        for i, j in zip(*pairs, strict=True)
    ]
    # A region that is left without a partner has an empty one, which is precise by definition.
    return matched + [RegionScores(1, 0)] * (len(wanted) - len(matched))


def region_measures(sequences: Collection[list[RegionScores]]) -> dict[str, float | None]:
    """Precision and recall are averaged over regions and then sequences, and F is of those."""
    scored = [regions for regions in sequences if regions]
    precision = metrics.mean(metrics.mean(each.precision for each in regions) for regions in scored)
    recall = metrics.mean(metrics.mean(each.recall for each in regions) for regions in scored)
    good = (
        sum(metrics.harmonic_mean(each.precision, each.recall) > EXTRACTED_F for each in regions)
        for regions in scored
    )
    return {
        "precision": precision,
        "recall": recall,
        "F": metrics.harmonic_mean(precision or 0, recall or 0) if scored else None,
        # One region of each sequence is its background.
        "extracted": sum(max(count - 1, 0) for count in good),
        "objects": sum(len(regions) - 1 for regions in scored),
    }


def _areas(ids: np.ndarray) -> dict[int, int]:
    values, counts = np.unique(ids[ids > 0], return_counts=True)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))


def _masks(ids: np.ndarray, wanted: Collection[int | None]) -> list[np.ndarray | None]:
    """None for each that is not in the frame."""
    present = _areas(ids)
    return [ids == each if each in present else None for each in wanted]


def _j_and_f(mask: np.ndarray | None, true_mask: np.ndarray | None) -> tuple[float, float]:
    if mask is None or true_mask is None:
        return (1, 1) if mask is true_mask else (0, 0)
    return metrics.region_similarity(mask, true_mask), metrics.contour_accuracy(mask, true_mask)
