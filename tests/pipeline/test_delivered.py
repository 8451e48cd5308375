"""What earlier runs left in an output folder stays, and stays true."""

import json
import os
import random
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import partialmethod
from pathlib import Path

import numpy as np
import pytest
from clips import moving_square, write_frames, write_video
from commands import chunks, contents
from PIL import Image
from results import KnownResult
from tiny import HU, SETTINGS, WINDOWS, clip, run_inline, stored_clip

from motionmask.configs.options import parse_exports
from motionmask.errors import InputError, UsageError
from motionmask.exports import Export, Origin, export
from motionmask.exports import write as export_run
from motionmask.exports.destination.folder import Folder
from motionmask.media.search import find_sources
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.runs.request import Request
from motionmask.tasks.runs.videos import plan_runs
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


def test_a_video_may_be_copied_and_then_edited_in_either_place(segment):
    segment(clip("a/clip.mp4", 6))
    shutil.copytree("a", "b")
    segment("b/clip.mp4")
    shutil.copytree("out", "out2")

    segment(clip("a/clip.mp4", 4, seed=1))
    segment(clip("b/clip.mp4", 5, seed=1), out="out2")

    assert (len(contents("out")), len(contents("out2"))) == (4, 5)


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


def test_a_mask_keeps_its_frame_where_a_stepped_run_does_without_object_ids(command):
    Image.fromarray(corner()).save("given.png")
    request = Request([str(clip(length=8))], "out", masks={4: "given.png"}, step=2)
    [run] = plan_runs(request)

    assert run.leave_out_objects()
    assert list(run.pipeline.given_by_frame) == [4]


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


def as_released(out):
    """Cut the records down to what release 0.1 wrote."""
    for record in Path(out).glob(".motionmask/*/*.json"):
        manifest = json.loads(record.read_text())
        record.write_text(json.dumps({key: manifest[key] for key in ("identity", "files")}))
        record.with_name("source").unlink(missing_ok=True)


def test_a_released_folder_gains_ranges_and_is_refreshed_where_its_options_are_known(segment):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Export, "identity", partialmethod(Export.identity, as_released=True))
        segment(clip(length=12), "--export", "tracks,colmap", "--margin", "9", span=(0, 6))
    as_released("out")
    before = contents("out")

    segment("clip.mp4", span=(6, 12))
    assert before.items() < contents("out").items()

    assert "colmap/clip may show an earlier result" in segment("clip.mp4").err
    segment("clip.mp4", "--export", "tracks", out="fresh")
    assert contents("out/tracks") == contents("fresh/tracks")


@pytest.mark.parametrize("kind", ["video", "frames"])
def test_a_released_folder_refuses_another_video_that_the_store_tells_apart(segment, kind):
    def footage(day, length):
        if kind == "video":
            return clip(f"{day}/clip.mp4", length)
        return write_frames(f"{day}/clip", moving_square(length)[0])

    segment(first := footage("day1", 4))
    as_released("out")
    before = contents("out")

    assert "another video than" in segment(footage("day2", 5), expect=2).err
    assert contents("out") == before
    segment(first, given={1: corner()})
    assert contents("out/masks").keys() == {f"clip/0000{frame}.png" for frame in range(4)}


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
        if exports[0].kind == "composite":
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


LENGTH = 6
KINDS = ["objects", "tracks", "mot", "yolo"]
SPANS = [(0, 6), (0, 6), (0, 3), (3, 6), (2, 5)]


@dataclass(frozen=True)
class Run:
    """Its masks spell it out: the video and the settings in their width and height."""

    video: int
    settings: int
    span: tuple[int, int]

    def export(self, sources, kinds, out):
        mask = np.zeros((64, 96), bool)
        mask[: 1 + self.settings, : 1 + self.video] = True
        result = KnownResult([mask] * len(range(*self.span)), self.span[0], repr(self))
        keys = f"video {self.video}", f"place {self.video}", f"{self.video} {self.settings}", ""
        export(sources[self.video], result, parse_exports(kinds), out, Origin(*keys, *self.span))


def delivered(out):
    """The size of the mask, by kind and frame. A frame may be in several files."""
    found = set()
    for path in out.glob("[mo]*/clip/0*.png"):
        rows, columns = np.nonzero(np.array(Image.open(path)))
        found.add((path.parts[-3], int(path.stem), (columns.max() + 1, rows.max() + 1)))
    for path in out.glob("tracks/clip*.csv"):
        for row in (line.split(",") for line in path.read_text().splitlines()[1:]):
            found.add(("tracks", int(row[0]), (int(row[6]), int(row[7]))))
    for path in out.glob("mot/clip*.txt"):
        for row in (line.split(",") for line in path.read_text().splitlines()):
            found.add(("mot", int(row[0]) - 1, (int(row[4]), int(row[5]))))
    for path in out.glob("yolo/clip/labels/*.txt"):
        corners = np.loadtxt(path)[1:].reshape(-1, 2) * (96, 64)
        found.add(("yolo", int(path.stem), tuple(np.ceil(corners.max(axis=0)).astype(int))))
    return found


class Interrupted(BaseException):
    pass


def interrupt_after(steps, patch):
    left = iter(range(steps))
    for name in ("move_in", "remove"):

        def step(*arguments, original=getattr(Folder, name)):  # noqa: B008
            if next(left, None) is None:
                raise Interrupted
            original(*arguments)

        patch.setattr(Folder, name, step)


@pytest.mark.parametrize(
    "seed", [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 12))]
)
def test_no_sequence_of_runs_loses_or_mixes_anything(tmp_path, seed):
    chance, out, frames = random.Random(seed), tmp_path / "out", moving_square(LENGTH)[0]
    folders = [write_frames(tmp_path / f"{day}/clip", frames, "{:05}.png") for day in range(2)]
    sources = [find_sources([folder])[0] for folder in folders]
    own = {"masks/clip/notes.png": b"mine", "tracks/clip.old.csv.bak": b"mine"}
    for name, content in own.items():
        (out / name).parent.mkdir(parents=True)
        (out / name).write_bytes(content)

    for _ in range(12):
        run = Run(int(chance.random() < 0.2), chance.randrange(2), chance.choice(SPANS))
        kinds, before = chance.sample(KINDS, chance.randrange(3)), delivered(out)
        try:
            if chance.random() < 0.4:
                with pytest.MonkeyPatch.context() as patch, suppress(Interrupted):
                    interrupt_after(chance.randrange(16), patch)
                    run.export(sources, kinds, out)
                assert len({size for *_, size in delivered(out)}) <= 1
            run.export(sources, kinds, out)
        except UsageError:
            assert before
            assert delivered(out) == before
            assert run.span != (0, LENGTH) or {size[0] for *_, size in before} != {1 + run.video}
            continue
        after = delivered(out)
        asked = {(kind, frame) for kind in ["masks", *kinds] for frame in range(*run.span)}
        assert {each[:2] for each in after} >= asked | {each[:2] for each in before}
        assert {size for *_, size in after} == {(1 + run.video, 1 + run.settings)}
        assert {size[0] for *_, size in before} <= {1 + run.video}
        assert (out / "yolo/clip/data.yaml").exists() == any(each[0] == "yolo" for each in after)
    assert own.items() <= contents(out).items()
