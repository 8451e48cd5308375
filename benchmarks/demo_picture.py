"""Make docs/demo.jpg: frames of the demo, and below them the masks that a preset finds.

Usage: python benchmarks/demo_picture.py [PRESET]
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import motionmask
from motionmask.exports.overlay import draw_objects
from motionmask.media.demo import demo_scene

PICTURE = Path(__file__).parents[1] / "docs" / "demo.jpg"
FRAMES = (4, 18, 31)


def tile(image: np.ndarray) -> np.ndarray:
    return np.asarray(ImageOps.expand(Image.fromarray(image), 3, "white"))


def main(preset: str | None = None) -> None:
    images = demo_scene()[0]
    masks = motionmask.segment_frames(images, preset)
    drawn = {i: draw_objects(images[i], masks[i].view(np.uint8), labels=False) for i in FRAMES}
    columns = [np.vstack([tile(images[i]), tile(drawn[i])]) for i in FRAMES]
    Image.fromarray(np.hstack(columns)).save(PICTURE, quality=80, optimize=True)
    print(f"{PICTURE}: {PICTURE.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main(*sys.argv[1:])
