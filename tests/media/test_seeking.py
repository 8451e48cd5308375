"""Frames in any order are those that a read from the start gives."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from clips import texture, write_frames, write_video

from motionmask.errors import InputError
from motionmask.media import seeking
from motionmask.media.search import find_sources
from motionmask.media.seeking import FrameReader
from motionmask.media.sources import decode
from motionmask.media.survey import survey
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings

LENGTH = 300
SCENE = texture(64 + LENGTH, 48)
FRAMES = [SCENE[:, at : at + 64] for at in range(LENGTH)]
GROUPS = {"g": "40", "bf": "2"}
KINDS = {
    "b-frames.mp4": {"options": GROUPS},
    "open-groups.mkv": {"options": GROUPS | {"x264-params": "open-gop=1"}},
    "variable.mp4": {"options": GROUPS, "times": np.cumsum([0.02, 0.05, 0.11] * 100)},
    "ntsc.webm": {"options": {"g": "40"}, "rate": "30000/1001"},
    "turned.mov": {"options": GROUPS, "rotation": 90},
    "b-frames.avi": {"options": GROUPS},
    "stream.ts": {"options": GROUPS},
    "mpeg2.ts": {"options": GROUPS, "codec": "mpeg2video"},
    "interlaced.ts": {"options": GROUPS | {"flags": "+ildct+ilme"}},
}


def compare(path, frames=None, rate=None):
    [source] = find_sources([path])
    settings = load_settings("hu2018", overrides={"frames.rate": rate})
    source = make_pipeline(source, settings, Store.in_memory()).source
    frames = frames or range(LENGTH)
    with closing(decode(source, frames.start, frames.stop, step=frames.step)) as decoded:
        images, times = zip(*((each.image, each.time) for each in decoded), strict=True)
    reader, last = FrameReader(source, frames, np.array(times)), len(frames) - 1
    for index in [last, 0, last - 60, *range(last - 1, last - 45, -1), last // 2, last // 2 + 1, 1]:
        assert np.array_equal(reader.read(index), images[index]), index
    return reader


@pytest.mark.parametrize("name", KINDS)
def test_a_late_range_begins_at_a_key_frame_and_is_the_same(tmp_path, name):
    [source] = find_sources([write_video(tmp_path / name, FRAMES, **KINDS[name])])
    found = survey(source, range(250, LENGTH, 3))

    quick, slow = (
        list(decode(replace(source, survey=each), 250, step=3))
        for each in (found, replace(found, landmark=None))
    )
    assert name.endswith(".avi") or 200 <= found.landmark.frame < 250
    assert [each.time for each in quick] == [each.time for each in slow]
    assert np.array_equal([each.image for each in quick], [each.image for each in slow])


@pytest.fixture
def read_in_order(monkeypatch):
    """The frames at which a read from the file's start was to begin."""
    starts = []

    def noting(source, start, *others, **options):
        starts.append(start)
        return decode(source, start, *others, **options)

    monkeypatch.setattr(seeking, "decode", noting)
    return starts


@pytest.mark.parametrize("name", KINDS)
def test_a_late_frame_is_exact_and_needs_no_read_from_the_start(tmp_path, read_in_order, name):
    compare(write_video(tmp_path / name, FRAMES, **KINDS[name]))
    assert max(read_in_order) == 0


def test_only_some_frames_are_taken(tmp_path, read_in_order):
    compare(write_video(tmp_path / "clip.mp4", FRAMES, options=GROUPS), range(50, 290, 3))
    assert max(read_in_order) == 50


def test_timestamps_that_start_again_mislead_no_seek(tmp_path):
    parts = [
        write_video(tmp_path / "part.ts", each, options=GROUPS).read_bytes()
        for each in (FRAMES[:40], FRAMES[40:])
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    compare(tmp_path / "joined.ts")


def test_a_stated_rate_misleads_no_seek(tmp_path):
    compare(write_video(tmp_path / "clip.mp4", FRAMES, options=GROUPS), rate=50)


def test_a_bare_stream_has_no_timestamps(tmp_path):
    compare(write_video(tmp_path / "clip.h264", FRAMES, options={"g": "40", "bf": "0"}))


def test_a_folder_and_its_change(tmp_path):
    folder = write_frames(tmp_path / "frames", FRAMES[:70])
    reader = compare(folder, range(70))
    write_frames(folder, FRAMES[5:7])
    with pytest.raises(InputError, match="has changed"):
        reader.read(1)
