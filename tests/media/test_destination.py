import json
import multiprocessing
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from clips import beep, moving_square, write_frames, write_video
from results import KnownResult

from motionmask.configs.exports import FORMATS, parse_exports
from motionmask.errors import InputError, UsageError
from motionmask.media.exports import check_destination, export, is_current
from motionmask.media.sources import Source, find_sources

FRAMES, MASKS = moving_square(6)
FIRST = KnownResult(MASKS)
SECOND = KnownResult([~mask for mask in MASKS[:3]], stamp="second")
ONLY_MASKS = parse_exports([])
PREVIEW = parse_exports(["preview"])


@pytest.fixture
def source(tmp_path):
    return Source("cam/clip", write_video(tmp_path / "clip.mp4", FRAMES, sound=beep(0.3, at=0.1)))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in files(folder)}


def put(path, content=b"mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def test_every_export_gives_the_same_bytes_twice(source, tmp_path):
    options = parse_exports([f"{kind}:{one}" for kind in FORMATS for one in FORMATS[kind]])
    paths = export(source, FIRST, options, tmp_path / "a")
    export(source, FIRST, options, tmp_path / "b")
    assert len(set(paths)) == len(options.kinds)
    assert all(path.exists() for path in paths)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_only_what_is_not_current_is_written(source, out):
    assert not is_current(source, "first", PREVIEW, out)
    export(source, FIRST, parse_exports(["preview", "colmap"]), out)
    assert is_current(source, "first", PREVIEW, out)
    assert not is_current(source, "second", PREVIEW, out)
    assert not is_current(source, "first", parse_exports([], keep=[1]), out)

    before = {
        path: path.stat().st_ctime_ns for path in files(out) if ".motionmask" not in path.parts
    }
    export(source, FIRST, parse_exports(["preview", "colmap"], margin=9), out)
    changed = [path for path, time in before.items() if path.stat().st_ctime_ns != time]
    assert {path.relative_to(out).parts[0] for path in changed} == {"colmap"}


def test_a_deleted_file_comes_back(source, out):
    export(source, FIRST, PREVIEW, out)
    before = contents(out)
    (out / "masks/cam/clip/00002.png").unlink()
    assert not is_current(source, "first", PREVIEW, out)
    export(source, FIRST, PREVIEW, out)
    assert contents(out) == before


def test_a_copied_output_folder_is_still_ours(source, out, tmp_path):
    export(source, FIRST, PREVIEW, out)
    copy = shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copy)
    assert is_current(source, "first", PREVIEW, copy)
    export(source, SECOND, PREVIEW, copy)
    assert is_current(source, "second", PREVIEW, copy)


def test_renamed_frames_get_renamed_masks(tmp_path, out):
    folder = write_frames(tmp_path / "a", FRAMES[:3], "{}.png")
    export(*find_sources([folder]), SECOND, ONLY_MASKS, out)
    (folder / "2.png").rename(folder / "9.png")
    export(*find_sources([folder]), SECOND, ONLY_MASKS, out)
    assert {path.name for path in files(out / "masks")} == {"0.png", "1.png", "9.png"}


def test_a_shorter_run_removes_its_old_masks_and_nothing_else(source, out):
    export(source, FIRST, ONLY_MASKS, out)
    put(out / "masks/cam/clip/notes.png")
    export(source, SECOND, ONLY_MASKS, out)
    names = sorted(path.stem for path in files(out / "masks"))
    assert names == ["00000", "00001", "00002", "notes"]


@pytest.mark.parametrize(
    "name", ["masks/cam/clip/00003.png", "preview/cam/clip.mp4", "colmap/cam/clip/images/00001.png"]
)
def test_a_foreign_file_is_never_replaced(source, out, name):
    put(out / name)
    options = parse_exports(["preview", "colmap"])
    with pytest.raises(UsageError, match=f"{name} was not written by motionmask"):
        check_destination(source, options, out)
    with pytest.raises(UsageError, match=name):
        export(source, FIRST, options, out)
    assert contents(out) == {Path(name): b"mine"}


def test_a_file_that_appears_during_the_export_is_not_replaced(source, out):
    class Intruding(KnownResult):
        def given(self, index):
            put(out / "masks/cam/clip/00001.png")

    with pytest.raises(UsageError, match="not written by motionmask"):
        export(source, Intruding(MASKS), ONLY_MASKS, out)
    assert list(contents(out / "masks").values()) == [b"mine"]


@pytest.mark.parametrize("name", ["00001.png", "00005.png"])
def test_an_edited_mask_is_neither_replaced_nor_removed(source, out, name):
    export(source, FIRST, ONLY_MASKS, out)
    path = out / "masks/cam/clip" / name
    path.write_bytes(path.read_bytes()[::-1])
    before = contents(out)
    assert not is_current(source, "first", ONLY_MASKS, out)
    with pytest.raises(UsageError, match=f"{name} was edited .* Move it"):
        export(source, SECOND, ONLY_MASKS, out)
    assert contents(out) == before


def test_our_own_output_is_safe_once_it_is_an_input(source, out):
    masks, preview = export(source, FIRST, PREVIEW, out)
    with pytest.raises(UsageError, match="is an input"):
        export(Source(source.name, preview), SECOND, PREVIEW, out)
    with pytest.raises(UsageError, match="is an input"):
        check_destination(source, PREVIEW, out, inputs=[masks / "00001.png"])


def test_masks_do_not_go_among_the_frames(out):
    (source,) = find_sources([write_frames(out / "masks/a", FRAMES, "{}.jpg")])
    with pytest.raises(UsageError, match="own frames"):
        check_destination(source, ONLY_MASKS, out)


def test_a_file_in_place_of_a_folder_is_named(source, out):
    put(out / "masks")
    with pytest.raises(UsageError, match="masks is not a folder"):
        check_destination(source, ONLY_MASKS, out)


def test_a_background_that_is_no_image_is_refused_before_any_work(source, out, tmp_path):
    options = parse_exports(["composite"], background=str(put(tmp_path / "wall.png")))
    with pytest.raises(InputError, match="not a readable image"):
        check_destination(source, options, out)


def test_a_record_cannot_remove_files_elsewhere(source, out, tmp_path):
    folder, *_ = export(source, FIRST, ONLY_MASKS, out)
    victim = put(tmp_path / "elsewhere/victim.png", (folder / "00000.png").read_bytes())
    (folder / "link").symlink_to(victim.parent)
    (record,) = out.rglob("*.json")

    def claim(path):
        manifest = json.loads(record.read_text())
        like = next(entry for entry in manifest["files"] if entry["path"].endswith("00000.png"))
        manifest["files"].append(like | {"path": path})
        record.write_text(json.dumps(manifest))

    claim(str(victim))
    claim("masks/cam/clip/../../../../elsewhere/victim.png")
    export(source, KnownResult(MASKS, stamp="again"), ONLY_MASKS, out)
    claim("masks/cam/clip/link/victim.png")
    with pytest.raises(UsageError, match="leads out"):
        export(source, SECOND, ONLY_MASKS, out)
    assert victim.exists()


def test_a_failed_export_leaves_the_earlier_one_whole(source, out):
    _, preview = export(source, FIRST, PREVIEW, out)
    before = preview.read_bytes()
    with pytest.raises(InputError, match="has no frame 6"):
        export(source, KnownResult(MASKS * 2, stamp="longer"), PREVIEW, out)
    assert preview.read_bytes() == before
    assert not list(out.rglob("partial"))


def test_two_runs_may_export_at_once(source, out, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: export(source, FIRST, PREVIEW, out), range(2)))
    export(source, FIRST, PREVIEW, tmp_path / "clean")
    assert contents(out) == contents(tmp_path / "clean")


def export_until_killed(source, out, renames):
    replace, left = Path.replace, iter(range(renames))

    def replace_or_die(path, target):
        if next(left, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)
        return replace(path, target)

    Path.replace = replace_or_die
    export(source, SECOND, PREVIEW, out)


@pytest.mark.parametrize(("renames", "then"), [(0, SECOND), (2, SECOND), (4, FIRST), (7, SECOND)])
def test_after_kill_9_a_rerun_gives_a_clean_runs_bytes(source, out, tmp_path, renames, then):
    export(source, FIRST, PREVIEW, out)
    process = multiprocessing.get_context("spawn").Process(
        target=export_until_killed, args=(source, out, renames)
    )
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert not is_current(source, then.stamp, PREVIEW, out)

    export(source, then, PREVIEW, out)
    export(source, then, PREVIEW, tmp_path / "clean")
    assert contents(out) == contents(tmp_path / "clean")
