"""Videos that are exported from a recording in several files."""

import av
import pytest
from clips import beep, beep_time, moving_square, read_video, write_video
from outputs import exported
from results import KnownResult

from motionmask.exports import parse_exports
from motionmask.media.search import find_sources
from motionmask.store.store import Store
from motionmask.tasks.pipeline.joining import joined

FRAMES, MASKS = moving_square(10)


@pytest.mark.parametrize("kind", ["preview", "cutout:mov", "composite:webm"])
def test_a_video_plays_on_over_a_pause_with_its_sound_in_step(kind, tmp_path):
    for minute in range(8):
        sound = beep(0.41, 0.2 if minute == 7 else 9)
        write_video(tmp_path / f"cam/20260504_09{minute:02}00.mp4", FRAMES, sound=sound)
    result = KnownResult(MASKS * 8)
    source, _ = joined(*find_sources([tmp_path / "cam"], join=True), Store.in_memory())
    path = exported(source, result, parse_exports([kind]), tmp_path / "out")[-1]
    assert read_video(path)[1] == pytest.approx([n / 25 for n in range(80)], abs=1e-3)
    assert beep_time(path) == pytest.approx(3, abs=0.03)
    with av.open(path) as container:  # Players go by the samples, and not by their times.
        seconds = sum(each.samples / each.sample_rate for each in container.decode(audio=0))
    assert seconds == pytest.approx(3.2, abs=0.05)
