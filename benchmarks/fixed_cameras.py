"""Real recordings from fixed cameras beside DVR-Scan: CPU time and store size."""

import argparse
import tempfile
from pathlib import Path

from idle import install_dvr_scan, segment
from measuring import time_command, warm_up


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps DVR-Scan for next time")
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--presets", type=lambda names: names.split(","), default=["default"])
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    dvr_scan = install_dvr_scan(options.folder / "dvr-scan")
    with tempfile.TemporaryDirectory() as scratch:
        warm_up(Path(scratch), "--preset", "fast", "--workers", 1, length=104)
    for video in options.videos:
        peer, _ = time_command([dvr_scan, "--input", video, "--scan-only", "--quiet"])
        for preset in options.presets:
            run = segment(video, preset, options.workers, options.folder)
            stages = run.measured.stage_seconds()
            largest = sorted(stages, key=stages.__getitem__, reverse=True)[:4]
            print(
                f"{video.name}, {preset}: {run.measured.cpu / peer:.1f} times DVR-Scan's "
                f"{peer:.1f} CPU s, and {sum(stages.values()) / peer:.1f} in the stages alone;",
                f"{run.stored / 1e6:.0f} MB;",
                ", ".join(f"{name} {stages[name]:.1f} s" for name in largest),
                flush=True,
            )


if __name__ == "__main__":
    main()
