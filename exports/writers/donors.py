"""A first pass over a video, which keeps the frames that can fill the others' holes."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from math import ceil, prod
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from ...vision.camera.plates import CameraPath, Shown
from ..frames import MaskedFrame, masked_frames
from ..kind import Export
from ..segmentation import Segmentation

_MOST_BYTES, _MOST_DONORS = 2 * 10**9, 400
"""They wait on disk, and are spread evenly through the video."""


@dataclass
class ViewFrames:
    """Frames in a row that can be aligned with each other. All are by index."""

    homographies: dict[int, np.ndarray] = field(default_factory=dict)
    donors: dict[int, Shown] = field(default_factory=dict)


def shown(export: Export, frame: MaskedFrame, homography: np.ndarray) -> Shown:
    holes = frame.covered(export.options.margin, with_neighbours=False)
    return Shown(frame.picture, np.where(holes, np.uint8(0), np.uint8(255)), homography)


@contextmanager
def find_views(
    export: Export, segmentation: Segmentation, folder: Path
) -> Iterator[list[ViewFrames]]:
    frames, size, shots = segmentation.frames, segmentation.size, segmentation.shots()
    most = min(_MOST_DONORS, max(_MOST_BYTES // (4 * prod(size)), 1))
    kept = frames[:: max(2, ceil(len(frames) / most))]
    source, keep = export.source, export.options.keep
    with (
        TemporaryFile(dir=folder) as file,
        closing(masked_frames(source, segmentation, [frames], keep, with_pixels=True)) as decoded,
    ):
        images = np.memmap(file, np.uint8, "w+", shape=(len(kept), 4, prod(size)))
        views: list[ViewFrames] = []
        path = None
        for frame, is_cut in zip(decoded, np.diff(shots, prepend=shots[0]), strict=True):
            homography = path.follow(frame.picture) if path and not is_cut else None
            if homography is None:
                path, homography = CameraPath(frame.picture), np.eye(3)
                views.append(ViewFrames())
            views[-1].homographies[frame.index] = homography
            if frame.index in kept:
                planes = images[kept.index(frame.index)]
                image, clear = planes[:3].reshape(*size[::-1], 3), planes[3].reshape(size[::-1])
                image[:], clear[:], _ = shown(export, frame, homography)
                views[-1].donors[frame.index] = Shown(image, clear, homography)
        yield views
