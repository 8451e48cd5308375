"""Kill the driver, a worker or the scheduler at random moments, and compare with a clean run."""

import argparse
import os
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import dask.config
from distributed import Client
from measuring import MOTIONMASK, write_clip

from motionmask.flows.cluster import private_cluster
from motionmask.flows.process import Child
from motionmask.flows.server import private_server

VICTIMS = {"worker": 5, "driver": 4, "scheduler": 1}


def client_variables(cluster: Child) -> dict[str, str]:
    """The environment in which another command can name a private cluster as its --scheduler."""
    cert, key = cluster.announcement["cert"], cluster.announcement["key"]
    values = {"CA_FILE": cert, "CLIENT__CERT": cert, "CLIENT__KEY": key}
    return {f"DASK_DISTRIBUTED__COMM__TLS__{name}": value for name, value in values.items()}


def markers(folder: Path) -> dict[Path, int]:
    found = folder.glob("store/done/*/*/[0-9]*")
    return {path: path.stat().st_mtime_ns for path in found if "#" not in path.name}


def results(folder: Path) -> dict[Path, bytes]:
    found = [*folder.glob("store/results/*/*/*/c.*"), *folder.glob("out/masks/*/*")]
    return {path.relative_to(folder): path.read_bytes() for path in found if "#" not in path.name}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--frames", type=int, default=1200)
    parser.add_argument("--preset", default="default")
    options, chance = parser.parse_args(), random.Random(0)

    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        clip = write_clip(root / "clip.mp4", options.frames, (96, 64))
        os.environ["PREFECT_API_URL"] = f"{stack.enter_context(private_server()).address()}/api"

        def start_cluster() -> str:
            cluster = stack.enter_context(private_cluster(2))
            os.environ.update(client_variables(cluster))
            dask.config.refresh()
            return cluster.address()

        address = start_cluster()

        def start(folder: Path) -> subprocess.Popen:
            places = ["-o", folder / "out", "--store", folder / "store", "--scheduler", address]
            command = [*MOTIONMASK, "segment", clip, "--preset", options.preset, *places]
            return subprocess.Popen(command, stderr=subprocess.DEVNULL)

        assert start(root / "clean").wait() == 0
        folder, kills, finished = root / "killed", Counter(), {}
        # Kills come at random amounts of progress, spread over the whole run.
        moments = chance.sample(range(1, len(markers(root / "clean")) * 9 // 10), options.kills)
        driver = start(folder)
        for moment in sorted(moments):
            goal = max(moment, len(markers(folder)) + 1)
            while len(markers(folder)) < goal and driver.poll() is None:
                time.sleep(0.05)
            if driver.poll() is not None:
                break
            finished = markers(folder) | finished
            [victim] = chance.choices(list(VICTIMS), list(VICTIMS.values()))
            kills[victim] += 1
            if victim == "driver":
                driver.kill()
            else:
                with Client(address) as client:
                    client.wait_for_workers(1)
                    workers = sorted(client.run(os.getpid, on_error="ignore").values())
                    pids = (
                        [client.run_on_scheduler(os.getpid)] if victim == "scheduler" else workers
                    )
                os.kill(chance.choice(pids), signal.SIGKILL)
            if victim == "scheduler":
                address = start_cluster()
            if victim != "worker":
                driver.wait()
                driver = start(folder)
        assert driver.wait() == 0

        clean, killed, now = results(root / "clean"), results(folder), markers(folder)
        wrong = sum(clean.get(path) != killed.get(path) for path in clean | killed)
        print(f"{kills.total()} kills: {dict(kills)}")
        print(f"chunks and masks that differ from a clean run's: {wrong} of {len(clean)}")
        again = sum(now[path] != written for path, written in finished.items())
        print(f"finished pieces computed again: {again} of {len(finished)}")


if __name__ == "__main__":
    main()
