"""The candidates of a labelled clip, under its own evidence of motion and under worse."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...media.sources import Source
from ...store.store import Store
from ...tasks.pipeline.keys import make_pipeline
from ...tasks.pipeline.settings import load_settings
from ...tasks.scheduling.loop import Loop
from ...tasks.scheduling.progress import read_whole
from ...tasks.stage_inputs import StageInputs
from ...tasks.stages.best.candidates import read_embedding, read_keyframes, read_proposals, sam_of
from ...vision.best.candidates import Candidate, Keyframe, link, propose_unexplained
from ...vision.best.views import as_square
from ..clips import Clip, as_analysed
from .spoiling import SPOILERS

_FRAMES = 49


@dataclass(frozen=True)
class Case:
    evidence: str
    """How it was made or spoiled."""
    keyframes: Sequence[Keyframe]
    candidates: Sequence[Candidate]


class Excerpt:
    """A clip from one labelled frame to another, solved up to its candidates."""

    def __init__(self, clip: Clip, store: Store) -> None:
        images = clip.read()
        truths = clip.truths(len(images))
        first = min(truths)
        self._images = images[first : 1 + max(t for t in truths if t < first + _FRAMES)]
        self._store = store
        self.inputs = self._solve(self._images, "best", "candidates", "keyframes.everywhere")
        self.frames = [t for t in self.inputs.frames if self.inputs.read("keyframes.keyframe", t)]
        self.truths: Mapping[int, np.ndarray] = {
            index: as_analysed(truths[first + frame](), self.inputs, self.inputs.area.shape)
            for index, frame in enumerate(self.frames)
            if first + frame in truths
        }
        """By keyframe, (y, x): 0, 1 and `VOID`."""

    def cases(self) -> Iterator[Case]:
        own, stored = (
            read_keyframes(self.inputs, self.frames),
            read_proposals(self.inputs, self.frames),
        )
        yield Case("own", own, link(own, stored))
        load, side = sam_of(self.inputs)
        embeddings = [read_embedding(self.inputs, frame) for frame in self.frames]
        detections = [[each for each in found if each.name] for found in stored]
        others = {name: list(map(spoil, own, range(len(own)))) for name, spoil in SPOILERS.items()}
        others |= {"upside down": self._upside_down(own), "undetected": own}
        for name, keyframes in others.items():
            detected = [[] if name == "undetected" else each for each in detections]
            proposals = [
                known + propose_unexplained(load(side), embedding, keyframe.moving, known)
                for known, embedding, keyframe in zip(detected, embeddings, keyframes, strict=True)
            ]
            yield Case(name, keyframes, link(keyframes, proposals))

    def _upside_down(self, keyframes: Sequence[Keyframe]) -> list[Keyframe]:
        """With the motion that `fast` finds in the turned clip, where it errs as on new footage."""
        images = [np.ascontiguousarray(image[::-1]) for image in self._images]
        inputs, cells = self._solve(images, "fast", "subtraction"), len(keyframes[0].moving)

        def turned(keyframe: Keyframe, frame: int) -> Keyframe:
            belief = inputs.read("consensus.belief", frame)[
                inputs.read("superpixels.labels", frame)
            ]
            score = inputs.read("subtraction.score", frame)
            score, belief = (as_square(each, cells)[::-1].copy() for each in (score, belief))
            return replace(keyframe, moving=score > 0.5, belief=belief)

        return list(map(turned, keyframes, self.frames))

    def _solve(
        self, images: Sequence[np.ndarray], preset: str, last: str, *switched_on: str
    ) -> StageInputs:
        overrides = {"idle.skip": False} | dict.fromkeys(switched_on, True)
        settings = load_settings(preset, overrides=overrides)
        pipeline = make_pipeline(Source.of_arrays(images), settings, self._store)
        names = list(pipeline.steps)
        Loop(pipeline, self._store).complete(names[: names.index(last) + 1])
        return read_whole(pipeline, self._store)
