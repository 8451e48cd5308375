from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from motionmask.exports.overlay import NO_OBJECT, object_colour
from motionmask.report import drawing
from motionmask.report.events import clock
from motionmask.report.guides import GUIDES
from motionmask.report.page import Page, Viewer
from motionmask.report.panels import StoredArray, frame_panel, stage_panels
from motionmask.report.plots import MOST_POINTS, Plot
from motionmask.report.slides import Limits, draw_slides, spread
from motionmask.tasks.stages import STAGES

SIZE = (40, 20)


def as_shown(picture):
    content = b64decode(picture.as_url().partition(",")[2])
    return np.asarray(Image.open(BytesIO(content)).convert("RGBA")).astype(int)


@pytest.mark.parametrize(
    ("shift", "colour"),
    [((6, 0), (255, 0, 0)), ((0, 6), (128, 255, 0)), ((-6, 0), (0, 255, 255))],
)
def test_flow_is_coloured_by_its_direction_against_the_pan(shift, colour):
    flow = np.zeros((2, 20, 40), np.float32)
    flow[:, :, :12] = np.reshape(shift, (2, 1, 1))
    flow += np.float32([[[30]], [[-4]]])
    picture = drawing.flow_colours(flow, SIZE, drawing.full_speed([flow]))
    assert drawing.shift_colour(*shift) == pytest.approx(colour, abs=1)
    assert np.abs(as_shown(picture)[10, 4, :3] - colour).max() < 12
    assert as_shown(picture)[10, 30].min() > 245
    assert picture.note == "scene moves by (30, -4) px"


def panel_of(name, frames, sample=None):
    dims = ("component", "y", "x")[-frames.ndim + 1 :]
    array = StoredArray(name, "", dims, frames.dtype, frames.__getitem__)
    return stage_panels([array], sample or range(len(frames)))[0]


def test_noise_is_not_stretched_into_motion_or_saliency():
    noise = np.random.default_rng(0).uniform(0, 0.03, (1, 2, 20, 40)).astype(np.float32)
    assert as_shown(panel_of("flow.forward", noise).draw(0, SIZE)).min() > 235
    assert as_shown(panel_of("novel.score", noise[0]).draw(0, SIZE))[..., :3].max() < 40


def test_flow_has_one_scale_so_that_a_calm_frames_noise_stays_pale():
    flows = np.random.default_rng(0).uniform(-0.5, 0.5, (3, 2, 20, 40)).astype(np.float32)
    flows[:2, 0, :, :12] = 20
    panel = panel_of("flow.forward", flows)
    assert panel.legend.remark == "full colour at 20 px"
    assert as_shown(panel.draw(2, SIZE)).min() > 235


def test_a_signed_array_has_the_legends_colours_whatever_a_frame_holds():
    frames = np.zeros((2, 20, 40), np.float32)
    frames[0, :, :12], frames[:, :, 28:] = -1, 1
    panel = panel_of("consensus.belief", frames, sample=[1])
    ramp = np.array(panel.legend.ramp)
    assert panel.legend.ticks == ["−1", "0", "1"]
    assert np.abs(as_shown(panel.draw(0, SIZE))[10, [4, 20, 36], :3] - ramp[[0, 16, -1]]).max() < 16
    assert all(as_shown(panel.draw(frame, SIZE))[10, 20, :3].max() < 35 for frame in (0, 1))


def test_an_unknown_array_gets_its_own_scale_and_survives_holes():
    values = np.full((2, 20, 40), np.nan, np.float32)
    values[0, :, 28:], values[1, :, 28:] = 0.02, 5
    panel = panel_of("novel.error", values, sample=[0])
    assert panel.legend.ticks == ["0", "0.01", "0.02"]
    assert as_shown(panel.draw(0, SIZE))[10, 36, 0] > 230
    assert [panel.draw(frame, SIZE).note for frame in (0, 1)] == ["", "values from 0 to 5"]


def test_every_built_in_panel_says_what_it_should_look_like():
    arrays = (
        StoredArray(f"{stage.name}.{name}", "", a.dims, np.dtype("f" if a.scale else a.dtype), None)
        for stage in STAGES.values()
        for name, a in stage.writes.items()
    )
    assert {array.name for array in arrays if array.kind} == GUIDES.keys()


def test_objects_have_the_previews_colours_and_specks_none():
    ids, mask = np.zeros((100, 200), np.uint32), np.zeros((100, 200), np.uint8)
    ids[60:, :50], ids[60:, 60:110], mask[60:, :170] = 256, 3_000_000_000, 1
    arrays = {"masks.mask": mask, "objects.id": ids}
    _, panel = stage_panels(
        [StoredArray(name, "", ("y", "x"), a.dtype, [a].__getitem__) for name, a in arrays.items()],
        [0],
    )
    picture = panel.draw(0, (400, 200))
    shown = [tuple(pixel) for pixel in as_shown(picture)[160, [50, 170, 300], :3]]
    assert shown == [object_colour(256), object_colour(3_000_000_000), NO_OBJECT]
    assert as_shown(picture)[110:118, 50, 3].all()  # The label, above the object.
    assert picture.keys == [("id 256", shown[0]), ("id 3000000000", shown[1])]


def test_times_read_as_in_a_player():
    assert [clock(s) for s in (3.24, 59.996, 3723.2)] == ["0:03.24", "1:00.00", "1:02:03.20"]


def test_comparison_tells_found_from_missed_and_extra():
    mask, truth = np.zeros((2, 20, 40), bool)
    mask[:, :20], truth[:, 10:30] = True, True
    extra, found, missed, neither = as_shown(drawing.comparison(mask, truth, SIZE, ""))[10, 5::10]
    assert [tuple(each[:3]) for each in (extra, found, missed)] == [
        drawing.EXTRA,
        drawing.FOUND,
        drawing.MISSED,
    ]
    assert neither[3] == 0 < found[3] < 255


def test_panels_follow_from_the_arrays_and_paint_superpixels():
    labels = np.repeat([[0, 1]], 20, axis=0).repeat(20, axis=1).astype(np.uint16)
    arrays = {
        "superpixels.labels": (("y", "x"), labels),
        "superpixels.area": (("superpixel",), np.int32([400, 400])),
        "novel.table": (("superpixel", "link"), np.zeros((2, 3), np.float32)),
        "novel.evidence": (("superpixel",), np.float32([0, 1])),
        "novel.count": ((), np.uint8(3)),
    }
    panels = stage_panels(
        [
            StoredArray(name, "", dims, values.dtype, lambda _, values=values: values)
            for name, (dims, values) in arrays.items()
        ],
        [0],
    )
    assert [panel.title for panel in panels] == ["superpixels.labels", "novel.evidence"]
    borders, evidence = (as_shown(panel.draw(0, SIZE)) for panel in panels)
    assert np.flatnonzero(borders[..., 3].any(axis=0)).tolist() == [19]
    assert evidence[10, 5, 0] < 20 < 230 < evidence[10, 35, 0]


@pytest.mark.parametrize("length", [0, 1, 2, 3, 119, 120, 121, 100_000])
def test_any_start_of_a_spread_spans_the_video(length):
    frames = range(7, 7 + length)
    order = spread(frames, 120)
    assert len(set(order)) == len(order) == min(length, 120)
    assert set(order) <= set(frames)
    for count in range(2, len(order) + 1):
        chosen = sorted(order[:count])
        assert (chosen[0], chosen[-1]) == (frames[0], frames[-1])
        assert np.diff(chosen).max() <= 2 * length / (count - 1) + 1


def test_a_long_video_makes_a_small_page_that_keeps_its_one_bad_frame():
    frames = range(100_000)
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    limits = Limits(frames=120, side=64, size=100_000)
    film = draw_slides([frame_panel(lambda _: noise)], spread(frames, 120), str, (64, 64), limits)
    scores = dict.fromkeys(frames, 0.9) | {54_321: 0.0}
    plot = Plot("J", frames, {"J": scores}, top=1, cuts=frames[1::10])

    [line] = plot.lines()
    assert (54.32, 100) in line.points
    assert len(line.points) <= MOST_POINTS
    assert len(plot.cut_places()) <= MOST_POINTS
    assert 10 < len(film.frames) < 120
    assert len(Page("long", "", {}, [Viewer("", "", film, [plot])]).as_html()) < 200_000


def test_plot_axes_use_the_source_frames_and_round_numbers():
    plot = Plot("area", range(95, 136), {"area": {95: 0, 135: 13}}, unit="%")
    assert plot.x_ticks() == [(12.5, 100), (37.5, 110), (62.5, 120), (87.5, 130)]
    assert [label for _, label in plot.y_ticks()] == ["0%", "10%", "20%"]
    assert next(plot.lines()).points == [(0, 100), (100, 35)]
