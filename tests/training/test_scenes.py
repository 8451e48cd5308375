"""The generator of training scenes."""

import numpy as np
import pytest

from motionmask.training.materials import Materials
from motionmask.training.scenes import TRAITS, Scene, draw_traits

MATERIALS = Materials.built_in()


@pytest.mark.parametrize("trait", [each for each in TRAITS if each != "portrait"])
def test_each_trait_changes_the_footage_and_a_seed_repeats_it(trait):
    others = {"movers", "turning"} - {trait}

    def footage(traits):
        scenes = (Scene(seed, traits, MATERIALS) for seed in range(1, 5))
        return np.array([scene.render(time)[0] for scene in scenes for time in (-3, 3)])

    assert np.array_equal(first := footage(others | {trait}), footage(others | {trait}))
    assert not np.array_equal(first, footage(others))


@pytest.mark.parametrize("seed", [0, *range(2, 12)])
def test_the_truth_holds_all_that_movers_add_to_the_picture(seed):
    left_out = ["shadows", "reflections", "smoke", "blur", "compression", "far apart", "occluders"]
    left_out += ["low resolution", "subject", "orbit", "hunting focus", "round picture"]
    scene = Scene(seed, draw_traits(seed, left_out) | {"movers"}, MATERIALS)
    (picture, truth), (empty, nothing) = scene.render(1), scene.render(1, empty=True)
    differs = np.abs(picture.astype(int) - empty).max(axis=2) > 2

    assert not nothing.any()
    assert truth.any()
    assert not differs[truth == 0].any()


def test_what_only_goes_with_a_mover_is_not_in_the_truth():
    scene = Scene(3, {"movers", "shadows", "reflections", "smoke"}, MATERIALS)
    (picture, truth), (empty, _) = scene.render(0), scene.render(0, empty=True)
    assert (picture != empty).any(axis=2)[truth == 0].sum() > 500
