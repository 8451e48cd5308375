"""The presets `default` and `fast` on real footage. The floors lie just under their scores."""

from itertools import islice

import cv2
import numpy as np
import pytest
from tiny import run_inline

from motionmask.media.search import find_sources
from motionmask.media.sources import Source, decode
from motionmask.scoring.layouts import open_dataset
from motionmask.scoring.scores import score_sequence
from motionmask.tasks.pipeline.settings import load_settings

pytestmark = pytest.mark.slow

PRESETS = pytest.mark.parametrize("preset", ["default", "fast"])


def source_sized_masks(footage, preset):
    clip = run_inline(footage, load_settings(preset), outputs=["masks"])
    scores = (cv2.resize(clip.read("masks.score", t), clip.source_size) for t in clip.frames)
    return np.stack([score > 0.5 for score in scores])


def excerpt(video, start, stop):
    [source] = find_sources([video])
    return Source.of_arrays([frame.image for frame in islice(decode(source), start, stop)])


@pytest.mark.parametrize(
    ("preset", "folder", "name", "least_j", "least_f"),
    [
        ("default", "davis2016-train", "dog-agility", 0.73, 0.55),
        ("default", "davis2016-train", "rollerblade", 0.87, 0.90),
        ("default", "segtrack-v2-part", "cheetah", 0.55, 0.63),
        ("fast", "davis2016-train", "dog-agility", 0.58, 0.42),
        ("fast", "davis2016-train", "rollerblade", 0.85, 0.87),
        ("fast", "segtrack-v2-part", "cheetah", 0.43, 0.51),
    ],
)
def test_benchmark_scores_do_not_fall(data, tmp_path, preset, folder, name, least_j, least_f):
    [sequence] = open_dataset(data / folder, None, [name]).sequences
    masks = source_sized_masks(sequence.images[0].parent, preset)
    (tmp_path / name).mkdir()
    for image, mask in zip(sequence.images, masks, strict=True):
        cv2.imwrite(tmp_path / name / f"{image.stem}.png", mask * np.uint8(255))
    frames = score_sequence(sequence, tmp_path).frames
    assert np.mean([frame.j for frame in frames]) > least_j
    assert np.mean([frame.f for frame in frames]) > least_f


@pytest.mark.parametrize(
    ("start", "last_empty", "frame", "cars"),
    [
        (42, 48, 80, [(0.405, 0.24, 0.515, 0.68)]),
        (170, 176, 208, [(0.20, 0.30, 0.29, 0.88), (0.44, 0.36, 0.56, 0.88)]),
    ],
)
@PRESETS
def test_an_empty_road_is_empty_and_cars_are_whole(data, preset, start, last_empty, frame, cars):
    masks = source_sized_masks(
        excerpt(data / "videos" / "car-detection.mp4", start, frame + 4), preset
    )
    assert masks[: last_empty + 1 - start].mean(axis=(1, 2)).max() < 0.001
    mask = masks[frame - start]
    assert mask.mean() < 0.14 * len(cars)
    for box in cars:
        left, top, right, bottom = (np.array(box) * (mask.shape[::-1] * 2)).astype(int)
        assert mask[top:bottom, left:right].mean() > 0.95


@PRESETS
def test_a_shot_does_not_depend_on_the_one_before(data, preset):
    video, cut = data / "videos" / "bikes.mp4", 76
    # A whole block comes before, since each has a gap of its own.
    alone = source_sized_masks(excerpt(video, cut, cut + 7), preset)
    assert alone.any()
    assert np.array_equal(source_sized_masks(excerpt(video, cut - 8, cut + 7), preset)[8:], alone)
