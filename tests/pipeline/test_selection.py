"""Analysing only part of the picture or of the frames, and frames at an unusual pace."""

import csv
from pathlib import Path

import cv2
import numpy as np
import pytest
from clips import moving_square, read_video, texture, write_frames, write_video
from PIL import Image
from scenes import Sprite, film, line, overlaps
from tiny import HU, WINDOWS, clip, run_inline

import motionmask
from motionmask.media.formats.masks import read_mask
from motionmask.media.formats.names import list_images
from motionmask.media.sources import Source
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.vision.common.pace import has_jumps

SMALL = {"frames.enlarge": 1}
PANNING, [TRUTH] = film(8, Sprite(line((60, 60), (95, 66), 8)), pan=(2, 0))


def segment(frames, settings=(), **options):
    return motionmask.segment_frames(frames, settings=SMALL | dict(settings), **options)


def plan(source, settings=(), preset=None):
    source = source if isinstance(source, Source) else Source.of_arrays(source)
    settings = load_settings(preset, overrides=dict(settings))
    return make_pipeline(source, settings, Store.in_memory())


def test_bars_change_no_mask():
    margins = [(0, 0), (10, 0), (90, 70)]
    barred, given = np.pad(PANNING, [*margins, (0, 0)]), np.pad(TRUTH, margins)
    assert np.array_equal(segment(barred), np.pad(segment(PANNING), margins))
    steered = segment(PANNING, masks={2: TRUTH[2]})
    assert np.array_equal(segment(barred, masks={2: given[2]}), np.pad(steered, margins))


@pytest.mark.parametrize("preset", ["default", "hu2018"])
def test_what_is_ignored_cannot_change_a_mask(preset):
    clocked, ignore = PANNING.copy(), {"frames.ignore": [[4, 4, 70, 26]]}
    clocked[:, 4:30, 4:74] = [texture(70, 26, seed=seed) for seed in range(8)]
    masks = segment(clocked, ignore, preset=preset)
    assert np.array_equal(masks, segment(PANNING, ignore, preset=preset))
    assert (
        overlaps(masks, TRUTH).mean()
        > overlaps(segment(PANNING, preset=preset), TRUTH).mean() - 0.04
    )


def test_an_ignored_band_from_the_border_to_the_object_costs_none_of_it():
    masks, kept = segment(PANNING, {"frames.ignore": [[64, 0, 26, 55]]}), np.ones((120, 160), bool)
    kept[:58, 61:93] = False
    clean = overlaps(segment(PANNING) & kept, TRUTH & kept).mean()
    assert overlaps(masks & kept, TRUTH & kept).mean() > clean - 0.04


def test_no_mask_leaves_a_polygon_or_its_picture(tmp_path):
    corners = [20, 10, 150, 10, 150, 50, 50, 110, 20, 110]
    inside = cv2.fillPoly(np.zeros((120, 160), np.uint8), [np.reshape(corners, (-1, 2))], 255)
    Image.fromarray(inside).save(tmp_path / "roi.png")
    for roi in (corners, str(tmp_path / "roi.png")):
        masks = segment(PANNING, {"frames.roi": [roi], "frames.pixels": 100 * 75})
        assert not masks[:, inside == 0].any()
        assert overlaps(masks, TRUTH & (inside > 0)).mean() > 0.7


def test_a_picture_is_keyed_by_its_pixels(tmp_path):
    def key(name, mask):
        Image.fromarray(mask).save(tmp_path / name)
        return plan(PANNING, {"frames.ignore": [str(tmp_path / name)]}).ids["masks"]

    assert key("a.png", TRUTH[0]) == key("b.png", TRUTH[0]) != key("a.png", TRUTH[1])


def test_stages_get_the_area_and_the_box():
    regions = {"frames.roi": [[20, 10, 100, 90]], "frames.ignore": [[0, 0, 40, 30]]}
    inputs = run_inline(Source.of_arrays(PANNING[:2]), load_settings(overrides=SMALL | regions))
    assert (inputs.source_box, inputs.area.shape) == ((20, 10, 100, 90), (90, 100))
    assert not inputs.area[:20, :20].any()
    assert inputs.area[22:].all()


def test_a_setting_that_is_gone_is_named_with_its_file(command):
    Path("old.toml").write_text("[masks]\nignore = []\n")
    said = command("config", "--config", "old.toml", expect=2).err
    assert "old.toml: There is no setting 'masks.ignore'" in said
    assert "frames.ignore" in said


def test_a_step_keeps_numbers_and_times(command):
    settings = WINDOWS | {"frames.step": 3, "frames.roi": [[4, 6, 90, 50]]}
    run_inline(clip(), load_settings("hu2018", overrides=settings), store="store", span=(2, None))
    options = "clip.mp4", "--frames=2:", "--step=3", "--roi=4,6,90,50", "-o", "out", *HU
    command("segment", *options, "--export", "preview,tracks,objects")
    command("report", *options)

    taken, files = range(2, 20, 3), list_images(Path("out/masks/clip"))
    assert [int(file.stem) for file in files] == list(taken)
    truth = np.array(moving_square(20)[1])[taken]
    assert overlaps(np.array([read_mask(file) for file in files]), truth).mean() > 0.6
    with Path("out/tracks/clip.csv").open() as table:
        times = {int(row["frame"]): float(row["time"]) for row in csv.DictReader(table)}
    assert times == pytest.approx({frame: frame / 25 for frame in taken})
    assert read_video("out/preview/clip.mp4")[1] == pytest.approx(
        [index * 3 / 25 for index in range(6)]
    )
    tree = motionmask.open("clip.mp4", "hu2018", settings=settings, frames=slice(2, None, 3))
    assert tree["masks"].frame.values.tolist() == list(taken)


@pytest.mark.parametrize(
    "preset",
    ["default", *(pytest.param(p, marks=pytest.mark.slow) for p in ("hu2018", "zhang2016"))],
)
def test_slow_motion_gives_the_masks_of_normal_speed(preset):
    frames, [truth] = film(33, Sprite(line((60, 60), (63.2, 60), 33), "chelsea", radii=(26, 22)))
    normal = overlaps(motionmask.segment_frames(frames[::8], preset), truth[::8]).mean()
    assert overlaps(motionmask.segment_frames(frames, preset), truth).mean() > max(
        normal - 0.04, 0.5
    )


def test_only_slow_motion_and_high_rates_are_measured_over_a_gap(tmp_path):
    def gap(frames, rate=25):
        path = write_video(tmp_path / "a.mp4", frames, rate=rate)
        return plan(Source("a", path)).source.survey.gap

    still, _ = film(25, flicker=0.03, noise=4)
    swaying, _ = film(25, Sprite([(60 + 0.6 * np.sin(t * np.pi / 8 + 1.5), 60) for t in range(25)]))
    walking, _ = film(25, Sprite(line((40, 60), (64, 60), 25)))
    assert [gap(still), gap(swaying), gap(walking), gap(still, rate=240)] == [1, 1, 1, 8]


@pytest.mark.parametrize(
    ("name", "normal"),
    [("a.mp4", (16, 16)), ("a.ts", (110, 8)), ("frames", (110, 8)), ("frames", (0, 220))],
)
def test_slow_motion_may_start_late_and_end_early(tmp_path, name, normal):
    speeds = np.repeat([1.5, 0.08, 1.5], [normal[0], 100, normal[1]])
    places = 40 + np.abs((np.cumsum(speeds) + 80) % 160 - 80)
    scene, thing = texture(160, 120), texture(48, 44, seed=1)
    frames = [scene.copy() for _ in places]
    for frame, x in zip(frames, places, strict=True):
        shift = np.array([[1, 0, x - 24], [0, 1, 40]])
        cv2.warpAffine(thing, shift, (160, 120), frame, borderMode=cv2.BORDER_TRANSPARENT)
    if name == "frames":
        source = Source.of_arrays(frames)
    else:
        source = Source("a", write_video(tmp_path / name, frames, options={"g": "12"}))
    assert plan(source).source.survey.gap >= 6


def said_of(command, frames):
    run_inline(write_frames("frames", frames), load_settings("fast"), store="store")
    return command("segment", "frames", "--preset", "fast").err


def test_photographs_are_not_said_to_be_still(command):
    said = said_of(command, [texture(96, 64, seed=seed) for seed in range(5)])
    assert "too far apart" in said
    assert "nothing moves" not in said


def test_a_time_lapse_is_told_from_a_still_scene():
    places = [(20, 20), (130, 90), (30, 95), (135, 25), (75, 60), (20, 55)]
    assert has_jumps(film(6, Sprite(places, radii=(9, 9)))[0])
    assert not has_jumps(film(6, flicker=0.05)[0])


def test_a_still_scene_is_said_to_be_still(command):
    assert "nothing moves" in said_of(command, film(5, size=(96, 64))[0])
