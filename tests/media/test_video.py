import re
import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from clips import beep, moving_square, texture, truncate, write_video

from motionmask.errors import InputError
from motionmask.media.sources import Source, decode, probe

FRAMES, _ = moving_square(12)
FASTSTART = {"container_options": {"movflags": "faststart"}}
NOISY = [texture(96, 64, seed=index) // 4 + FRAMES[index % 12] // 2 for index in range(40)]


def source(path):
    return Source(path.stem, path)


def images(path, **options):
    return np.array([frame.image for frame in decode(source(path), **options)])


def times(path):
    return [frame.time for frame in decode(source(path))]


def assert_shows(path, frames, tolerance=5):
    frames, decoded = np.array(frames, int), images(path)
    assert probe(source(path)) == frames.shape[2:0:-1]
    assert (decoded.shape, decoded.dtype) == (frames.shape, np.uint8)
    assert np.abs(decoded - frames).mean(axis=(1, 2, 3)).max() < tolerance


FORMATS = {
    "h264.mp4": FASTSTART,
    "fragments.mp4": {"container_options": {"movflags": "frag_keyframe+empty_moov"}},
    "hevc.mov": {"codec": "libx265", **FASTSTART},
    "h264.mkv": {},
    "av1.mkv": {"codec": "libsvtav1"},
    "vp9.webm": {},
    "no-duration.webm": {"container_options": {"live": "1"}},
    "mpeg4.avi": {},
    "b-frames.avi": {"codec": "libx264"},
    "mjpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "h264.ts": {},
    "h264.m2ts": {},
    "hevc.ts": {"codec": "libx265"},
    "h264.flv": {},
    "a.gif": {},
    "10-bit.mp4": {"pix_fmt": "yuv420p10le", **FASTSTART},
    "444.mkv": {"pix_fmt": "yuv444p"},
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_each_frame_at_its_time(tmp_path, name):
    path = write_video(tmp_path / name, FRAMES, **FORMATS[name])
    assert_shows(path, FRAMES, tolerance=22 if name == "a.gif" else 5)
    assert times(path) == pytest.approx(np.arange(12) / 25)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("share", [0.6, 0.85])
def test_a_truncated_video_says_which_part_is_sound(tmp_path, name, share):
    path = write_video(tmp_path / name, NOISY, **FORMATS[name])
    whole = images(path)
    with pytest.raises(InputError, match="truncated or damaged") as error:
        images(truncate(path, share))
    count = int(re.search(r"--frames 0:(\d+)", str(error.value))[1])
    assert 40 * share - 15 < count < 40
    assert np.array_equal(images(path, stop=count), whole[:count])


@pytest.mark.parametrize("name", FORMATS)
def test_a_hole_in_the_middle_is_noticed(tmp_path, name):
    path = write_video(tmp_path / name, NOISY, **FORMATS[name])
    data = bytearray(path.read_bytes())
    middle, length = len(data) // 2, len(data) // 10
    data[middle : middle + length] = bytes(length)
    path.write_bytes(data)
    with pytest.raises(InputError, match="--frames 0:"):
        images(path)


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_lost_transport_packets_are_noticed(tmp_path, codec):
    path = write_video(tmp_path / "a.ts", NOISY, codec=codec)
    data = path.read_bytes()
    middle = len(data) // 188 // 2 * 188
    path.write_bytes(data[:middle] + data[middle + 11 * 188 :])
    with pytest.raises(InputError, match="damaged"):
        images(path)


def test_an_mp4_without_its_index_says_that_nothing_decoded(tmp_path):
    with pytest.raises(InputError, match="truncated or damaged: 0 frames"):
        probe(source(truncate(write_video(tmp_path / "a.mp4", NOISY), 0.7)))


def test_grey(tmp_path):
    grey = [frame[..., [1, 1, 1]] for frame in FRAMES]
    assert_shows(write_video(tmp_path / "a.mkv", grey, codec="ffv1", pix_fmt="gray"), grey, 1)


@pytest.mark.parametrize("matrix", ["ITU601", "ITU709", "BT2020"])
@pytest.mark.parametrize("value_range", ["MPEG", "JPEG"])
def test_colours_follow_the_files_matrix_and_range(tmp_path, matrix, value_range):
    flat = [np.full((32, 32, 3), colour, np.uint8) for colour in [(220, 30, 30), (20, 200, 60)]]
    assert_shows(write_video(tmp_path / "a.mp4", flat, colour=(matrix, value_range)), flat, 2)


@pytest.mark.parametrize(
    ("name", "size"), [("a.mp4", (931, 501)), ("a.webm", (931, 501)), ("a.mp4", (2, 2))]
)
def test_odd_and_tiny_sizes(tmp_path, name, size):
    frames = [np.full((*size[::-1], 3), 100, np.uint8), texture(*size)[..., [0, 0, 0]]]
    assert_shows(write_video(tmp_path / name, frames), frames)


@pytest.mark.parametrize("name", ["a.mp4", "a.webm", "a.avi", "a.ts", "a.gif"])
@pytest.mark.parametrize("count", [1, 2])
def test_one_frame_or_two(tmp_path, name, count):
    assert len(images(write_video(tmp_path / name, FRAMES[:count]))) == count


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("mirror", [False, True])
def test_phone_clips_come_out_upright(tmp_path, rotation, mirror):
    path = write_video(tmp_path / "a.mov", FRAMES[:2], rotation=rotation, mirror=mirror)
    turned = [np.rot90(frame, rotation // 90) for frame in FRAMES[:2]]
    assert_shows(path, [frame[:, ::-1] if mirror else frame for frame in turned])


@pytest.mark.parametrize(("rotation", "size"), [(0, (128, 64)), (90, (64, 128))])
def test_pixels_are_made_square(tmp_path, rotation, size):
    path = write_video(tmp_path / "a.mp4", FRAMES, aspect=Fraction(4, 3), rotation=rotation)
    assert probe(source(path)) == size
    assert images(path).shape[1:3] == size[::-1]
    assert images(path, size=(33, 47)).shape[1:3] == (47, 33)


def test_shrinking_averages_fine_detail(tmp_path):
    stripes = np.zeros((2160, 3840, 3), np.uint8)
    stripes[:, ::2] = 200
    path = write_video(tmp_path / "4k.mp4", [stripes], options={"preset": "ultrafast"})
    assert np.abs(images(path, size=(854, 480)) - 100.0).max() < 15


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.webm", "a.ts", "a.gif"])
def test_a_variable_rate_keeps_every_frame_and_time(tmp_path, name):
    uneven = [0, 0.03, 0.1, 0.12, 0.9, 0.93, 1.0, 2.5]
    assert times(write_video(tmp_path / name, FRAMES[:8], times=uneven)) == pytest.approx(uneven)


def test_repeated_frames_are_all_kept(tmp_path):
    doubled = np.repeat(FRAMES, 2, axis=0)
    assert_shows(write_video(tmp_path / "a.mp4", doubled), doubled)


def test_a_range_is_a_slice_of_the_whole(tmp_path):
    path = write_video(tmp_path / "file:動画 [1] %d 'a'.ts", FRAMES)
    assert np.array_equal(images(path, start=5, stop=9), images(path)[5:9])
    assert next(decode(source(path), 5)).time == 0.2


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.webm", "a.ts", "a.avi", "a.flv"])
def test_sound_that_outlasts_the_pictures_is_no_damage(tmp_path, name):
    assert len(images(write_video(tmp_path / name, FRAMES, sound=beep(3, at=1)))) == 12


def test_an_edit_list_hides_frames_without_alarm(tmp_path):
    path = write_video(tmp_path / "a.mp4", FRAMES, times=(np.arange(12) - 3) / 25)
    assert_shows(path, FRAMES[3:])


def test_an_edit_list_may_end_early(tmp_path):
    path = write_video(tmp_path / "a.mp4", NOISY, options={"g": "5"})
    whole, data = images(path), bytearray(path.read_bytes())
    duration_at = data.index(b"elst") + 12
    struct.pack_into(">I", data, duration_at, struct.unpack_from(">I", data, duration_at)[0] // 2)
    path.write_bytes(data)
    assert np.array_equal(images(path), whole[:20])


@pytest.mark.parametrize("stated", [0, 5, 500])
def test_a_wrong_frame_count_in_the_header_is_ignored(tmp_path, stated):
    path = write_video(tmp_path / "a.avi", FRAMES)
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"avih") + 24, stated)
    struct.pack_into("<I", data, data.index(b"strh") + 40, stated)
    path.write_bytes(data)
    assert_shows(path, FRAMES)


def test_joined_recordings_play_on(tmp_path):
    path = write_video(tmp_path / "a.ts", FRAMES)
    path.write_bytes(path.read_bytes() * 2)
    assert times(path) == pytest.approx(np.arange(24) / 25)


def test_a_recording_may_begin_between_key_frames(tmp_path):
    path = write_video(tmp_path / "a.ts", NOISY, options={"g": "10", "sc_threshold": "0"})
    whole, data = images(path), path.read_bytes()
    path.write_bytes(data[len(data) // 8 :])
    assert np.array_equal(images(path), whole[10:])


@pytest.mark.parametrize("options", [{}, {"flags": "+ildct"}], ids=["progressive", "interlaced"])
def test_frames_keep_the_first_size(tmp_path, options):
    first = write_video(tmp_path / "a.ts", FRAMES, options=options)
    larger = [frame.repeat(2, axis=0).repeat(2, axis=1) for frame in FRAMES[:5]]
    second = write_video(tmp_path / "b.ts", larger, options=options)
    first.write_bytes(first.read_bytes() + second.read_bytes())
    assert_shows(first, FRAMES + FRAMES[:5], tolerance=7)


@pytest.mark.parametrize("name", ["a.mp4", "a.webm", "a.ts"])
def test_frames_above_8k_are_refused(tmp_path, name):
    path = write_video(tmp_path / name, [np.zeros((16, 8200, 3), np.uint8)])
    with pytest.raises(InputError, match="8200×16 is above the limit of 8K"):
        probe(source(path))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("hello " * 100, "not a video"),
        ("ffconcat version 1.0\nfile real.ts\n", "playlist"),
        ("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.ts\n#EXT-X-ENDLIST\n", "playlist"),
    ],
)
def test_files_that_are_no_video_are_refused(tmp_path, content, cause):
    write_video(tmp_path / "real.ts", FRAMES)
    (tmp_path / "fake.mp4").write_text(content)
    with pytest.raises(InputError, match=f"fake.mp4: .*{cause}"):
        probe(source(tmp_path / "fake.mp4"))


def test_sound_alone_is_refused(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("aac", 48000, layout="mono")
        block = av.AudioFrame.from_ndarray(beep(0.2, at=0)[None], "flt", "mono")
        block.sample_rate = 48000
        container.mux(stream.encode(block) + stream.encode())
    with pytest.raises(InputError, match="holds no video"):
        probe(source(tmp_path / "a.mp4"))


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("no_duration.webm", 74),
        ("newtonscradle.gif", 36),
        ("bikes.mp4", 250),
        ("dogs-jump.mp4", 66),
    ],
)
def test_real_files_decode_whole(data, name, count):
    assert len(images(data / "videos" / name, size=(64, 48))) == count
