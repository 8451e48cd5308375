"""What earlier runs left in an output folder stays, and stays true."""

import json
import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from clips import moving_square, write_frames, write_video
from commands import chunks, contents
from PIL import Image
from tiny import HU, SETTINGS, WINDOWS, clip, run_inline, stored_clip

import motionmask
from motionmask.errors import InputError, UsageError
from motionmask.exports import write as export_run
from motionmask.exports.asked import every_export
from motionmask.exports.destination.manifest import manifest_path
from motionmask.exports.destination.upgrade import identity_in_0_1
from motionmask.exports.kind import ExportKind
from motionmask.exports.kinds import KINDS
from motionmask.media.formats.masks import read_mask
from motionmask.media.search import find_sources
from motionmask.store.keys import key_of, key_of_array
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.scheduling.loop import Loop


@pytest.fixture
def segment(command):
    """The command, on results that are stored first, so that it starts no server."""

    def run(video, *options, span=(0, None), given=None, step=1, out="out", expect=0):
        settings = load_settings("hu2018", overrides=WINDOWS | {"frames.step": step})
        run_inline(video, settings, store="store", span=span, given=given)
        options += (f"--step={step}",)
        for frame, mask in (given or {}).items():
            Image.fromarray(mask).save("given.png")
            options += ("--mask", f"{frame}=given.png")
        frames = ("--frames", f"{span[0]}:{span[1] or ''}")
        return command("segment", video, "-o", out, *frames, *options, *HU, expect=expect)

    return run


def corner():
    mask = np.zeros((64, 96), bool)
    mask[40:, :30] = True
    return mask


def test_another_video_of_the_same_name_is_refused_before_any_work(segment, command):
    segment(clip("day1/clip.mp4", 6))
    before, stored = contents("out"), contents("store/results")

    error = command("segment", clip("day2/clip.mp4", 6, seed=1), "-o", "out", *HU, expect=2).err

    assert all(words in error for words in ("day1/clip.mp4", "day2/clip.mp4", "another output"))
    assert (contents("out"), contents("store/results")) == (before, stored)
    shutil.rmtree("out/masks")
    segment("day2/clip.mp4")


def test_the_summary_gives_the_share_that_is_masked(segment):
    summary = segment(clip(length=6)).err

    share = np.mean([read_mask(path) for path in Path("out/masks/clip").glob("*.png")])
    assert share > 0.01
    assert float(re.search(r"([\d.]+)% masked", summary)[1]) == pytest.approx(100 * share, abs=0.3)


def test_a_video_may_be_copied_but_other_footage_in_its_place_needs_replace(segment):
    segment(clip("a/clip.mp4", 6), "--export=tracks")
    shutil.copytree("a", "b")
    segment("b/clip.mp4")
    before = contents("out")

    error = segment(clip("a/clip.mp4", 4, seed=1), expect=2).err

    assert all(words in error for words in ("other footage", "a/clip.mp4", "-o", "--replace"))
    assert contents("out") == before
    assert "wrote masks/clip, tracks/clip.csv again" in segment("a/clip.mp4", "--replace").err
    segment("a/clip.mp4", "--export=tracks", out="fresh")
    assert contents("out") == contents("fresh")


@pytest.mark.parametrize(
    ("taken", "difference"),
    [
        ({"span": (2, 5)}, "has frames 0:8, and this run takes only 3 of those"),
        ({"span": (6, None)}, "takes only 2 of those. Take them all with --frames 0:,"),
        ({"step": 4}, "takes only 2 of those. Take them all with no --step,"),
    ],
)
def test_a_run_with_fewer_frames_is_refused_before_any_work(segment, command, taken, difference):
    segment(clip(length=8), "--export=cutout:png,tracks,yolo")
    before, stored = contents("out"), chunks("store")
    start, stop = taken.get("span", (0, None))
    options = f"--frames={start}:{stop or ''}", f"--step={taken.get('step', 1)}"

    assert difference in command("segment", "clip.mp4", "-o", "out", *options, *HU, expect=2).err

    assert (contents("out"), chunks("store")) == (before, stored)
    segment("clip.mp4", "--replace", **taken)
    segment("clip.mp4", "--export=cutout:png,tracks,yolo", **taken, out="fresh")
    assert contents("out") == contents("fresh")


@pytest.mark.parametrize("option", ["--ignore={}", "--roi={}", "--mask=2={}"])
def test_a_delivered_mask_that_a_run_reads_is_not_overwritten(segment, command, option):
    segment(clip(length=6))
    before, given = contents("out"), option.format("out/masks/clip/00005.png")

    error = command("segment", "clip.mp4", "-o", "out", given, *HU, expect=2).err

    assert "00005.png is an input of this run" in error
    with pytest.raises(UsageError, match="is an input of this run"):
        motionmask.segment("clip.mp4", out="out", masks={2: "out/masks/clip/00005.png"})
    assert contents("out") == before


def test_two_ranges_lie_side_by_side_until_a_run_takes_both(segment):
    exports = ("--export", "events:mp4,matte")
    segment(clip(length=12), *exports, span=(0, 6))
    first = contents("out")
    segment("clip.mp4", *exports, span=(6, 12), out="second")
    second = {
        name if name.startswith("masks") else name.replace("clip", "clip.6-12"): data
        for name, data in contents("second").items()
    }

    segment("clip.mp4", *exports, span=(6, 12))
    assert contents("out") == first | second

    segment("clip.mp4")
    segment("clip.mp4", *exports, out="whole")
    assert contents("out") == contents("whole")


def test_a_range_with_other_settings_is_refused(segment, command):
    segment(clip(length=6))
    other = ("--frames", "0:3", "--set", "masks.radius=1")
    assert (
        "has frames 0:6" in command("segment", "clip.mp4", "-o", "out", *other, *HU, expect=2).err
    )


def test_ranges_with_a_step_keep_the_frames_between_their_own(segment):
    segment(clip(length=8), "--export=tracks", span=(1, 8), step=2)
    odd = contents("out")

    segment("clip.mp4", "--export=tracks", span=(0, 8), step=2, given={2: corner()})

    assert odd.items() < contents("out").items()
    assert (len(contents("out/masks")), len(contents("out/tracks"))) == (8, 4)
    assert "has frames" in segment("clip.mp4", span=(4, 8), step=3, expect=2).err


def test_ranges_with_and_without_bars_lie_side_by_side(segment):
    frames = np.array(moving_square(12, 160, 96)[0])
    frames[:6, :, :16] = frames[:6, :, -16:] = 0
    [source] = find_sources([write_frames("clip", frames)])
    first, second = (
        make_pipeline(source, SETTINGS, Store.in_memory(), span=span) for span in [(0, 6), (6, 12)]
    )
    assert first.source.box != second.source.box

    segment("clip", span=(0, 6))
    segment("clip", span=(6, 12))

    assert len(contents("out/masks")) == 12


def test_a_region_is_a_setting_by_its_content_and_not_by_its_path(command):
    def key(path, region):
        Image.fromarray(region).save(path)
        settings = load_settings(overrides={"frames.ignore": [path]})
        return make_pipeline(source, settings, Store.in_memory()).settings_key

    [source] = find_sources([clip(length=2)])
    assert key("a.png", corner()) == key("b.png", corner()) != key("a.png", corner()[::-1])


@pytest.mark.parametrize("video", ["clip.mp4", "clip"])
def test_a_users_file_among_nerfstudios_small_masks_is_refused_before_any_work(command, video):
    clip(length=2), write_frames("clip", moving_square(2)[0])
    write_frames("out/nerfstudio/clip/masks_4", [corner()] * 2)

    error = command("segment", video, "-o", "out", "--export=nerfstudio", *HU, expect=2).err

    assert "masks_4/00000.png was not written by motionmask" in error
    assert not chunks("store")


def test_a_correction_refreshes_every_export_with_its_own_options(segment):
    colmap = "--export=colmap,events:mp4,yolo", "--margin=9", "--min-event=5"
    composite = "--export=composite", "--background=red", "--choke=2", "--feather=1.5"
    segment(clip(length=6), *colmap)
    segment("clip.mp4", *composite)
    before = contents("out")

    segment("clip.mp4", given={5: corner()})

    segment("clip.mp4", *colmap, *composite, given={5: corner()}, out="fresh")
    assert contents("out") == contents("fresh") != before


def test_a_deleted_export_stays_away_and_a_lost_background_is_named(segment):
    Image.new("RGB", (8, 8), "red").save("wall.png")
    segment(clip(length=6), "--export", "composite,tracks", "--background", "wall.png")
    Path("wall.png").unlink()
    assert "wall.png is gone" in segment("clip.mp4", given={5: corner()}, expect=2).err

    shutil.rmtree("out/composite")
    segment("clip.mp4", given={5: corner()})
    assert {name.partition("/")[0] for name in contents("out")} == {"masks", "tracks"}


def as_released(out, source):
    """Cut the records down to what release 0.1 wrote."""
    for export in every_export(*find_sources([source])):
        if (record := Path(out, manifest_path(export))).exists():
            manifest = json.loads(record.read_text())
            made = manifest["parts"][0]["provenance"]
            identity = identity_in_0_1(export, made["unedited"])  # It stamped with the ids.
            identity = identity[::-1] if made["options"].get("margin") else identity
            record.write_text(json.dumps({"identity": identity, "files": manifest["files"]}))


def test_a_released_folder_gains_ranges_and_is_refreshed_where_its_options_are_known(segment):
    segment(clip(length=12), "--export", "tracks,colmap", "--margin", "9", span=(0, 6))
    as_released("out", "clip.mp4")
    before = contents("out")

    segment("clip.mp4", span=(6, 12))
    assert before.items() < contents("out").items()
    assert all('"provenance"' in each.read_text() for each in Path("out").glob(".*/*/*.json"))

    assert "colmap/clip shows an earlier result" in segment("clip.mp4").err
    segment("clip.mp4", "--export", "tracks", out="fresh")
    assert contents("out/tracks") == contents("fresh/tracks")


@pytest.mark.parametrize("kind", ["video", "frames"])
def test_a_released_folder_refuses_another_video_that_the_store_tells_apart(segment, kind):
    def footage(day, length):
        if kind == "video":
            return clip(f"{day}/clip.mp4", length)
        return write_frames(f"{day}/clip", moving_square(length)[0])

    segment(first := footage("day1", 4))
    as_released("out", first)
    before = contents("out")

    assert "another video of that name" in segment(footage("day2", 5), expect=2).err
    assert contents("out") == before
    segment(first, given={1: corner()})
    assert contents("out/masks").keys() == {f"clip/0000{frame}.png" for frame in range(4)}


def as_of_0_2(out, given=""):
    """Rewrite the records as release 0.2 wrote them."""
    for record in Path(out).glob(".motionmask/*/*-*.json"):
        manifest = json.loads(record.read_text())
        for number, part in enumerate(manifest["parts"]):
            made = part["provenance"]
            frames, offset = range(*made["frames"]), number * 1_000_000 * bool(made["numbering"])
            part["identity"] = part["identity"][::-1]
            part["provenance"] = {name: made[name] for name in ("stamp", "options")}
            part["provenance"] |= {"start": frames[0], "stop": frames[-1] + 1, "settings": "old"}
            part["provenance"] |= {"given": given or key_of([]), "id_offset": offset}
        record.write_text(json.dumps(manifest))
        source = {"video": made["video"], "locations": [made["location"]]}
        record.with_name("source").write_text(json.dumps(source))


def test_a_folder_of_release_0_2_keeps_its_ranges_ids_and_options(segment):
    for span in (0, 4), (4, 8):
        segment(clip(length=12), "--export=tracks,colmap", "--margin=9", span=span)
    as_of_0_2("out")
    before = contents("out")

    assert "takes only 2 of those" in segment("clip.mp4", span=(2, 4), expect=2).err
    assert "another video" in segment(clip("new/clip.mp4", 4, seed=1), expect=2).err
    segment("clip.mp4", "--export=tracks", span=(8, 12))
    assert before.items() < contents("out").items()
    assert pd.read_csv("out/tracks/clip.8-12.csv").object.min() > 1_000_000
    assert not list(Path("out").glob(".motionmask/*/source"))

    segment("clip.mp4")
    segment("clip.mp4", "--export=tracks,colmap", "--margin=9", out="fresh")
    assert contents("out") == contents("fresh")


def test_the_corrections_of_release_0_2_are_known_by_their_hash(segment):
    segment(clip(length=4), given={1: corner()})
    as_of_0_2("out", given=key_of([(1, key_of_array(corner()))]))

    assert "has corrections that this run lacks" in segment("clip.mp4", expect=2).err
    segment("clip.mp4", given={1: corner()})
    segment("clip.mp4", given={1: ~corner()})


def test_every_kept_object_must_be_there(segment):
    assert "no object 99" in segment(clip(length=6), "--keep", "1,99", expect=1).err
    assert contents("out") == {}


def replace_keeping_size_and_time(path):
    status, content = Path(path).stat(), Path(path).read_bytes()
    while Path(path).stat().st_ctime_ns == status.st_ctime_ns:
        Path(path).write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("replaced", ["clip.mp4", "wall.bmp"])
def test_an_input_that_is_replaced_during_the_export_fails_it(segment, monkeypatch, replaced):
    def write_and_replace(exports, *others, write=export_run._write_together):
        write(exports, *others)
        if exports[0].kind.name == "composite":
            replace_keeping_size_and_time(replaced)

    monkeypatch.setattr(export_run, "_write_together", write_and_replace)
    Image.new("RGB", (8, 8), "red").save("wall.bmp")
    outcome = segment(clip(length=4), "--export=composite", "--background=wall.bmp", expect=1)

    assert f"{replaced} changed during the run" in outcome.err
    assert contents("out") == {}


def test_a_replaced_source_leaves_nothing_under_the_old_key(command):
    store, [source] = Store.open("store"), find_sources([stored_clip(length=4)])
    pipeline = make_pipeline(source, SETTINGS, store)
    for marker in Path("store/done").glob("*/frames-*/0*"):
        marker.unlink()
    before = contents("store")
    write_video("clip.mp4", [frame[:48] for frame in moving_square(4)[0]])

    with pytest.raises(InputError, match="changed during the run"):
        Loop(pipeline, store).complete(["frames"])
    assert contents("store") == before


def test_replaced_flow_is_not_stored(command):
    header = b"PIEH" + np.array([4, 4], "<i4").tobytes()
    for name in ("forward/00000", "backward/00001"):
        Path(f"flow/clip/{name}").parent.mkdir(parents=True)
        Path(f"flow/clip/{name}.flo").write_bytes(header + bytes(8 * 16))
    store, [source] = Store.open("store"), find_sources([clip(length=2)])
    pipeline = make_pipeline(source, SETTINGS, store, flow_folder=Path("flow"))
    replace_keeping_size_and_time("flow/clip/backward/00001.flo")

    with pytest.raises(InputError, match=r"00001\.flo changed during the run"):
        Loop(pipeline, store).complete(["flow"])
    assert store.result(pipeline.ids["flow"]).done() == []


def test_a_new_kind_of_export_needs_only_its_declaration(segment, command, monkeypatch):
    @contextmanager
    def write(export, path, segmentation):
        with path.open("w") as file:
            yield lambda frame: print(frame.index, export.options.margin, file=file)

    kind = ExportKind(name="lines", summary="", formats=["txt"], options=["margin"], write=write)
    monkeypatch.setitem(KINDS, kind.name, kind)

    assert "lines" in command("segment", "--help").out
    segment(clip(length=2), "--export=lines", "--margin=3")
    assert "lines/clip.txt again" in segment("clip.mp4", given={1: corner()}).err
    assert contents("out/lines") == {"clip.txt": b"0 3\n1 3\n"}
