"""Faults, with real processes. Each must end in the same bytes as a clean run."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from clips import truncate
from commands import Command, chunks, contents, markers
from distributed import Client, WorkerPlugin
from services import trusting
from tiny import HU, SETTINGS, clip, run_inline, stored_clip

from motionmask.flows.cluster import private_cluster

LENGTH = 64
SEGMENT = ("segment", "clip.mp4", "-o", "out", "--json", *HU)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    path = stored_clip(folder / "clip.mp4", LENGTH, store=folder / "store")
    Command()("segment", path, "-o", folder / "out", "--store", folder / "store", *HU)
    return folder


@pytest.fixture
def same_as_clean(clean, command):
    shutil.copy(clean / "clip.mp4", ".")

    def check(store="store"):
        assert contents("out") == contents(clean / "out")
        assert chunks(store) == chunks(clean / "store")

    return check


@pytest.mark.slow
def test_two_commands_share_a_video_and_a_store(pipeline, same_as_clean):
    with pipeline.start(*SEGMENT) as other:
        other.wait_for(lambda: markers("store"))
        pipeline(*SEGMENT)
        other.finish()
    same_as_clean()


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)


@pytest.mark.parametrize("harm", [flip_a_bit, lambda path: truncate(path, 0.5), Path.unlink])
def test_damaged_chunks_are_noticed_when_read_and_recomputed(pipeline, same_as_clean, clean, harm):
    shutil.copytree(clean / "store", "store")
    # A chain: exporting reads the first, recomputing that reads the second, and so on.
    for stage, chunk in [
        ("masks", "score/c.42"),
        ("focus", "score/c.42"),
        ("saliency", "score/c.5"),  # Frames 40 to 47.
        ("flow", "forward/c.42"),
        ("frames", "image/c.42"),
    ]:
        harm(next(Path("store/results").glob(f"*/{stage}-*/{chunk}.*")))

    computed = pipeline(*SEGMENT).computed

    assert computed.pop("focus") <= 16
    assert computed == {"frames": 8, "flow": 8, "saliency": 8, "masks": 8}
    same_as_clean()


@pytest.mark.parametrize(
    "file", ["frames-*/zarr.json", "masks-*/score/zarr.json", "shots-*/shot/c*"]
)
def test_damaged_records_are_made_again(pipeline, same_as_clean, clean, file):
    shutil.copytree(clean / "store", "store")
    truncate(next(Path("store/results").glob(f"*/{file}")), 0.5)

    assert list(pipeline(*SEGMENT).computed) == [file.partition("-")[0]]
    same_as_clean()


def test_a_full_disk_is_foretold_reported_and_survived(pipeline, same_as_clean):
    Path("small").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=700k", "none", "small"]).returncode:
        pytest.skip("needs the right to mount a small disk")
    try:
        outcome = pipeline(*SEGMENT, "--store", "small", expect=1)
        assert "will not fit" in outcome.err
        assert "No space left" in outcome.json["videos"][0]["error"]

        subprocess.run(["mount", "-o", "remount,size=200m", "small"], check=True)
        pipeline(*SEGMENT, "--store", "small")
        same_as_clean("small")
    finally:
        subprocess.run(["umount", "--lazy", "small"], check=True)


def test_a_bad_video_fails_alone_and_a_rerun_does_only_that_one(pipeline):
    for index in range(3):
        clip(f"videos/{index}.mkv", 12, seed=index)
    truncate(Path("videos/1.mkv"), 0.8)
    Path("videos/empty.mp4").touch()

    first = pipeline("segment", "videos", "--json", *HU, expect=1)
    clip("videos/1.mkv", 12, seed=1)
    Path("videos/empty.mp4").unlink()
    second = pipeline("segment", "videos", "--json", *HU).json["videos"]

    statuses = {video["name"]: video["status"] for video in first.json["videos"]}
    assert statuses == {"0": "done", "1": "failed", "2": "done", "empty": "failed"}
    assert "1.mkv: truncated" in first.err
    assert [video["name"] for video in second if video["stages"]["flow"]["computed"]] == ["1"]


@pytest.mark.slow
def test_a_video_that_crashes_its_workers_fails_alone(pipeline):
    class Poison(WorkerPlugin):
        """Stands in for a decoder that crashes on one file."""

        def setup(self, worker):
            import av

            real = av.open
            av.open = lambda file, *a, **k: os._exit(1) if "poison" in file else real(file, *a, **k)

    for index, name in enumerate(["first", "poison", "third"]):
        clip(f"videos/{name}.mp4", 10, seed=index)
    with private_cluster(2) as cluster, trusting(cluster):
        address = cluster.address()
        with Client(address, set_as_default=False) as client:
            client.register_plugin(Poison())
        outcome = Command()("segment", "videos", "--json", *HU, "--scheduler", address, expect=1)

    assert [video["status"] for video in outcome.json["videos"]] == ["done", "failed", "done"]
    assert "poison: every worker that processed it died" in outcome.err
    for name in ("first", "third"):
        run_inline(f"videos/{name}.mp4", SETTINGS, store="inline")
    assert chunks("store") == chunks("inline")
