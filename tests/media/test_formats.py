"""Files of cameras, microscopes and renderers give the frames and times that they mean."""

import io
import struct
from datetime import datetime, timedelta

import av
import numpy as np
import OpenEXR
import pillow_heif
import pytest
import tifffile
from clips import moving_square, texture, truncate, write_frames, write_video
from PIL import Image
from planning import has_its_old_key, images, plan, times

from motionmask.configs.options import ExportOptions
from motionmask.errors import InputError
from motionmask.media.search import find_sources
from motionmask.tasks.runs.notes import notes_on_source

FRAMES = np.array(moving_square(6)[0])
GREY = FRAMES[..., 1]


def notes(path, settings=None):
    return " ".join(notes_on_source(plan(path, settings=settings).source, ExportOptions()))


def write_stack(path, values, **options):
    tifffile.imwrite(path, values, photometric="minisblack", **options)
    return path


@pytest.mark.parametrize("layer", ["", "ViewLayer.Combined."])
def test_the_linear_light_of_exr_is_shown_as_srgb(tmp_path, layer):
    light = ((FRAMES / 255 + 0.055) / 1.055) ** 2.4
    light[:, 30:34, 2:6] = 900  # A lamp must not darken the rest.
    for index, frame in enumerate(light.astype(np.float16)):
        channels = {layer + name: frame[..., n].copy() for n, name in enumerate("RGB")}
        channels |= {f"Albedo.{name}": frame[..., 0] * 0 for name in "RGB"}
        OpenEXR.File({}, channels).write(str(tmp_path / f"shot.{1001 + index}.exr"))
    assert np.abs(images(tmp_path)[:, :28] - FRAMES[:, :28].astype(int)).mean() < 1


def test_heic_photographs_are_frames(tmp_path):
    for index, frame in enumerate(FRAMES):
        pillow_heif.from_pillow(Image.fromarray(frame)).save(tmp_path / f"{index}.HEIC", quality=90)
    assert np.abs(images(tmp_path) - FRAMES.astype(int)).mean() < 4


@pytest.mark.parametrize("suffix", ["exr", "heic", "tif"])
def test_a_damaged_frame_is_named(tmp_path, suffix):
    path = tmp_path / f"0.{suffix}"
    if suffix == "exr":
        OpenEXR.File({}, {"RGB": FRAMES[0].astype(np.float32)}).write(str(path))
    else:
        pillow_heif.register_heif_opener()
        Image.fromarray(FRAMES[0]).save(path)
    (tmp_path / f"1.{suffix}").write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(InputError, match=f"1.{suffix}"):
        images(tmp_path)


def write_photographs(folder, seconds, tags=()):
    for index, (frame, at) in enumerate(zip(FRAMES, seconds, strict=True)):
        exif, taken = Image.Exif(), datetime(2026, 12, 31, 23, 59) + timedelta(seconds=at)
        exif.get_ifd(0x8769)[36867] = taken.strftime("%Y:%m:%d %H:%M:%S")
        if taken.microsecond:
            exif.get_ifd(0x8769)[37521] = f"{taken.microsecond // 10_000:02}"
        exif[274] = dict(tags).get(index, 1)
        Image.fromarray(frame).save(folder / f"{index}.png", exif=exif)
    return folder


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ([0, 1, 2, 900, 901, 902], None),
        ([0, 0.05, 0.3, 0.55, 1.2, 7], None),
        ([0, 0, 1, 1, 1, 900], [0, 0.5, 1, 4 / 3, 5 / 3, 900]),
        ([5] * 6, np.arange(6) / 24),
        ([0, 1, 2, 1, 4, 5], np.arange(6) / 24),
    ],
)
def test_photographs_have_their_exif_times_if_those_run_forwards(tmp_path, stated, expected):
    expected = stated if expected is None else expected
    assert times(write_photographs(tmp_path, stated)) == pytest.approx(expected)
    assert has_its_old_key(tmp_path) == (expected[1] == 1 / 24)
    assert times(tmp_path, {"frames.rate": 2}) == pytest.approx(np.arange(6) / 2)


@pytest.mark.parametrize("tags", [{3: 6}, {0: 8, 4: 6}])
def test_a_photograph_with_a_portrait_tag_is_analysed_as_the_others(tmp_path, tags):
    assert np.array_equal(images(write_photographs(tmp_path, range(6), tags)), FRAMES)


def write_norpix(path, stamps, *, is_raw, padding=0):
    size = 96 * 64 * 3
    header = struct.pack(
        "<I24si516x9Id",
        0xFEED,
        b"",
        3,
        96,
        64,
        24,
        8,
        size,
        200 + (not is_raw),
        6,
        0,
        size + 512,
        30,
    )
    content = header.ljust(1024, b"\0")
    for frame, stamp in zip(FRAMES, stamps, strict=True):
        time = struct.pack("<IHH", 1_700_000_000 + stamp // 1000, stamp % 1000, 0)
        if is_raw:
            content += (frame[..., ::-1].tobytes() + time).ljust(size + 512, b"\0")
        else:
            Image.fromarray(frame).save(jpeg := io.BytesIO(), "jpeg", quality=98, subsampling=0)
            content += struct.pack("<I", jpeg.tell() + 4) + jpeg.getvalue() + time + bytes(padding)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    "options", [{"is_raw": True}, {"is_raw": False}, {"is_raw": False, "padding": 8}]
)
def test_a_norpix_sequence_has_its_own_times(tmp_path, options):
    stamps = [980, 1013, 1047, 1180, 1213, 2500]
    path = write_norpix(tmp_path / "a.seq", stamps, **options)
    (tmp_path / "other.seq").write_text("no video")
    assert np.abs(images(tmp_path) - FRAMES.astype(int)).mean() < 2
    assert times(path) == pytest.approx(np.subtract(stamps, 980) / 1000)
    assert times(write_norpix(path, [0] * 6, **options)) == pytest.approx(np.arange(6) / 30)
    with pytest.raises(InputError, match=r"truncated or damaged.*--frames 0:[23]"):
        images(truncate(path, 0.7))


@pytest.mark.parametrize(
    ("unit", "seconds"),
    {"µs": 1e-6, "us": 1e-6, "ns": 1e-9, "ms": 1e-3, "minutes": 60, "hr": 3600, "d": 86400}.items(),
)
@pytest.mark.parametrize("kind", ["ome", "imagej"])
def test_a_stacks_interval_is_converted(tmp_path, kind, unit, seconds):
    fields = {"TimeIncrement": 2, "TimeIncrementUnit": unit}
    if kind == "imagej":
        fields = {"finterval": 2, "tunit": unit.replace("µ", "\\u00B5")}
    path = write_stack(tmp_path / "a.tif", GREY, metadata={"axes": "TYX", **fields}, **{kind: True})
    assert times(path) == pytest.approx(np.arange(6) * 2 * seconds)


def test_an_unknown_unit_is_named(tmp_path):
    metadata = {"axes": "TYX", "finterval": 2, "tunit": "beats"}
    path = write_stack(tmp_path / "a.tif", GREY, imagej=True, metadata=metadata)
    assert times(path) == pytest.approx(np.arange(6) / 24)
    assert "'beats'" in notes(path)
    assert not notes(path, {"frames.rate": 2})


@pytest.mark.parametrize("kind", [{}, {"imagej": True}, {"ome": True}])
def test_channels_are_colours_and_slices_are_projected(tmp_path, kind):
    channels = np.stack([GREY, FRAMES[..., 0]], axis=1)
    values = np.stack([channels // 2, channels, channels // 3], axis=1)
    path = write_stack(tmp_path / "a.tif", values, metadata={"axes": "TZCYX"}, **kind)
    assert np.array_equal(images(path), FRAMES[..., [0, 1, 0]])


def test_several_positions_are_refused(tmp_path):
    path = write_stack(tmp_path / "a.tif", np.stack([GREY] * 2), metadata={"axes": "RTYX"})
    with pytest.raises(InputError, match="R=2, T=6"):
        plan(path)


@pytest.mark.parametrize(
    "options",
    [
        {"bigtiff": True, "byteorder": ">"},
        {"truncate": True},
        {"compression": "lzw"},
        {"imagej": True},
        {"metadata": None},
    ],
)
def test_any_layout_of_a_stack_gives_its_frames(tmp_path, options):
    assert np.array_equal(images(write_stack(tmp_path / "a.tif", GREY, **options))[..., 0], GREY)


def test_pages_that_were_appended_one_by_one_are_frames(tmp_path):
    for frame in GREY:
        write_stack(tmp_path / "a.tif", frame, append=True)
    assert np.array_equal(images(tmp_path / "a.tif")[..., 0], GREY)


@pytest.mark.parametrize("mode", ["1", "P", "CMYK", "LA", "RGBA"])
def test_a_tiff_of_any_mode_looks_as_in_a_viewer(tmp_path, mode):
    shown = [Image.fromarray(frame).convert(mode) for frame in FRAMES]
    for index, image in enumerate(shown):
        image.save(tmp_path / f"{index}.tif")
    assert np.array_equal(images(tmp_path), [image.convert("RGB") for image in shown])


def two_videos(path):
    if path.suffix == ".tif":
        with tifffile.TiffWriter(path, ome=True) as tiff:
            for frames in (FRAMES, FRAMES[::-1]):
                tiff.write(frames, metadata={"axes": "TYXS"})
        return path
    with av.open(str(path), "w", "mp4") as container:
        options = {"crf": "5"}
        streams = [container.add_stream("libx264", 25, options, width=96, height=64) for _ in "ab"]
        for stream, frames in zip(streams, (FRAMES, FRAMES[::-1]), strict=True):
            for frame in [*(av.VideoFrame.from_ndarray(each) for each in frames), None]:
                container.mux(stream.encode(frame))
    return path


@pytest.mark.parametrize("name", ["a.insv", "a.tif"])
def test_further_videos_in_a_file_are_named_and_can_be_chosen(tmp_path, name):
    path, second = two_videos(tmp_path / name), {"frames.stream": 2}
    assert np.abs(images(path) - FRAMES.astype(int)).mean() < 4
    assert np.abs(images(path, second) - FRAMES[::-1].astype(int)).mean() < 4
    assert "holds 2 videos, and this is number 1" in notes(path)
    assert plan(path).video_key != plan(path, settings=second).video_key
    with pytest.raises(InputError, match="holds 2 videos, so there is no --stream 3"):
        plan(path, settings={"frames.stream": 3})


def test_a_folder_has_no_second_stream(tmp_path):
    with pytest.raises(InputError, match="only one video"):
        plan(write_frames(tmp_path, FRAMES), settings={"frames.stream": 2})


def with_clean_aperture(path, width, height, across):
    """Adds a `clap` box to the sample description, which lies at the end of the file."""
    content = bytearray(path.read_bytes())
    box = struct.pack(">I4s8i", 40, b"clap", width, 1, height, 1, across, 1, 0, 1)
    at = content.rindex(b"avcC") - 4
    for name in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        start = content.rindex(name, 0, at) - 4
        struct.pack_into(">I", content, start, struct.unpack_from(">I", content, start)[0] + 40)
    path.write_bytes(content[:at] + box + content[at:])
    return path


@pytest.mark.parametrize("rotation", [0, 90])
def test_the_containers_crop_is_applied(tmp_path, rotation):
    path = write_video(tmp_path / "a.mov", FRAMES, rotation=rotation)
    stored = np.rot90(images(path), -rotation // 90, (1, 2))
    shown = np.rot90(stored[:, 4:60, 12:92], rotation // 90, (1, 2))
    assert np.array_equal(images(with_clean_aperture(path, 80, 56, 4)), shown)
    assert not has_its_old_key(path)


def write_with_alpha(folder, alphas, suffix):
    pictures = [np.dstack(pair) for pair in zip(FRAMES, alphas, strict=True)]
    if suffix != "mov":
        return write_frames(folder, pictures, f"{{}}.{suffix}")
    with av.open(str(folder / "a.mov"), "w") as container:
        stream = container.add_stream("png", 25, width=96, height=64, pix_fmt="rgba")
        for frame in [*(av.VideoFrame.from_ndarray(each, "rgba") for each in pictures), None]:
            container.mux(stream.encode(frame))
    return folder / "a.mov"


@pytest.mark.parametrize("suffix", ["png", "tif", "mov"])
def test_what_stays_transparent_is_left_out(tmp_path, suffix):
    alpha = np.full((64, 96), 255, np.uint8)
    alpha[:, 70:] = alpha[40:50, 20:30] = 0
    source = plan(write_with_alpha(tmp_path, [alpha] * 6, suffix)).source
    assert source.box == (0, 0, 70, 64)
    assert np.array_equal(source.area_mask, alpha[:, :70] > 0)


@pytest.mark.parametrize("suffix", ["png", "mov"])
def test_what_is_transparent_for_a_while_is_black(tmp_path, suffix):
    alphas = np.uint8(moving_square(6)[1]) * 255
    path = write_with_alpha(tmp_path, alphas, suffix)
    assert np.array_equal(images(path), FRAMES * (alphas[..., None] > 0))
    assert plan(path).source.box.size == (96, 64)
    assert not has_its_old_key(path)


@pytest.mark.parametrize("level", [0, 1, 255])
def test_an_alpha_channel_that_hides_nothing_changes_nothing(tmp_path, level):
    path = write_with_alpha(tmp_path, np.full((6, 64, 96), level, np.uint8), "png")
    assert np.array_equal(images(path), FRAMES)
    assert has_its_old_key(path)


def test_rare_formats_are_found_in_a_tree(tmp_path):
    pillow_heif.register_heif_opener()
    (tmp_path / "day").mkdir()
    write_norpix(tmp_path / "day/a.SEQ", range(6), is_raw=True)
    write_frames(tmp_path / "b", [texture(32, 32)] * 2, "{}.heic")
    assert [source.name for source in find_sources([tmp_path])] == ["b", "day/a"]
