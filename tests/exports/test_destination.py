"""What a run may replace. Tests that take `out` run on a disk and on a real S3 server."""

import errno
import json
import multiprocessing
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from unittest.mock import Mock

import pytest
from clips import moving_square, write_frames
from outputs import contents, delete, exported, put
from results import KnownResult

from motionmask.errors import InputError, UsageError
from motionmask.exports import check_destination, export, is_current, parse_exports
from motionmask.exports.destination.bucket import Bucket
from motionmask.exports.destination.folder import Folder
from motionmask.exports.kinds import KINDS
from motionmask.media.search import find_sources
from motionmask.media.sources import Source
from motionmask.urls import Url

FRAMES, MASKS = moving_square(6)
FIRST = KnownResult(MASKS)
SECOND = KnownResult([~mask for mask in MASKS[:3]], stamp="second")
ONLY_MASKS = parse_exports([])
PREVIEW = parse_exports(["preview"])


@pytest.fixture
def moved_in(monkeypatch):
    """The paths of the files that are put into any output folder, in order."""
    paths = []
    for output in Folder, Bucket:

        def move_in(self, files, original=output.move_in):
            paths.extend(files)
            original(self, files)

        monkeypatch.setattr(output, "move_in", move_in)
    return paths


@pytest.fixture
def requests(bucket, monkeypatch):
    """The calls that go to the bucket's real client."""
    client, connect = Mock(wraps=bucket.objects()), Url.objects
    monkeypatch.setattr(Url, "objects", lambda url: client if url == bucket else connect(url))
    return client.method_calls


def without_locks(out):
    return {name: data for name, data in contents(out).items() if not name.endswith("/lock")}


@pytest.mark.parametrize(
    "out", ["folder", pytest.param("bucket", marks=pytest.mark.slow)], indirect=True
)
def test_every_export_gives_the_same_bytes_twice(source, out, tmp_path):
    every = [f"{name}:{one}" for name in KINDS for one in KINDS[name].formats]
    places = {"lines": ["a=40,0,40,60"], "zones": ["b=0,0,40,60"]}
    options = parse_exports(every, **places, bin=0.1, include=["masks"])
    locations = exported(source, FIRST, options, out)
    paths = exported(source, FIRST, options, tmp_path / "b")
    assert len(set(paths)) == len(options.kinds)
    assert all(path.exists() for path in paths)
    assert locations == [out / path.relative_to(tmp_path / "b").as_posix() for path in paths]
    assert without_locks(out) == without_locks(tmp_path / "b")


def test_only_what_is_not_current_is_written(source, out, moved_in):
    assert not is_current(source, "first", PREVIEW, out)
    export(source, FIRST, parse_exports(["preview", "colmap"]), out)
    assert is_current(source, "first", PREVIEW, out)
    assert not is_current(source, "second", PREVIEW, out)
    assert not is_current(source, "first", parse_exports([], keep=[1]), out)

    moved_in.clear()
    export(source, FIRST, parse_exports(["preview", "colmap"], margin=9), out)
    assert {path.parts[0] for path in moved_in} == {"colmap", ".motionmask"}


@pytest.mark.parametrize("name", ["masks/cam/clip/00002.png", "preview/cam/clip.mp4"])
def test_a_deleted_file_comes_back(source, out, name):
    export(source, FIRST, PREVIEW, out)
    before = contents(out)
    delete(out, name)
    assert not is_current(source, "first", PREVIEW, out)
    export(source, FIRST, PREVIEW, out)
    assert contents(out) == before


@pytest.mark.parametrize("name", ["cam 1/it's [1] 50% #2", "動画"])
def test_odd_names_are_recognised_as_ours(source, out, name):
    source = Source(name, source.path)
    export(source, FIRST, PREVIEW, out)
    assert is_current(source, "first", PREVIEW, out)
    export(source, SECOND, PREVIEW, out)
    assert len(contents(out / "masks")) == 3


def test_a_copied_output_folder_is_still_ours(source, folder, tmp_path):
    export(source, FIRST, PREVIEW, folder)
    copy = shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copy)
    assert is_current(source, "first", PREVIEW, copy)
    export(source, SECOND, PREVIEW, copy)
    assert is_current(source, "second", PREVIEW, copy)


def test_renamed_frames_get_renamed_masks(tmp_path, out):
    folder = write_frames(tmp_path / "a", FRAMES[:3], "{}.png")
    export(*find_sources([folder]), SECOND, ONLY_MASKS, out)
    (folder / "2.png").rename(folder / "9.png")
    export(*find_sources([folder]), SECOND, ONLY_MASKS, out)
    assert contents(out / "masks").keys() == {"a/0.png", "a/1.png", "a/9.png"}


def test_a_shorter_run_removes_its_old_masks_and_nothing_else(source, out):
    export(source, FIRST, ONLY_MASKS, out)
    put(out, "masks/cam/clip/notes.png")
    export(source, SECOND, ONLY_MASKS, out)
    names = sorted(Path(name).stem for name in contents(out / "masks"))
    assert names == ["00000", "00001", "00002", "notes"]


@pytest.mark.parametrize(
    "name", ["masks/cam/clip/00003.png", "preview/cam/clip.mp4", "colmap/cam/clip/images/00001.png"]
)
def test_a_foreign_file_is_never_replaced(source, out, name):
    put(out, name)
    options = parse_exports(["preview", "colmap"])
    with pytest.raises(UsageError, match=f"{name} was not written by motionmask"):
        check_destination(source, options, out)
    with pytest.raises(UsageError, match=name):
        export(source, FIRST, options, out)
    assert contents(out) == {name: b"mine"}


@pytest.mark.parametrize(
    "name",
    [
        *("tracks/cam/clip/objects.csv", "events/cam/clip.csv", "events/cam/clip/00000-00005.mp4"),
        *("yolo/cam/clip/data.yaml", "yolo/cam/clip/labels/00002.txt", "coco/cam/clip/00004.png"),
    ],
)
def test_a_foreign_file_among_an_exports_further_files_is_refused(source, folder, name):
    put(folder, name)
    with pytest.raises(UsageError, match=f"{name} was not written by motionmask"):
        check_destination(source, parse_exports(["tracks,events:mp4,yolo,coco:images"]), folder)


def test_a_file_that_appears_during_the_export_is_not_replaced(source, out):
    class Intruding(KnownResult):
        def given(self, index):
            put(out, "masks/cam/clip/00001.png")

    with pytest.raises(UsageError, match="not written by motionmask"):
        export(source, Intruding(MASKS), ONLY_MASKS, out)
    assert list(contents(out / "masks").values()) == [b"mine"]


@pytest.mark.parametrize("name", ["00001.png", "00005.png"])
def test_an_edited_mask_is_neither_replaced_nor_removed(source, out, name):
    export(source, FIRST, ONLY_MASKS, out)
    masks = out / "masks/cam/clip"
    put(masks, name, contents(masks)[name][::-1])
    before = contents(out)
    with pytest.raises(UsageError, match=f"{masks / name} was edited .* Move it"):
        export(source, SECOND, ONLY_MASKS, out)
    assert contents(out) == before


def test_an_edit_that_changes_the_size_is_not_current(source, out):
    export(source, FIRST, ONLY_MASKS, out)
    put(out, "masks/cam/clip/00001.png")
    assert not is_current(source, "first", ONLY_MASKS, out)


def test_on_a_disk_any_edit_is_found_before_any_work(source, folder):
    masks, *_ = exported(source, FIRST, ONLY_MASKS, folder)
    put(masks, "00001.png", (masks / "00001.png").read_bytes()[::-1])
    assert not is_current(source, "first", ONLY_MASKS, folder)
    with pytest.raises(UsageError, match="was edited"):
        check_destination(source, ONLY_MASKS, folder)


def test_a_foreign_file_in_a_zarr_export_is_refused(source, out):
    options = parse_exports(["masks:zarr"])
    export(source, FIRST, options, out)
    export(source, SECOND, options, out)
    put(out, "masks/cam/clip.zarr/mine/zarr.json")
    with pytest.raises(UsageError, match=r"mine/zarr\.json was not written by motionmask"):
        check_destination(source, options, out)


def test_a_link_or_folder_with_a_masks_name_is_not_replaced(source, folder, tmp_path):
    masks, *_ = exported(source, FIRST, ONLY_MASKS, folder)
    (masks / "00001.png").symlink_to((masks / "00001.png").rename(tmp_path / "moved.png"))
    with pytest.raises(UsageError, match=r"00001\.png was edited"):
        check_destination(source, ONLY_MASKS, folder)
    (masks / "00001.png").unlink()
    (masks / "00009.png").mkdir()
    with pytest.raises(UsageError, match=r"00009\.png was not written"):
        check_destination(source, ONLY_MASKS, folder)


def test_a_cached_run_makes_a_listing_and_two_requests_for_each_export(source, bucket, requests):
    export(source, FIRST, PREVIEW, bucket)
    requests.clear()
    assert is_current(source, "first", PREVIEW, bucket)
    assert [call[0] for call in requests] == [
        "list_with_delimiter",
        "get",
        "get",
        "list_with_delimiter",
        "head",
    ]


def test_an_object_is_downloaded_once_and_only_to_be_replaced(source, bucket, requests):
    def downloads():
        keys = (call.args[0] for call in requests if call[0] in ("get", "get_range"))
        return [key for key in keys if not key.startswith(".motionmask")]

    export(source, FIRST, PREVIEW, bucket)
    check_destination(source, PREVIEW, bucket)
    assert downloads() == []
    export(source, SECOND, PREVIEW, bucket)
    assert len(downloads()) == len(set(downloads())) == len(MASKS) + 1


def test_checks_in_s3_list_no_other_videos_and_ask_nothing_of_empty_labels(
    source, bucket, requests
):
    options, nothing = parse_exports(["tracks,yolo"]), KnownResult([mask & False for mask in MASKS])
    export(source, nothing, options, bucket)
    requests.clear()
    assert is_current(source, "first", options, bucket)
    listed = {call.args[0] for call in requests if call[0].startswith("list")}
    assert all(each.startswith(".motionmask/") or "/cam/clip" in each for each in listed)
    assert not [call for call in requests if call[0] == "head" and "labels" in call.args[0]]


def test_an_upload_that_fails_leaves_the_old_export(source, bucket, monkeypatch):
    export(source, FIRST, PREVIEW, bucket)
    before, upload = contents(bucket), Bucket._upload

    def fail_but_for_records(self, path, staged):
        if path.suffix != ".json":
            raise OSError(errno.EIO, "gone")
        upload(self, path, staged)

    monkeypatch.setattr(Bucket, "_upload", fail_but_for_records)
    with pytest.raises(UsageError, match="gone"):
        export(source, SECOND, PREVIEW, bucket)
    assert all(data == contents(bucket)[n] for n, data in before.items() if "json" not in n)


def test_a_large_file_goes_up_in_few_enough_parts(bucket, tmp_path, monkeypatch):
    client = Mock()
    monkeypatch.setattr(Url, "objects", lambda _: client)
    with (tmp_path / "large").open("wb") as file:
        file.truncate(size := 60 * 2**30)
    Bucket(bucket).move_in({PurePosixPath("cutout/a.mov"): tmp_path / "large"})
    assert size / client.put.call_args.kwargs["chunk_size"] <= 10_000


def test_our_own_output_is_safe_once_it_is_an_input(source, folder):
    masks, preview = exported(source, FIRST, PREVIEW, folder)
    with pytest.raises(UsageError, match="is an input"):
        export(Source(source.name, preview), SECOND, PREVIEW, folder)
    with pytest.raises(UsageError, match="is an input"):
        check_destination(source, PREVIEW, folder, inputs=[masks / "00001.png"])


def test_masks_do_not_go_among_the_frames(folder):
    (source,) = find_sources([write_frames(folder / "masks/a", FRAMES, "{}.jpg")])
    with pytest.raises(UsageError, match="own frames"):
        check_destination(source, ONLY_MASKS, folder)


def test_a_file_in_place_of_a_folder_is_named(source, folder):
    put(folder, "masks")
    with pytest.raises(UsageError, match="masks is not a folder"):
        check_destination(source, ONLY_MASKS, folder)


def test_a_background_that_is_no_image_is_refused_before_any_work(source, folder, tmp_path):
    options = parse_exports(["composite"], background=str(put(tmp_path, "wall.png")))
    with pytest.raises(InputError, match="not a readable image"):
        check_destination(source, options, folder)


def test_a_record_cannot_remove_files_elsewhere(source, folder, tmp_path):
    masks, *_ = exported(source, FIRST, ONLY_MASKS, folder)
    victim = put(tmp_path, "elsewhere/victim.png", (masks / "00000.png").read_bytes())
    (masks / "link").symlink_to(victim.parent)
    (record,) = folder.rglob("*.json")

    def claim(path):
        manifest = json.loads(record.read_text())
        like = next(entry for entry in manifest["files"] if entry["path"].endswith("00000.png"))
        manifest["files"].append(like | {"path": path})
        manifest["parts"][0]["count"] += 1
        record.write_text(json.dumps(manifest))

    claim(str(victim))
    claim("masks/cam/clip/../../../../elsewhere/victim.png")
    export(source, KnownResult(MASKS, stamp="again"), ONLY_MASKS, folder)
    claim("masks/cam/clip/link/victim.png")
    with pytest.raises(UsageError, match="leads out"):
        export(source, SECOND, ONLY_MASKS, folder)
    assert victim.exists()


def test_a_failed_export_leaves_the_earlier_one_whole(source, out, tmp_path):
    export(source, FIRST, PREVIEW, out)
    before = contents(out / "preview")
    with pytest.raises(InputError, match="has no frame 6"):
        export(source, KnownResult(MASKS * 2, stamp="longer"), PREVIEW, out)
    assert contents(out / "preview") == before
    assert not list(tmp_path.rglob("partial"))


def test_two_runs_may_export_at_once(source, folder, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: export(source, FIRST, PREVIEW, folder), range(2)))
    export(source, FIRST, PREVIEW, tmp_path / "clean")
    assert contents(folder) == contents(tmp_path / "clean")


def export_until_killed(source, out, moves):
    output = Bucket if isinstance(out, Url) else Folder
    move_in, left = output.move_in, iter(range(moves))

    def move_in_or_die(self, files):
        for path, staged in files.items():
            if next(left, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)
            move_in(self, {path: staged})

    output.move_in = move_in_or_die
    export(source, SECOND, PREVIEW, out)


@pytest.mark.parametrize(("moves", "then"), [(0, SECOND), (2, SECOND), (4, FIRST), (7, SECOND)])
def test_after_kill_9_a_rerun_gives_a_clean_runs_bytes(
    source, out, tmp_path, monkeypatch, moves, then
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # The killed process leaves its staging folder.
    export(source, FIRST, PREVIEW, out)
    process = multiprocessing.get_context("spawn").Process(
        target=export_until_killed, args=(source, out, moves)
    )
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert not is_current(source, then.stamp, PREVIEW, out)

    export(source, then, PREVIEW, out)
    export(source, then, PREVIEW, tmp_path / "clean")
    assert without_locks(out) == without_locks(tmp_path / "clean")
