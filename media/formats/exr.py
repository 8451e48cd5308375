"""OpenEXR frames, whose linear light is made viewable."""

from collections.abc import Collection
from typing import Any, BinaryIO

import numpy as np
import OpenEXR

from .image_file import ImageFile, Picture
from .muting import muted

_PER_STOP = 0.009
"""What each doubling of the light adds above white. It is too little for a lamp to darken the rest,
but a scene that is all brighter than white keeps its contrast, and is stretched."""
_MAIN_LAYERS = ("combined", "beauty", "rgb")


class ExrFile(ImageFile):
    is_deep = True

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        with muted():
            header: Any = OpenEXR.File(file, header_only=True).header()  # pyright: ignore
        (first, last), (self._data_start, _) = header["displayWindow"], header["dataWindow"]
        self._data_start = self._data_start - first
        self.size = int(last[0] - first[0]) + 1, int(last[1] - first[1]) + 1

    def picture(self) -> Picture:
        self._file.seek(0)
        with muted():
            file: Any = OpenEXR.File(self._file, separate_channels=True)  # pyright: ignore
        if not file.parts:
            raise ValueError("its pixels are damaged or cut short")
        channels = file.channels()
        layer, names = _colour_channels(channels)
        light = np.dstack([self._displayed(channels[name].pixels) for name in names])
        alpha = channels.get(f"{layer}A")
        values = _viewable(light if len(names) == 3 else light[..., 0])
        return Picture(values, alpha and self._displayed(alpha.pixels))

    def _displayed(self, values: np.ndarray) -> np.ndarray:
        """A renderer may store only the part that has something in it, or more than is shown."""
        import cv2

        shift = np.column_stack([np.eye(2), self._data_start])
        return cv2.warpAffine(values.astype(np.float32), shift, self.size, flags=cv2.INTER_NEAREST)


def _colour_channels(names: Collection[str]) -> tuple[str, list[str]]:
    """The prefix of the main layer, and its red, green and blue. Without those, one grey."""
    layers = [n[:-1] for n in names if n.endswith("R") and all(n[:-1] + c in names for c in "GB")]
    if not layers:
        return "", ["Y" if "Y" in names else min(names)]
    main = min(layers, key=lambda n: (bool(n), not any(m in n.lower() for m in _MAIN_LAYERS)))
    return main, [main + colour for colour in "RGB"]


def _viewable(light: np.ndarray) -> np.ndarray:
    """By the curve of sRGB, with white at 1."""
    light = np.nan_to_num(light).clip(0)
    curved = 1.055 * np.minimum(light, 1) ** (1 / 2.4) - 0.055
    curved += _PER_STOP * np.log2(np.maximum(light, 1))
    return np.where(light < 0.0031308, 12.92 * light, curved)
