"""What other S3 servers, and other tools that write to them, may do."""

import socket
from datetime import timedelta
from pathlib import PurePosixPath

import pytest
from obstore.exceptions import BaseError
from odd_s3 import OddS3
from services import s3_environment

from motionmask import urls
from motionmask.errors import InputError, UsageError
from motionmask.exports.destination.bucket import Bucket
from motionmask.media.search import Search, find_sources
from motionmask.store.store import Store
from motionmask.tasks.pipeline.source import identify
from motionmask.urls import Url


@pytest.fixture
def server(monkeypatch):
    with OddS3() as server:
        endpoints = dict.fromkeys(("AWS_ENDPOINT_URL", "AWS_METADATA_ENDPOINT"), server.url)
        for name, value in (s3_environment() | endpoints).items():
            monkeypatch.setenv(name, value)
        urls._connect.cache_clear()
        yield server
    urls._connect.cache_clear()


def key_of(name):
    return identify(*find_sources([f"s3://bucket/{name}"]), Store.in_memory())[1]


def test_folder_markers_are_no_files_and_a_buckets_root_is_an_input(server):
    markers = dict.fromkeys(["/", "cam/", "cam/day.mp4/", "none/", "masks/a.zarr/b/"], b"")
    server.objects = markers | {"a.mp4": b"1", "cam/b.mp4": b"2", "cam/empty.mp4": b"", "c": b"3"}

    assert [source.name for source in find_sources(["s3://bucket"])] == ["a", "cam/b", "cam/empty"]
    assert [source.name for source in find_sources(["s3://bucket/c"])] == ["c"]
    with pytest.raises(UsageError, match="an empty folder"):
        find_sources(["s3://bucket/none/"])
    assert Bucket(Url("bucket")).list_tree(PurePosixPath("masks/a.zarr")) == []


@pytest.mark.parametrize(
    "odd", ["cam//a.mp4", "cam//", "cam/./a.mp4", "cam/../a.mp4", "cam/Icon\t", "cam/b/c//d.mp4"]
)
def test_an_odd_key_is_named_and_the_other_videos_are_taken(server, odd):
    names = ["a", "cam/1" if "Icon" not in odd else "cam/a", "cam/b/e", "cam/z", "dog/a"]
    server.objects = {f"{name}.mp4": b"1" for name in names} | {odd: b"2", "dog//a.mp4": b"3"}

    search = Search()
    assert [source.name for source in search.find(["s3://bucket"])] == names
    assert list(search.left_out) == [f"s3://bucket/{repr(odd)[1:-1]}", "s3://bucket/dog//a.mp4"]
    assert len(find_sources(["s3://bucket/cam"])) == 3


@pytest.mark.parametrize("url", ["s3://bucket", "s3://bucket/cam", "s3://bucket/cam//a.mp4"])
def test_an_input_with_only_an_odd_key_is_refused(server, command, url):
    server.objects = {"cam//a.mp4": b"1"}
    [line] = command("segment", url, expect=2).err.splitlines()
    assert "'cam//a.mp4'" in line
    assert "Rename" in line


def test_a_key_that_begins_with_a_slash_fails_alone(server):
    server.objects = {"/a.mp4": b"1", "b.mp4": b"3"}
    first, second = find_sources(["s3://bucket"])
    with pytest.raises(InputError, match="begins with '/'"):
        first.path.open("rb").read()
    assert second.path.open("rb").read() == b"3"

    server.objects["cam//d.mp4"], search = b"4", Search()
    assert [source.name for source in search.find(["s3://bucket"])] == ["b"]
    assert list(search.left_out) == ["s3://bucket//", "s3://bucket/cam//d.mp4"]


def test_objects_with_one_etag_share_no_key(server):
    server.objects = {"a.mp4": b"1", "b.mp4": b"2"}
    first, [source] = key_of("a.mp4"), find_sources(["s3://bucket/a.mp4"])
    assert key_of("a.mp4") == first != key_of("b.mp4")

    server.objects["a.mp4"], server.written_at = b"3", server.written_at + 60
    assert key_of("a.mp4") != first
    with pytest.raises(InputError, match="changed during the run"):
        source.path.open("rb").read()


@pytest.mark.slow
def test_a_healthy_transfer_may_outlast_an_outage(server, monkeypatch):
    """It also outlasts the 30 seconds that the library gives a request by default."""
    server.objects, server.delay = {"slow": bytes(32)}, 1
    monkeypatch.setattr(urls, "OUTAGE", timedelta(seconds=10))
    assert Url("bucket").objects().get("slow").bytes() == bytes(32)


def test_the_users_time_limit_holds(server, monkeypatch):
    server.objects, server.delay = {"slow": bytes(10)}, 0.05
    monkeypatch.setattr(urls, "OUTAGE", timedelta(seconds=0.3))
    monkeypatch.setenv("AWS_TIMEOUT", "10ms")
    with pytest.raises(BaseError, match="TimedOut"):
        Url("bucket").objects().get("slow").bytes()


def test_plain_http_can_be_forbidden(server, monkeypatch):
    monkeypatch.setenv("AWS_ALLOW_HTTP", "false")
    with pytest.raises(UsageError, match="Cannot reach"):
        Url("bucket").check()


@pytest.mark.parametrize("silent", [False, True])
def test_missing_credentials_are_named(server, command, monkeypatch, silent):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setattr(urls, "FIRST_CONTACT", timedelta(seconds=0.2))
    with socket.create_server(("127.0.0.1", 0)) as mute:
        if silent:
            monkeypatch.setenv("AWS_METADATA_ENDPOINT", f"http://127.0.0.1:{mute.getsockname()[1]}")
        [line] = command("segment", "s3://bucket/a.mp4", expect=2).err.splitlines()
    assert "No credentials are set" in line
