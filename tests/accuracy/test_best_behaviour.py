"""The best preset, with the real model at a small input size, on scenes with a known answer."""

import cv2
import numpy as np
import pytest
from scenes import Sprite, film, line, overlaps
from tiny import run_inline

from motionmask.configs.corrections import Point, Stroke
from motionmask.media.sources import Source
from motionmask.tasks import models
from motionmask.tasks.settings import load_settings
from motionmask.tasks.stages.keyframes import Embeddings
from motionmask.vision import learned

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("weights")]

SMALL = {"embeddings.size": 224, "embeddings.precision": "float32"}


def solve(frames, overrides=None, **options):
    settings = load_settings("best", overrides=SMALL | {"frames.enlarge": 1} | (overrides or {}))
    return run_inline(Source.of_arrays(list(frames)), settings, outputs=["masks"], **options)


def masks_of(clip, stage="masks"):
    return clip.stack(f"{stage}.score", clip.frames) > 0.5


def tracked(clip):
    """The masks, which must all be the model's own."""
    assert not any(
        clip.read("tracks.untracked", frame) and clip.read("masks.mask", frame).any()
        for frame in clip.frames
        if clip.read("tracks.keyframe", frame)
    )
    return masks_of(clip)


@pytest.fixture(scope="module")
def sam():
    return models.load(models.pin(Embeddings(size=224, precision="float32")))


def keyframes(sam, frames):
    return [sam.embed(learned.views.as_square(frame, sam.side)) for frame in frames]


def on_grid(masks):
    return np.stack([learned.views.as_square(mask.astype(np.float32), 56) > 0.5 for mask in masks])


def find(sam, frames, moving):
    options = {"starts": 3, "objects": 6, "agreement": 0.4}
    return learned.prompting.find_tracks(sam, keyframes(sam, frames), on_grid(moving), **options)


def test_several_objects_are_tracked_though_one_arrives_late():
    late = Sprite([(190, 92)] * 9 + line((178, 92), (110, 90), 12), "chelsea")
    frames, truths = film(21, Sprite(line((30, 30), (120, 36), 21)), late, photo="rocket")
    masks = tracked(solve(frames))
    assert overlaps(masks, truths.any(axis=0)).min() > 0.85
    assert masks[truths[1]].mean() > 0.9


def test_nothing_crosses_a_cut_and_the_still_shot_costs_no_model():
    moving, [truth] = film(6, Sprite(line((60, 50), (90, 60), 6)))
    posed, _ = film(6, Sprite([(90, 60)] * 6), photo="rocket")
    clip = solve(np.concatenate([moving, posed]))
    assert overlaps(tracked(clip)[:6], truth).min() > 0.9
    assert not masks_of(clip)[6:].any()
    assert not clip.stack("embeddings.coarse", range(6, 12)).any()


def test_where_no_track_agrees_the_default_mask_stays():
    frames, _ = film(4, Sprite(line((60, 50), (78, 56), 4)))
    clip = solve(frames, {"tracks.agreement": 1, "tracks.objects": 1})
    assert masks_of(clip).any(axis=(1, 2)).all()
    assert np.array_equal(masks_of(clip), masks_of(clip, "outline"))


def test_a_given_mask_is_tracked_both_ways_through_all_windows():
    other = Sprite(line((130, 92), (80, 90), 16), "chelsea")
    frames, [truth, _] = film(16, Sprite(line((30, 30), (90, 34), 16)), other, photo="rocket")
    clip = solve(frames, {"tracks.window": 8, "views.window": 8}, given={7: truth[7]})
    assert overlaps(tracked(clip), truth).min() > 0.88


def test_a_point_picks_one_object_and_a_stroke_holds_in_its_frame():
    other = Sprite(line((130, 92), (100, 90), 6), "chelsea")
    frames, [truth, _] = film(6, Sprite(line((30, 30), (60, 34), 6)), other, photo="rocket")
    erase = Stroke(kind="erase", frame=4, path=[(54, 33)], radius=3)
    masks = masks_of(solve(frames, corrections=[Point(frame=1, x=36, y=31), erase]))
    assert overlaps(masks, truth).min() > 0.8
    assert not masks[4, 33, 54]


def test_an_object_of_two_parts_stays_whole(sam):
    rider = Sprite(line((50, 38), (110, 40), 5), radii=(13, 22))
    mount = Sprite(line((50, 70), (110, 72), 5), "chelsea", radii=(32, 16))
    frames, truths = film(5, mount, rider, photo="rocket")
    found = find(sam, frames, truths.any(axis=0)).logits > 0
    assert overlaps(found, on_grid(truths.any(axis=0))).min() > 0.85


def test_tracks_mend_a_missed_frame_and_drop_a_flicker(sam):
    frames, [truth] = film(6, Sprite(line((40, 40), (110, 50), 6), radii=(24, 20)))
    moving = truth.copy()
    moving[2] = False
    moving[4, 85:110, 15:45] = True
    findings = find(sam, frames, moving)
    assert overlaps(findings.logits > 0, on_grid(truth)).min() > 0.85
    assert not findings.untracked.any()


@pytest.mark.parametrize(("side", "kept"), [(25, True), (4, False)])
def test_lasting_motion_with_no_track_is_kept_unless_it_is_a_speck(sam, side, kept):
    frames, [truth] = film(3, Sprite(line((40, 40), (70, 44), 3), radii=(30, 26)))
    moving = truth.copy()
    moving[:, 88 : 88 + side, 120 : 120 + side] = True
    options = {"starts": 1, "objects": 1, "agreement": 0.4}
    findings = learned.prompting.find_tracks(
        sam, keyframes(sam, frames), on_grid(moving), **options
    )
    apart = (findings.logits[:, 42:, 42:] > 0).any(axis=(1, 2)) | findings.untracked
    assert apart.tolist() == [kept] * 3


def test_the_steps_match_the_librarys_own_tracker(sam, monkeypatch):
    import torch
    from transformers import Sam2VideoInferenceSession

    # The library takes one mask, not a blend.
    monkeypatch.setattr(learned.sam, "_BLEND_TEMPERATURE", 1e-9)
    frames, [truth] = film(
        3, Sprite(line((90, 90), (120, 100), 3), radii=(50, 40)), size=(224, 224)
    )
    embeddings = keyframes(sam, frames)
    ours = learned.following.follow(
        sam, embeddings, {0: sam.remember_mask(embeddings[0], truth[0])}
    )

    pixels = (frames / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    # It counts time in shares of a video's length, up to 16 frames.
    video = torch.tensor(pixels[[0, 1] + [2] * 14]).permute(0, 3, 1, 2)
    session = Sam2VideoInferenceSession(video, 224, 224, dtype=torch.float32)
    session.add_mask_inputs(session.obj_id_to_idx(1), 0, torch.tensor(truth[:1, None]).float())
    session.obj_with_new_inputs = [1]
    theirs = [sam._model(session, frame_idx=t).pred_masks[0, 0].numpy() for t in range(3)]
    for t in (1, 2):
        assert np.abs(ours[t].logits - theirs[t].clip(-8, 8)).max() < 0.25  # It rounds.


def test_bfloat16_gives_nearly_the_same_outline():
    frames, [truth] = film(2, Sprite(line((60, 60), (70, 64), 2), radii=(36, 30)), size=(160, 160))
    outlines = []
    for precision in ("float32", "bfloat16"):
        sam = models.load(models.pin(Embeddings(size=160, precision=precision)))
        first, second = keyframes(sam, frames)
        outlines.append(sam.propagate(second, [(1, sam.remember_mask(first, truth[0]))]).logits)
    assert not np.array_equal(*outlines)
    assert overlaps(outlines[0][None] > 0, outlines[1][None] > 0) > 0.95
    assert outlines[0].max() > 0


def test_it_beats_the_default_on_real_footage(data):
    folder = data / "davis2016-train"
    files = sorted((folder / "JPEGImages/480p/motorbike").iterdir())[:10]
    frames = [cv2.imread(str(file), cv2.IMREAD_COLOR_RGB) for file in files]
    truth = [cv2.imread(str(folder / f"Annotations/480p/motorbike/{f.stem}.png"), 0) for f in files]
    clip = solve(frames, {"embeddings.size": 320})
    best, default = (overlaps(masks_of(clip, s), np.array(truth) > 0) for s in ("masks", "outline"))
    assert best.mean() > max(0.85, default.mean() + 0.03)
