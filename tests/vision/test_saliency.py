import numpy as np
import pytest

from motionmask.vision.hu.saliency import border_motions, motion_saliency

LABELS = np.arange(48, dtype=np.uint16).reshape(6, 8).repeat(8, axis=0).repeat(8, axis=1)
OBJECT = np.isin(np.arange(48), [18, 19, 26, 27])


def pan(shift=0.0):
    flow = np.empty((2, *LABELS.shape), np.float32)
    flow[0], flow[1] = 4 + shift * OBJECT[LABELS], -2
    return flow


def test_rare_motions_on_the_border_are_not_background():
    flow = pan()
    flow[0, :, 40:] = -6
    flow[0, :10, :10] = 30
    np.testing.assert_allclose(sorted(border_motions(flow).tolist()), [[-6, -2], [4, -2]], 1e-5)


def test_what_moves_against_the_camera_is_salient():
    saliency = motion_saliency([pan(3)], LABELS, 48)
    assert saliency[OBJECT].min() > 0.7
    assert saliency[~OBJECT].max() < 0.35


def test_a_repeated_frame_does_not_hide_the_motion_in_the_other_direction():
    assert motion_saliency([0 * pan(), pan(3)], LABELS, 48)[OBJECT].min() > 0.7


@pytest.mark.parametrize("flows", [[], [pan()], [pan(0.02)], [pan(3), pan()]])
def test_nothing_is_salient_without_motion_in_every_direction(flows):
    assert motion_saliency(flows, LABELS, 48).max() < 0.05
