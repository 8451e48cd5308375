from dataclasses import replace

import numpy as np
import pytest

from motionmask.vision.common.graph import BACKWARD, FORWARD, Graph
from motionmask.vision.default.persistence import without_doubtful
from motionmask.vision.default.window import Window


def apart(onward=(0, 1, 2), back=(0, 1, 2)):
    """Three superpixels of one colour that touch nothing, and flow to those named."""
    return Graph(
        looks=np.ones((3, 8), np.float32),
        centres=np.ones((3, 2)),
        areas=np.full(3, 10, np.float32),
        neighbours=np.zeros((3, 1), int),
        contacts=np.zeros((3, 1), np.float32),
        targets=np.array([onward, back])[..., None],
        shares=np.full((2, 3, 1), 10, np.float32),
    )


def test_values_follow_the_flow_both_ways():
    graph, values = apart(onward=(1, 2, 0), back=(2, 0, 1)), np.float32([1, 0, 0])

    assert graph.carry(graph, FORWARD, values)[0].round(3).ravel().tolist() == [0, 1, 0]
    assert graph.carry(graph, BACKWARD, values)[0].round(3).ravel().tolist() == [0, 0, 1]
    spread = Window([graph] * 3).mean_along_flow(np.array([0 * values, values, 0 * values]))
    assert spread.argmax(axis=1).tolist() == [2, 0, 1]


def test_an_object_is_judged_whole_by_its_best_stretch():
    """One is sure for a while, one for a moment, and one never."""
    window = Window([apart()] * 60)
    belief = np.tile(np.float32([0.05, 0.05, 0.3]), (60, 1))
    belief[20:40, 0] = belief[20:23, 1] = 1

    assert (without_doubtful(window, window.areas > 0, belief, 0.5) == [True, False, False]).all()


@pytest.mark.parametrize(
    ("jump", "recolouring", "is_kept"), [(8, 0, True), (40, 0, False), (8, 30, False)]
)
def test_an_object_that_the_flow_loses_is_followed_by_its_looks(jump, recolouring, is_kept):
    lost = replace(apart(), shares=np.zeros((2, 3, 1), np.float32))
    window = Window(
        [
            replace(lost, centres=lost.centres + jump * t, looks=lost.looks + recolouring * t)
            for t in range(20)
        ]
    )
    labels = np.tile([True, False, False], (20, 1))

    assert (
        without_doubtful(window, labels, np.float32(labels), 0.5)[:, 0].tolist() == [is_kept] * 20
    )


@pytest.mark.parametrize(("light", "is_kept"), [(1, False), (100, True)])
def test_a_life_that_a_flash_cuts_short_is_no_flicker(light, is_kept):
    frames = [apart()] * 20
    frames[8] = replace(frames[8], looks=frames[8].looks * light)
    labels = np.zeros((20, 3), bool)
    labels[9:13, 0] = True

    assert without_doubtful(Window(frames), labels, np.float32(labels), 0.5).any() == is_kept
