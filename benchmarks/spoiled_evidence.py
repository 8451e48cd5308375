"""How well the best preset chooses its objects when the evidence is wrong.

For each kind of error, it prints J in the labelled keyframes of the set-aside clips: of the mask
from motion, and of what the preset makes of that.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from motionmask.configs.load import read_fitted
from motionmask.scoring.dataset import VOID
from motionmask.store.store import Store
from motionmask.tasks.stages.best.tracks import Tracks, outline_objects
from motionmask.tasks.threads import one_thread
from motionmask.training.choosing.cases import Case, Excerpt
from motionmask.training.clips import find_clips
from motionmask.vision.best.choosing import choose
from motionmask.vision.best.filling import with_untracked
from motionmask.vision.best.views import paint
from motionmask.vision.common.geometry import iou


def overlaps(excerpt: Excerpt, case: Case) -> np.ndarray:
    """Of the mask from motion, and of the preset's."""
    keyframes, candidates = case.keyframes, case.candidates
    objects = choose(keyframes, candidates, read_fitted("choosing")).objects
    outlines, stays = outline_objects(
        excerpt.inputs, excerpt.frames, keyframes, objects, candidates, Tracks()
    )
    scores = []
    for index, truth in excerpt.truths.items():
        motion = cv2.resize(keyframes[index].moving.astype(np.float32), truth.shape[::-1])
        score = with_untracked(paint(outlines[index].items(), truth.shape)[0], motion, stays[index])
        scores.append([iou((each > 0.5) & (truth != VOID), truth == 1) for each in (motion, score)])
    return np.mean(scores, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="as for training")
    parser.add_argument("--kind", default="davis", help="the folder of clips to take")
    parser.add_argument("--store")
    options = parser.parse_args()
    store, scores = Store.open(options.store), defaultdict(list)
    with one_thread():
        for clip in find_clips(options.footage):
            if clip.kind == options.kind and clip.is_set_aside:
                for case in (excerpt := Excerpt(clip, store)).cases():
                    scores[case.evidence].append(overlaps(excerpt, case))
    for evidence, by_clip in scores.items():
        motion, chosen = np.mean(by_clip, axis=0)
        each = " ".join(f"{score:.2f}" for _, score in by_clip)
        print(f"{evidence:12} motion {motion:.3f}  best {chosen:.3f}  ({each})")


if __name__ == "__main__":
    main()
