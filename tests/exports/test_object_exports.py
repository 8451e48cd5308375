"""Exports of objects: large ids, specks, tracks, and the readers that users have."""

from dataclasses import replace

import motmetrics
import numpy as np
import pandas as pd
import pytest
import supervision
import xarray as xr
from clips import read_video, texture, write_frames, write_video
from outputs import contents
from PIL import Image
from pycocotools.coco import COCO
from results import SPECK, KnownResult

from motionmask.errors import InputError
from motionmask.exports import Origin, export, full_objects, is_current, parse_exports
from motionmask.exports.overlay import NO_OBJECT, draw_objects, object_colour, objects_layer
from motionmask.measures.ratings import Rating
from motionmask.media.formats.names import IMAGE_SUFFIXES, RARE_SUFFIXES
from motionmask.media.search import find_sources

LARGE = 4_000_000_000
FRAMES = [texture(160, 96, seed=seed) for seed in range(4)]
LABELS = np.zeros((4, 96, 160), np.uint32)
for at, labels in enumerate(LABELS[:3]):
    labels[24:48, 8 + 4 * at : 40 + 4 * at] = 300
    labels[56:88, 80:120] = LARGE
    labels[8:16, 140:148] = SPECK
IDS = LABELS * (LABELS != SPECK)
# pycocotools' own use of NumPy.
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")


@pytest.fixture
def clip(tmp_path):
    return write_video(tmp_path / "clip.mp4", FRAMES)


def run(path, spec, labels=LABELS, start=0, **options):
    [source], out = find_sources([path]), path.parent / "out"
    result = KnownResult(list(labels), start, f"from {start}, {len(labels)}")
    options = parse_exports([spec], **options)
    origin = Origin(frames=range(start, start + len(labels)))
    export(source, result, options, out, origin)
    assert is_current(source, result.stamp, options, out, origin)
    return out


def pngs(folder):
    return np.array([Image.open(path) for path in sorted(folder.glob("*.png"))])


def test_specks_are_in_the_masks_and_in_no_object(clip):
    out = run(clip, "objects,objects:zarr,tracks")

    assert np.array_equal(pngs(out / "masks/clip") > 0, LABELS > 0)
    assert np.array_equal(xr.open_zarr(out / "objects/clip.zarr", consolidated=False).objects, IDS)
    in_palette = np.select([IDS == 300, IDS == LARGE], [46, 126])
    assert np.array_equal(pngs(out / "objects/clip"), in_palette)
    assert pd.read_csv(out / "tracks/clip.csv").object.tolist() == [300, LARGE] * 3


def test_an_enlarged_speck_does_not_join_the_only_object():
    result = KnownResult([LABELS[0] * (LABELS[0] != LARGE)], shrink=4)
    ids = full_objects(result, 0, result.size)
    assert (ids[:20].max(), ids[30, 20]) == (0, 300)


def test_what_a_given_mask_adds_goes_to_the_nearest_object():
    given = IDS[0] > 0
    given[70, 120:150] = given[48:90, 20] = True
    result = KnownResult([IDS[0]], shrink=4, given_masks={0: given})
    ids = full_objects(result, 0, result.size)
    assert np.array_equal(ids > 0, given)
    assert (ids[70, 149], ids[89, 20]) == (LARGE, 300)


def test_keep_takes_large_ids_and_drops_specks(clip):
    assert np.array_equal(pngs(run(clip, "masks", keep=[LARGE]) / "masks/clip") > 0, IDS == LARGE)


def test_a_refusal_names_only_some_of_many_ids(clip):
    many = np.arange(96 * 160, dtype=np.uint32).reshape(1, 96, 160)
    with pytest.raises(InputError, match=r"Its ids are 1, 2, [\d, ]+ 19, …, 15359; --export"):
        run(clip, "masks", many, keep=[20_000])


def test_empty_frames_cost_no_read_but_of_the_mask(clip):
    class OnlyMasks(KnownResult):
        score = objects = None

        def mask(self, index):
            return self.labels[index]

        def rating(self, index):
            return Rating(0, 1, {})

    clip.write_text("never decoded")
    result, out = OnlyMasks(list(LABELS > SPECK)), clip.parent / "out"
    export(*find_sources([clip]), result, parse_exports(["objects,tracks,events,coco,mot"]), out)

    for kind in ("masks", "objects"):
        assert np.array_equal(pngs(out / kind / "clip"), np.zeros(LABELS.shape))
    assert {path.stat().st_nlink for path in out.rglob("*.png")} == {1}


def test_each_range_in_a_folder_has_ids_of_its_own(clip):
    def ids(name):
        return pd.read_csv(clip.parent / "out/tracks" / name).object.unique().tolist()

    labels, kinds = (LABELS[:2] == 300) * 7, "tracks,mot,coco,objects,objects:zarr,yolo"
    first = contents(run(clip, kinds, labels, start=2))
    out = run(clip, kinds, labels)

    assert (ids("clip.csv"), ids("clip.0-2.csv")) == ([7], [14])
    assert ids("clip.0-2/objects.csv") == [14]
    assert set(np.loadtxt(out / "mot/clip.0-2.txt", delimiter=",")[:, 1]) == {14}
    assert COCO(out / "coco/clip.0-2.json").anns[1]["track_id"] == 14
    assert xr.open_zarr(out / "objects/clip.0-2.zarr", consolidated=False).objects.max() == 14
    [source], both = find_sources([clip]), contents(out)
    assert is_current(source, "from 2, 2", parse_exports([kinds]), out, Origin(frames=range(2, 4)))
    assert all(both[name] == data for name, data in first.items() if name[0] != ".")

    assert pngs(out / "objects/clip").max(axis=(1, 2)).tolist() == [14, 14, 7, 7]
    assert pngs(run(clip, "tracks", labels, keep=[14]) / "masks/clip")[0].any()
    assert ids("clip.0-2.csv") == [14]
    with pytest.raises(InputError, match=r"no object 7 .* Its ids are 14;"):
        run(clip, "tracks", labels, keep=[7])

    run(clip, "tracks", labels)
    run(clip, "tracks", np.concatenate([labels, labels]))
    assert contents(out / "tracks").keys() == {"clip.csv", "clip/objects.csv"}
    assert ids("clip.csv") == [7]


def test_a_range_that_outgrows_its_ids_goes_on_from_the_highest(clip):
    def ids(*stored, start, name):
        labels = np.zeros((2, 96, 160), np.uint32)
        for each in stored:
            labels[:, 20:40, 30 * each : 30 * each + 20] = each
        origin = Origin(settings="same", frames=range(start, start + 2))
        result, out = KnownResult(list(labels), start, f"{start} {stored}"), clip.parent / "out"
        export(*find_sources([clip]), result, parse_exports(["tracks"]), out, origin)
        return dict(pd.read_csv(out / "tracks" / name)[["left", "object"]].values.tolist())

    assert ids(1, 2, start=0, name="clip.csv") == {30: 1, 60: 2}
    assert ids(1, 2, start=2, name="clip.2-4.csv") == {30: 3, 60: 4}
    assert ids(1, 2, 3, start=0, name="clip.csv") == {30: 1, 60: 2, 90: 5}
    assert ids(2, 3, 4, start=2, name="clip.2-4.csv") == {60: 4, 90: 7, 120: 6}
    assert ids(2, 3, 4, start=0, name="clip.csv") == {60: 2, 90: 5, 120: 8}


def tracks_of(tmp_path, places, **known):
    """Of a square whose top left corner is at each of the places, or hidden for None."""
    labels = np.zeros((len(places), 200, 200), np.uint8)
    for frame, place in zip(labels, places, strict=True):
        if place:
            frame[place[1] : place[1] + 10, place[0] : place[0] + 20] = 5
    (tmp_path / "a.mp4").touch()
    result = replace(KnownResult(list(labels)), **known)
    export(*find_sources([tmp_path / "a.mp4"]), result, parse_exports(["tracks"]), tmp_path / "o")
    return (pd.read_csv(tmp_path / "o/tracks" / name) for name in ("a.csv", "a/objects.csv"))


@pytest.mark.parametrize(("across", "down", "heading"), [(3, 4, 53.1), (-5, 0, 180), (0, -5, 270)])
@pytest.mark.parametrize("rate", [25, 0.5])
def test_speed_is_pixels_a_second_and_heading_clockwise_from_the_right(
    tmp_path, across, down, heading, rate
):
    places = [None if at in (7, 8) else (90 + across * at, 90 + down * at) for at in range(16)]
    rows, objects = tracks_of(tmp_path, places, rate=rate, start=10)

    assert rows.frame.tolist() == [10 + at for at, place in enumerate(places) if place]
    assert (set(rows.speed), set(rows.heading)) == ({5 * rate}, {heading})
    assert objects.to_dict("records") == [
        {
            **{"object": 5, "first_frame": 10, "last_frame": 25, "frames": 14, "path_length": 75},
            **{"first_time": 10 / rate, "last_time": 25 / rate},
            **{"mean_width": 20, "mean_height": 10, "mean_area": 200},
        }
    ]


def test_jitter_makes_little_speed_or_path(tmp_path):
    places = np.random.default_rng(0).integers(89, 92, (50, 2))
    rows, objects = tracks_of(tmp_path, places.tolist())
    steps = np.hypot(*np.diff(places, axis=0).T)

    assert objects.path_length[0] < steps.sum() / 3
    assert rows.speed.mean() < steps.mean() * 25 / 5
    assert rows.heading.isna().equals(rows.speed == 0)


def test_motmetrics_reads_the_mot_export(clip):
    table = motmetrics.io.loadtxt(run(clip, "mot") / "mot/clip.txt", min_confidence=1)

    assert table.index.tolist() == [(frame, each) for frame in (1, 2, 3) for each in (300, LARGE)]
    assert table.loc[(2, 300), ["X", "Y", "Width", "Height"]].tolist() == [12, 24, 32, 24]


def test_supervision_reads_the_yolo_export(clip):
    labels = LABELS.copy()
    labels[1, 64:80, 90:110] = 0  # A hole.
    labels[1, 24:48, 50:70] = 300  # A second part.
    labels[2, 90, 3] = 9
    folder = run(clip, "yolo", labels) / "yolo/clip"

    data = supervision.DetectionDataset.from_yolo(
        *(str(folder / name) for name in ("images", "labels", "data.yaml")), force_masks=True
    )

    assert data.classes == ["moving object"]
    by_name = sorted(data, key=lambda entry: entry[0])
    for (_, image, found), frame, ids in zip(by_name, FRAMES, labels, strict=True):
        assert np.abs(image[..., ::-1] - frame.astype(int)).mean() < 8
        expected = [ids == each for each in np.unique(ids) if each not in (0, SPECK)]
        assert len(found) == len(expected)
        for at, mask in enumerate(expected):
            # It rounds pixel centres up or down, so an outline may be a pixel off.
            assert (found.mask[at] != mask).sum() <= 0.15 * mask.sum() + 2


@pytest.mark.parametrize("kind", ["video", "folder"])
def test_coco_writes_the_pictures_that_it_names(clip, kind):
    path = clip if kind == "video" else write_frames(clip.with_suffix(""), FRAMES, "it's {}.JPG")
    out = run(path, "coco:images")

    data = supervision.DetectionDataset.from_coco(
        str(out / "coco/clip"), str(out / "coco/clip.json"), force_masks=True
    )

    for (_, image, found), frame, ids in zip(data, FRAMES, IDS, strict=True):
        assert np.abs(image[..., ::-1] - frame.astype(int)).mean() < 12
        assert np.array_equal(np.any(found.mask, axis=0) if found else ids * 0, ids > 0)


def test_cocos_pictures_keep_any_suffix(tmp_path):
    for suffix in IMAGE_SUFFIXES - RARE_SUFFIXES:
        write_frames(tmp_path / "a", FRAMES[:1], suffix[1:] + suffix)
    out = run(tmp_path / "a", "coco:images", [IDS[0]] * len(IMAGE_SUFFIXES - RARE_SUFFIXES))
    names = [image["file_name"] for image in COCO(out / "coco/a.json").imgs.values()]
    assert [Image.open(out / "coco/a" / name).size for name in names] == [(160, 96)] * len(names)


def test_the_preview_shows_each_object_in_its_colour_with_its_id(tmp_path):
    grey = np.full((96, 160, 3), 60, np.uint8)
    path = write_video(tmp_path / "a.mp4", [grey] * 4)
    shown = read_video(run(path, "preview") / "preview/a.mp4")[0]

    colours = {(36, 24): object_colour(300), (72, 100): object_colour(LARGE), (12, 144): NO_OBJECT}
    for place, colour in colours.items():
        assert shown[0][place] == pytest.approx(0.6 * 60 + 0.4 * np.array(colour), abs=10)
    expected, unlabelled = (draw_objects(grey, IDS[0], labels=each) for each in (True, False))
    tags = (expected != unlabelled).any(axis=2)
    assert np.abs(shown[0].mean(axis=2) - expected.mean(axis=2))[tags].mean() < 20
    assert np.abs(shown[3] - grey.astype(int)).max() < 12


def test_labels_spell_the_id_and_stay_in_the_frame():
    def ink(object_id, shape=(60, 90)):
        ids = np.zeros(shape, np.uint32)
        ids[:2, -2:] = object_id
        layer = objects_layer(ids)
        return (layer[..., 3] == 255) & (layer[..., :3].max(axis=2) < 128)

    assert ink(888).sum() == pytest.approx(3 * ink(8).sum(), rel=0.2)
    assert 0 < ink(1).sum() < ink(8).sum()
    assert ink(LARGE, (3, 3)).shape == (3, 3)


def test_nearby_ids_have_clearly_different_colours():
    colours = np.array([object_colour(each) for each in range(1, 1000)])
    assert min(np.abs(colours[by:] - colours[:-by]).max(axis=1).min() for by in (1, 2, 3, 4)) > 90
