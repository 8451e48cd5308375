import runpy
from pathlib import Path

import cv2
import numpy as np
import pytest

from motionmask.scoring import metrics
from motionmask.scoring.stability import deformation, describe_outline

EMPTY = np.zeros((150, 200), bool)  # Its diagonal is 250, so boundaries match within 2 pixels.


def box(top, left, height, width):
    mask = EMPTY.copy()
    mask[top : top + height, left : left + width] = True
    return mask


def contour_accuracy_by_definition(mask, truth):
    def boundary(image):
        bottom, right = np.subtract(image.shape, 1)
        return np.array(
            [
                (y, x)
                for y, x in np.ndindex(image.shape)
                if len(set(image[y : min(y + 1, bottom) + 1, x : min(x + 1, right) + 1].flat)) > 1
            ]
        )

    distances = np.linalg.norm(boundary(mask)[:, None] - boundary(truth), axis=2)
    near = distances <= np.ceil(0.008 * np.hypot(*mask.shape))
    precision, recall = near.any(axis=1).mean(), near.any(axis=0).mean()
    return 2 * precision * recall / (precision + recall)


def test_region_similarity_is_intersection_over_union():
    assert metrics.region_similarity(box(0, 0, 10, 20), box(0, 10, 10, 20)) == pytest.approx(1 / 3)


@pytest.mark.parametrize("measure", [metrics.region_similarity, metrics.contour_accuracy])
def test_empty_and_distant_masks(measure):
    assert measure(EMPTY, EMPTY) == 1
    assert measure(EMPTY, box(5, 5, 9, 9)) == measure(box(5, 5, 9, 9), EMPTY) == 0
    assert measure(box(50, 50, 9, 9), box(5, 5, 9, 9)) == 0


@pytest.mark.parametrize("place", [np.s_[:40, :50], np.s_[9:49, 30:80], np.s_[-40:, -50:]])
def test_contour_accuracy_follows_its_definition_wherever_the_object_lies(place):
    random = np.random.default_rng(0)
    mask, truth = np.zeros((2, 60, 130), bool)
    mask[place], truth[place] = (cv2.blur(random.random((40, 50)), (7, 7)) > 0.5 for _ in "ab")
    expected = contour_accuracy_by_definition(mask, truth)
    assert metrics.contour_accuracy(mask, truth) == pytest.approx(expected)


def test_recall_counts_frames_strictly_above_a_half():
    assert metrics.recall([0.5, 0.51, 0.9, 0.1]) == 0.5


@pytest.mark.parametrize(
    ("scores", "expected"),
    [([0.7], 0), ([1, 0.5, 0], 0.75), ([7, 6, 5, 4, 3, 2, 1], 6 - 1.5), ([1, 1, 0, 0, 0], 1)],
)
def test_decay_rounds_the_quarters_halves_up(scores, expected):
    assert metrics.decay(scores) == pytest.approx(expected)


def test_stability_ignores_position_and_specks_but_not_shape():
    def change(after):
        return deformation(describe_outline(box(20, 20, 40, 60)), describe_outline(after))

    assert change(box(70, 90, 40, 60) | box(0, 0, 3, 3)) == 0
    assert 0 < change(box(20, 20, 44, 60)) < change(box(20, 20, 100, 20)) < 1
    assert change(EMPTY) is None


def test_agreement_with_the_official_values(data):
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "metrics.py"))
    assert benchmark["main"](data) == 0
