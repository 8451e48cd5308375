"""Exports that are a picture for each frame."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ..frames import MaskedFrame, Paint
from ..kind import Export, Write


def stills_writer(export: Export, folder: Path, paint: Paint) -> Write:
    """It writes the first of the export's `files`."""

    def write(frame: MaskedFrame) -> None:
        path = export.frame_file(folder, export.patterns[0], frame.index)
        save_picture(path, frame.upright(paint(frame)))

    return write


def save_picture(path: Path, picture: np.ndarray) -> None:
    if path.suffix != ".png":
        Image.fromarray(picture).save(path, quality=95)
        return
    if picture.ndim == 3:
        order = cv2.COLOR_RGB2BGR if picture.shape[2] == 3 else cv2.COLOR_RGBA2BGRA
        picture = cv2.cvtColor(picture, order)
    # OpenCV's defaults are its fastest settings. Python does the writing, to take any file name.
    path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())
