"""Mostly idle footage beside DVR-Scan: CPU time, store size, the events found, and scaling."""

import argparse
import csv
import subprocess
import sys
import tempfile
import venv
from dataclasses import dataclass
from pathlib import Path

from measuring import Measurement, folder_size, measure, time_command, warm_up
from recording import EVENTS, LENGTH, RATE, repeat_recording, write_recording

DVR_SCAN = "dvr-scan-headless==1.8.2.1"
MOST_CPU = {"default": 1.5, "fast": 1}
"""As a multiple of DVR-Scan's."""
MOST_BYTES = 50_000
TIMES = 10
MOST_GROWTH = {"memory": 1.2, "cpu": 11}


@dataclass(frozen=True)
class Run:
    measured: Measurement
    stored: int
    events: list[tuple[int, int]]
    """The first and the last frame of each."""


def install_dvr_scan(folder: Path) -> Path:
    """In an environment of its own, since its OpenCV would replace ours."""
    if not (command := folder / "bin" / "dvr-scan").exists():
        venv.create(folder, with_pip=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", DVR_SCAN], check=True)
    return command


def segment(recording: Path, preset: str, workers: int, folder: Path) -> Run:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        out, store = Path(scratch, "out"), Path(scratch, "store")
        options = "--preset", preset, "--workers", workers, "--export", "events"
        measured = measure("segment", recording, "-o", out, "--store", store, *options)
        with (out / "events" / f"{recording.stem}.csv").open(newline="") as table:
            events = [(int(r["first_frame"]), int(r["last_frame"])) for r in csv.DictReader(table)]
        return Run(measured, folder_size(store), events)


def check(what: str, value: float, most: float) -> bool:
    print(f"  {what}: {value:.3g}, at most {most:g}{'' if value <= most else '  MISSED'}")
    return value <= most


def check_events(found: list[tuple[int, int]], times: int = 1) -> bool:
    """Every true event must be found with both ends within a second, and no other."""
    true = [
        (event.frames[0] + turn * LENGTH, event.frames[-1] + turn * LENGTH)
        for turn in range(times)
        for event in EVENTS
    ]
    if len(found) != len(true):
        print(f"  events: {found}, and not {true}  MISSED")
        return False
    print("  events:", ", ".join(f"{first}-{last}" for first, last in found[: len(EVENTS)]))
    pairs = zip(found, true, strict=True)
    worst = max(abs(a - b) for pair in pairs for a, b in zip(*pair, strict=True))
    return check(f"all {len(true)} events and no other; worst end in seconds", worst / RATE, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the recording and DVR-Scan for next time")
    parser.add_argument("--presets", type=lambda names: names.split(","), default=list(MOST_CPU))
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--long", action="store_true", help=f"also take {TIMES} times the length")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    recording, longer = options.folder / "idle.mp4", options.folder / "long.mp4"
    if not recording.exists():
        write_recording(unfinished := recording.with_stem("unfinished"))
        unfinished.rename(recording)
    if options.long:
        repeat_recording(recording, longer, TIMES)

    dvr_scan = install_dvr_scan(options.folder / "dvr-scan")
    peer, _ = time_command([dvr_scan, "--input", recording, "--scan-only", "--quiet"])
    print(f"DVR-Scan: {peer:.1f} CPU s, {1000 * peer / LENGTH:.1f} ms a frame", flush=True)
    met = []
    for preset in options.presets:
        with tempfile.TemporaryDirectory() as scratch:
            warm_up(Path(scratch), "--preset", preset, "--workers", 1, length=104)
        run = segment(recording, preset, options.workers, options.folder)
        stages = run.measured.stage_seconds()
        stages["all else"] = run.measured.cpu - sum(stages.values())
        print(f"{preset}: {run.measured.cpu:.1f} CPU s, {run.measured.memory / 1e9:.2f} GB")
        print(" ", ", ".join(f"{name} {seconds:.1f}" for name, seconds in stages.items()))
        met.append(check("CPU time over DVR-Scan's", run.measured.cpu / peer, MOST_CPU[preset]))
        met.append(check("store, kB a frame", run.stored / LENGTH / 1e3, MOST_BYTES / 1e3))
        met.append(check_events(run.events))
        if options.long:
            long = segment(longer, preset, options.workers, options.folder)
            for name, most in MOST_GROWTH.items():
                growth = getattr(long.measured, name) / getattr(run.measured, name)
                met.append(check(f"{name} at {TIMES} times the length", growth, most))
            met.append(check_events(long.events, TIMES))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
