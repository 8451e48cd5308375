import csv
import io
import struct

import cv2
import numpy as np
import pytest
from clips import texture
from PIL import Image, ImageOps

from motionmask.errors import InputError
from motionmask.media.flo import read_flo
from motionmask.media.formats.images import as_stored, image_size, read_image
from motionmask.media.formats.masks import _cut_levels, read_mask
from motionmask.media.formats.names import list_images
from motionmask.media.tables import csv_text

IDS = np.zeros((48, 64), np.uint8)
IDS[8:24, 8:24], IDS[24:40, 32:56], IDS[8:24, 24:40] = 1, 2, 3
MASK = IDS > 0
WHITE = MASK.astype(np.uint8) * 255
PHOTO = texture(64, 48)
COLOURS = np.array([[0, 0, 0], [128, 0, 0], [0, 0, 64], [255, 255, 0]], np.uint8)


def paletted(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(np.array(colours, np.uint8).tobytes())
    return image


def with_alpha(picture, alpha):
    return np.dstack([picture, np.broadcast_to(alpha, MASK.shape).astype(np.uint8)])


def save(picture, path, **options):
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(
        path, **options
    )
    return path


def test_images_are_listed_in_numeric_order_without_junk(tmp_path):
    frames = ["1.png", "2.PNG", "3.Jpeg", "9.tif", "10.webp", "a2.bmp", "A10.jpg"]
    for name in [*frames, "Thumbs.db", "._1.png", ".DS_Store", "notes.txt"]:
        (tmp_path / name).touch()
    (tmp_path / "folder.png").mkdir()
    assert [path.name for path in list_images(tmp_path)] == frames


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif", "webp", "ppm"])
def test_every_format_gives_the_same_picture(tmp_path, suffix):
    path = save(PHOTO, tmp_path / f"a.{suffix}", lossless=True)
    assert np.array_equal(read_image(path), PHOTO)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("picture", [PHOTO, PHOTO[..., :1]], ids=["colour", "grey"])
def test_16_bits_are_scaled_not_clipped(tmp_path, suffix, picture):
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), picture[..., ::-1].astype(np.uint16) * 257)
    assert (read_image(tmp_path / f"a.{suffix}") == picture).all()


def test_alpha_palette_and_grey_become_rgb(tmp_path):
    assert np.array_equal(read_image(save(with_alpha(PHOTO, 200), tmp_path / "a.png")), PHOTO)
    assert np.array_equal(
        read_image(save(paletted(IDS, COLOURS), tmp_path / "p.png")), COLOURS[IDS]
    )
    assert np.array_equal(read_image(save(WHITE, tmp_path / "l.png")), np.dstack([WHITE] * 3))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(tmp_path, suffix, orientation):
    stored = Image.fromarray(PHOTO)
    stored.getexif()[274] = orientation
    faithful = {"jpg": {"quality": 100, "subsampling": 0}, "webp": {"lossless": True}}
    path = save(PHOTO, tmp_path / f"a.{suffix}", exif=stored.getexif(), **faithful.get(suffix, {}))
    shown = ImageOps.exif_transpose(stored)
    assert image_size(path) == shown.size
    assert np.abs(read_image(path) - np.array(shown, int)).max() <= 4


@pytest.mark.parametrize("orientation", range(1, 9))
def test_as_stored_undoes_the_orientation(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    path = save(PHOTO, tmp_path / "a.png", exif=exif)
    assert np.array_equal(as_stored(read_image(path), path), PHOTO)


MASKS = {
    "0/255": WHITE,
    "0/1": MASK.astype(np.uint8),
    "1-bit": MASK,
    "ids": IDS,
    "grey ids": np.array([0, 38, 75, 255], np.uint8)[IDS],
    "16-bit": MASK.astype(np.uint16) * 65535,
    "16-bit ids": IDS.astype(np.uint16),
    "video range": np.where(MASK, 235, 16).astype(np.uint8),
    "palette": paletted(IDS, COLOURS),
    "palette, white first": paletted((~MASK).astype(np.uint8), [[255] * 3, [0] * 3]),
    "palette without black": paletted(IDS, [[68, 1, 84], *COLOURS[1:]]),
    "rgb": np.dstack([WHITE] * 3),
    "coloured objects": COLOURS[IDS],
    "opaque grey and alpha": with_alpha(WHITE, 255),
    "opaque rgba": with_alpha(COLOURS[IDS], 255),
    "white in alpha": with_alpha(np.full_like(PHOTO, 255), WHITE),
    "black in alpha": with_alpha(np.zeros_like(PHOTO), WHITE),
    "cutout": with_alpha(PHOTO, WHITE),
    "translucent paint": with_alpha(PHOTO, MASK * 90),
    "unpainted border": with_alpha(WHITE, np.pad(np.full((44, 60), 255), 2)),
}


@pytest.mark.parametrize("style", MASKS)
def test_every_style_of_mask_means_the_same(tmp_path, style):
    mask = read_mask(save(MASKS[style], tmp_path / "mask.png"))
    assert mask.dtype == bool
    assert np.array_equal(mask, MASK)


@pytest.mark.parametrize("sigma", [0.4, 1, 3])
def test_soft_edges_are_cut_at_half(tmp_path, sigma):
    soft = cv2.GaussianBlur(WHITE, (0, 0), sigma)
    assert np.array_equal(read_mask(save(np.dstack([soft] * 3), tmp_path / "a.png")), soft >= 128)


@pytest.mark.parametrize("colours", [[[255] * 3] * 3, [[128, 0, 0], [0, 128, 0], [255, 255, 0]]])
def test_jpeg_noise_is_not_an_object(tmp_path, colours):
    ids = np.roll(np.kron(IDS, np.ones((3, 3), np.uint8)), (3, 5), (0, 1))
    path = save(np.array([[0, 0, 0], *colours], np.uint8)[ids], tmp_path / "a.jpg", quality=75)
    assert (read_mask(path) != (ids > 0)).mean() < 0.01


@pytest.mark.parametrize("value", [0, 255])
def test_a_mask_may_be_empty_or_full(tmp_path, value):
    for picture in (np.full_like(PHOTO, value), with_alpha(np.full_like(PHOTO, 255), value)):
        assert (read_mask(save(picture, tmp_path / "a.png")) == bool(value)).all()


def test_the_davis_mask_with_an_alpha_channel(data):
    path = data / "davis2016-train/Annotations/480p/bear/00077.png"
    assert np.array_equal(read_mask(path), np.array(Image.open(path))[..., 0] == 255)


def test_bad_images_are_named(tmp_path):
    (tmp_path / "text.png").write_text("hello")
    (tmp_path / "cut.png").write_bytes(save(PHOTO, tmp_path / "a.png").read_bytes()[:500])
    save(np.zeros((2, 8193), np.uint8), tmp_path / "wide.png")
    save(Image.new("1", (14000, 14000)), tmp_path / "bomb.png")
    causes = {"text": "not a", "cut": "truncated", "wide": "8K", "bomb": "8K", "gone": "No such"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}.png.*{cause}"):
            read_image(tmp_path / f"{name}.png")


def test_text_in_a_table_is_no_formula():
    text = csv_text(["name", "J"], [["=1+1", -0.5], [" @x", None], ['a,"b"\n', 2]])
    rows = list(csv.reader(io.StringIO(text, newline="")))
    assert rows == [["name", "J"], ["'=1+1", "-0.5"], ["' @x", ""], ['a,"b"\n', "2"]]


def test_flo_files_from_opencv_are_read(tmp_path):
    flow = np.random.default_rng(0).normal(size=(5, 7, 2)).astype(np.float32)
    flow[1, 2] = 1e10
    cv2.writeOpticalFlow(str(tmp_path / "a.flo"), flow)
    flow[1, 2] = 0
    read = read_flo(tmp_path / "a.flo")
    assert read.dtype == np.float32
    assert np.array_equal(read, flow)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "not a Middlebury"), (struct.pack("<4sii", b"PIEH", 9, 4) + bytes(8), "9×4")],
)
def test_bad_flo_files_are_explained(tmp_path, content, cause):
    (tmp_path / "a.flo").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_flo(tmp_path / "a.flo")


@pytest.mark.parametrize("levels", [[0], [7], [0, 1], [0, 255], [3, 255], [0, 9, 255]])
def test_the_shortcut_for_plain_masks_agrees_with_the_general_rule(tmp_path, levels):
    grey = np.random.default_rng(0).choice(levels, (20, 30)).astype(np.uint8)
    Image.fromarray(grey).save(tmp_path / "mask.png")
    assert np.array_equal(read_mask(tmp_path / "mask.png"), _cut_levels(grey, coloured=False))
