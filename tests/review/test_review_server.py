"""Who can reach the review's server, and what it and its command refuse."""

import json
import socket
from pathlib import Path

import httpx
import psutil
import pytest
from clips import write_video
from reviews import (
    LENGTH,
    arguments,
    two_shots,
)


def test_it_listens_on_loopback_only(server):
    sockets = psutil.Process(server.running.process.pid).net_connections()
    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]


def test_every_route_needs_the_token_and_its_own_host_and_origin(server):
    routes = [("GET", path) for path in ("/", "/main.js", "/api/video", "/api/picture?frame=0")]
    with httpx.Client(base_url=server.address, trust_env=False) as stranger:
        for method, path in [*routes, ("POST", "/api/choose")]:
            assert stranger.request(method, path).status_code == 403
            assert stranger.request(method, path, params={"token": "é"}).status_code == 403
            for headers, status in [
                ({}, 200),
                ({"Origin": server.address}, 200),
                ({"Origin": "http://127.0.0.1:1"}, 403),
                ({"Origin": "null"}, 403),
                ({"Host": "rebound.invalid"}, 400),
                ({"Sec-Fetch-Site": "same-site"}, 200 if path == "/" else 403),
            ]:
                answer = server.client.request(method, path, headers=headers, json={})
                assert answer.status_code == status, (path, headers)
                assert "default-src 'none'" in answer.headers["content-security-policy"]


def test_nothing_else_is_served(server):
    for path in ("/server.py", "/..%2fserver.py", "/report.js", "/static/main.js", "/api/"):
        assert server.client.get(path).status_code == 404


@pytest.mark.parametrize(
    ("name", "body", "cause"),
    [
        ("add", {"kind": "point", "frame": LENGTH, "x": 1, "y": 1}, f"Frame {LENGTH}"),
        ("add", {"kind": "point", "frame": 0, "x": "left", "y": 1}, "'x'"),
        ("add", {"kind": "mask", "frame": 0, "file": "mask.png"}, "reads no files"),
        ("add", [1], "wrong"),
        ("remove", {"kind": "point", "frame": 0, "x": 1, "y": 1}, "gone already"),
        ("undo", {}, "nothing to undo"),
        ("choose", {"exports": ["cutout:mp4"]}, "no alpha"),
        ("choose", {"out": "elsewhere"}, "out: Extra"),
    ],
)
def test_bad_requests_get_one_line_and_change_nothing(server, name, body, cause):
    before = server.get("state")
    answer = server.post(name, body)
    assert (answer.status_code, answer.text.count("\n")) == (400, 0)
    assert cause in answer.text
    assert server.get("state") == before


def test_what_the_command_refuses(server, folder, command):
    def refusal(*words):
        return command("review", *words, "--no-browser", expect=2).err

    assert "being reviewed" in refusal(*arguments(folder, folder / "out"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refusal(*arguments(folder, "out"), "--port", taken.getsockname()[1])
    Path("bad.json").write_text(json.dumps({"version": 99}))
    assert "version 99" in refusal(*arguments(folder, "out"), "--corrections", "bad.json")
    for name in ("a", "b"):
        write_video(f"two/{name}.mp4", two_shots()[:2])
    assert "a single video" in refusal("two", "--corrections", "bad.json")
