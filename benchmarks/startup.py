"""How soon `--help`, a fully cached command and a rerun with one new setting are done."""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from statistics import median
from unittest.mock import patch

import psutil
from measuring import MOTIONMASK, measure, time_command, warm_up

from motionmask.flows.server import private_server

ROUNDS = 7
PRESET = ("--preset", "hu2018")


def quick_commands(cached: list[object]) -> None:
    """The commands take turns, so that a busy moment slows them all."""
    commands = {
        "import zarr": [sys.executable, "-c", "import zarr"],
        "--help": [*MOTIONMASK, "--help"],
        "cached segment": [*MOTIONMASK, *cached],
    }
    rounds = [[time_command(command) for command in commands.values()] for _ in range(ROUNDS)]
    times = [
        [median(each) for each in zip(*runs, strict=True)] for runs in zip(*rounds, strict=True)
    ]
    for name, (cpu, wall) in zip(commands, times, strict=True):
        print(
            f"{name}: {wall:.2f} s ({wall / times[0][1]:.2f}×), "
            f"{cpu:.2f} CPU s ({cpu / times[0][0]:.2f}×)"
        )


def rerun(title: str, command: list[object]) -> None:
    """A server that is up already is charged with what it spends meanwhile."""
    times = []
    for changes in ([], ["--set", "diffusion.iterations=3"]):
        before = _servers_cpu()
        run = measure(*command, *changes)
        times.append((run.cpu + _servers_cpu() - before, run.wall))
    (cold_cpu, cold_wall), (cpu, wall) = times
    print(
        f"new setting, {title}: {wall:.1f} of {cold_wall:.1f} s ({wall / cold_wall:.0%}), "
        f"{cpu:.1f} of {cold_cpu:.1f} CPU s ({cpu / cold_cpu:.0%})",
        flush=True,
    )


def _servers_cpu() -> float:
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path, help="a video, or a folder of frames")
    clip = parser.parse_args().clip
    os.environ.pop("PREFECT_API_URL", None)
    with tempfile.TemporaryDirectory() as scratch:

        def segment(name: str) -> list[object]:
            places = ["-o", Path(scratch, name, "out"), "--store", Path(scratch, name, "store")]
            return ["segment", clip, *PRESET, *places]

        with (
            private_server() as server,
            patch.dict(os.environ, PREFECT_API_URL=f"{server.address()}/api"),
        ):
            warm_up(Path(scratch), *PRESET)
            rerun("with a Prefect server", segment("with"))
        rerun("without one", segment("without"))
        measure(*segment("without"))  # Back to the first masks.
        quick_commands(segment("without"))


if __name__ == "__main__":
    main()
