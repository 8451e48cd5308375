"""A recording that was cut into files: its frames and times, and what is refused."""

from datetime import datetime
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from clips import moving_square, read_video, truncate, write_frames, write_video

from motionmask.errors import InputError, UsageError
from motionmask.media.search import Search, find_sources
from motionmask.media.sources import decode
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings

FRAMES, MASKS = moving_square(25)
CUTS = [slice(0, 10), slice(10, 13), slice(13, 25)]
NAMES = ["1", "2", "10"]
EXACT = {"options": {"crf": "0"}}

pytestmark = pytest.mark.usefixtures("command")


def record(names=NAMES, suffix=".mp4", **options):
    for name, cut in zip(names, CUTS, strict=True):
        write_video(f"cam/{name}{suffix}", FRAMES[cut], **EXACT, **options)


def created_at(*clocks):
    record(suffix=".mkv")
    for name, clock in zip(NAMES, clocks, strict=True):
        with av.open(f"cam/{name}.mkv") as plain, av.open(f"cam/{name}.mp4", "w") as tagged:
            tagged.metadata["creation_time"] = f"2026-05-04T{clock}Z"
            stream = tagged.add_stream_from_template(plain.streams.video[0])
            for packet in (each for each in plain.demux() if each.size):
                packet.stream = stream
                tagged.mux(packet)
        Path(f"cam/{name}.mkv").unlink()


def joined(**settings):
    [source] = find_sources(["cam"], join=True)
    settings = load_settings("fast", overrides={f"frames.{n}": v for n, v in settings.items()})
    return make_pipeline(source, settings, Store.in_memory()).source


def test_each_folder_of_videos_is_one_recording():
    record()
    write_video("cam/night/a.mp4", FRAMES)
    write_frames("cam", FRAMES[:3], "{}.jpg")
    search = Search(join=True)
    found = {each.name: [file.name for file in each.files] for each in search.find(["cam"])}
    assert found == {"cam": ["1.mp4", "2.mp4", "10.mp4"], "night": ["a.mp4"]}
    assert set(search.left_out.values()) == {"a picture beside joined videos"}
    with pytest.raises(UsageError, match="--join takes a folder"):
        search.find(["cam/1.mp4"])


@pytest.mark.parametrize(("suffix", "rate"), [(".mp4", "30000/1001"), (".mkv", 30), (".ts", 25)])
def test_any_range_has_the_frames_and_times_of_the_uncut_video(suffix, rate):
    record(suffix=suffix, rate=rate)
    images = read_video(write_video("whole.mp4", FRAMES, **EXACT))[0]
    source, random = joined(), np.random.default_rng(0)
    for start, length, step in [(0, 99, 1), *random.integers(1, (25, 25, 9), (12, 3)).tolist()]:
        taken = range(25)[start : start + length : step]
        frames = list(decode(source, start, start + length, step=step))
        assert [each.time for each in frames] == pytest.approx(
            [index / Fraction(rate) for index in taken], abs=5e-4
        )
        found = [np.abs(np.int16(images) - each.image).sum((1, 2, 3)).argmin() for each in frames]
        assert found == list(taken)


@pytest.mark.parametrize(
    ("write", "starts", "first"),
    [
        (lambda: record([f"20260504_{t}" for t in ("093000", "093001", "100001")]), 1800.4, 0),
        (lambda: record([f"2026-05-04 09-{t}" for t in ("30-05", "30-06", "30-07")]), 0.52, 5),
        (lambda: created_at("09:30:02", "09:30:02", "09:31:02"), 0.52, None),
        (lambda: created_at("09:30:02", "09:30:03", "09:31:03"), 60.4, 2),
    ],
    ids=["a pause by name", "rounded seconds", "one time for chapters", "a pause by header"],
)
def test_the_files_clocks_give_the_pauses(write, starts, first):
    write()
    source = joined()
    frames = list(decode(source))
    assert [frames[10].time, frames[13].time] == pytest.approx([0.4, starts])
    assert source.parts[0].clock == (
        (first is not None and datetime(2026, 5, 4, 9, 30, first)) or None
    )
    for step, after in [(1, 13), (4, 4)]:
        paused = [each.follows_pause for each in decode(source, step=step)]
        assert np.flatnonzero(paused).tolist() == [after] * (starts > 1)
    assert [each.time for each in decode(joined(rate=5))] == [n / 5 for n in range(25)]


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        ({"frames": [each[:32] for each in FRAMES]}, "is 96×32, and not 96×64"),
        ({"frames": FRAMES, "rotation": 90}, "is 64×96, and not 96×64"),
        ({"frames": FRAMES, "rate": 50}, "has 50 frames a second, and not 25"),
    ],
)
def test_a_file_that_does_not_fit_is_named(odd, cause):
    record()
    write_video("cam/5.mp4", **odd)
    with pytest.raises(InputError, match=rf"5\.mp4 cannot be joined to 1\.mp4: it {cause}"):
        joined()


def test_files_out_of_order_are_named():
    created_at("09:30:00", "09:40:00", "09:35:00")
    with pytest.raises(InputError, match=r"10\.mp4 follows 2\.mp4 by its name"):
        joined()
    assert len(list(decode(joined(rate=25)))) == 25


def test_a_damaged_file_says_which_frames_of_the_recording_are_sound():
    record(container_options={"movflags": "+faststart"})
    truncate("cam/10.mp4", 0.9)
    sound = []
    with pytest.raises(InputError, match=r"10\.mp4: truncated") as raised:
        sound.extend(decode(joined()))
    assert 13 < len(sound) < 25
    assert f"--frames 0:{len(sound)}." in str(raised.value)
