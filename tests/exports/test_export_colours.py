"""Exports of sources with unusual colours, sound or timing, and nerfstudio's scaled masks."""

from pathlib import Path

import av
import numpy as np
import pytest
from clips import beep, moving_square, read_video, write_video
from PIL import Image
from results import KnownResult
from tiny import HU, SETTINGS, run_inline

from motionmask import exports
from motionmask.exports import parse_exports
from motionmask.media.formats.colour import convert
from motionmask.media.search import find_sources
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline

FRAMES, MASKS = moving_square(3)
HLG = (9, 18)


def export(path, *kinds, masks=MASKS, **options):
    source = make_pipeline(*find_sources([path]), SETTINGS, Store.in_memory()).source
    exports.export(source, KnownResult(masks), parse_exports(kinds, **options), path.parent / "out")
    return path.parent / "out"


@pytest.mark.slow
def test_hdr_stays_in_videos_for_editing_and_is_converted_elsewhere(tmp_path):
    scene = np.full((64, 96, 3), (200, 120, 60), np.uint8)
    with av.open(str(tmp_path / "a.mov"), "w") as container:
        stream = container.add_stream("libx264", 25, width=96, height=64, pix_fmt="yuv420p10le")
        stream.colorspace, (stream.color_primaries, stream.color_trc) = 9, HLG
        frame = av.VideoFrame.from_ndarray(convert(scene, None, HLG), "rgb24")
        frame = frame.reformat(
            format="yuv420p10le", dst_colorspace="BT2020", dst_color_range="MPEG"
        )
        container.mux(stream.encode(frame) + stream.encode())
    kinds = "composite", "composite:png", "cutout:png", "colmap", "preview"
    out = export(tmp_path / "a.mov", *kinds, masks=MASKS[:1], background="#5080c0")

    def png(name):
        return np.array(Image.open(out / name))[..., :3]

    inside, outside, blue = (26, 22), (56, 80), (0x50, 0x80, 0xC0)
    with av.open(str(out / "composite/a.mp4")) as container:
        frame = next(container.decode(video=0))
    assert (frame.color_primaries, frame.color_trc) == HLG
    composite = convert(frame.to_ndarray(format="rgb24"), HLG)
    for picture in (composite, png("composite/a/00000.png")):
        assert picture[outside] == pytest.approx(blue, abs=5)
    for picture in (composite, png("composite/a/00000.png"), png("cutout/a/00000.png")):
        assert picture[inside] == pytest.approx(scene[0, 0], abs=5)
    for picture in (png("colmap/a/images/00000.png"), read_video(out / "preview/a.mp4")[0][0]):
        assert picture[outside] == pytest.approx(scene[0, 0], abs=5)


def test_a_sound_track_without_a_decoder_is_named(command):
    path = write_video("a.mov", FRAMES, sound=beep(0.2, at=0), sound_codec="alac")
    path.write_bytes(path.read_bytes().replace(b"alac", b"apac"))
    run_inline(path, SETTINGS, store="store")
    assert "sound track" not in command("segment", path, *HU).err
    assert "sound track 1 has no" in command("segment", path, "--export", "preview", *HU).err


def test_a_stack_is_exported_at_its_own_times(tmp_path):
    first, *others = map(Image.fromarray, FRAMES)
    first.save(tmp_path / "a.png", save_all=True, append_images=others, duration=[50, 300, 50])
    out = export(tmp_path / "a.png", "preview", "colmap")
    assert read_video(out / "preview/a.mp4")[1] == pytest.approx([0, 0.05, 0.35])
    assert np.array_equal(Image.open(out / "colmap/a/images/00001.png"), FRAMES[1])


def test_nerfstudio_gets_masks_at_each_scale(tmp_path):
    frames, masks = moving_square(2, 101, 67)
    out = export(write_video(tmp_path / "a.mp4", frames), "nerfstudio", masks=masks, margin=0)
    for scale in (2, 4, 8):
        still = np.array(Image.open(out / Path(f"nerfstudio/a/masks_{scale}/00001.png")))
        assert still.shape == (67 // scale, 101 // scale)
        assert set(still.ravel()) == {0, 255}
        assert not np.array(Image.fromarray(still).resize((101, 67), 0))[masks[1]].any()
