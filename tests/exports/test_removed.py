"""Removing what moves, from scenes whose background is known."""

import cv2
import numpy as np
import pytest
from clips import write_frames
from PIL import Image
from results import KnownResult
from scenes import Sprite, film, line

from motionmask.exports import export, parse_exports
from motionmask.media.search import find_sources

WALKER = Sprite(line((25, 50), (135, 70), 16))


def removed(tmp_path, frames, result, **options):
    [source] = find_sources([write_frames(tmp_path / "a", frames)])
    asked = parse_exports(["removed:png", "background"], **options)
    remarks = export(source, result, asked, out := tmp_path / "out").remarks
    pictures = np.array([Image.open(path) for path in sorted(out.glob("removed/a/*"))])
    scenes = {path.stem: np.array(Image.open(path)) for path in out.glob("background/a/*")}
    return pictures, scenes, remarks


@pytest.mark.parametrize(
    "camera", [{}, {"pan": (-2.3, 0.4)}, {"zoom": 1.01}, {"flicker": 0.04, "noise": 0}], ids=str
)
def test_the_scene_behind_is_restored(tmp_path, camera):
    frames, [masks] = film(16, WALKER, **camera)
    truth = film(16, **camera)[0]

    pictures, scenes, remarks = removed(tmp_path, frames, KnownResult(list(masks)))

    assert cv2.PSNR(pictures[masks], truth[masks]) > 30
    assert (pictures[:, :25] == frames[:, :25]).all()
    assert cv2.PSNR(scenes["00000-00015"], truth[8]) > 30
    assert not remarks


def test_a_mask_that_fails_once_leaves_no_ghost_in_other_frames(tmp_path):
    frames, [masks] = film(16, WALKER)
    masks[10] = False
    pictures, _, _ = removed(tmp_path, frames, KnownResult(list(masks)))
    assert cv2.PSNR(pictures[masks], film(16)[0][masks]) > 30


def test_only_kept_objects_go(tmp_path):
    frames, masks = film(16, WALKER, Sprite(line((130, 15), (30, 15), 16), radii=(9, 9)))
    result = KnownResult(list(masks[0] + 2 * masks[1]))
    pictures, _, _ = removed(tmp_path, frames, result, keep=[2])
    assert (pictures[masks[0]] == frames[masks[0]]).all()
    assert cv2.PSNR(pictures[masks[1]], film(16)[0][masks[1]]) > 30


def test_frames_whose_scene_never_shows_are_named_and_shots_stay_apart(tmp_path):
    first, [walker] = film(16, WALKER)
    second, [sitter] = film(4, Sprite([(80, 60)] * 4), photo="rocket")
    result = KnownResult([*walker, *sitter], cuts=(16,))

    pictures, scenes, [remark] = removed(tmp_path, [*first, *second], result)

    assert remark.startswith("in frames 16 to 19, some of the scene behind never shows")
    assert sorted(scenes) == ["00000-00015", "00016-00019"]
    assert np.abs(np.diff(pictures[16, 50:70, 80].astype(int), axis=0)).mean() < 5
