"""How time and memory grow with a video's length, more videos or workers, and a full store."""

import argparse
import tempfile
from pathlib import Path

from measuring import Measurement, folder_size, measure, warm_up, write_clip

TINY = (64, 48)
TINY_FRAMES = 8


def segment(videos: Path, *options: object) -> Measurement:
    places = ("-o", f"{videos}.out", "--store", f"{videos}.store")
    return measure("segment", videos, *places, *options)


def compare(name: str, small: Measurement, large: Measurement) -> None:
    print(
        f"ten times the {name}: memory {small.memory / 1e9:.2f} to {large.memory / 1e9:.2f} GB "
        f"({large.memory / small.memory:.2f}×), CPU {small.cpu:.0f} to {large.cpu:.0f} s "
        f"({large.cpu / small.cpu:.1f}×)"
    )


def print_overheads(small: Measurement, large: Measurement, more: int, unit: str) -> None:
    """What the processes that do not scale out spend on each further video or frame."""
    for role, seconds in large.processes.items():
        print(f"  {role}: {1000 * (seconds - small.processes[role]) / more:.1f} CPU ms a {unit}")


def length(folder: Path, options: argparse.Namespace) -> None:
    flags = ["--preset", options.preset, *["--drop-intermediates"] * options.drop_intermediates]
    short = options.frames
    clips = [write_clip(folder / f"{n}.mp4", n, options.size) for n in (short, 10 * short)]
    runs = [segment(clip, *flags) for clip in clips]
    compare("frames", *runs)
    print_overheads(*runs, 9 * short, "frame")
    stored = folder_size(Path(f"{clips[1]}.store")) / (10 * short)
    print(f"left in the store: {stored / 1e3:.0f} kB a frame")


def limit(folder: Path, options: argparse.Namespace) -> None:
    """Small frames, so that the cost of planning and dropping shows."""
    flags = ("--preset", options.preset, "--set=frames.enlarge=1", "--workers=1")
    roomy, full = (
        segment(write_clip(folder / f"{size}.mp4", 1200, (128, 96)), *flags, "--store-limit", size)
        for size in ("none", "0")
    )
    print(f"1,200 frames: CPU {roomy.cpu:.1f} s with room, {full.cpu:.1f} s in a full store")
    print(f"  {full.cpu / roomy.cpu:.2f}×")
    print(
        f"  in the stages: {[round(sum(r.stage_seconds().values()), 1) for r in (roomy, full)]} s"
    )


def clips(folder: Path, options: argparse.Namespace) -> None:
    runs = []
    for count in (50, 500):
        for seed in range(count):
            write_clip(folder / str(count) / f"{seed}.mp4", TINY_FRAMES, TINY, seed=seed)
        runs.append(segment(folder / str(count), "--preset", options.preset))
    compare("videos", *runs)
    overheads = [run.cpu - sum(run.stage_seconds().values()) for run in runs]
    print(f"outside the stages: {overheads[1] / 500:.2f} CPU s a video, start-up included")
    print_overheads(*runs, 450, "video")
    again = segment(folder / "500", "--preset", options.preset)
    print(f"cached rerun: {again.wall:.1f} s against {runs[1].wall:.0f} s")
    print(f"  in CPU time: {again.cpu:.1f} s against {runs[1].cpu:.0f} s")


def workers(folder: Path, options: argparse.Namespace) -> None:
    chosen = ["--sequences", options.sequences] if options.sequences else []
    walls = []
    for count, core in ((1, 0), (2, None)):
        places = ("-o", folder / f"out{count}", "--store", folder / f"store{count}")
        flags = ("--preset", options.preset, "--workers", count, *chosen, *places)
        walls.append(measure("evaluate", options.dataset, *flags, core=core).wall)
    print(f"one core {walls[0]:.0f} s, two cores {walls[1]:.0f} s: {walls[0] / walls[1]:.2f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="default")
    commands = parser.add_subparsers(required=True)
    by_length, by_clips, by_workers = (
        commands.add_parser(benchmark.__name__) for benchmark in (length, clips, workers)
    )
    by_length.set_defaults(benchmark=length)
    by_length.add_argument("--size", type=int, nargs=2, default=[854, 480], metavar=("W", "H"))
    by_length.add_argument("--frames", type=int, default=600, help="of the shorter video")
    by_length.add_argument("--drop-intermediates", action="store_true")
    commands.add_parser("limit").set_defaults(benchmark=limit)
    by_clips.set_defaults(benchmark=clips)
    by_workers.set_defaults(benchmark=workers)
    by_workers.add_argument("dataset", type=Path)
    by_workers.add_argument("--sequences")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        warm_up(Path(scratch), "--preset", options.preset)
        options.benchmark(Path(scratch), options)


if __name__ == "__main__":
    main()
