"""What the benchmarks share: measuring a command's whole process tree, and the flow unit."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import psutil
from skimage import data

MOTIONMASK = [sys.executable, "-m", "motionmask"]
SAMPLE_SECONDS = 0.5
_MATCHER = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
"""One for all pairs, since a new one spends its first call on allocating."""
ROLES = {"motionmask.flows.local_dask": "scheduler", "motionmask.flows.local_prefect": "Prefect"}


@dataclass(frozen=True)
class Measurement:
    cpu: float
    wall: float
    memory: int
    """Peak of the tree's summed resident size, in bytes."""
    processes: dict[str, float]
    """CPU seconds of the driver, the scheduler and Prefect's server, when last sampled."""
    outcome: dict[str, Any]
    """What `--json` printed."""

    def stage_seconds(self) -> dict[str, float]:
        runs = self.outcome.get("points", [self.outcome])
        stages = [video["stages"] for run in runs for video in run["videos"]]
        return {name: sum(each[name]["seconds"] for each in stages) for name in stages[0]}


def measure(
    *arguments: object, core: int | None = None, meanwhile: Callable[[], object] = lambda: None
) -> Measurement:
    """Run a motionmask command with `--json`, on one core if `core` says which.

    `meanwhile` is called at each sample. Its CPU time does not count.
    """
    cpu, started, memory = _children_cpu(), time.monotonic(), 0
    processes = {}
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [*MOTIONMASK, *map(str, arguments), "--json"],
            stdout=output,
            stderr=subprocess.DEVNULL,
            preexec_fn=None if core is None else lambda: os.sched_setaffinity(0, {core}),
        )
        while process.poll() is None:
            with suppress(psutil.Error, IndexError):
                driver = psutil.Process(process.pid)
                tree = [driver, *driver.children(recursive=True)]
                memory = max(memory, sum(member.memory_info().rss for member in tree))
                for member in tree:
                    if role := "driver" if member is driver else ROLES.get(member.cmdline()[3]):
                        processes[role] = sum(member.cpu_times()[:2])
            meanwhile()
            with suppress(subprocess.TimeoutExpired):
                process.wait(SAMPLE_SECONDS)
        output.seek(0)
        printed = output.read()
    if process.returncode:
        sys.exit(f"motionmask {arguments[0]} failed with {process.returncode}: {printed[:2000]}")
    return Measurement(
        _children_cpu() - cpu, time.monotonic() - started, memory, processes, json.loads(printed)
    )


def time_command(command: Sequence[object]) -> tuple[float, float]:
    """CPU seconds and seconds of a command that is too short to sample."""
    cpu, started = _children_cpu(), time.monotonic()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return _children_cpu() - cpu, time.monotonic() - started


def flow_unit(pairs: Iterable[tuple[Path, Path]]) -> float:
    """Mean CPU seconds of DIS (medium preset, one thread), forward and backward, on image pairs."""
    cv2.setNumThreads(1)
    seconds = []
    for pair in pairs:
        first, second = (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in pair)
        started = time.process_time()
        _MATCHER.calc(first, second, None)
        _MATCHER.calc(second, first, None)
        seconds.append(time.process_time() - started)
    return float(np.mean(seconds))


def warm_up(folder: Path, *options: object, length: int = 12) -> None:
    """Fill Numba's cache and create Prefect's database, which only a first run ever pays for."""
    clip = write_clip(folder / "warm.mp4", length, (96, 64))
    measure("segment", clip, "-o", folder / "warm", "--store", folder / "warm-store", *options)


def write_clip(path: Path, length: int, size: Sequence[int], *, seed: int = 0) -> Path:
    """One shot of any length and size: a disc cut from one photograph circles over another."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "18", "preset": "veryfast"})
        stream.width, stream.height = size
        for image in _circling(length, size, seed):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())
    return path


def headline(summary: Mapping[str, Any]) -> str:
    """A data set's own measure, and J averaged by sequence."""
    name, value = (summary["headline"][key] for key in ("name", "value"))
    return f"{name} {value:.3f} (J {summary['J']['mean']:.3f})"


def folder_size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _circling(length: int, size: Sequence[int], seed: int) -> Iterator[np.ndarray]:
    back, front = (cv2.resize(photo, size) for photo in (data.rocket(), data.chelsea()))
    radius = size[1] // 6
    middle = size[0] // 2, size[1] // 2
    disc = cv2.circle(np.zeros(back.shape[:2], np.uint8), middle, radius, 1, cv2.FILLED)
    for angle in seed + np.arange(length) / 12:
        shift = np.array([[1, 0, 3 * radius * np.cos(angle)], [0, 1, radius * np.sin(angle)]])
        moved, where = (cv2.warpAffine(layer, shift, size) for layer in (front, disc))
        yield cv2.copyTo(moved, where, back.copy())


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
