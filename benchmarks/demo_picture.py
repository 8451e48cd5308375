"""Make docs/demo.jpg: frames of the demo, and below them the masks that a preset finds.

Usage: python benchmarks/demo_picture.py [PRESET]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageOps

from motionmask.configs.load import load_settings
from motionmask.media.demo import demo_scene, encode_clip
from motionmask.media.exports.pictures import overlay
from motionmask.tasks.inline import run_inline

PICTURE = Path(__file__).parents[1] / "docs" / "demo.jpg"
FRAMES = (4, 18, 31)


def tile(image: np.ndarray) -> np.ndarray:
    return np.asarray(ImageOps.expand(Image.fromarray(image), 3, "white"))


def main(preset: str | None = None) -> None:
    with TemporaryDirectory() as folder:
        video = Path(folder, "demo.mp4")
        video.write_bytes(encode_clip(demo_scene()[0]))
        clip = run_inline(video, load_settings(preset), until="masks")
    columns = []
    for frame in FRAMES:
        image, mask = clip.read("frames.image", frame), clip.read("masks.mask", frame)
        columns.append(np.vstack([tile(image), tile(overlay(image, mask))]))
    Image.fromarray(np.hstack(columns)).save(PICTURE, quality=80, optimize=True)
    print(f"{PICTURE}: {PICTURE.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main(*sys.argv[1:])
