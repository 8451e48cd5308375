"""How well the best preset chooses its objects when the evidence is wrong on purpose.

For each kind of error, it prints J in the labelled keyframes: of the spoiled mask from motion, and
of what the preset makes of that.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from labelled_frames import pieces_of, truth_at

from motionmask.scoring.dataset import Sequence
from motionmask.scoring.layouts import open_dataset
from motionmask.store.store import Store
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.stages.best.tracks import make_search, read_keyframes
from motionmask.tasks.threads import one_thread
from motionmask.vision.best.candidates import Keyframe
from motionmask.vision.best.search import with_untracked
from motionmask.vision.best.views import paint
from motionmask.vision.common.geometry import iou

SETTINGS = load_settings("best")
WRONG_BELIEF = 0.5
"""With which a false part is taken for moving, or a missed one for still."""


def with_mask(keyframe: Keyframe, mask: np.ndarray) -> Keyframe:
    """The flow stays as it was measured."""
    belief = np.where(mask == keyframe.moving, keyframe.belief, WRONG_BELIEF * (2.0 * mask - 1))
    return replace(keyframe, moving=mask, belief=belief)


def only_a_third(keyframe: Keyframe, _index: int) -> Keyframe:
    """The top third of what moves."""
    above = keyframe.moving.sum(axis=1).cumsum() <= keyframe.moving.sum() / 3
    return with_mask(keyframe, keyframe.moving & above[:, None])


def with_wake(keyframe: Keyframe, _index: int) -> Keyframe:
    """A band as large as what moves, at its foot and trailing to the left."""
    left, top, width, height = cv2.boundingRect(keyframe.moving.view(np.uint8))
    mask, depth = keyframe.moving.copy(), round(keyframe.moving.sum() / max(2 * width, 1))
    foot = top + height - depth // 2
    mask[foot : foot + depth, max(0, left - width) : left + width] = True
    return with_mask(keyframe, mask)


def with_scenery(keyframe: Keyframe, _index: int) -> Keyframe:
    """The lower left ninth of the picture."""
    mask, third = keyframe.moving.copy(), len(keyframe.moving) // 3
    mask[-third:, :third] = True
    return with_mask(keyframe, mask)


def half_the_time(keyframe: Keyframe, index: int) -> Keyframe:
    """Nothing moves in three keyframes of six."""
    return with_mask(keyframe, keyframe.moving & (index % 6 < 3))


SPOILERS: dict[str, Callable[[Keyframe, int], Keyframe]] = {
    "none": lambda keyframe, _: keyframe,
    "third": only_a_third,
    "wake": with_wake,
    "scenery": with_scenery,
    "dropouts": half_the_time,
    "undetected": lambda keyframe, _: replace(keyframe, detections=[]),
}


def overlaps(sequence: Sequence, kind: str, store: Store) -> Iterator[tuple[float, float]]:
    for inputs in pieces_of(sequence, "tracks", SETTINGS, store):
        frames = [frame for frame in inputs.context if inputs.read("keyframes.searched", frame)]
        scored = set(sequence.scored_frames()).intersection(inputs.frames, frames)
        if not scored:
            continue
        keyframes = list(map(SPOILERS[kind], read_keyframes(inputs, frames), range(len(frames))))
        search = make_search(inputs, frames, keyframes, SETTINGS.sections["tracks"])
        found, shape = search.run(only_covered=False), inputs.area.shape
        for frame, keyframe, each in zip(frames, keyframes, found, strict=True):
            if frame in scored:
                truth = truth_at(sequence, inputs, frame, shape) == 1
                motion = cv2.resize(keyframe.moving.astype(np.float32), shape[::-1])
                score = with_untracked(paint(each.outlines, shape)[0], motion, each.untracked)
                yield iou(motion > 0.5, truth), iou(score > 0.5, truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take one sequence in so many")
    parser.add_argument("--kinds", nargs="+", choices=SPOILERS, default=list(SPOILERS))
    parser.add_argument("--store")
    options = parser.parse_args()
    sequences = open_dataset(options.dataset, None, None).sequences[:: options.every]
    store = Store.open(options.store)
    for kind in options.kinds:
        with one_thread():
            scores = [np.mean(list(overlaps(each, kind, store)), axis=0) for each in sequences]
        spoiled, chosen = np.mean(scores, axis=0)
        by_sequence = " ".join(f"{score:.2f}" for _, score in scores)
        print(f"{kind:10} motion {spoiled:.3f}  best {chosen:.3f}  ({by_sequence})", flush=True)


if __name__ == "__main__":
    main()
