"""The review page: how quickly its server answers, and whether it doubts the right frames."""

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
from scipy.stats import spearmanr

from motionmask.exports import full_mask
from motionmask.media.formats.masks import read_mask
from motionmask.review import runs
from motionmask.review.timeline import Timeline, least_sure
from motionmask.scoring.metrics import region_similarity
from motionmask.tasks.runs.exports import StoredSegmentation
from motionmask.tasks.runs.request import Request

JUMPS, STEPS, DOUBTS = 20, 50, 3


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


def judge_doubt(davis: Path, preset: str, taken: slice) -> None:
    rows = []
    for folder in sorted((davis / "JPEGImages" / "480p").iterdir())[taken]:
        with tempfile.TemporaryDirectory() as store:
            run = runs.plan(Request([str(folder)], preset=preset, store=store).resolved())
            runs.carry_out(run)
            result = StoredSegmentation(run.store, run.pipeline.ids)
            timeline = Timeline(run.pipeline, run.store)
            list(timeline.fill())
            truth = map(read_mask, sorted((davis / "Annotations" / "480p" / folder.name).iterdir()))
            masks = (full_mask(result, frame, result.size) for frame in result.frames)
            overlaps = np.array(list(map(region_similarity, masks, truth)))
            doubt = timeline.doubt()
            listed = least_sure(doubt, result.times())[:DOUBTS]
        rows.append([overlaps.mean(), overlaps[listed].mean(), spearmanr(doubt, -overlaps)[0]])
        print(folder.name, *np.round(rows[-1], 2))
    summary = "J {:.3f}; on the least sure frames {:.3f}; rank correlation {:.2f}"
    print(summary.format(*np.mean(rows, axis=0)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    page = commands.add_parser("page", help="Further options go to `motionmask review`.")
    page.add_argument("video", type=Path)
    doubt = commands.add_parser("doubt")
    doubt.add_argument("davis", type=Path)
    doubt.add_argument("--preset", default="default")
    doubt.add_argument("--every", type=int, default=1, help="Take every Nth sequence.")
    arguments, others = parser.parse_known_args()
    if arguments.command == "page":
        time_page(arguments.video, others)
    else:
        judge_doubt(arguments.davis, arguments.preset, slice(None, None, arguments.every))
