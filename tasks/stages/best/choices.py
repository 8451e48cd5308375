"""The stage of the best preset that links the proposals, and keeps the candidates that move."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from ....configs.load import read_fitted
from ....store.schema import Array
from ....vision import best
from ...stage import Outputs, Stage, WindowSettings
from ...stage_inputs import StageInputs
from ...units import Windows
from .candidates import EVIDENCE, SLOTS, read_keyframes, read_proposals


class Choices(WindowSettings):
    """Which candidates move, each judged by its whole life, and which of them move as one."""

    window: int = Field(default=240, ge=8, le=1000)
    """Most frames judged together, margins included. Memory grows with it."""

    bias: float = Field(default=0, ge=-20, le=20)
    """Added to the log-odds that a candidate moves. Higher keeps more."""


def compute_choices(inputs: StageInputs, settings: Choices) -> Outputs:
    def blank() -> dict[str, np.ndarray]:
        columns = {name: np.zeros(SLOTS) for name in ("candidate", "object", "log_odds")}
        return columns | {"record": np.zeros((SLOTS, len(best.records.CUES)))}

    frames = [frame for frame in inputs.context if inputs.read("keyframes.keyframe", frame)]
    proposals, entries = read_proposals(inputs, frames), defaultdict(blank)
    if any(proposals):
        keyframes, names = read_keyframes(inputs, frames), _names(frames, proposals)
        candidates = best.candidates.link(keyframes, proposals)
        choice = best.choosing.choose(keyframes, candidates, read_fitted("choosing"), settings.bias)

        def name(candidate: "best.candidates.Candidate") -> int:
            return names[candidate[min(candidate)]]

        objects = {name(c): min(map(name, parts)) for parts in choice.objects for c in parts}
        for candidate, record, score in zip(candidates, choice.records, choice.scores, strict=True):
            row = {"candidate": name(candidate), "object": objects.get(name(candidate), 0)}
            for frame, slot in (divmod(names[each] - 1, SLOTS) for each in candidate.values()):
                for array, value in (row | {"log_odds": score, "record": record}).items():
                    entries[frame][array][slot] = value
    return (entries.get(frame) or blank() for frame in inputs.frames)


def _names(
    frames: Sequence[int], proposals: Sequence[Sequence["best.candidates.Proposal"]]
) -> dict["best.candidates.Proposal", int]:
    """A number for each that says where it is stored, so that all windows agree on it."""
    return {
        proposal: SLOTS * frame + slot + 1
        for frame, found in zip(frames, proposals, strict=True)
        for slot, proposal in enumerate(found)
    }


def read_choices(
    inputs: StageInputs, frames: Sequence[int]
) -> tuple[list["best.candidates.Candidate"], list[list["best.candidates.Candidate"]]]:
    """All candidates in these keyframes, and the parts of each object that was kept."""
    from scipy.cluster.hierarchy import DisjointSet

    proposals = read_proposals(inputs, frames)
    names, lives, wholes, kept = _names(frames, proposals), DisjointSet(), DisjointSet(), set()
    for name in names.values():
        frame, slot = divmod(name - 1, SLOTS)
        own, host = (int(inputs.read(f"choices.{n}", frame)[slot]) for n in ("candidate", "object"))
        for sets, other in ((lives, own), (wholes, own), (wholes, host)):
            if other:
                sets.add(name)
                sets.add(other)
                sets.merge(name, other)
        kept |= {name} if host else set()
    candidates, objects = defaultdict(dict), defaultdict(list)
    for index, found in enumerate(proposals):
        for proposal in (each for each in found if names[each] in lives):
            candidates[lives[names[proposal]]][index] = proposal
    for life, candidate in candidates.items():
        if any(names[each] in kept for each in candidate.values()):
            objects[wholes[life]].append(candidate)
    return list(candidates.values()), list(objects.values())


STAGES = [
    Stage(
        name="choices",
        settings=Choices,
        reads=(*EVIDENCE, "keyframes", "detections", "embeddings", "candidates"),
        writes={
            "candidate": Array(
                ("slot",), "uint32", f"Its first proposal, as {SLOTS} × frame + slot + 1, or 0"
            ),
            "object": Array(("slot",), "uint32", "Likewise its object's, or 0 if it is dropped"),
            "log_odds": Array(("slot",), "float32", "That it moves. It is kept above 0"),
            "record": Array(("slot", "cue"), "uint8", "Its evidence, 0 to 1", scale=1 / 250),
        },
        compute=compute_choices,
        within_shot=True,
        bytes_per_pixel=0.002,
        skips_idle=True,
        unit=lambda settings: Windows(settings.window, settings.margin, anchored=True),
    )
]
