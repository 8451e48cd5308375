"""How quickly the review page's server answers."""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import psutil
from measuring import MOTIONMASK

JUMPS, STEPS = 20, 50


@contextmanager
def serving(video: Path, options: list[str]) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    with tempfile.TemporaryDirectory() as out:
        command = [*MOTIONMASK, "review", str(video), "-o", out, "--no-browser", *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                address, token = process.stdout.readline().split()[-1].split("?token=")
                with httpx.Client(base_url=address, timeout=None, trust_env=False) as client:
                    client.get("/", params={"token": token})
                    yield client, psutil.Process(process.pid)
            finally:
                process.terminate()


def time_page(video: Path, options: list[str]) -> None:
    """CPU is the server's. Run it twice: the first run segments, and measures the timeline."""
    with serving(video, options) as (client, server):

        def report(what: str, requests: list[tuple[str, dict[str, object]]]) -> None:
            cpu, started = sum(server.cpu_times()[:2]), time.monotonic()
            for name, query in requests:
                client.get(f"/api/{name}", params=query).raise_for_status()
            cpu, wall = sum(server.cpu_times()[:2]) - cpu, time.monotonic() - started
            each = 1000 / len(requests)
            print(f"{what}: {each * cpu:.0f} ms of CPU, {each * wall:.0f} ms")

        def pictures(frames: list[int], **query: object) -> list[tuple[str, dict[str, object]]]:
            return [("picture", {"frame": frame, **query}) for frame in frames]

        print(f"start: {(started := sum(server.cpu_times()[:2])):.1f} s of CPU")
        length = len(client.get("/api/video").json()["times"])
        while client.get("/api/state").json()["filled"] < length:
            time.sleep(0.2)
        print(f"timeline of {length} frames: {sum(server.cpu_times()[:2]) - started:.1f} s of CPU")
        report("sending it", [("timeline", {})])
        first, last = client.get("/api/timeline").json()["events"][-1]
        steps = list(range(first, last + 1)[:STEPS])
        report("a jump", pictures(np.random.default_rng(0).integers(length, size=JUMPS).tolist()))
        report("a played frame", pictures(steps, draft=True))
        report("a step back", pictures(steps[::-1]))
        report("a cut-out", pictures(steps[:10], view="cutout"))
        print(f"memory: {server.memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, help="Further options go to `motionmask review`.")
    arguments, others = parser.parse_known_args()
    time_page(arguments.video, others)
