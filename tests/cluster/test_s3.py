"""The store, inputs and outputs on a real S3 server."""

import json
from pathlib import Path

import httpx
import pytest
from clips import moving_square, write_frames
from commands import chunks, contents
from services import ACCESS_KEY, SECRET_KEY
from tiny import HU, WINDOWS, stored_clip

import motionmask
from motionmask.urls import _connect

pytestmark = pytest.mark.slow


def upload(folder, url):
    for name, data in contents(folder).items():
        url.objects().put(name, data)


def download(url):
    keys = [entry["path"] for entry in url.objects().list().collect()]
    return {k: bytes(url.objects().get(k).bytes()) for k in keys if not k.startswith(".motionmask")}


def test_everything_in_s3_gives_the_same_files_as_on_disk(pipeline, bucket, prefect_url):
    stored_clip("videos/cam 1/clip.mp4", 10)
    write_frames("videos/stills", moving_square(3)[0])
    options = ("--export", "preview,colmap", "--json", *HU)
    pipeline("segment", "videos", "-o", "out", *options)
    upload("videos", bucket / "videos")
    remote = ("segment", bucket / "videos", "-o", bucket / "out", "--store", bucket / "store")

    first, second = pipeline(*remote, *options), pipeline(*remote, *options)

    summary = {"summary.csv": Path("out/summary.csv").read_bytes()}
    assert download(bucket / "out") == contents("out") | summary
    assert first.computed["flow"] == 10
    assert second.computed == {}
    one = str(bucket / "videos/cam 1/clip.mp4")
    tree = motionmask.open(one, "hu2018", settings=WINDOWS, store=str(bucket / "store"))
    assert tree["masks"].mask.values.any()

    kinds = ("flow_runs", "task_runs", "logs", "artifacts")
    records = [httpx.post(f"{prefect_url}/{kind}/filter").json() for kind in kinds]
    said = json.dumps(records) + first.err + first.out + str(download(bucket / "store"))
    assert ACCESS_KEY not in said
    assert SECRET_KEY not in said

    pipeline("cache", "prune", "--max-size", "0", "--store", bucket / "store")
    assert download(bucket / "store/results") == {}


def test_a_run_replaces_ours_and_spares_what_is_not(pipeline, bucket):
    segment = ("segment", stored_clip(), "-o", bucket, *HU)
    pipeline(*segment, "--frames", "0:1")
    bucket.objects().put("masks/clip/notes.txt", b"mine")

    pipeline(*segment, "--frames", "0:2")
    assert download(bucket / "masks/clip").keys() == {"00000.png", "00001.png", "notes.txt"}

    bucket.objects().put("masks/clip/00001.png", b"corrected")
    assert f"{bucket}/masks/clip/00001.png was edited" in pipeline(*segment, expect=1).err
    bucket.objects().put("masks/clip/00007.png", b"foreign")
    assert "00007.png was not written by motionmask" in pipeline(*segment, expect=2).err
    assert download(bucket / "masks/clip")["00001.png"] == b"corrected"


def test_errors_name_the_url(pipeline, bucket):
    bucket.objects().put("broken.mp4", b"no video")

    assert f"{bucket}/broken.mp4: " in pipeline("segment", bucket / "broken.mp4", expect=1).err
    assert f"{bucket}/gone.mp4: " in pipeline("segment", bucket / "gone.mp4", expect=2).err


def test_wrong_credentials_are_reported_and_not_shown(command, bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    _connect.cache_clear()

    error = command("segment", stored_clip(), "--store", bucket, expect=2).err

    assert "SignatureDoesNotMatch" in error
    assert "wrong-secret" not in error
    assert ACCESS_KEY not in error


@pytest.mark.parametrize("url", ["s3://key:hunter2@bucket/store", "ftp://key:hunter2@127.0.0.1/"])
def test_a_password_in_a_url_is_refused_and_not_repeated(command, url):
    assert "hunter2" not in command("cache", "ls", "--store", url, expect=2).err


def test_a_run_outlasts_an_outage(pipeline, bucket, s3_service):
    pipeline("segment", stored_clip(length=48), "-o", "clean", *HU)

    with pipeline.start("segment", "clip.mp4", "-o", "out", "--store", bucket, *HU) as run:
        run.wait_for(lambda: len(bucket.objects().list("done").collect()) > 12)
        s3_service.kill()
        s3_service.start()
        run.finish()

    assert contents("out") == contents("clean")
    assert chunks("store").items() <= download(bucket / "results").items()
    assert Path("out/masks/clip/00047.png").exists()
