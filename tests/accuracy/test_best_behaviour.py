"""The best preset, with the real model at a small input size, on scenes with a known answer."""

import cv2
import numpy as np
import pytest
from scenes import Sprite, film, line, overlaps, photograph
from tiny import run_inline

from motionmask.configs.corrections import Box, Point, Stroke
from motionmask.configs.load import read_fitted
from motionmask.media.sources import Source
from motionmask.store.store import Store
from motionmask.tasks import models
from motionmask.tasks.model_settings import Embeddings
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.scheduling.loop import complete_inline
from motionmask.vision import best
from motionmask.vision.common.boxes import bounding_box

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("weights")]

SMALL = {"embeddings.size": 224, "embeddings.precision": "float32", "detections.pixels": 160 * 120}
BEFORE_CORRECTIONS = {"keyframes", "detections", "embeddings", "candidates", "choices"}


def solve(frames, overrides=None, **options):
    settings = load_settings("best", overrides=SMALL | {"frames.enlarge": 1} | (overrides or {}))
    return run_inline(Source.of_arrays(list(frames)), settings, **options)


def box_around(mask):
    return dict(zip(("x", "y", "width", "height"), cv2.boundingRect(np.uint8(mask)), strict=True))


def masks_of(clip, stage="masks"):
    return clip.stack(f"{stage}.score", clip.frames) > 0.5


def tracked(clip):
    """The masks, which must nearly all be the model's own."""
    masks = masks_of(clip)
    assert (clip.stack("infill.number", clip.frames)[masks] > 0).mean() > 0.99
    return masks


def load_sam(side, precision="float32"):
    return models.load_sam(models.pin(Embeddings(device="cpu", precision=precision)), side)


@pytest.fixture(scope="module")
def sam():
    return load_sam(224)


def keyframes(sam, frames):
    return [sam.embed(best.views.as_square(frame, sam.side)) for frame in frames]


def on_grid(masks):
    return np.stack([best.views.as_square(mask.astype(np.float32), 56) > 0.5 for mask in masks])


def search(frames, moving, detected=(), travelling=None, **options):
    """The model's masks in keyframes, and where motion stays. `detected` has masks by class."""
    sam, evidence, proposals = load_sam(224), [], []
    speeds = 4.0 * on_grid(moving if travelling is None else travelling)
    for t, (frame, mask) in enumerate(zip(frames, on_grid(moving), strict=True)):
        boxes = {n: bounding_box(m[t]) / (160, 120) for n, m in dict(detected).items()}
        boxes = [best.candidates.Detection(box, name, 0.95) for name, box in boxes.items()]
        [embedding] = keyframes(sam, [frame])
        known = best.candidates.propose_detected(sam, embedding, boxes)
        proposals.append(known + best.candidates.propose_unexplained(sam, embedding, mask, known))
        evidence.append(
            best.candidates.Keyframe(
                colours=best.views.as_square(frame, 56),
                moving=mask,
                belief=2.0 * mask - 1,
                has_background=False,
                velocity=np.dstack([speeds[t], speeds[t]]),
                flows=np.zeros((0, 2, 56, 56)),
            )
        )
    candidates = best.candidates.link(evidence, proposals)
    objects = best.choosing.choose(evidence, candidates, read_fitted("choosing")).objects
    options = {"starts": 3, "objects": 6, "agreement": 0.4, "surround": 0.12} | options
    outliner = best.objects.Outliner(load_sam, evidence, frames.__getitem__, **options)
    outliner.outline(list(map(best.grouping.by_keyframe, objects)))
    outliner.carry_on(candidates)
    masks = [best.views.paint(e.items(), moving.shape[1:])[0] > 0.5 for e in outliner.outlines]
    stays = best.filling.where_motion_stays(evidence, outliner.outlined, outliner.refused)
    return np.array(masks), stays


def test_several_objects_are_tracked_though_one_arrives_late():
    late = Sprite([(190, 92)] * 9 + line((178, 92), (110, 90), 12), "chelsea")
    frames, truths = film(21, Sprite(line((30, 30), (120, 36), 21)), late, photo="rocket")
    masks = tracked(clip := solve(frames))
    assert overlaps(masks, truths.any(axis=0)).min() > 0.85
    assert masks[truths[1]].mean() > 0.9
    ids = clip.stack("objects.id", clip.frames)
    assert [np.median(ids[truth]) for truth in truths] == [1, 2]


def test_nothing_crosses_a_cut_and_the_still_shot_costs_no_model():
    moving, [truth] = film(6, Sprite(line((60, 50), (90, 60), 6)))
    posed, _ = film(6, Sprite([(90, 60)] * 6), photo="rocket")
    clip = solve(np.concatenate([moving, posed]))
    assert overlaps(tracked(clip)[:6], truth).min() > 0.9
    assert not masks_of(clip)[6:].any()
    assert not clip.stack("embeddings.coarse", range(6, 12)).any()
    assert not clip.stack("detections.confidence", range(6, 12)).any()


def test_where_no_track_agrees_the_default_mask_stays():
    frames, _ = film(4, Sprite(line((60, 50), (78, 56), 4)))
    clip = solve(frames, {"tracks.agreement": 1, "tracks.objects": 1})
    assert masks_of(clip).any(axis=(1, 2)).all()
    assert np.array_equal(masks_of(clip), masks_of(clip, "outline"))


def test_a_given_mask_is_tracked_both_ways_through_all_windows():
    other = Sprite(line((130, 92), (80, 90), 16), "chelsea")
    frames, [truth, _] = film(16, Sprite(line((30, 30), (90, 34), 16)), other, photo="rocket")
    clip = solve(frames, {"tracks.window": 8}, given={7: truth[7]})
    assert overlaps(tracked(clip), truth).min() > 0.88


def test_an_object_of_which_the_model_kept_only_a_piece_is_regained_whole(sam):
    frames, [truth] = film(2, Sprite(line((60, 50), (66, 52), 2), radii=(30, 24)))
    follower = best.following.Follower(sam, {0: (frames[0], truth[0])}, surround=0.12)
    assert follower.regain(frames[0], truth[0]) is None, "it is whole"
    follower.mask = piece = truth[0] & (np.arange(160) > 80)
    assert follower.regain(frames[0], piece) is None, "no more of it shows"
    assert follower.regain(frames[0], np.ones_like(piece)) is None, "it was never so large"
    regained = follower.regain(frames[0], truth[0]).score(piece.shape)
    following = follower.step(frames[1], [], truth[1]).score(piece.shape)
    assert overlaps(np.array([regained, following]) > 0.5, truth).min() > 0.85


def test_a_point_picks_one_object_and_a_stroke_holds_in_its_frame():
    other = Sprite(line((130, 92), (100, 90), 6), "chelsea")
    frames, [truth, _] = film(6, Sprite(line((30, 30), (60, 34), 6)), other, photo="rocket")
    erase = Stroke(kind="erase", frame=4, path=[(54, 33)], radius=3)
    masks = masks_of(solve(frames, corrections=[Point(frame=1, x=36, y=31), erase]))
    assert overlaps(masks, truth).min() > 0.8
    assert not masks[4, 33, 54]


def test_a_stroke_runs_no_model_and_changes_only_what_is_near(tmp_path):
    sprite = Sprite(line((40, 50), (60, 54), 6))
    frames, [truth] = film(6, sprite, photo="rocket")
    before = solve(frames, store=tmp_path)
    stored = set((tmp_path / "results").glob("*/*"))
    x, y = sprite.path[3]
    erase = Stroke(kind="erase", frame=3, path=[(x - 25, y - 12), (x + 25, y - 12)], radius=9)
    paint = Stroke(kind="paint", frame=3, path=[(x, y + 10), (x, y + 30)], radius=4)
    after = solve(frames, store=tmp_path, corrections=[erase, paint])

    added = {
        each.name.partition("-")[0] for each in set((tmp_path / "results").glob("*/*")) - stored
    }
    assert added == {"touch_up", "masks", "objects", "class_votes", "mask_quality"}
    top = truth & (np.arange(120) < y - 6)[:, None]
    assert not masks_of(after)[3][top[3]].any()
    assert masks_of(after)[[2, 4]][top[[2, 4]]].mean() < 0.5 < masks_of(before)[top].mean()
    assert np.array_equal(masks_of(after)[:, :, 100:], masks_of(before)[:, :, 100:])
    assert set(after.read("objects.id", 3)[[round(y), round(y) + 28], round(x)]) == {1}

    undone = solve(frames, store=tmp_path, corrections=[erase, Point(frame=3, x=x, y=y - 10)])
    assert masks_of(undone)[3][top[3]].mean() > 0.8


def test_a_pick_reuses_what_the_models_saw_and_works_where_nothing_moves(tmp_path):
    moving, _ = film(4, Sprite(line((60, 50), (78, 56), 4)))
    posed, [truth] = film(4, Sprite([(90, 60)] * 4), photo="rocket")
    frames = np.concatenate([moving, posed])
    solve(frames, store=tmp_path)
    stored = set((tmp_path / "results").glob("*/*"))

    picked = solve(frames, store=tmp_path, corrections=[Box(frame=5, **box_around(truth[1]))])

    added = set((tmp_path / "results").glob("*/*")) - stored
    assert not {each.name.partition("-")[0] for each in added} & BEFORE_CORRECTIONS
    assert overlaps(tracked(picked)[4:], truth).min() > 0.85


def test_a_pick_in_idle_frames_is_outlined_there():
    posed, [truth] = film(40, Sprite([(90, 60)] * 40), photo="rocket")
    settings, store = (
        load_settings("best", overrides=SMALL | {"frames.enlarge": 1}),
        Store.in_memory(),
    )
    pick = Box(frame=30, **box_around(truth[30]))
    asked = make_pipeline(Source.of_arrays(list(posed)), settings, store, corrections=[pick])

    solved = complete_inline(asked, store)

    assert solved is asked.unskipped
    outlined = store.result(solved.ids["infill"]).read("number", range(40)) > 0
    assert outlined[:, 60, 90].all()
    assert outlined.mean() < 2 * truth.mean()


def test_a_mount_with_no_class_stays_with_its_rider():
    rider = Sprite(line((50, 38), (74, 40), 4), radii=(13, 22))
    mount = Sprite(line((50, 70), (74, 72), 4), "chelsea", radii=(32, 16))
    frames, truths = film(4, mount, rider, photo="rocket")
    masks, _ = search(frames, truths.any(axis=0), {"person": truths[1]})
    assert overlaps(masks, truths.any(axis=0)).min() > 0.85


def test_a_detected_object_is_outlined_whole_from_a_piece_and_a_still_one_stays_out():
    parked = Sprite([(125, 92)] * 4, "chelsea")
    frames, [truth, still] = film(4, Sprite(line((40, 40), (58, 44), 4), radii=(24, 28)), parked)
    upper = truth & (np.arange(120) < 30)[:, None]
    masks, untracked = search(frames, upper, {"person": truth, "car": still}, truth)
    assert overlaps(masks, truth).min() > 0.85
    assert not untracked.any()


def test_tracks_mend_a_missed_frame_and_drop_a_flicker():
    frames, [truth] = film(6, Sprite(line((40, 40), (80, 50), 6), radii=(24, 20)))
    moving = truth.copy()
    moving[2] = False
    moving[4, 85:110, 15:45] = True
    masks, untracked = search(frames, moving)
    assert overlaps(masks, truth).min() > 0.85
    assert not untracked.any()


def test_an_object_is_found_again_after_it_was_hidden_though_it_is_not_chosen_again():
    frames, [truth] = film(7, Sprite(line((50, 50), (74, 56), 7), radii=(24, 20)))
    frames[2:5], truth[2:5] = film(3, Sprite([(300, 50)] * 3))[0], False
    moving = truth & (np.arange(7) != 6)[:, None, None]
    masks, _ = search(frames, moving)
    assert overlaps(masks[[0, 1, 5]], truth[[0, 1, 5]]).min() > 0.85
    assert not masks[2:5].any()


def test_objects_beyond_the_limit_keep_their_motion():
    small = Sprite(line((130, 95), (124, 95), 3), "chelsea")
    frames, truths = film(3, Sprite(line((40, 40), (56, 44), 3), radii=(30, 26)), small)
    moving = truths.any(axis=0)
    masks, untracked = search(frames, moving, objects=1, starts=1)
    assert overlaps(masks, truths[0]).min() > 0.85
    whole = map(best.filling.with_untracked, np.float32(masks), np.float32(moving), untracked)
    assert overlaps(np.array(list(whole)) > 0.5, moving).min() > 0.85


def test_the_steps_match_the_librarys_own_tracker(sam, weights, monkeypatch):
    import torch
    from transformers import Sam2VideoConfig, Sam2VideoInferenceSession, Sam2VideoModel

    # The library takes one mask, not a blend.
    monkeypatch.setattr(best.sam, "_BLEND_TEMPERATURE", 1e-9)
    frames, [truth] = film(
        3, Sprite(line((90, 90), (120, 100), 3), radii=(50, 40)), size=(224, 224)
    )
    embeddings = keyframes(sam, frames)
    recollection = best.following.Recollection(sam, {0: sam.remember_mask(embeddings[0], truth[0])})
    ours = {t: recollection.find(embeddings[t]) for t in (1, 2)}

    pixels = (frames / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    # It counts time in shares of a video's length, up to 16 frames.
    video = torch.tensor(pixels[[0, 1] + [2] * 14]).permute(0, 3, 1, 2)
    session = Sam2VideoInferenceSession(video, 224, 224, dtype=torch.float32)
    session.add_mask_inputs(session.obj_id_to_idx(1), 0, torch.tensor(truth[:1, None]).float())
    session.obj_with_new_inputs = [1]
    config = Sam2VideoConfig.from_pretrained(weights)
    config.image_size = config.prompt_encoder_config.image_size = 224
    config.vision_config.backbone_feature_sizes = [[56, 56], [28, 28], [14, 14]]
    config.memory_attention_rope_feat_sizes = [14, 14]
    model = Sam2VideoModel.from_pretrained(weights, config=config)
    theirs = [model(session, frame_idx=t).pred_masks[0, 0].numpy() for t in range(3)]
    for t in (1, 2):
        assert np.abs(ours[t].logits - theirs[t].clip(-8, 8)).max() < 0.25  # It rounds.


def test_bfloat16_gives_nearly_the_same_outline():
    frames, [truth] = film(2, Sprite(line((60, 60), (70, 64), 2), radii=(36, 30)), size=(160, 160))
    outlines = []
    for precision in ("float32", "bfloat16"):
        sam = load_sam(160, precision)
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
    clip = solve(frames, {"embeddings.size": 320, "detections.pixels": 427 * 240})
    best, default = (overlaps(masks_of(clip, s), np.array(truth) > 0) for s in ("masks", "outline"))
    assert best.mean() > max(0.88, default.mean())  # The network has seen this clip.


def test_a_class_is_taken_though_it_keeps_still():
    still = np.stack([photograph("astronaut", 160)] * 6)
    always = {"tracks.always": ["Person"], "keyframes.everywhere": True, "idle.skip": False}

    assert not masks_of(solve(still)).any()
    assert (masks_of(solve(still, always)).mean(axis=(1, 2)) > 0.25).all()
