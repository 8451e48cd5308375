"""Each of the default preset's cues on a generated scene, where it must say what its name says."""

from functools import cache

import cv2
import numpy as np
import pytest
from scenes import Sprite, film, line, photograph, room
from tiny import run_inline

from motionmask.media.sources import Source
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.stages.default.consensus import window_evidence
from motionmask.vision.default.evidence import WEIGHTS
from motionmask.vision.default.rigidity import measure_rigidity
from motionmask.vision.default.spacetime import SuperpixelGraph, link_matrix, outer_edge
from motionmask.vision.default.tracked import TrackEvidence, without_scenery
from motionmask.vision.fixed.background import Background
from motionmask.vision.fixed.comparison import Comparison, Occupancy
from motionmask.vision.fixed.subtraction import score_pixels

SETTINGS = load_settings("default", overrides={"frames.enlarge": 1})
COUNT = 12


def pixel_maps(frames):
    clip = run_inline(Source.of_arrays(list(frames)), SETTINGS, outputs=["consensus"])
    _, evidence = window_evidence(clip, SETTINGS.sections["consensus"])
    labels = clip.stack("superpixels.labels", clip.frames)
    frame = np.arange(len(frames))[:, None, None]
    return {name: cue[frame, labels] for name, cue in evidence.cues.items()}


@cache
def crossing():
    frames, [truth] = film(COUNT, Sprite(line((50, 50), (90, 60), COUNT)), pan=(1, 0))
    return frames, truth, pixel_maps(frames)


@pytest.mark.parametrize("name", ["guess", "guess_on_path", "colour_distance", "change", "still"])
def test_a_cue_favours_the_object_over_the_scene(name):
    _, truth, cues = crossing()
    odds = WEIGHTS[name] * cues[name]
    assert np.median(odds[truth]) > np.percentile(odds[~truth], 90)


def test_a_dark_object_is_made_up_for_its_weaker_misfit():
    frames, truth, cues = crossing()
    dark = pixel_maps(np.where(truth[..., None], frames // 5, frames))
    assert dark["dark_motion"][truth].mean() > 2 * cues["dark_motion"][truth].mean()
    assert dark["texture"][truth].mean() < cues["texture"][truth].mean()
    assert np.median(dark["dark_motion"][~truth]) < 0.02


def test_a_close_up_gains_most_where_the_frame_cuts_it():
    frames, [truth] = film(COUNT, Sprite(line((65, 95), (90, 95), COUNT), radii=(35, 60)))
    cue = np.where(truth, pixel_maps(frames)["close_up"], np.nan)
    assert np.nanmean(cue[:, 100:]) > 1.5 * np.nanmean(cue[:, :60]) > 0
    assert not crossing()[2]["close_up"].any()


def test_parallax_lies_on_what_stands_out_from_the_ground():
    parallax = pixel_maps(room(COUNT, travel=2)[0])["parallax"]
    assert parallax[:, 50:80, 85:105].mean() > 0.3
    assert crossing()[2]["parallax"].mean() < 0.03


@pytest.mark.parametrize(("walk", "moves"), [(0, False), (3, True)])
def test_a_walker_along_the_cameras_path_is_too_tall_to_stand_still(walk, moves):
    """The camera travels sideways over a floor. A post stands on it, or glides along it."""
    random, size, foot = np.random.default_rng(0), (320, 240), 150
    floor = random.uniform(0, size, (400, 2))
    post = random.uniform((140, 70), (180, foot), (40, 2))
    speeds = np.append(floor[:, 1] / 100, np.full(len(post), foot / 100 + walk))
    tracks = np.stack([np.vstack([floor, post]) + np.outer(speeds, [t, 0]) for t in range(-8, 8)])
    tracks = (tracks + random.normal(0, 0.05, tracks.shape)).astype(np.float32)
    on_post = np.arange(len(speeds)) >= len(floor)

    independent = measure_rigidity(tracks, 8, on_post, size, fixed=False).independent

    assert (np.median(independent[on_post]) > 0.7) == moves
    assert np.median(independent[~on_post]) < 0.3


def test_the_outer_edge_is_the_rim_of_each_part_and_not_that_of_a_logo():
    area = np.ones((40, 60), bool)
    area[:20, 25:35] = False
    rim = np.ones_like(area)
    rim[1:-1, 1:-1] = False
    assert np.array_equal(outer_edge(area), rim & area)

    dishes = np.zeros((40, 90), np.uint8)
    for centre in (20, 70):
        cv2.circle(dishes, (centre, 20), 15, 1, -1)
    edge = outer_edge(dishes > 0)
    assert edge[20, [5, 35, 55, 85]].all()
    assert not edge[12:29, 12:29].any()


@pytest.mark.parametrize(("twig_noise", "found"), [(1, True), (14, False)])
def test_a_speck_beside_a_restless_twig_of_its_colour_is_that_twig(twig_noise, found):
    scene = cv2.GaussianBlur(photograph("rocket", 160), (0, 0), 6) // 4 + 150
    scene[40:60, 60:63] = 30
    noise = np.ones((*scene.shape[:2], 2), np.float32)
    noise[40:60, 58:64] = twig_noise
    image = scene.copy()
    image[48:52, 68:72] = 30
    frame = Comparison.of(image, Background(scene, noise), np.eye(3), 0 * noise[..., 0])

    score = score_pixels(frame, Occupancy.of([frame]), bias=0, free=True)

    assert (score > 0.5).any() == found


@pytest.mark.parametrize(("points_on_large", "kept"), [(0, [True, True]), (30, [False, False])])
def test_a_small_blurred_object_is_doubted_only_beside_proven_scenery(points_on_large, kept):
    """Two superpixels, large and small. Any points on the large one stand still."""
    areas = np.tile(np.float32([10, 1]), (24, 1))
    own = np.broadcast_to(np.arange(2)[:, None], (24, 2, 1))
    links = [link_matrix(own, np.ones(own.shape), ahead=ahead) for ahead in (0, 1, -1)]
    graph = SuperpixelGraph(np.ones((24, 2, 8)), np.ones((24, 2, 2)), areas, areas < 0, *links)
    weight, none = np.float32([points_on_large, 0]) + 0 * areas, 0 * areas
    tracks = TrackEvidence(weight, none, weight, none, weight, none, camera=np.zeros(24))

    assert without_scenery(graph, areas > 0, tracks)[12].tolist() == kept
