"""Which frames of each video enter a data set, and on which side of its split."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

import numpy as np

from ...configs.options import DataSet
from ...measures.classes import UNCLASSED, kept_ids
from ...store.keys import KEY_LENGTH, key_of
from ..segmentation import Segmentation

TRAIN, VAL = SPLITS = "train", "val"
DOUBTFUL = 0.5
"""The quality below which a frame is pointed out."""

_DUPLICATE_OVERLAP = 0.8
"""Of two frames' masks, as intersection over union."""
_EMPTY_SECONDS = 1
"""Empty frames that lie closer count as duplicates."""


@dataclass
class Selection:
    """Of one video."""

    labelled: list[int] = field(default_factory=list)
    empty: list[int] = field(default_factory=list)
    classes: set[str] = field(default_factory=set)
    left_out: Counter[str] = field(default_factory=Counter)
    """The number of frames, by reason."""
    doubtful: int = 0

    @property
    def frames(self) -> list[int]:
        return sorted([*self.labelled, *self.empty])


def select_frames(result: Segmentation, keep: Sequence[int | str], options: DataSet) -> Selection:
    """It reads no picture. `limit_empty` must follow."""
    found, kept, classes = Selection(), kept_ids(keep, result.classes), result.classes
    last_mask, last_ids, last_empty = np.False_, set(), -inf
    for frame, time in list(zip(result.frames, result.times(), strict=True))[:: options.every]:
        rating = result.rating(frame)
        ids = {each for each in rating.objects if not kept or each in kept}
        if rating.quality < options.min_quality:
            found.left_out["doubtful"] += 1
        elif not ids and not options.duplicates and time - last_empty < _EMPTY_SECONDS:
            found.left_out["duplicates"] += 1
        elif not ids:
            found.empty.append(frame)
            last_empty = time
        else:
            mask = np.isin(result.objects(frame), list(ids)) if kept else result.mask(frame)
            overlap = np.count_nonzero(mask & last_mask) / max(
                np.count_nonzero(mask | last_mask), 1
            )
            if not options.duplicates and ids == last_ids and overlap >= _DUPLICATE_OVERLAP:
                found.left_out["duplicates"] += 1
                continue
            found.labelled.append(frame)
            found.doubtful += rating.quality < DOUBTFUL
            named = (classes and classes.objects.get(each) for each in ids)
            found.classes.update(each.name if each else UNCLASSED for each in named)
            last_mask, last_ids = mask, ids
    return found


def limit_empty(selections: Sequence[Selection], share: float) -> None:
    """Thin the empty frames to this share of all. Every video keeps about as many."""
    labelled = sum(len(each.labelled) for each in selections)
    room = int(labelled * share / (1 - share) + 1e-6) if share < 1 else inf
    waiting = sorted((each for each in selections if each.empty), key=lambda each: len(each.empty))
    for rank, each in enumerate(waiting):
        count = len(each.empty)
        kept = int(min(count, np.ceil(room / (len(waiting) - rank))))
        each.empty = [each.empty[(2 * i + 1) * count // (2 * kept)] for i in range(kept)]
        each.left_out["empty"] += count - kept
        room -= kept


def choose_sides(
    videos: Sequence[str], earlier: Mapping[str, str], options: DataSet
) -> dict[str, str]:
    """By the key of each video's content, so that neither its name nor the others count.

    Only if a side would be empty does it get the video that came closest. `earlier` sides stand.
    """
    lots = {each: int(key_of(options.seed, each), 16) / 16**KEY_LENGTH for each in videos}
    sides = {each: earlier.get(each, VAL if lots[each] < options.val else TRAIN) for each in videos}
    new = sorted(set(videos) - earlier.keys(), key=lots.__getitem__)
    if new and TRAIN not in sides.values():
        sides[new[-1]] = TRAIN
    elif new and options.val and len(sides) > 1 and VAL not in sides.values():
        sides[new[0]] = VAL
    return sides
