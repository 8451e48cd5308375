"""Inputs that need more than decoding, and the keys that keep their results apart."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
import tifffile
from clips import moving_square, texture, truncate, write_frames, write_video
from PIL import Image
from planning import has_its_old_key, images, plan
from scenes import film

from motionmask.errors import InputError
from motionmask.media import sources, survey
from motionmask.media.formats.masks import read_object_mask
from motionmask.media.search import find_sources
from motionmask.media.sources import Source, decode
from motionmask.store.store import Store

FRAMES, MASKS = moving_square(6)
GREY = np.array([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in FRAMES])


def save_stack(path, frames, **options):
    first, *others = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=others, **options)
    return path


def assert_alike_in_all_frames(decoded, original):
    """One scale and offset lead from the original to every frame, and use the whole range."""
    line = np.polyfit(original.ravel(), decoded.ravel(), 1)
    assert np.percentile(np.abs(np.polyval(line, original) - decoded), 99) < 2
    assert np.ptp(np.percentile(decoded, [0.2, 99.8])) > 200


def test_ordinary_inputs_keep_their_keys(tmp_path):
    assert has_its_old_key(write_video(tmp_path / "a.mp4", FRAMES))
    assert has_its_old_key(write_video(tmp_path / "b.mp4", FRAMES, aspect=Fraction(4, 3)))
    assert has_its_old_key(write_frames(tmp_path / "8", FRAMES))
    assert has_its_old_key(write_frames(tmp_path / "16", GREY * np.uint16(257)))


def test_a_survey_is_made_once(tmp_path, monkeypatch):
    store, path = Store.in_memory(), write_frames(tmp_path, GREY * np.uint16(4))
    first = plan(path, store)
    monkeypatch.delattr(survey, "survey")
    assert plan(path, store).source.survey == first.source.survey
    assert plan(path, store).ids == first.ids


DEPTHS = {
    "10-bit": lambda grey: grey * np.uint16(4),
    "12-bit": lambda grey: grey * np.uint16(16),
    "thermal": lambda grey: grey + np.uint16(29000),
    "signed": lambda grey: grey.astype(np.int32) - 900,
    "kelvin": lambda grey: grey / np.float32(20) + 290,
    "faint floats": lambda grey: grey / np.float32(1e5),
}


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("stacked", [False, True])
def test_a_narrow_range_is_stretched(tmp_path, depth, stacked):
    grey = GREY.copy()
    grey[0] //= 2  # Scaling each frame by itself would hide this.
    values = DEPTHS[depth](grey)
    values[:, 9, 9], values[:, 20, 70] = 65535, np.nan if values.dtype.kind == "f" else 0
    if stacked:
        path = save_stack(tmp_path / "a.tif", values)
    else:
        path = write_frames(tmp_path / "a", values, "{}.tif")
    assert_alike_in_all_frames(images(path)[..., 0], grey)
    assert plan(path, span=(3, 5)).source.survey.levels == plan(path).source.survey.levels
    assert not has_its_old_key(path)


@pytest.mark.parametrize("suffix", ["png", "tif", "ppm", "stack"])
def test_12_bit_colour_keeps_its_low_bits(tmp_path, suffix):
    deep = [frame[..., ::-1] * np.uint16(16) for frame in FRAMES]
    if suffix == "stack":
        cv2.imwritemulti(str(tmp_path / "a.tif"), deep)
    else:
        for index, frame in enumerate(deep):
            cv2.imwrite(str(tmp_path / f"{index}.{suffix}"), frame)
    assert_alike_in_all_frames(images(tmp_path), np.array(FRAMES))


COLOUR = np.array(FRAMES)
RGB, PLANAR = {"photometric": "rgb"}, {"photometric": "rgb", "planarconfig": "separate"}
TIFFS = {
    "float colour": (COLOUR / np.float32(255), RGB),
    "double colour": (COLOUR * 3.0, RGB | {"compression": "zlib"}),
    "double": (GREY / 9, {}),
    "half": (GREY.astype(np.float16), {}),
    "signed bytes": ((GREY - np.int16(128)).astype(np.int8), {}),
    "planes": (np.moveaxis(COLOUR, 3, 1) * np.uint16(16), PLANAR),
    "big-endian": (GREY / np.float32(3), {"byteorder": ">", "compression": "zlib"}),
    "one header": (GREY * np.uint16(4), {"imagej": True, "truncate": True, "byteorder": ">"}),
    "turned": (np.rot90(GREY, 1, (1, 2)) / 9, {"extratags": [(274, 3, 1, 6, False)]}),
}


@pytest.mark.parametrize("kind", TIFFS)
def test_scientific_tiffs_are_read_as_frames_and_as_stacks(tmp_path, kind):
    values, options = TIFFS[kind]
    (tmp_path / "frames").mkdir()
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    for index, frame in enumerate(values):
        tifffile.imwrite(tmp_path / f"frames/{index}.tif", frame, **options)
    original = COLOUR if values.ndim == 4 else np.stack([GREY] * 3, axis=3)
    assert_alike_in_all_frames(images(tmp_path / "a.tif"), original)
    assert np.array_equal(images(tmp_path / "frames"), images(tmp_path / "a.tif"))
    with pytest.raises(InputError, match="truncated or damaged"):
        images(truncate(tmp_path / "a.tif", 0.6))


def test_float_colour_may_have_lzw(tmp_path):
    pages = list(COLOUR[..., ::-1] / np.float32(255))
    cv2.imwritemulti(str(tmp_path / "a.tif"), pages, [cv2.IMWRITE_TIFF_COMPRESSION, 5])
    assert np.array_equal(images(tmp_path), COLOUR)


@pytest.mark.parametrize("junk", ["telemetry", -9999, np.finfo(np.float32).min])
def test_what_is_no_measurement_takes_no_contrast(tmp_path, junk):
    values = GREY + np.float32(29000)
    if junk == "telemetry":
        values[:, -2:] = np.random.default_rng(0).integers(0, 2**16, (6, 2, 96))
    else:
        values[:, -12:] = junk
    decoded = images(save_stack(tmp_path / "a.tif", values))
    assert_alike_in_all_frames(decoded[:, :-12, :, 0], GREY[:, :-12])


def test_an_animated_avif_is_read_past_its_still(tmp_path):
    save_stack(tmp_path / "a.avif", FRAMES, speed=10, max_threads=1)
    assert np.abs(images(tmp_path) - COLOUR.astype(int)).mean() < 5


def test_thermal_counts_in_a_video_are_stretched(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 25, width=96, height=64, pix_fmt="gray16le")
        for counts in GREY + np.uint16(29000):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(counts, "gray16le")))
        container.mux(stream.encode())
    assert_alike_in_all_frames(images(tmp_path)[..., 0], GREY)


DELAYS = [40, 100, 40, 250, 40, 40]


@pytest.mark.parametrize(
    ("name", "options", "delays"),
    [
        ("a.tif", {}, [1000 / 24] * 6),
        ("a.tif", {"description": "ImageJ=1.54\nframes=6\nfinterval=0.5\n"}, [500] * 6),
        ("a.png", {"duration": DELAYS}, DELAYS),
        ("a.webp", {"duration": DELAYS, "lossless": True}, DELAYS),
    ],
)
def test_a_stack_is_a_video_with_its_own_times(tmp_path, name, options, delays):
    path = save_stack(tmp_path / name, FRAMES, **options)
    save_stack(tmp_path / f"b{name}", FRAMES, **options)
    assert [source.name for source in find_sources([tmp_path])] == ["a", "ba"]
    assert np.array_equal(images(path), FRAMES)
    part = list(decode(plan(path).source, 1, step=2))
    assert np.array_equal([frame.image for frame in part], FRAMES[1::2])
    assert [frame.time for frame in part] == pytest.approx(np.cumsum(delays)[::2] / 1000)
    assert not has_its_old_key(path)


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
@pytest.mark.parametrize("share", [0.5, 0.6, 0.75])
def test_a_truncated_stack_says_which_part_is_sound(tmp_path, name, share):
    with pytest.raises(InputError, match=r"truncated or damaged.*--frames 0:[2-4]"):
        images(
            truncate(
                save_stack(tmp_path / name, [texture(96, 64, seed=i) for i in range(6)]), share
            )
        )


def test_a_thumbnail_page_makes_no_stack(tmp_path):
    for index, frame in enumerate(FRAMES):
        save_stack(tmp_path / f"{index}.tif", [frame, frame[::4, ::4]])
    assert np.array_equal(images(tmp_path), FRAMES)


def test_too_many_frames_are_refused_before_decoding(tmp_path, monkeypatch):
    for module in (sources, survey):
        monkeypatch.setattr(module, "MAX_FRAMES", 5)
    with pytest.raises(InputError, match="limit of 5 frames"):
        plan(save_stack(tmp_path / "a.tif", FRAMES))
    with pytest.raises(InputError, match=r"limit of 5 frames.*--step"):
        plan(write_video(tmp_path / "a.mp4", FRAMES))
    assert plan(tmp_path / "a.mp4", span=(0, 5))


def test_nearly_square_pixels_keep_the_stored_size(tmp_path):
    path = write_video(tmp_path / "a.mp4", FRAMES, aspect=Fraction(99, 100))
    assert images(path).shape[1:3] == (64, 96)
    assert not has_its_old_key(path)


def combing(frames):
    rows = np.array(frames, float)
    return np.abs(2 * rows[:, 1:-1] - rows[:, :-2] - rows[:, 2:]).mean()


def interlaced(path, codec):
    """PyAV marks every frame as having its bottom field first."""
    fields, _ = moving_square(24)
    woven = np.array(fields[::2])
    woven[:, ::2] = np.array(fields[1::2])[:, ::2]
    return write_video(path, woven, codec=codec, options={"flags": "+ildct", "qmax": "9"}), fields


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_interlaced_frames_show_their_first_field(tmp_path, codec):
    path, fields = interlaced(tmp_path / "a.ts", codec)
    first, second = (np.abs(images(path) - np.array(fields[i::2], int)).mean() for i in (0, 1))
    assert first < second
    assert len(images(path)) == 12
    assert combing(images(path)) < 1.2 * combing(fields)
    assert np.array_equal(images(path, start=3, stop=7), images(path)[3:7])
    assert [frame.time for frame in decode(plan(path).source)] == pytest.approx(np.arange(12) / 25)
    assert not has_its_old_key(path)


def test_interlacing_may_start_late(tmp_path):
    path, _ = interlaced(tmp_path / "a.ts", "libx264")
    trailer = write_video(tmp_path / "b.ts", FRAMES)
    (tmp_path / "c.ts").write_bytes(trailer.read_bytes() + path.read_bytes())
    assert np.array_equal(images(tmp_path / "c.ts"), [*images(trailer), *images(path)])


def test_the_sound_part_of_an_interlaced_video_is_usable(tmp_path):
    path = truncate(interlaced(tmp_path / "a.ts", "libx264")[0], 0.81)
    with pytest.raises(InputError, match="--frames 0:") as error:
        images(path)
    count = int(str(error.value).rpartition(":")[2].strip("."))
    assert len(images(path, stop=count)) == count


def tagged(path, colour, size, matrix, tag):
    picture = av.VideoFrame.from_ndarray(np.full((*size[::-1], 3), colour, np.uint8), "rgb24")
    frame = picture.reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range="MPEG")
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, width=size[0], height=size[1])
        stream.colorspace = frame.colorspace = tag
        container.mux(stream.encode(frame) + stream.encode())
    return path


@pytest.mark.parametrize(("lines", "matrix"), [(720, "ITU709"), (576, "ITU601")])
def test_untagged_colours_follow_the_number_of_lines(tmp_path, lines, matrix):
    path = tagged(tmp_path / "a.mp4", (20, 200, 60), (64, lines), matrix, tag=2)
    assert np.abs(images(path) - np.array([20, 200, 60])).max() <= 3
    assert has_its_old_key(path) == (lines < 720)


@pytest.mark.parametrize(("tag", "name"), [(8, "YCgCo"), (10, "constant luminance")])
def test_other_matrices_are_refused_with_a_way_on(tmp_path, tag, name):
    with pytest.raises(InputError, match=f"{name}, which cannot be read.*ffmpeg"):
        plan(tagged(tmp_path / "a.mp4", 99, (64, 64), "ITU709", tag))


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (30, 60, 220)])
@pytest.mark.parametrize("bars", [(0, 0, 40, 40), (16, 16, 0, 0), (0, 0, 0, 30), (16, 20, 18, 34)])
def test_bars_of_any_colour_are_found_on_any_side(tmp_path, colour, bars):
    frames = [cv2.copyMakeBorder(f, *bars, cv2.BORDER_CONSTANT, value=colour) for f in FRAMES]
    path = write_video(tmp_path / "a.mp4", frames, options={"crf": "26"})
    assert plan(path).source.box == pytest.approx((bars[2], bars[0], 96, 64), abs=2)
    assert not has_its_old_key(path)


def test_bars_are_found_after_a_fade_and_around_a_logo():
    frames = np.pad([0 * FRAMES[0], FRAMES[0] // 4, *FRAMES], [(0, 0), (0, 0), (40, 40), (0, 0)])
    frames[:, 4:14, 8:30] = 255
    assert plan(Source.of_arrays(frames)).source.box == (40, 0, 96, 64)


def test_bars_may_have_the_noise_of_a_tape():
    frames = np.pad(FRAMES, [(0, 0), (16, 16), (0, 0), (0, 0)], constant_values=16)
    noisy = frames + np.random.default_rng(0).normal(0, 3, (6, 96, 96, 1))
    assert plan(Source.of_arrays(noisy.clip(0, 255).astype("u1"))).source.box == (0, 16, 96, 64)


def test_plain_scenery_is_no_bar():
    backdrop = np.where(np.array(MASKS)[..., None], FRAMES, 255).astype(np.uint8)
    sky, bird, later = np.array(FRAMES), np.array(FRAMES), np.array(FRAMES)
    sky[:, :14] = np.arange(100, 114)[:, None, None]
    sky[:, 14:30] = np.arange(114, 130)[:, None, None]
    bird[:, :14] = later[:, :14] = 255
    bird[4, 5:7, 50:52] = 0
    later[-1] = texture(96, 64)
    saucer, _ = film(3, size=(128, 96))
    for frames in (backdrop, sky, bird, later, saucer):
        assert plan(Source.of_arrays(frames)).source.survey.picture is None


@pytest.mark.parametrize("ink", [(0, 0, 0), (255, 0, 0), (90, 90, 90)])
@pytest.mark.parametrize("suffix", ["png", "jpg", "gif"])
def test_a_mask_may_be_drawn_on_white(tmp_path, ink, suffix):
    mask = np.zeros((64, 96), bool)
    mask[24:, 32:56] = True
    picture = Image.fromarray(np.where(mask[..., None], ink, 255).astype(np.uint8))
    picture.save(tmp_path / f"a.{suffix}")
    assert (read_object_mask(tmp_path / f"a.{suffix}") != mask).mean() < 0.01


def test_an_ambiguous_mask_is_refused_unless_it_has_transparency(tmp_path):
    white = np.zeros((64, 96), np.uint8)
    white[:, :56] = 255
    Image.fromarray(white).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="white part or the black"):
        read_object_mask(tmp_path / "a.png")
    Image.fromarray(np.dstack([white, white])).save(tmp_path / "a.png")
    assert np.array_equal(read_object_mask(tmp_path / "a.png"), white > 0)
