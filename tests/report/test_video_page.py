"""A video's report, in a real browser."""

import json
import shlex
from dataclasses import replace
from urllib.request import urlopen

import numpy as np
import pytest
from clips import texture, write_frames, write_video
from pages import (
    FRAMES,
    HOSTILE,
    HU,
    MASKS,
    PHONE,
    computed,
    figures,
    overwrite,
    painted,
    report,
    texts,
)
from PIL import Image
from playwright.sync_api import expect
from scenes import Sprite, film, line

from motionmask.configs.load import PRESETS, parse_assignments
from motionmask.configs.options import ExportOptions
from motionmask.errors import InputError, UsageError
from motionmask.exports import parse_exports
from motionmask.report import video_page
from motionmask.report.video_page import check_reports, write_report
from motionmask.store.store import Store
from motionmask.tasks import models
from motionmask.tasks.model_settings import Embeddings
from motionmask.tasks.pipeline.settings import load_settings


@pytest.mark.parametrize(
    "preset",
    [pytest.param(p, marks=[pytest.mark.slow] * (p in ("best", "semantic"))) for p in PRESETS],
)
def test_every_preset_shows_its_own_stages(visit, store, dataset, tmp_path, preset, request):
    settings = load_settings(preset)
    if preset in ("best", "semantic"):
        request.getfixturevalue("weights")
    if preset == "best":
        small = {"size": 128, "precision": "float32", "model": models.pin(Embeddings()).model}
        settings = load_settings(
            preset, overrides={"embeddings": small, "detections.pixels": 96 * 64}
        )
    page = visit(report(dataset / "frames" / "right", store, tmp_path, settings=settings))
    solvers = [name for name, stage in settings.stages.items() if stage.role == "scores"]
    wanted = {"frame", "flow.forward", "superpixels.labels", "masks.mask", "mask against truth"}
    assert set(texts(page, ".panel b")) > wanted | {f"{name}.score" for name in solvers}
    rows = texts(page, ".table tbody td:first-child")
    assert rows[-len(settings.sections) :] == list(settings.sections)
    assert ("a blob" in rows) == (preset == "best") == ("kept" in texts(page, ".table td"))
    stages = [title.partition(".")[0] for title in texts(page, ".panel b") if "." in title]
    assert stages == sorted(stages, key=list(settings.sections).index)
    assert ("evidence" in stages) == ("evidence" in settings.sections)
    shown = zip(texts(page, ".settings dt"), texts(page, ".settings .value"), strict=True)
    assert {name: json.loads(value) for name, value in shown} == {
        f"{stage}.{name}": value
        for stage, values in settings.as_dict().items()
        for name, value in values.items()
    }


def test_settings_show_their_meaning_and_mark_what_was_changed(visit, store, dataset, tmp_path):
    size = HU.sections["superpixels"].size
    same = {"diffusion.iterations": HU.sections["diffusion"].iterations}
    settings = load_settings("hu2018", overrides={"superpixels.size": 8, **same})
    page = visit(report(dataset / "frames" / "right", store, tmp_path, settings=settings))

    assert texts(page, ".changed dt") == ["superpixels.size"]
    assert texts(page, ".changed .default") == [f"Changed from {size}"]
    expect(page.get_by_role("link", name="1 setting changed")).to_be_visible()
    meanings = page.locator(".settings .meaning").all_inner_texts()  # As rendered.
    assert len(meanings) == sum(map(len, settings.as_dict().values()))
    assert all(meanings)
    assert "Allowed: " in texts(page, ".changed .meaning")[0]
    typed = [shlex.split(each)[1] for each in texts(page, ".option") if "=VALUE" not in each]
    assert load_settings("hu2018", overrides=parse_assignments(typed)).sections == settings.sections


def test_the_area_is_a_share_of_the_whole_frame_with_a_region(visit, store, tmp_path):
    settings = load_settings("hu2018", overrides={"frames.roi": [[0, 0, 96, 48]]})
    page = visit(report(write_frames(tmp_path / "a", FRAMES), store, tmp_path, settings=settings))
    assert float(figures(page)["mean area"][:-1]) == pytest.approx(100 * np.mean(MASKS), abs=1)


def test_the_worst_frame_is_marked_and_a_long_name_is_whole(visit, store, tmp_path):
    name = "a-camera-with-a-long-name-" * 3 + "{:05d}.png"
    write_frames(tmp_path / "truth", [*MASKS[:5], MASKS[0], *MASKS[6:]], name)
    page = visit(
        report(write_frames(tmp_path / "a", FRAMES, name), store, tmp_path, tmp_path / "truth")
    )
    assert texts(page, "output") == [f"frame 5 · worst · {name.format(5)}"]
    assert page.locator("output").evaluate("each => each.scrollWidth <= each.clientWidth")
    assert page.locator("line.worst").get_attribute("x1") == "71.43%"
    assert "J is the overlap" in page.locator("footer").inner_text()


def test_scrolling_changes_no_frame_and_a_portrait_picture_fits(visit, store, tmp_path):
    frames = [np.rot90(frame[16:48]) for frame in FRAMES]
    page = visit(report(write_frames(tmp_path / "a", frames), store, tmp_path))
    page.set_viewport_size({"width": 1000, "height": 600})
    slider, plot = page.get_by_role("slider"), page.locator(".plot > svg").first
    slider.fill("2")
    finger = {"pointerType": "touch", "buttons": 1, "clientX": 990}
    for event in ("pointerdown", "pointermove", "pointercancel"):
        plot.dispatch_event(event, finger)
    page.locator("footer").scroll_into_view_if_needed()
    expect(slider).not_to_be_focused()
    for key in ("ArrowDown", "End"):
        page.keyboard.press(key)
    assert slider.input_value() == "2"
    plot.dispatch_event("pointerup", finger)
    assert slider.input_value() == "7"

    page.get_by_role("button", name="Enlarge frame").click()
    assert 300 < page.locator(".enlarged .picture").bounding_box()["height"] < 500


def test_a_picture_is_enlarged_and_closed_by_keyboard(visit, store, dataset, tmp_path):
    page = visit(report(dataset / "frames" / "right", store, tmp_path))
    first, second = (page.get_by_role("button", name="Enlarge").nth(i) for i in (2, 3))
    small = first.bounding_box()["width"]

    def enlarged_after(*keys):
        for key in keys:
            page.keyboard.press(key)
        return [each.bounding_box()["width"] > 2 * small for each in (first, second)]

    second.focus()
    assert enlarged_after("Shift+Tab", "Enter") == [True, False]
    assert enlarged_after("Tab", "Space") == [False, True]
    assert enlarged_after("Escape") == [False, False]
    expect(second).to_be_focused()
    first.click()
    assert enlarged_after("Space") == [True, False]
    expect(page.get_by_role("button", name="Pause")).to_be_visible()


def test_colours_and_lines_have_legends_and_fit_a_phone(visit, store, dataset, tmp_path):
    page = visit(report(dataset / "frames" / "right", store, tmp_path))
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    for panel in page.locator(".panel").all()[1:]:
        assert panel.locator(".legend").last.inner_text().strip()
        assert "should" in panel.locator("small").inner_text().lower()
    for plot in page.locator(".plot").all():
        lines, keys = (
            plot.locator(selector).evaluate_all(f"all => all.map(e => getComputedStyle(e).{paint})")
            for selector, paint in [("polyline", "stroke"), (".key rect", "fill")]
        )
        assert lines == keys
        assert len(set(keys)) == len(keys) > 0


def test_paths_and_time_spent_show_where_the_object_was(visit, store, tmp_path):
    pipeline = computed(write_frames(tmp_path / "clip", [0 * each for each in FRAMES]), store, HU)
    ids = np.zeros((8, 64, 96), np.uint8)
    for frame, left in zip(ids, [10, 20, 30, 40, 70, 70, 70, 70], strict=True):
        frame[44:54, left : left + 10] = 1
    overwrite(pipeline, store, "objects", id=ids)
    overwrite(pipeline, store, "masks", mask=ids > 0)
    options = parse_exports(["crossings"], lines=["gate=55,30,55,63"])
    page = visit(write_report(pipeline, store, tmp_path / "out", events=options))

    def brightness(title):
        url = page.get_by_role("img", name=title).get_attribute("src")
        return np.array(Image.open(urlopen(url)).convert("RGB").resize((96, 64))).max(axis=2)

    paths, spent = brightness("Paths"), brightness("Time spent")
    assert paths[47:51, 30].max() > 60 + paths[35, 30]
    assert paths[60, 54:57].max() > 20 + paths[60, 30]
    assert spent[49, 75] > spent[49, 25] > spent[35, 25]


def test_a_plot_shows_which_frames_have_pictures(visit, store, tmp_path, monkeypatch):
    monkeypatch.setattr(video_page, "LIMITS", replace(video_page.LIMITS, frames=2))
    pipeline = computed(write_frames(tmp_path / "clip", FRAMES), store, HU)
    page = visit(write_report(pipeline, store, tmp_path, events=ExportOptions(min_event=60)))
    plot = page.locator(".plot > svg").first
    assert "pictures of 2 of its 8 frames" in texts(page, ".viewer h2")[0]
    assert [mark.get_attribute("x1") for mark in plot.locator(".sample").all()] == [
        "0.0%",
        "100.0%",
    ]

    plot.click(position={"x": plot.bounding_box()["width"] * 5 / 7, "y": 50})
    assert texts(page, "output") == ["frame 7 · 00007.png"]
    assert texts(page, ".jump")[0] == "Frame 5 has no pictures here. Showing the nearest, 7."
    plot.click(position={"x": 2, "y": 50})
    assert texts(page, ".jump")[0] == ""


def test_a_click_on_an_event_shows_its_objects(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(video_page, "LIMITS", replace(video_page.LIMITS, frames=1))
    store = Store.in_memory()
    pipeline = computed(write_frames(tmp_path / "clip", FRAMES), store, HU)
    ids = np.zeros((8, 64, 96), np.uint8)
    ids[1:3, 20:40, 10:30], ids[2, 20:40, 60:80] = 1, 2
    ids[5:, 20:40, 10:30], ids[6, 20:50, 10:30] = 7, 7
    overwrite(pipeline, store, "objects", id=ids)
    overwrite(pipeline, store, "masks", mask=ids > 0)
    options = ExportOptions(min_event=0, event_gap=0)
    page = visit(write_report(pipeline, store, tmp_path / "out", events=options))
    events = page.get_by_role("navigation", name="Events").get_by_role("button")

    assert figures(page)["events"] == "2"
    assert texts(events, ".quiet") == ["frames 1 to 2", "frames 5 to 7"]
    assert texts(events, ".key") == ["1", "2", "7"]
    assert texts(page, "output") == ["frame 2 · 00002.png"]
    assert texts(page, ".of-frame .key") == ["id 1", "id 2"]
    events.last.click()  # Beyond the slider's own limit.
    assert texts(page, "output") == ["frame 6 · 00006.png"]
    assert texts(page, ".note")[-2:] == ["not drawn for this frame", "1 in this frame"]
    assert texts(events, "b") == ["1. 0:00.04 to 0:00.12", "2. 0:00.21 to 0:00.33"]
    assert np.array_equal(painted(page, "objects.id")[22:, 20], ids[6, 22:, 20] > 0)
    assert [each.get_attribute("aria-current") for each in events.all()] == ["false", "true"]
    page.get_by_role("slider").focus()
    for key in ("Tab", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    assert texts(page, "output") == ["frame 2 · 00002.png"]


def test_idle_frames_are_left_out_unless_they_have_truth(visit, tmp_path):
    away = [(-30, 36)]
    path = away * 59 + line((-12, 30), (108, 40), 18) + away * 63
    frames, _ = film(140, Sprite(path, radii=(13, 12)), size=(96, 72))
    write_video(tmp_path / "clip.mp4", frames)
    write_frames(tmp_path / "truth", [np.ones((72, 96), bool)], "00005.png")
    settings = load_settings("fast", overrides={"frames.enlarge": 1, "consensus.rounds": 1})
    page = visit(
        report(tmp_path / "clip.mp4", Store.in_memory(), tmp_path, tmp_path / "truth", settings)
    )

    idle = int(figures(page)["idle"].rstrip("%"))
    assert idle > 70
    assert page.locator(".plot").first.locator("line.sample").count() == pytest.approx(
        1 + 1.4 * (100 - idle), abs=1
    )
    assert texts(page, "output")[0].startswith("frame 5 · worst · idle")
    assert texts(page.locator(".panel", has_text="flow.forward"), ".note") == ["idle"]
    page.locator(".events button").click()
    assert 59 < int(texts(page, "output")[0].split()[1]) < 77
    assert "idle" not in texts(page, ".note")


def test_a_page_names_the_cameras_and_shows_the_background_where_there_is_one(visit, tmp_path):
    store, settings = Store.in_memory(), load_settings(overrides={"frames.enlarge": 1})
    pipeline = computed(write_frames(tmp_path / "clip", FRAMES), store, settings)

    def show():
        return visit(write_report(pipeline, store, tmp_path / "out"))

    overwrite(pipeline, store, "background", known=[0] * 8, age=[0] * 8)
    assert "background.colour" not in texts(show(), ".panel b")
    colours = store.result(pipeline.ids["background"]).read("colour", range(8)).copy()
    colours[2] = 200
    overwrite(
        pipeline, store, "background", known=[0, 0, *[1] * 6], age=[0, 0, *range(6)], colour=colours
    )
    overwrite(pipeline, store, "consensus", camera=[2, 2, *[0] * 6])

    page = show()
    picture = page.get_by_alt_text("background.colour", exact=True)
    assert figures(page)["camera"] == "fixed 75%, turning 25%"
    page.get_by_role("slider").fill("1")
    assert "none here" in texts(page, ".panel .note")
    page.get_by_role("slider").fill("5")
    red = picture.evaluate(
        """async image => {
            await image.decode();
            const canvas = new OffscreenCanvas(1, 1).getContext("2d");
            canvas.drawImage(image, 0, 0, 1, 1);
            return canvas.getImageData(0, 0, 1, 1).data[0];
        }"""
    )
    assert red == pytest.approx(200, abs=3)


def test_slider_keys_plot_and_play_move_through_the_stored_masks(visit, store, tmp_path):
    clip = write_frames(tmp_path / "clip", FRAMES)
    page = visit(report(clip, store, tmp_path / "out"))
    stored = store.result(computed(clip, store, HU).ids["masks"])
    masks = stored.read("mask", range(8)) > 0
    assert len({mask.tobytes() for mask in masks}) == 8
    assert "J" not in figures(page)
    assert figures(page)["mean area"] == f"{masks.mean():.1%}"

    def assert_at(frame):
        expect(page.locator("output")).to_have_text(f"frame {frame} · {frame:05d}.png")
        assert (painted(page, "masks.mask") != masks[frame]).mean() < 0.002
        cursor = page.locator(".cursor").first.get_attribute("x1")
        assert float(cursor.rstrip("%")) == pytest.approx(100 * frame / 7)

    page.get_by_role("slider").fill("0")
    assert_at(0)
    page.keyboard.press("ArrowRight")
    assert_at(1)
    page.get_by_role("slider").fill("6")
    page.keyboard.press("ArrowLeft")
    assert_at(5)
    plot = page.locator(".plot > svg").first
    plot.click(position={"x": plot.bounding_box()["width"] * 0.3, "y": 50})
    assert_at(2)

    page.clock.install()
    page.clock.pause_at("2100-01-01")
    page.keyboard.press("Space")
    page.clock.run_for(3600)
    assert_at(1)
    page.get_by_role("button", name="Pause").click()
    page.clock.run_for(1000)
    assert_at(1)


def test_part_of_a_video_with_a_cut_a_given_mask_and_sparse_truth(visit, store, tmp_path):
    second_shot = [texture(96, 64, seed=5, low=(150, 150, 0), high=(255, 255, 90))] * 4
    write_video(tmp_path / "clip.mp4", FRAMES + second_shot)
    for frame in (0, 3, 5):
        write_frames(tmp_path / "truth", [MASKS[frame]], f"{frame:05d}.png")
    options = {"span": (2, None), "given": {3: MASKS[3]}}
    page = visit(report(tmp_path / "clip.mp4", store, tmp_path, tmp_path / "truth", **options))

    assert (figures(page)["frames"], figures(page)["shots"]) == ("10", "2")
    assert page.locator("line.cut").first.get_attribute("x1") == "61.11%"
    # Frame 0 is not taken, and frame 3 was given.
    assert page.locator(".series-2 circle").count() == 1
    notes = {}
    for index in range(10):
        page.get_by_role("slider").fill(str(index))
        notes[index + 2] = texts(page, ".note")[-1]
        if index + 2 == 3:
            assert (painted(page, "masks.mask") != MASKS[3]).mean() < 0.002
            assert "given" in page.locator("output").text_content()
    assert float(notes.pop(5).split()[1]) == pytest.approx(float(figures(page)["J"]), abs=0.006)
    assert notes.pop(3) == "not scored"
    assert set(notes.values()) == {"not labelled"}


def test_one_frame(visit, store, tmp_path):
    page = visit(report(write_frames(tmp_path / "still", FRAMES[:1]), store, tmp_path / "out"))
    assert figures(page) == {"frames": "1", "shots": "1", "mean area": "0.0%", "events": "0"}


def test_names_stay_text_in_a_videos_page(visit, store, tmp_path):
    write_frames(tmp_path / "tree" / HOSTILE, FRAMES, "<!--<script>'\"{}.png")
    path = report(tmp_path / "tree", store, tmp_path / "out")
    assert path == tmp_path / "out" / "report" / f"{HOSTILE}.html"
    page = visit(path)
    assert texts(page, "h1") == [HOSTILE]
    assert page.title() == f"{HOSTILE} · motionmask"
    assert texts(page, "output") == ["frame 0 · <!--<script>'\"0.png"]


def test_the_policy_stops_a_script_that_got_in(visit, store, dataset, tmp_path):
    path = report(dataset / "frames" / "right", store, tmp_path)
    html = path.read_text("utf-8").replace("<main>", "<script>window.ran = true</script><main>")
    path.write_text(html, "utf-8")
    assert visit(path).evaluate("window.ran") is None
    assert "Content Security Policy" in visit.trouble.pop().text


def test_damaged_stages_are_computed_again(store, dataset, tmp_path):
    clip = dataset / "frames" / "right"
    report(clip, store, tmp_path)
    flow = computed(clip, store, HU).ids["flow"]
    before = store.result(flow).read("forward", [0])
    store.objects.put(f"results/{flow}/forward/c.0.0.0.0", b"damaged")
    report(clip, store, tmp_path)
    assert np.array_equal(store.result(flow).read("forward", [0]), before)


def test_truth_of_another_size_fails_only_where_it_was_asked_for(store, dataset, tmp_path, caplog):
    clip, truth = dataset / "frames" / "right", dataset / "masks" / "right"
    write_frames(truth, [MASKS[0][:10]])
    with pytest.raises(InputError, match="96×10"):
        report(clip, store, tmp_path, truth)
    assert "mask against truth" not in report(clip, store, tmp_path).read_text("utf-8")
    assert "96×10" in caplog.text


def test_check_refuses_only_a_page_that_is_not_ours(store, dataset, tmp_path):
    path = report(dataset / "frames" / "right", store, tmp_path)
    check_reports(["right"], tmp_path)
    path.write_text("my notes")
    with pytest.raises(UsageError, match=r"right\.html"):
        check_reports(["right"], tmp_path)
