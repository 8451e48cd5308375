"""A frame rate that the user states."""

import csv
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from clips import beep, beep_time, moving_square, read_video, write_frames, write_video
from PIL import Image
from tiny import HU, SETTINGS, WINDOWS, run_inline

import motionmask
from motionmask.media.sources import Source
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings

FRAMES = moving_square(6)[0]


def at(rate):
    return load_settings("hu2018", overrides=WINDOWS | {"frames.rate": rate})


def write_stack(path):
    first, *others = map(Image.fromarray, FRAMES)
    first.save(path, save_all=True, append_images=others)
    return path


@pytest.mark.parametrize(
    ("write", "rate"),
    [
        (lambda: write_frames("clip", FRAMES), "30000/1001"),
        (lambda: write_frames("clip", FRAMES), "1/3600"),
        (lambda: write_frames("clip", FRAMES), "5000"),
        (lambda: write_stack("clip.tif"), "12.5"),
        (lambda: write_video("clip.h264", FRAMES), "60"),
        (lambda: write_video("clip.mp4", FRAMES, times=[0, 0.1, 0.14, 0.3, 0.4, 0.44]), "7"),
    ],
    ids=["folder", "time-lapse", "high speed", "stack", "bare stream", "video"],
)
def test_a_stated_rate_gives_all_times(command, write, rate):
    run_inline(source := write(), at(rate), store="store", span=(1, None))
    exports = "preview,tracks,matte:webm,cutout:mov"
    command("segment", source, "--fps", rate, "--frames=1:", "-o", "out", "--export", exports, *HU)

    expected = [frame / Fraction(rate) for frame in range(6)]
    with Path("out/tracks/clip.csv").open() as table:
        times = [float(row["time"]) for row in csv.DictReader(table)]
    assert times == pytest.approx(expected[1:], abs=1e-6)
    assert read_video("out/preview/clip.mp4")[1] == expected[:5]
    assert read_video("out/cutout/clip.mov")[1] == expected[:5]
    assert read_video("out/matte/clip.webm")[1] == pytest.approx(expected[:5], abs=1e-3)
    tree = motionmask.open(source, "hu2018", settings=WINDOWS, frames=slice(1, None), fps=rate)
    assert tree["masks"].time.values == pytest.approx(expected[1:])


def test_the_sound_keeps_its_speed(command):
    write_video("clip.mp4", FRAMES, sound=beep(0.24, 0.1))
    run_inline("clip.mp4", at(10), store="store")
    command("segment", "clip.mp4", "--fps=10", "-o", "out", "--export", "preview", *HU)

    assert beep_time("out/preview/clip.mp4") == pytest.approx(0.1, abs=0.005)


def test_a_high_stated_rate_counts_as_slow_motion():
    source, store = Source.of_arrays(np.repeat(FRAMES[:1], 25, axis=0)), Store.in_memory()
    gaps = [make_pipeline(source, each, store).source.survey.gap for each in (SETTINGS, at(240))]
    assert gaps == [1, 8]


@pytest.mark.parametrize("rate", ["0", "-5", "1/0", "fast", "nan", "1e9"])
def test_a_rate_that_cannot_be_is_refused(command, rate):
    said = command("segment", write_frames("clip", FRAMES), f"--fps={rate}", expect=2).err
    assert "frames.rate cannot be" in said
