"""One sequence of a benchmark against its truth, as a slider with a plot."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..media.area import Box
from ..media.formats.images import read_image
from ..scoring import dataset
from ..scoring.predictions import predicted_mask
from ..scoring.scores import SequenceScores
from ..scoring.tracks import TrackScores, read_boxes
from . import drawing, legends, parts
from .drawing import Picture, Size
from .page import Viewer
from .panels import Panel, StoredArray, frame_panel, stage_panels, truth_panel
from .plots import Plot
from .slides import Limits, draw_slides, spread


@dataclass(frozen=True)
class SequenceView:
    sequence: dataset.Sequence
    predictions: Path
    box: Box
    """The part of the frames that is shown."""
    remark: str
    limits: Limits
    arrays: Sequence[StoredArray]

    def of_masks(self, scored: SequenceScores) -> Viewer:
        sequence, part = self.sequence, self.box.slices
        scores = {each.frame: (each.j, each.f) for each in scored.frames}

        def compare(frame: int) -> tuple[np.ndarray, np.ndarray, str]:
            mask = predicted_mask(self.predictions, sequence, frame)
            shown = parts.without_void(mask[part], sequence.truth(frame)[part])
            return *shown, parts.score_note(scores, frame)

        plot = parts.score_plot(scores, range(len(sequence.images)))
        return self._viewer(truth_panel(compare), plot, parts.worst_frames(scores), list(scores))

    def of_tracks(self, scored: TrackScores) -> Viewer:
        boxes, frames = read_boxes(self.sequence, self.predictions), range(len(scored.frames))
        keys = legends.COMPARISON.keys
        counts = {key: {each.frame: getattr(each, key) for each in scored.frames} for key in keys}

        def draw(frame: int, size: Size) -> Picture:
            def placed(corners: Iterable[float]) -> np.ndarray:
                inside = np.reshape(list(corners), (2, 2)) - 1 - self.box[:2]
                return (inside * size / self.box.size).ravel()

            here, matches = boxes[frame], boxes[frame].matches
            drawn = [
                *(
                    (placed(c), drawing.MISSED, "")
                    for i, c in here.true.items()
                    if i not in matches
                ),
                *(
                    (
                        placed(corners),
                        drawing.FOUND if i in matches.values() else drawing.EXTRA,
                        str(i),
                    )
                    for i, corners in here.predicted.items()
                ),
            ]
            return drawing.boxes(drawn, size, ", ".join(f"{counts[k][frame]} {k}" for k in keys))

        expected = "Every box should be green, and keep its number from frame to frame."
        panel = Panel("boxes against truth", expected, draw, legends.COMPARISON, over_frame=True)
        worst = max(frames, key=lambda frame: counts["missed"][frame] + counts["extra"][frame])
        plot = Plot("Boxes by frame", frames, counts, worst=[worst], colours=list(keys.values()))
        return self._viewer(panel, plot, [worst], frames)

    def _viewer(self, truth: Panel, plot: Plot, worst: list[int], scored: Sequence[int]) -> Viewer:
        images, frames = self.sequence.images, [*worst, *spread(scored, self.limits.frames - 1)]
        slides = draw_slides(
            [
                frame_panel(lambda t: read_image(images[t])[self.box.slices]),
                *stage_panels(self.arrays, frames),
                truth,
            ],
            frames,
            lambda frame: f"frame {frame} · {'worst · ' * (frame in worst)}{images[frame].name}",
            self.box.size,
            self.limits,
        )
        return Viewer(self.sequence.name, self.remark, slides, [plot])
