"""The same scene at 480p and at 4K: memory, and CPU time by stage."""

import argparse
import tempfile
from pathlib import Path

from measuring import measure, warm_up, write_clip

SIZES = {"480p": (854, 480), "4K": (3840, 2160)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=120)
    parser.add_argument("--export", default="preview")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        warm_up(folder)
        for name, size in SIZES.items():
            clip = write_clip(folder / f"{name}.mp4", options.frames, size)
            places = ("-o", folder / "out", "--store", folder / "store")
            run = measure("segment", clip, *places, "--export", options.export)
            stages = run.stage_seconds()
            decoding = stages.pop("frames") + stages.pop("idle")  # One pass does both.
            print(
                f"{name}: peak memory {run.memory / 1e9:.2f} GB; CPU s: decoding {decoding:.1f}, "
                f"the other stages {sum(stages.values()):.1f}, "
                f"start-up and exports {run.cpu - decoding - sum(stages.values()):.1f}"
            )


if __name__ == "__main__":
    main()
