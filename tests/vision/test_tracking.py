import numpy as np
import pytest
from clips import texture
from PIL import Image
from tiny import run_inline

from motionmask.media.images import list_images
from motionmask.media.search import find_sources
from motionmask.media.sources import Source, decode
from motionmask.tasks.settings import load_settings
from motionmask.tasks.stages.common import Flow
from motionmask.vision.common.flow import estimate_flow
from motionmask.vision.common.tracking import Tracker, trace_back

RED, BLUE = (220, 30, 30), (30, 30, 220)


def follow(length, *boxes, hidden=lambda frame: False):
    """Track boxes (top, left, side, speed, colour), later ones in front. Gives each one's ids."""
    tracker, seen = Tracker(gap=0.3, memory=25), [[] for _ in boxes]
    for frame in range(length):
        truth, flow = np.zeros((80, 200), int), np.zeros((2, 80, 200), np.float32)
        image = np.zeros((80, 200, 3), np.uint8)
        for number, (top, left, side, speed, colour) in enumerate(boxes, 1):
            start = left + speed * frame
            place = np.s_[top : top + side, max(0, start) : max(0, start + side)]
            truth[place], image[place], flow[0][place] = number, colour, speed
        truth *= not hidden(frame)
        ids = tracker.label(truth > 0, image, flow)
        assert np.array_equal(ids > 0, truth > 0)
        for number, found in enumerate(seen, 1):
            if (truth == number).sum() > 50:
                found.append(int(np.bincount(ids[truth == number]).argmax()))
    return [set(found) for found in seen]


@pytest.mark.parametrize("colour", [BLUE, RED])
def test_objects_keep_their_ids_through_a_crossing(colour):
    assert follow(40, (20, 5, 24, 4, RED), (30, 170, 20, -4, colour)) == [{1}, {2}]


def test_an_object_that_is_hidden_for_a_while_keeps_its_id():
    assert follow(40, (20, 5, 20, 4, RED), hidden=lambda frame: 10 < frame < 25) == [{1}]


def test_a_later_object_gets_an_id_of_its_own():
    assert follow(40, (20, 150, 20, 5, RED), (20, -100, 20, 5, RED)) == [{1}, {2}]


def test_a_piece_close_by_belongs_to_the_object():
    assert follow(10, (10, 5, 30, 4, RED), (43, 10, 10, 4, BLUE)) == [{1}, {1}]


def test_ids_carry_across_windows():
    background, frames = texture(200, 96, high=110), []
    for step in range(30):
        frames.append(background.copy())
        frames[-1][60:84, 10 + 3 * step :][:, :24] = texture(24, 24, seed=1, low=150)
        frames[-1][10:36, 160 - 3 * step :][:, :26] = texture(26, 26, seed=2, low=150)

    clip = run_inline(
        Source.of_arrays(frames), load_settings("hu2018", overrides={"objects.window": 12})
    )

    ids = clip.stack("objects.id", clip.frames)
    lower = {ids[step, 72, 22 + 3 * step] for step in range(30)}
    upper = {ids[step, 23, 173 - 3 * step] for step in range(30)}
    assert sorted([*lower, *upper]) == [1, 2]


def test_three_real_objects_are_told_apart_in_their_true_masks(data):
    [source] = find_sources([data / "videos" / "dogs-jump.mp4"])
    frames = [frame.image for frame in decode(source)]
    truth = np.array([Image.open(p) for p in list_images(data / "videos" / "dogs-jump-objects")])
    tracker = Tracker(gap=0.3, memory=25)

    def footage(frame, step):
        other = frames[np.clip(frame + step, 0, len(frames) - 1)]
        return frames[frame], estimate_flow(frames[frame], other, **dict(Flow()))

    ids = [tracker.label(labels > 0, *footage(frame, 1)) for frame, labels in enumerate(truth)]
    trace_back(ids, [], lambda frame: footage(frame, -1), gap=0.3, memory=25)

    counts = [np.bincount(np.array(ids)[truth == number]) for number in (1, 2, 3)]
    assert len({count.argmax() for count in counts}) == 3
    assert min(count.max() / count.sum() for count in counts) > 0.85
