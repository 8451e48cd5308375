"""Finding events, and their table and clips."""

from fractions import Fraction

import av
import numpy as np
import pytest
from clips import beep, beep_time, read_video, write_frames, write_video
from outputs import contents
from results import SPECK, KnownResult

from motionmask.configs.options import ExportOptions
from motionmask.exports import events_of, export, is_current, parse_exports
from motionmask.measures.events import find_events
from motionmask.media.search import find_sources

FRAMES = [np.full((33, 49, 3), 8 * at, np.uint8) for at in range(30)]
TWO_EVENTS = "...1122.......33333....s...s.."


def events(pattern, times=None, **settings):
    """A character for each frame, at ten a second: an object's id, or a dot for none."""
    ids = [[] if each == "." else [int(each)] for each in pattern]
    times = np.arange(len(ids)) / 10 if times is None else np.array(times)
    options = ExportOptions(**{"min_event": 0, "event_gap": 0} | settings)
    return [event.row for event in find_events(range(len(ids)), times, ids, options)]


@pytest.mark.parametrize(
    ("pattern", "settings", "expected"),
    [
        (".....", {}, []),
        ("1", {}, [(0, 0, 0, 0, 1)]),
        ("12.11", {}, [(0, 1, 0, 0.2, 2), (3, 4, 0.3, 0.5, 1)]),
        (".1...1....2", {"event_gap": 0.3}, [(1, 5, 0.1, 0.6, 1), (10, 10, 1, 1.1, 1)]),
        (".11....222.", {"min_event": 0.3}, [(7, 9, 0.7, 1, 1)]),
        (".1.1.......", {"min_event": 0.3, "event_gap": 0.1}, [(1, 3, 0.1, 0.4, 1)]),
        (".1......2..", {"event_padding": 0.2}, [(0, 3, 0, 0.4, 1), (6, 10, 0.6, 1.1, 1)]),
        ("...1...2...", {"event_padding": 0.2}, [(1, 9, 0.1, 1, 2)]),
        (".....1.....", {"event_padding": 1, "min_event": 0.2}, []),
    ],
)
def test_the_settings_are_seconds(pattern, settings, expected):
    assert events(pattern, **settings) == expected


def test_a_pause_in_the_recording_parts_two_events():
    found = events("111222", [0, 0.1, 0.2, 60, 60.1, 60.2], event_gap=2)
    assert found == [(0, 2, 0, 0.3, 1), (3, 5, 60, 60.3, 1)]


def run(path, pattern, spec="events:mp4", start=0, **options):
    labels = np.zeros((len(pattern), 33, 49), np.uint32)
    for frame, each in zip(labels, pattern, strict=True):
        frame[5:15, 5:15] = {".": 0, "s": SPECK}.get(each, each)
    result = KnownResult(list(labels), start, stamp=pattern, rate=10)
    options = parse_exports([spec] if spec else [], **options)
    [source] = find_sources([path])
    export(source, result, options, path.parent / "out")
    assert is_current(source, pattern, options, path.parent / "out")
    return path.parent / "out/events"


def test_the_table_counts_objects_but_no_specks_and_needs_no_source(tmp_path):
    (tmp_path / "a.mp4").write_text("never decoded")

    def table(**options):
        out = run(tmp_path / "a.mp4", TWO_EVENTS, "events", 100, event_gap=0.5, **options)
        return (out / "a.csv").read_text().splitlines()

    header = "first_frame,last_frame,start,end,objects"
    assert table() == [header, "103,106,10.3,10.7,2", "114,118,11.4,11.9,1"]
    assert table(keep=[2]) == [header, "105,106,10.5,10.7,1"]


def test_an_object_that_vanishes_at_the_sources_size_makes_no_event():
    class Faint(KnownResult):
        def score(self, index):
            return super().score(index) * 0.51

    labels = np.zeros((32, 48), np.uint8)
    labels[8:10, 8:10] = 1
    plain, faint = (kind([labels] * 9, shrink=2) for kind in (KnownResult, Faint))
    assert [len(events_of(each, ExportOptions())) for each in (plain, faint)] == [1, 0]


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "aac"), ("a.avi", "pcm_s16le")])
def test_each_clip_has_its_events_frames_and_sound(tmp_path, name, codec):
    sound = beep(3, at=0.5) + beep(3, at=1.65)
    path = write_video(tmp_path / name, FRAMES, rate=10, sound=sound, sound_codec=codec)
    delay = beep_time(path) - 0.5

    out = run(path, TWO_EVENTS, event_gap=0.5)

    assert (out / "a/all.m3u").read_text().split()[1:] == ["00003-00006.mp4", "00014-00018.mp4"]
    for first, last, beep_at in (3, 6, 0.2), (14, 18, 0.25):
        clip = out / f"a/{first:05}-{last:05}.mp4"
        shown, times = read_video(clip)
        assert [round(frame.mean() / 8) for frame in shown] == list(range(first, last + 1))
        assert times == [Fraction(at, 10) for at in range(len(shown))]
        assert beep_time(clip) == pytest.approx(beep_at + delay, abs=0.003)


def test_a_clip_right_after_another_has_the_sound_that_it_has_alone(tmp_path):
    def sound_of_second_clip(name, pattern):
        path = write_video(tmp_path / name / "a.mp4", FRAMES, rate=50, sound=beep(0.6, at=0.19))
        with av.open(run(path, pattern, event_gap=0) / "a/00010-00014.mp4") as container:
            return [(packet.pts, bytes(packet)) for packet in container.demux(audio=0)]

    alone = sound_of_second_clip("alone", "..........22222")
    assert sound_of_second_clip("after", "..1111111.22222") == alone
    assert len(alone) > 8


def test_clips_of_a_folder_read_only_their_own_frames(tmp_path):
    folder = write_frames(tmp_path / "a", FRAMES)
    (folder / "00010.png").write_text("never decoded")
    assert len(list(run(folder, TWO_EVENTS, event_gap=0.5).glob("a/*.mp4"))) == 2


def test_a_new_result_brings_its_own_clips_even_after_none(tmp_path):
    path = write_video(tmp_path / "a.mp4", FRAMES[:8], rate=10)
    assert contents(run(path, "........", event_padding=0.1)).keys() == {"a.csv", "a/all.m3u"}
    assert "a/00001-00005.mp4" in contents(run(path, "..111...", spec=None))
    clips = run(path, "....111.", spec=None).glob("a/*.mp4")
    assert [clip.name for clip in clips] == ["00003-00007.mp4"]
