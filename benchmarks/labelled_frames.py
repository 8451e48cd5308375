"""What a stage reads in a labelled sequence, and the truth at its size."""

from collections.abc import Iterator

import cv2
import numpy as np

from motionmask.scoring.dataset import Sequence
from motionmask.store.keys import stage_of
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import Settings
from motionmask.tasks.scheduling.loop import Loop
from motionmask.tasks.scheduling.progress import Progress
from motionmask.tasks.stage_inputs import Reader, StageInputs


def pieces_of(
    sequence: Sequence, stage: str, settings: Settings, store: Store
) -> Iterator[StageInputs]:
    """The earlier stages are computed first, where the store lacks them."""
    pipeline = make_pipeline(sequence.source, settings, store)
    step = pipeline.steps[stage]
    Loop(pipeline, store).complete([stage_of(each) for each in step.inputs.values()])
    timeline = Progress(pipeline, store).timeline
    for piece in step.unit.split(timeline):
        yield StageInputs(Reader(store), step.inputs, piece, timeline)


def truth_at(sequence: Sequence, inputs: StageInputs, frame: int, shape: tuple) -> np.ndarray:
    truth = sequence.truth(frame)[inputs.source_box.slices]
    return cv2.resize(truth, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
