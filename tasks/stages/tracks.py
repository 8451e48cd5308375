from collections.abc import Sequence
import numpy as np
from ...vision import learned
from .. import models
from ..stage_inputs import StageInputs
from .keyframes import LEVELS, Detections, Embeddings


def read_keyframes(
    inputs: StageInputs, frames: Sequence[int]
) -> list["learned.candidates.Keyframe"]:
    side = Embeddings(**inputs.settings_of("embeddings")).size // 4
    names = models.class_names(Detections(**inputs.settings_of("detections")))

    def on_grid(values: np.ndarray) -> np.ndarray:
        return learned.views.as_square(values, side)

    def flow(frame: int) -> np.ndarray:
        along = zip(shifts := inputs.read("flow.forward", frame), shifts.shape[:0:-1], strict=True)
        return np.array([on_grid(each) * (side / length) for each, length in along])

    def keyframe(frame: int, following: int) -> "learned.candidates.Keyframe":
        def read(name: str) -> np.ndarray:
            return inputs.read(name, frame)

        labels, (ahead, behind) = read("superpixels.labels"), read("motion.residual")
        found = (read(f"detections.{name}") for name in ("box", "category", "confidence"))
        return learned.candidates.Keyframe(
            learned.sam.Embedding(*(read(f"embeddings.{level}") for level in LEVELS)),
            [
                learned.candidates.Detection(box.reshape(2, 2), names[category], confidence)
                for box, category, confidence in zip(*found, strict=True)
            ],
            colours=on_grid(read("frames.image")),
            moving=on_grid(read("scores.score")) > 0.5,
            belief=on_grid(read("consensus.belief").take(labels)),
            velocity=on_grid(((ahead - behind) / 2).take(labels, axis=0)),
            flows=np.array([flow(t) for t in range(frame, following)]),
        )

    return list(map(keyframe, frames, [*frames[1:], frames[-1]]))
