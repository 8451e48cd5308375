import csv
import json
from fractions import Fraction

import av
import numpy as np
import pytest
from clips import beep, beep_time, moving_square, read_video, write_frames, write_video
from outputs import exported
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO
from results import KnownResult
from scipy import ndimage

from motionmask.errors import InputError, UsageError
from motionmask.exports import full_mask, full_objects, list_exports, parse_exports
from motionmask.media.search import find_sources

FRAMES, MASKS = moving_square(12)
IDS = [mask.astype(np.uint8) for mask in MASKS]
for labels in IDS[2:]:
    labels[50:60, 4:20] = 7
VIDEOS = ["preview", "cutout:mov", "cutout:webm", "matte:mp4", "composite:mov"]
# pycocotools' own use of NumPy.
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")


@pytest.fixture
def clip(tmp_path):
    return write_video(tmp_path / "clip.mp4", FRAMES)


def run(path, spec, result=None, **options):
    (source,) = find_sources([path])
    result = result or KnownResult(MASKS)
    return exported(source, result, parse_exports([spec], **options), path.parent / "out")[-1]


def pngs(folder):
    return np.array([Image.open(path) for path in sorted(folder.glob("*.png"))])


def inside(mask):
    return ndimage.binary_erosion(mask, iterations=4, border_value=1)


def difference(picture, expected, where):
    return np.abs(picture.astype(int) - expected)[where].mean()


def test_masks_are_one_channel_and_named_by_index(clip):
    folder = run(clip, "masks", KnownResult(MASKS[3:6], start=3))
    assert folder == clip.parent / "out/masks/clip"
    assert sorted(path.name for path in folder.iterdir()) == ["00003.png", "00004.png", "00005.png"]
    assert Image.open(folder / "00003.png").mode == "L"
    assert np.array_equal(pngs(folder), np.array(MASKS[3:6]) * 255)


def test_masks_of_a_folder_take_its_names(tmp_path):
    folder = run(write_frames(tmp_path / "動画 [1]", FRAMES, "it's {}.v2.JPG"), "masks")
    assert np.array_equal(Image.open(folder / "it's 11.v2.png"), MASKS[11] * 255)


def test_masks_are_upright(tmp_path):
    path = write_video(tmp_path / "a.mp4", [np.rot90(frame, -1) for frame in FRAMES], rotation=90)
    assert np.array_equal(pngs(run(path, "masks")) > 0, MASKS)


def test_enlarged_outlines_are_smooth():
    disc = np.hypot(*np.ogrid[-160:160, -200:200]) < 120
    assert (full_mask(KnownResult([disc], shrink=8), 0, (400, 320)) != disc).sum() < 450


def test_a_given_mask_comes_out_exactly(clip):
    speckle = np.random.default_rng(0).random((64, 96)) < 0.3
    result = KnownResult(MASKS, shrink=4, given_masks={2: speckle})
    assert np.array_equal(pngs(run(clip, "masks", result))[2] > 0, speckle)
    assert np.array_equal(pngs(run(clip, "objects", result))[2] > 0, speckle)


def test_enlarged_objects_cover_the_mask_and_keep_their_ids():
    result = KnownResult(IDS, shrink=3)
    ids = full_objects(result, 5, (96, 64))
    assert np.array_equal(ids > 0, full_mask(result, 5, (96, 64)))
    assert set(np.unique(ids[:45])) == {0, 1}
    assert set(np.unique(ids[45:])) == {0, 7}


def test_objects_use_the_davis_palette(clip):
    folder = run(clip, "objects", KnownResult(IDS))
    assert np.array_equal(pngs(folder), IDS)
    palette = np.reshape(Image.open(folder / "00000.png").getpalette(), (-1, 3))
    assert palette[[0, 1, 2, 7, 9, 255]].tolist() == [
        *([0, 0, 0], [128, 0, 0], [0, 128, 0]),
        *([128, 128, 128], [192, 0, 0], [224, 224, 192]),
    ]


def test_keep_applies_to_every_export(clip):
    matte = pngs(run(clip, "matte:png", KnownResult(IDS), keep=[7]))
    assert np.array_equal(pngs(clip.parent / "out/masks/clip") > 0, np.array(IDS) == 7)
    assert matte[:, :45].max() == 0 < matte.max()


def test_keeping_an_object_that_is_not_there_lists_those_that_are(clip):
    with pytest.raises(InputError, match="Its ids are 1, 7"):
        run(clip, "masks", KnownResult(IDS), keep=[3])


@pytest.mark.parametrize("size", [(96, 64), (97, 65)])
def test_the_preview_suits_a_browser(tmp_path, size):
    frames, masks = moving_square(3, *size)
    path = run(write_video(tmp_path / "a.mp4", frames), "preview", KnownResult(masks))
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.pix_fmt) == ("h264", "yuv420p")
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    shown = read_video(path)[0][0][: size[1], : size[0]]
    assert difference(shown, frames[0], np.s_[44:]) < 6
    assert difference(shown, frames[0], inside(masks[0])) > 15


@pytest.mark.parametrize("format_", ["mov", "webm", "png"])
@pytest.mark.parametrize("size", [(96, 64), (97, 65)])
def test_a_cutout_has_the_objects_colours_and_soft_alpha(tmp_path, format_, size):
    frames, masks = moving_square(3, *size)
    path = run(write_video(tmp_path / "a.mp4", frames), f"cutout:{format_}", KnownResult(masks))
    cutouts = pngs(path) if format_ == "png" else read_video(path, "rgba")[0]
    for cutout, frame, mask in zip(cutouts, frames, masks, strict=True):
        alpha, far = cutout[..., 3], inside(inside(inside(~mask)))
        assert alpha[inside(mask)].min() >= 245
        assert alpha[inside(~mask)].max() <= 10
        assert ((alpha > 20) & (alpha < 235)).sum() > 40
        assert difference(cutout[..., :3], frame, inside(mask)) < 6
        assert cutout[far].mean() < 1


@pytest.mark.parametrize("format_", ["mp4", "mov", "webm"])
def test_a_matte_is_the_cutouts_alpha_at_any_size(tmp_path, format_):
    frames, masks = moving_square(3, 97, 65)
    path, result = write_video(tmp_path / "a.mp4", frames), KnownResult(masks)
    alpha = pngs(run(path, "cutout:png", result))[..., 3]
    matte = np.array(read_video(run(path, f"matte:{format_}", result), "gray")[0])
    assert difference(matte, alpha, alpha == 0) < 1
    assert difference(matte, alpha, alpha == 255) < 2


def test_a_matte_holds_still_where_the_mask_jitters(tmp_path):
    scene = np.full((64, 96, 3), 90, np.uint8)  # With no edge to go by.
    masks = [np.hypot(*np.ogrid[-32:32, -48:48]) < 20 + at % 2 * 2 for at in range(9)]
    folder = write_frames(tmp_path / "a", [scene] * 9)

    alpha = pngs(run(folder, "matte:png", KnownResult(masks))) / 255

    assert np.abs(np.diff(alpha, axis=0)).sum() < 0.3 * np.diff(masks, axis=0).sum()


@pytest.mark.parametrize("known", [{"given_masks": {2: MASKS[11]}}, {"cuts": (2, 3)}])
def test_a_given_mask_or_another_shot_takes_nothing_from_the_frames_around(tmp_path, known):
    folder, corrected = write_frames(tmp_path / "a", [FRAMES[0]] * 5), MASKS[11]
    masks = [MASKS[0], MASKS[0], corrected, MASKS[0], MASKS[0]]

    alpha = pngs(run(folder, "matte:png", KnownResult(masks, **known)))[2]

    assert (alpha[inside(corrected)].min(), alpha[MASKS[0]].max()) == (255, 0)


def test_choke_and_feather_change_every_matted_export(clip):
    result = KnownResult(MASKS[:1])
    plain = pngs(run(clip, "matte:png", result))
    run(clip, "matte:png,cutout:png,composite:png", result, choke=3, feather=2, background="black")
    matte, cutout, composite = (
        pngs(clip.parent / "out" / kind / "clip") for kind in ("matte", "cutout", "composite")
    )
    assert matte.sum() / 255 == pytest.approx((np.sqrt(plain.sum() / 255) - 6) ** 2, rel=0.1)
    assert np.array_equal(cutout[..., 3], matte)
    assert composite[matte == 0].max() == 0


@pytest.mark.parametrize(
    "colour", [None, ("ITU709", "MPEG"), ("ITU601", "JPEG"), ("BT2020", "MPEG")]
)
@pytest.mark.parametrize("format_", ["mp4", "mov", "webm"])
def test_a_composite_has_true_colours(tmp_path, colour, format_):
    path = write_video(tmp_path / "a.mp4", FRAMES[:2], colour=colour)
    written = run(path, f"composite:{format_}", KnownResult(MASKS[:2]), background="#10c830")
    shown = read_video(written)[0][0]
    assert difference(shown, (16, 200, 48), inside(~MASKS[0])) < 3
    assert difference(shown, FRAMES[0], inside(MASKS[0])) < 7


def test_a_background_image_fills_the_frame_and_is_read_again_when_changed(clip):
    path = clip.parent / "wall.png"
    for colour in (200, 0, 0), (0, 0, 200):
        wall = Image.new("RGB", (300, 20), "white")
        wall.paste(colour, (100, 0, 200, 20))
        wall.save(path)
        shown = pngs(run(clip, "composite:png", background=str(path)))[0]
        assert difference(shown, colour, inside(~MASKS[0])) == 0


def test_a_blurred_background_has_no_halo_of_the_object(clip):
    shown, around = pngs(run(clip, "composite:png", background="blur"))[0], inside(~MASKS[0])
    below = np.s_[44:, :, 1]
    assert np.diff(shown[below].astype(int)).std() < np.diff(FRAMES[0][below].astype(int)).std() / 2
    ring = around & ~inside(around)
    assert shown[ring][:, 0].mean() == pytest.approx(FRAMES[0][ring][:, 0].mean(), abs=5)
    assert difference(shown, FRAMES[0], inside(MASKS[0])) < 5


@pytest.mark.parametrize("spec", VIDEOS)
@pytest.mark.parametrize(
    "timing", [{"rate": Fraction(30000, 1001)}, {"times": (np.cumsum([1, 7, 3, 40] * 3) - 1) / 100}]
)
def test_videos_keep_the_sources_timestamps(tmp_path, spec, timing):
    path = write_video(tmp_path / "a.mp4", FRAMES, **timing)
    written, expected = run(path, spec), read_video(path)[1]
    if spec.endswith("webm"):  # It counts in milliseconds.
        assert read_video(written)[1] == pytest.approx(expected, abs=0.00051)
    else:
        assert read_video(written)[1] == expected
    if "rate" in timing:
        with av.open(str(written)) as container:
            assert container.streams.video[0].average_rate == timing["rate"]


def test_a_frame_folder_plays_at_24_frames_a_second(tmp_path):
    shown, times = read_video(run(write_frames(tmp_path / "a", FRAMES), "composite"))
    assert times == [Fraction(index, 24) for index in range(12)]
    assert difference(shown[0], FRAMES[0], inside(MASKS[0])) < 7


@pytest.mark.parametrize("spec", VIDEOS)
def test_a_single_frame_makes_a_video(tmp_path, spec):
    path = write_video(tmp_path / "a.gif", FRAMES[:1])
    assert read_video(run(path, spec, KnownResult(MASKS[:1])))[1] == [0]


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "aac"), ("a.ts", "aac"), ("a.mkv", "aac"), ("a.webm", None), ("a.avi", "pcm_s16le")],
)
@pytest.mark.parametrize("spec", ["preview", "cutout:mov", "cutout:webm"])
@pytest.mark.parametrize("start", [0, 5])
def test_sound_stays_in_step(tmp_path, name, codec, spec, start):
    path = write_video(tmp_path / name, FRAMES, rate=10, sound=beep(3, at=0.75), sound_codec=codec)
    written = run(path, spec, KnownResult(MASKS[start:10], start=start))
    assert beep_time(written) == pytest.approx(beep_time(path) - start / 10, abs=0.003)
    assert read_video(written)[1] == [Fraction(index, 10) for index in range(10 - start)]
    with av.open(str(written)) as container:
        assert container.duration / av.time_base == pytest.approx(1 - start / 10, abs=0.04)


@pytest.mark.parametrize("spec", ["preview", "cutout:webm"])
def test_frames_past_the_end_of_the_sound_are_silent(tmp_path, spec):
    path = write_video(tmp_path / "a.mp4", FRAMES, rate=10, sound=beep(0.3, at=0.1))
    assert len(read_video(run(path, spec, KnownResult(MASKS[8:], start=8)))[0]) == 4


def test_sound_that_changes_its_kind_stays_in_step(tmp_path):
    options = {"rate": 10, "sound_codec": "mp2"}
    path = write_video(tmp_path / "a.ts", FRAMES, sound=beep(1.2, at=9), **options)
    rest = write_video(tmp_path / "b.ts", FRAMES, sound=beep(1.2, at=0.5), channels=2, **options)
    path.write_bytes(path.read_bytes() + rest.read_bytes())
    written = run(path, "preview", KnownResult(MASKS * 2))
    assert beep_time(written) == pytest.approx(1.7, abs=0.03)


def test_colmap_gets_frames_and_masks_by_their_full_names(clip):
    folder = run(clip, "colmap", margin=5)
    assert difference(pngs(folder / "images"), np.array(FRAMES), ...) < 4
    for image in (folder / "images").iterdir():
        still = ndimage.distance_transform_edt(~MASKS[int(image.stem)]) > 5
        assert np.array_equal(Image.open(folder / f"masks/{image.name}.png"), still * 255)


@pytest.mark.parametrize(("kind", "name"), [("colmap", "0.JPG.png"), ("nerfstudio", "0.png")])
def test_reconstruction_masks_match_the_pixels_as_stored(tmp_path, kind, name):
    exif = Image.Exif()
    exif[274] = 6
    (tmp_path / "photos").mkdir()
    Image.fromarray(np.rot90(FRAMES[0])).save(tmp_path / "photos/0.JPG", exif=exif)
    folder = run(tmp_path / "photos", kind, KnownResult(MASKS[:1]), margin=0)
    assert {path.name for path in folder.glob("*/*")} == {name}
    assert not (folder / "images").exists()
    assert np.array_equal(Image.open(folder / "masks" / name), np.rot90(~MASKS[0]) * 255)


def test_where_nothing_moves_every_export_is_empty(clip):
    nothing = KnownResult([np.zeros((64, 96), bool)] * 2)
    assert pngs(run(clip, "nerfstudio", nothing) / "masks").min() == 255
    assert pngs(run(clip, "cutout:png", nothing)).max() == 0
    assert json.loads(run(clip, "coco", nothing).read_text())["annotations"] == []
    assert len(run(clip, "tracks", nothing).read_text().splitlines()) == 1


def test_pycocotools_reads_the_coco_export(clip):
    noise = np.random.default_rng(0).integers(0, 3, (64, 96), np.uint8)
    labels = [*IDS[:4], noise, np.ones_like(noise)]
    coco = COCO(run(clip, "coco", KnownResult(labels)))
    assert [image["file_name"] for image in coco.imgs.values()][:2] == ["00000.png", "00001.png"]
    assert len(coco.anns) == 9
    for annotation in coco.anns.values():
        expected = labels[annotation["image_id"]] == annotation["track_id"]
        assert np.array_equal(coco.annToMask(annotation), expected)
        assert annotation["area"] == expected.sum()
        assert annotation["bbox"] == rle.toBbox(annotation["segmentation"]).tolist()


def test_tracks_give_time_box_centre_and_area(tmp_path):
    folder = write_frames(tmp_path / "a", FRAMES, "={}.png")
    with run(folder, "tracks", KnownResult(IDS[1:3], start=1)).open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["frame"], row["object"]) for row in rows] == [("1", "1"), ("2", "1"), ("2", "7")]
    assert rows[2] == {
        **{"frame": "2", "name": "'=2", "time": "0.08", "object": "7", "area": "160"},
        **{"left": "4", "top": "50", "width": "16", "height": "10"},
        **{"centre_x": "11.5", "centre_y": "54.5", "speed": "", "heading": ""},
        **{"length": "16.0", "axis": "0.0", "quality": "0.5"},
    }


def test_large_frames_get_every_export_too(tmp_path):
    frames, masks = moving_square(1, 2400, 1000)
    path = write_video(tmp_path / "a.mp4", frames, options={"preset": "ultrafast"})
    run(path, "preview,matte,matte:png", KnownResult(masks, shrink=4))
    assert read_video(tmp_path / "out/preview/a.mp4")[0][0].shape == (1000, 2400, 3)
    assert ((read_video(tmp_path / "out/matte/a.mp4", "gray")[0][0] > 127) != masks[0]).sum() < 700
    assert ((pngs(tmp_path / "out/matte/a")[0] > 127) != masks[0]).sum() < 700


def test_specs_are_completed_and_not_repeated():
    options = parse_exports(["Cutout", "cutout:mov", "preview:mp4,matte:png"])
    assert options.kinds == ("masks:png", "cutout:mov", "preview:mp4", "matte:png")
    assert parse_exports(["events:mp4"]).kinds == ("masks:png", "events:csv", "events:mp4")


def test_only_some_exports_need_objects(source):
    def needs_objects(*specs, **options):
        exports = list_exports(source, parse_exports(specs, **options))
        return any("objects" in each.needs for each in exports)

    assert not needs_objects("cutout", "colmap")
    for kind in ("objects", "preview", "coco", "yolo", "mot", "tracks", "events"):
        assert needs_objects(kind)
    assert needs_objects(keep=[2])


@pytest.mark.parametrize(
    ("specs", "options", "message"),
    [
        (["previw"], {}, "Did you mean preview"),
        (["zzz"], {}, "The kinds are"),
        (["cutout:mp4"], {}, "no alpha"),
        (["coco:xml"], {}, "Use coco:json"),
        (["composite"], {"background": "gone.png"}, "neither a colour"),
        (["composite"], {"background": "#00000000"}, "opaque"),
        (["preview"], {"background": "red"}, "no effect"),
        (["colmap"], {"margin": -1}, "0 to 1000"),
        ([], {"margin": 3}, "no effect"),
        ([], {"keep": [0]}, "from 1 to 4294967294"),
        ([], {"keep": [2**32]}, "from 1 to"),
        (["preview"], {"choke": 1}, "--choke has no effect without --export cutout or matte"),
        (["matte"], {"feather": -1}, "--feather -1: give 0 to 100 pixels"),
        (["tracks"], {"event_gap": 1}, "--event-gap has no effect"),
        (["events"], {"min_event": float("nan")}, "--min-event nan: give 0 to"),
        (["events"], {"event_padding": "2s"}, "--event-padding 2s: give 0 to"),
    ],
)
def test_wrong_options_are_refused_up_front(specs, options, message):
    with pytest.raises(UsageError, match=message):
        parse_exports(specs, **options)
