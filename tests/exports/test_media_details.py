"""What exported videos and pictures keep of their source: colours, sound, rate and orientation."""

import json
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pillow_heif
import pytest
from clips import SAMPLE_RATE, moving_square, read_video, write_frames, write_video
from outputs import exported
from PIL import Image
from planning import images, plan
from pycocotools import mask as coco_masks
from results import KnownResult

from motionmask.exports import parse_exports
from motionmask.tasks.runs.notes import notes_on_source

FRAMES, MASKS = moving_square(12)
RESULT = KnownResult(MASKS)
# pycocotools' own use of NumPy.
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")


def run(path, spec, result=RESULT):
    return exported(plan(path).source, result, parse_exports([spec]), path.parent / "out")[-1]


def test_a_turned_video_without_colour_tags_keeps_its_green(tmp_path):
    frames = np.zeros((2, 32, 736, 3), np.uint8)
    path = write_video(tmp_path / "a.mp4", frames, rotation=90)
    written = run(path, "composite", KnownResult([np.zeros((736, 32), bool)] * 2))
    assert np.abs(images(written) - np.array([0, 177, 64])).max() <= 3


def write_recording(path, layouts, *, timecode=None, rate=25):
    """Each track's channel N has a tone of 300 (N + 1) Hz. The last track is the default."""
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", Fraction(rate), width=96, height=64)
        video.metadata.update({"timecode": timecode} if timecode else {})
        tracks = [container.add_stream("pcm_s16le", SAMPLE_RATE, layout=each) for each in layouts]
        for track, language in zip(tracks, ("deu", "fra"), strict=False):
            track.metadata["language"] = language
            track.disposition = av.stream.Disposition.default if track is tracks[-1] else 0
        for track in tracks:
            time = np.arange(SAMPLE_RATE // 2)[:, None] / SAMPLE_RATE
            tones = 9000 * np.sin(600 * np.pi * time * np.arange(1, track.channels + 1))
            block = av.AudioFrame.from_ndarray(
                np.int16(tones).reshape(1, -1), "s16", track.layout.name
            )
            block.sample_rate, block.pts = SAMPLE_RATE, 0
            container.mux(track.encode(block) + track.encode())
        for frame in [*map(av.VideoFrame.from_ndarray, FRAMES), None]:
            container.mux(video.encode(frame))
    return path


def tones_by_channel(path):
    with av.open(str(path)) as container:
        count = container.streams.audio[0].channels
        blocks = [(each.to_ndarray(), each.format.is_planar) for each in container.decode(audio=0)]
    samples = np.hstack([x if is_planar else x.reshape(-1, count).T for x, is_planar in blocks])
    levels = np.abs(np.fft.rfft(samples[:, 4800:14400]))[:, 60::60][:, :16]
    return [set(np.flatnonzero(each > levels.max() / 5).tolist()) for each in levels]


@pytest.mark.parametrize("channels", [3, 4, 6, 16])
@pytest.mark.parametrize("format_", ["mov", "mp4", "webm"])
def test_no_microphone_is_lost(tmp_path, channels, format_):
    path = write_recording(tmp_path / "a.mkv", [f"{channels} channels"])
    tones = tones_by_channel(run(path, f"matte:{format_}"))
    said = " ".join(notes_on_source(plan(path).source, parse_exports([f"matte:{format_}"])))
    if format_ == "mov":
        assert (tones, said) == ([{each} for each in range(channels)], "")
    else:
        assert set.union(*tones) == set(range(channels))
        assert f"{format_} cannot hold the {channels} channels" in said


@pytest.mark.parametrize("format_", ["mov", "mp4", "webm"])
def test_surround_languages_and_the_default_track_are_kept(tmp_path, format_):
    path = write_recording(tmp_path / "a.mp4", ["5.1", "stereo"])
    with av.open(str(run(path, f"matte:{format_}"))) as container:
        found = [(s.channels, s.language, bool(s.disposition & 1)) for s in container.streams.audio]
    assert found == [(6, "ger" if format_ == "mov" else "deu", False), (2, "fra", True)]


@pytest.mark.parametrize(
    ("rate", "first", "third"),
    [(25, "09:59:59:24", "10:00:00:01"), ("30000/1001", "00:00:59;29", "00:01:00;03")],
)
def test_the_timecode_is_that_of_the_first_frame(tmp_path, rate, first, third):
    path = write_recording(tmp_path / "a.mov", [], timecode=first, rate=rate)
    result = KnownResult(MASKS[2:], start=2, rate=float(Fraction(rate)))
    with av.open(str(run(path, "cutout", result))) as container:
        assert container.streams.video[0].metadata["timecode"] == third


@pytest.mark.parametrize("rate", [30, 60, Fraction(30000, 1001)])
def test_a_constant_rate_stays_constant(tmp_path, rate):
    path = write_video(tmp_path / "a.mkv", FRAMES, rate=rate)
    result = replace(RESULT)
    result.times = lambda: np.array(read_video(path)[1], float)
    assert read_video(run(path, "cutout", result))[1] == [n / Fraction(rate) for n in range(12)]


def test_a_portrait_photograph_gets_upright_labels_and_plays_with_the_others(tmp_path):
    folder = write_frames(tmp_path / "a", FRAMES)
    for index, frame in enumerate(FRAMES):
        exif = Image.Exif()
        exif[274], exif.get_ifd(0x8769)[36867] = (
            6 if index == 3 else 1,
            f"2027:01:01 10:{index:02}:00",
        )
        Image.fromarray(frame).save(folder / f"{index:05}.png", exif=exif)
    upright = np.rot90(MASKS[3], -1)

    assert np.array_equal(Image.open(run(folder, "masks") / "00003.png"), upright * 255)
    assert np.array_equal(Image.open(run(folder, "masks") / "00004.png"), MASKS[4] * 255)
    assert Image.open(run(folder, "cutout:png") / "00003.png").size == (64, 96)
    coco = json.loads(run(folder, "coco").read_text())
    assert (coco["images"][3]["width"], coco["images"][4]["width"]) == (64, 96)
    assert np.array_equal(coco_masks.decode(coco["annotations"][3]["segmentation"]), upright)
    corners = np.loadtxt(run(folder, "yolo") / "labels/00003.txt")[1:].reshape(-1, 2) * (64, 96)
    assert corners.mean(axis=0) == pytest.approx(np.argwhere(upright).mean(axis=0)[::-1], abs=1)
    assert np.array_equal(
        np.array(Image.open(run(folder, "colmap") / "masks/00003.png.png"))[MASKS[3]],
        np.zeros(MASKS[3].sum()),
    )
    assert read_video(run(folder, "preview"))[1] == [Fraction(n, 24) for n in range(12)]


def test_programs_that_read_no_heic_get_pngs(tmp_path):
    pillow_heif.register_heif_opener()
    folder = run(
        write_frames(tmp_path / "a", FRAMES[:2], "{}.heic"), "colmap", KnownResult(MASKS[:2])
    )
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.png"))
    assert names == ["images/0.png", "images/1.png", "masks/0.png.png", "masks/1.png.png"]
