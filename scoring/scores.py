"""Scoring one sequence's predicted masks."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from . import metrics
from .dataset import VOID, Sequence
from .objects import IdReader, ObjectScores, RegionScores, match_objects, match_regions
from .predictions import predicted_ids, predicted_mask


@dataclass(frozen=True)
class FrameScores:
    frame: int
    image: str
    j: float
    f: float
    t: float | None
    """The outline's deformation since the frame before, where both are scored and not empty."""
    wrong_pixels: int
    counts: metrics.Counts


@dataclass(frozen=True)
class SequenceScores:
    name: str
    frames: list[FrameScores]
    """With all objects merged."""
    objects: list[ObjectScores] = field(default_factory=list)
    regions: list[RegionScores] = field(default_factory=list)


def score_sequence(
    sequence: Sequence, masks: Path, ids: IdReader | None = None, *, first_mask: bool = False
) -> SequenceScores:
    """Score `masks/<name>/<stem>.png`. `first_mask` says that the method was given that.

    `ids` tells the objects apart. Without it, the values in those files do.
    """
    scored = sequence.scored_frames(first_mask=first_mask)
    frames = _score_frames(sequence, masks, scored)
    read_ids = ids or partial(predicted_ids, masks, sequence)
    if sequence.protocol == "objects":
        # Of DAVIS's protocols, only the unsupervised one of 2017 counts the first and last frame.
        objects = match_objects(sequence, read_ids, scored if first_mask else list(sequence.labels))
        return SequenceScores(sequence.name, frames, objects=objects)
    regions = match_regions(sequence, read_ids, scored) if sequence.protocol == "regions" else []
    return SequenceScores(sequence.name, frames, regions=regions)


def _score_frames(sequence: Sequence, masks: Path, scored: list[int]) -> list[FrameScores]:
    from .stability import deformation, describe_outline  # Numba is slow to import.

    paired = {t for t in scored if t - 1 in scored} if sequence.scores_stability else set()
    frames = []
    outline = None
    for t in scored:
        mask = predicted_mask(masks, sequence, t)
        before, outline = outline, describe_outline(mask) if paired & {t, t + 1} else None
        labels = sequence.truth(t)
        mask, truth = mask & (labels != VOID), labels == 1
        frames.append(
            FrameScores(
                frame=t,
                image=sequence.images[t].name,
                j=metrics.region_similarity(mask, truth),
                f=metrics.contour_accuracy(mask, truth),
                t=deformation(before, outline) if t in paired else None,
                wrong_pixels=metrics.wrong_pixels(mask, truth),
                counts=metrics.count_pixels(mask, truth, labels != VOID),
            )
        )
    return frames
