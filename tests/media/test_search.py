"""What a search of a tree takes, in which order, and what it says of the rest."""

import os
import shutil
from pathlib import Path

import pytest
from clips import moving_square, write_frames, write_video
from PIL import Image
from tiny import HU, clip, stored_clip

from motionmask.exports import recorded_files
from motionmask.media.formats.names import in_order
from motionmask.media.search import Search, find_sources
from motionmask.media.sources import decode

FRAMES, _ = moving_square(4)


def search(*inputs):
    found = Search(exported=recorded_files)
    names = [source.name for source in found.find(inputs)]
    return names, {Path(path).name: reason for path, reason in found.left_out.items()}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.h264", {}),
        ("a.hevc", {"codec": "libx265"}),
        ("a.m2v", {"codec": "mpeg2video"}),
        ("a.mjpeg", {"codec": "mjpeg", "pix_fmt": "yuvj420p"}),
        ("a.nut", {}),
        ("a.mp4", {}),
    ],
)
@pytest.mark.parametrize("called", ["ch01.dav", "REC0001"])
def test_a_video_is_found_by_its_content(tmp_path, name, options, called):
    write_video(tmp_path / name, FRAMES, **options).rename(tmp_path / called)
    [source] = find_sources([tmp_path])
    assert len(list(decode(source))) == 4


def test_what_is_no_video_is_named(tmp_path):
    write_video(tmp_path / "a.ts", FRAMES)
    write_video(tmp_path / "a.h264", FRAMES)
    Image.fromarray(FRAMES[0]).save(tmp_path / "a.thm", "JPEG")
    Image.fromarray(FRAMES[0]).save(tmp_path / "poster.jpg")
    (tmp_path / "a.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n")
    (tmp_path / "a.ffconcat").write_text("ffconcat version 1.0\nfile a.ts\n")
    (tmp_path / "a.nfo").write_text("FFmpeg would play this text.\n" * 500)
    names, left_out = search(tmp_path)
    assert names == ["a.h264", "a"]
    assert set(left_out) == {"a.thm", "poster.jpg", "a.m3u8", "a.ffconcat", "a.nfo"}


def test_pipes_and_loops_of_links_stop_nothing(command):
    stored_clip("tree/clip.mp4", 4)
    os.mkfifo("tree/live.ts")
    os.mkfifo("tree/feed")
    Path("tree/a.mp4").symlink_to("b")
    Path("tree/b").symlink_to("a.mp4")
    outcome = command("segment", "tree", "--json", *HU)
    assert [video["name"] for video in outcome.json["videos"]] == ["clip"]
    assert len(outcome.json["left_out"]) == 4
    assert "live.ts (a pipe or device)" in outcome.err
    assert "a.mp4 (a loop of links)" in outcome.err


@pytest.mark.slow
def test_odd_names_go_through_the_flow(pipeline):
    latin, broken = os.fsdecode(b"caf\xe9.mp4"), os.fsdecode(b"tree/\xff.mp4")
    shutil.copy(clip("~clip.mp4", 3), latin)
    Path("tree").mkdir()
    Path(broken).write_text("no video")
    arguments = "~clip.mp4", latin, "tree", "-o", "out", "--export", "preview"
    assert "%FF.mp4: not a video" in pipeline("segment", *arguments, *HU, expect=1).err
    for name in ("~clip", "caf%E9"):
        assert len(list(Path("out/masks", name).iterdir())) == 3


def test_only_recorded_files_are_left_out_of_an_output_folder(command):
    stored_clip("shoot/clip.mp4", 4)
    command("segment", "shoot", "-o", "shoot", "--export", "objects,preview,nerfstudio", *HU)
    write_video("shoot/objects/mine.mp4", FRAMES)
    write_frames("shoot/masks/carnival", FRAMES)
    assert search("shoot") == (["clip", "masks/carnival", "objects/mine"], {})


@pytest.mark.parametrize(
    "stems",
    [
        "1305031102.16 1305031102.2 1305031103",
        "rgb_1305031102.16 rgb_1305031102.2",
        "0.0 0.25 0.5 0.75 1.0 10.5",
        "t0.05 t0.1 t0.15",
        "t0.25s t0.5s t1.25s",
        "0.1s 0.15s 0.2s 0.25s",
        "frame_12.14 frame_12.18 frame_12.22 frame_12.26 frame_12.3",
        "take1.4 take1.8 take1.12 take1.16",
        "clip.2 clip.16",
        "take1.2 take1.16",
        "1.2 1.9 1.10 1.16",
        "2024.1.2 2024.1.16",
    ],
)
def test_times_are_ordered_by_value_and_counters_by_count(stems):
    files = [Path(f"{stem}.png") for stem in stems.split()]
    assert in_order(reversed(files)) == in_order(sorted(files)) == files
