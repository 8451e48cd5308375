"""Points, boxes and strokes on small scenes with a known answer."""

import numpy as np
import pytest
from scenes import Sprite, film, line, overlaps, panned
from tiny import run_inline

from motionmask.configs.corrections import Box, Not, Point, Stroke
from motionmask.exports import full_mask
from motionmask.media.formats.scaling import resize
from motionmask.media.sources import Source
from motionmask.review.answer import answer_frame
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.runs.exports import StoredSegmentation
from motionmask.tasks.scheduling.loop import complete_inline
from motionmask.training.corrections.clicks import largest_error


class Scene:
    """Footage in a store of its own, so that each correction runs only the last stages."""

    def __init__(self, count, *sprites, preset="default", **options):
        frames, self.truths = film(count, *sprites, **options)
        self.sprites, self.source = sprites, Source.of_arrays(list(frames))
        self.store, self.settings = Store.in_memory(), load_settings(preset)

    def place(self, sprite, frame):
        x, y = self.sprites[sprite].path[frame]
        return {"frame": frame, "x": x, "y": y}

    def run(self, *corrections, given=None):
        options = {"corrections": corrections, "given": given, "outputs": ["masks"]}
        pipeline = make_pipeline(self.source, self.settings, self.store, **options)
        return complete_inline(pipeline, self.store)

    def masks(self, *corrections, given=None):
        result = StoredSegmentation(self.store, self.run(*corrections, given=given).ids)
        return np.stack([full_mask(result, frame, result.size) for frame in result.frames])


@pytest.fixture(scope="module", params=["default", "fast"])
def crossing(request):
    """The second object passes in front of the first, and hides over half of it."""
    behind = Sprite(line((25, 52), (135, 52), 24))
    front = Sprite(line((135, 62), (25, 62), 24), "chelsea")
    scene = Scene(24, behind, front, photo="rocket", pan=(1, 0), preset=request.param)
    scene.truths[0] &= ~scene.truths[1]
    return scene


APART = np.r_[0:8, 16:24]


@pytest.mark.parametrize(("sprite", "frame"), [(0, 2), (0, 21), (1, 5)])
def test_a_point_picks_one_object_both_ways_and_through_a_crossing(crossing, sprite, frame):
    masks = crossing.masks(Point(**crossing.place(sprite, frame)))
    assert overlaps(masks, crossing.truths[sprite])[APART].min() > 0.7
    assert masks[crossing.truths[1 - sprite]].mean() < 0.05


def test_a_box_picks_what_fills_it(crossing):
    masks = crossing.masks(Box(frame=0, x=115, y=46, width=40, height=32))
    assert overlaps(masks, crossing.truths[1])[APART].min() > 0.7


def test_the_frames_beside_a_mask_are_steadied_with_its_very_pixels(crossing):
    mask = crossing.truths[0, 2].copy()
    mask[52, 30:70] = True  # Far thinner than a superpixel.
    pipeline = crossing.run(given={2: mask})
    [drawn] = crossing.store.result(pipeline.ids["redrawing"]).read("score", [2])
    assert overlaps(resize(drawn, (160, 120))[None] > 0.5, mask[None]) > 0.99


def test_a_second_point_adds_its_object_and_takes_nothing_away(crossing):
    first = Point(**crossing.place(0, 2))
    one, both = crossing.masks(first), crossing.masks(first, Point(**crossing.place(1, 20)))
    assert overlaps(both, crossing.truths.any(axis=0))[APART].min() > 0.7
    assert both[one].mean() > 0.98


def test_a_not_alone_removes_its_object_and_leaves_the_other_as_it_was(crossing):
    before, after = crossing.masks(), crossing.masks(Not(**crossing.place(1, 3)))
    assert after[crossing.truths[1]].mean() < 0.05 < 0.8 < before[crossing.truths[1]].mean()
    kept = crossing.truths[0, :4]
    assert np.array_equal(after[:4][kept], before[:4][kept])


def test_a_not_takes_one_object_out_of_a_mask_of_two_in_all_frames(crossing):
    both = {0: crossing.truths.any(axis=0)[0]}
    masks = crossing.masks(Not(**crossing.place(1, 3)), given=both)
    assert overlaps(masks, crossing.truths[0])[1:8].min() > 0.7
    assert np.array_equal(masks[0], both[0])


@pytest.mark.parametrize("sprite", [0, 1])
def test_further_correct_clicks_do_no_harm(crossing, sprite):
    clicks, truth = [Point(**crossing.place(sprite, 2))], crossing.truths[sprite]
    scores = []
    for _ in range(4):
        masks = crossing.masks(*clicks)
        scores.append(overlaps(masks, truth))
        frame = int(scores[-1].argmin())
        kind, x, y = largest_error(masks[frame], truth[frame])
        clicks.append({"point": Point, "not": Not}[kind](frame=frame, x=x, y=y))
    assert np.diff(np.mean(scores, axis=1)).min() > -0.01


def test_a_not_at_the_rim_of_a_picked_object_leaves_the_rest(crossing):
    point, (x, y) = Point(**crossing.place(1, 3)), crossing.sprites[1].path[3]
    before = crossing.masks(point)
    rim = y + np.flatnonzero(before[3, round(y) :, round(x)]).max()
    after = crossing.masks(point, Not(frame=3, x=x, y=rim))
    assert overlaps(after, before).min() > 0.85


def test_a_not_on_nothing_changes_nothing(crossing):
    assert np.array_equal(crossing.masks(Not(frame=3, x=80, y=110)), crossing.masks())


def test_an_empty_mask_picks_nothing_and_so_leaves_other_objects():
    late = Sprite(line((-90, 90), (70, 90), 16), "chelsea")
    scene = Scene(16, Sprite(line((30, 30), (120, 30), 16)), late, photo="rocket", pan=(1, 0))
    masks = scene.masks(given={0: np.zeros_like(scene.truths[0, 0])})
    assert overlaps(masks, scene.truths[1])[-3:].min() > 0.7


def test_strokes_come_out_as_drawn_and_carry_over(crossing):
    x, y = crossing.sprites[0].path[3]
    erase = Stroke(kind="erase", frame=3, path=[(x - 25, y - 12), (x + 25, y - 12)], radius=9)
    paint = Stroke(kind="paint", frame=3, path=[(80, 105)], radius=11)
    before, masks = crossing.masks(), crossing.masks(erase, paint)
    top = crossing.truths[0] & (np.arange(120) < y - 6)[:, None]

    assert not masks[3][top[3]].any()
    assert masks[3, 100:110, 76:84].all()
    for frame in (2, 4):
        assert masks[frame][top[frame]].mean() < 0.4 < 0.8 < before[frame][top[frame]].mean()
        assert masks[frame, 105, 80]
    assert overlaps(masks[:, :, 100:], before[:, :, 100:])[:4].min() > 0.99


def test_a_mask_of_a_half_hidden_object_spoils_no_other_frame(crossing):
    point, truth = Point(**crossing.place(0, 2)), crossing.truths[0]
    before, after = crossing.masks(point), crossing.masks(point, given={12: truth[12]})
    assert (overlaps(after, truth) - overlaps(before, truth))[APART].min() > -0.05


def test_the_answer_at_once_is_what_the_run_then_gives(crossing):
    marks = [
        Point(**crossing.place(0, 2)),
        Box(frame=20, x=20, y=46, width=40, height=32),
        Stroke(kind="erase", frame=5, path=[(40, 40), (60, 60)], radius=3),
    ]
    for count, mark in enumerate(marks):
        answer = answer_frame(crossing.run(*marks[:count]), crossing.store, mark.frame, [mark])
        before, after = (crossing.masks(*marks[:n])[mark.frame] for n in (count, count + 1))
        assert (answer != after).sum() < 0.05 * (
            before != after
        ).sum()  # Stored scores are rounded.


def test_a_picked_object_is_kept_through_a_stop_of_any_length():
    path = line((35, 50), (80, 60), 8) + [(80, 60)] * 40
    scene = Scene(48, Sprite(panned(path, 0.3)), pan=(0.3, 0), photo="rocket", preset="fast")
    assert not scene.masks()[-1].any()
    assert overlaps(scene.masks(Point(**scene.place(0, 2))), scene.truths[0]).min() > 0.7


def test_what_never_moves_can_be_picked_even_in_idle_frames():
    scene = Scene(48, Sprite([(60, 40)] * 48, "chelsea"), photo="rocket", preset="fast")
    box, plain = Box(frame=40, x=40, y=24, width=40, height=32), scene.run()
    assert scene.store.result(plain.ids["masks"]).skips(40)

    answer, masks = answer_frame(plain, scene.store, 40, [box]), scene.masks(box)

    assert overlaps(masks, scene.truths[0]).min() > 0.7
    assert overlaps(answer[None], masks[40:41]) > 0.98


def test_a_picked_speck_that_never_moves_has_an_id():
    speck = Sprite([(60, 40)] * 8, "chelsea", radii=(5, 5))
    settings = load_settings("fast")
    box = Box(frame=3, x=54, y=34, width=12, height=12)
    source = Source.of_arrays(list(film(8, speck, photo="rocket")[0]))
    assert run_inline(source, settings, corrections=[box]).read("objects.id", 6).max() == 1


@pytest.mark.slow
def test_a_pick_keeps_the_outline_that_the_background_gave():
    upper = Sprite(line((-20, 30), (180, 30), 100))
    scene = Scene(100, upper, Sprite(line((180, 90), (-20, 90), 100), "chelsea"), preset="fast")
    assert scene.store.result(scene.run().ids["subtraction"]).read("used", range(100)).all()
    before, masks = scene.masks(), scene.masks(Point(**scene.place(0, 50)))
    assert overlaps(masks[20:80, :60], before[20:80, :60]).min() > 0.99
    assert not masks[:, 60:].any()
