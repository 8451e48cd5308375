"""The review page in a real browser, behind the real command."""

import os
import shlex
import signal
from pathlib import Path

import numpy as np
import pytest
from commands import contents, wait_until
from PIL import Image
from playwright.sync_api import expect
from reviews import CUT, LENGTH, LOWER, NAME, UPPER, arguments, serving, two_shots, visiting

from motionmask.exports.overlay import object_colour

FRAMES = two_shots()
EMPTY = 12, 60
"""A place that no object passes."""


@pytest.fixture
def page(browser, server):
    with visiting(browser, server.url, allowed=["400 (Bad Request)"]) as page:
        yield page


def id_at(server, frame, place):
    for each in server.get("picture", frame=frame)["objects"]:
        left, top, width, height = each["box"]
        if left <= place[0] < left + width and top <= place[1] < top + height:
            return each["id"]
    return None


def ids_of(server, frame):
    return [id_at(server, frame, sprite.path[frame]) for sprite in (UPPER, LOWER)]


def is_near(colour, other, by=30):
    return np.abs(colour - np.array(other, int)).max() < by


def test_the_name_stays_text_and_the_token_leaves_the_address(page, server):
    assert page("h1").text_content() == NAME
    assert page("img").count() == 0
    assert server.token not in page.page.url


def test_playing_stepping_scrubbing_and_jumping(page, server):
    worst = server.get("timeline")["doubts"]
    for keys, frame in [
        ("ArrowRight ArrowRight ArrowLeft", 1),
        ("Shift+ArrowRight", 11),
        ("c", CUT),
        ("End ArrowRight", LENGTH - 1),
        ("Shift+N", 0),
        ("g 2 0 Enter", 20),
        ("Space", LENGTH - 1),
    ]:
        page.press(keys)
        page.shows(frame)
    expect(page.button("Play")).to_have_attribute("aria-pressed", "false")
    page("#doubts button").first.click()
    page.shows(worst[0])
    page.press("u")
    page.shows(worst[1])

    mouse = page.page.mouse
    mouse.move(*page.on_timeline(20, 10))
    mouse.down()
    mouse.move(*page.on_timeline(5, 10), steps=3)
    page.shows(5)
    mouse.up()
    page.page.wait_for_url("**/#5")
    page.page.reload()
    page.shows(5)


def test_the_timeline_shows_cuts_events_objects_and_corrections(page, server):
    video, timeline = server.get("video"), server.get("timeline")
    assert (video["cuts"], timeline["events"]) == ([CUT], [[0, LENGTH - 1]])
    first = timeline["objects"][0]["id"]
    assert is_near(page.pixel("#timeline", *page.on_timeline(8, 57)), object_colour(first), 2)
    page.page.mouse.click(*page.on_timeline(8, 57))
    expect(page("#objects [aria-pressed=true]")).to_contain_text(f"Object {first}")

    page.press("k")
    page.click(UPPER.path[8])
    page.settle(1)
    page.press("Home")
    assert is_near(page.pixel("#timeline", *page.on_timeline(8, 154)), (70, 225, 170), 2)
    page.press("j")
    page.shows(8)


def test_the_four_views(page, server):
    page.go_to(3)
    x, y = inside = np.round(UPPER.path[3]).astype(int) + 0.5
    source, scene = FRAMES[3][int(y), int(x)], FRAMES[3][EMPTY[::-1]]
    tinted = 0.6 * source + 0.4 * np.array(object_colour(ids_of(server, 3)[0]))
    pictures = set()
    for name, on_object, beside in [
        ("Source", source, scene),
        ("Outline", source, scene),
        ("Cut-out", source, (112, 112, 112)),
        ("Overlay", tinted, scene),
    ]:
        page.button(name).click()
        page.shows(3)
        assert is_near(page.colour_at(inside), on_object), name
        assert is_near(page.colour_at(EMPTY), beside), name
        pictures.add(server.get("picture", frame=3, view=name.lower().replace("-", ""))["picture"])
    assert len(pictures) == 4


def test_a_click_lands_on_its_source_pixel_at_any_zoom(page, server):
    fitted = page("#zoom").text_content()
    page.page.mouse.move(*page.on_screen(*UPPER.path[0]))
    page.page.mouse.wheel(0, -500)
    expect(page("#zoom")).not_to_have_text(fitted)
    page.press("k")
    page.click(UPPER.path[0])
    page.settle(1)
    [point] = server.saved()
    assert (point["x"], point["y"]) == pytest.approx(UPPER.path[0], abs=0.5)


def test_a_click_holds_through_its_shot_and_can_be_undone(page, server):
    later = server.get("picture", frame=20, view="cutout")["picture"]
    page.go_to(4)
    page.button("Keep").click()
    page.click(UPPER.path[4])
    page.settle(1)
    assert len(page.ids()) == 1
    assert [[bool(i) for i in ids_of(server, t)] for t in (0, 15)] == [[True, False]] * 2
    assert server.get("picture", frame=20, view="cutout")["picture"] == later

    page.press("End")
    page.button("Undo").click()
    page.settle(0)
    page.shows(4)
    assert (len(page.ids()), server.saved()) == (2, [])
    page.page.reload()
    page.button("Redo").click()
    page.settle(1)
    assert len(page.ids()) == 1

    page.button("Take back Keep, frame 4").click()
    page.settle(0)
    page.button("Remove").click()
    page.click(UPPER.path[4])
    page.settle(1)
    assert [bool(each) for each in ids_of(server, 12)] == [False, True]


def test_a_box_and_both_brushes(page, server):
    x, y = np.round(LOWER.path[0])
    page.button("Box").click()
    page.drag((x + 18, y + 15), (x - 18, y - 15))
    page.settle(1)
    assert [bool(each) for each in ids_of(server, 0)] == [False, True]

    page.press("3 p ] ]")
    page.drag((x, y), (x, y - 30))
    page.settle(2)
    page.press("e")
    page.drag((x - 10, y + 6), (x + 10, y + 6))
    page.settle(3)
    page.page.mouse.move(0, 0)
    box, paint, erase = server.saved()
    assert [box[name] for name in ("x", "y", "width", "height")] == [x - 18, y - 15, 36, 30]
    assert (paint["kind"], paint["radius"], erase["kind"]) == ("paint", 4, "erase")
    assert is_near(page.colour_at((x + 0.5, y - 25.5)), FRAMES[0][int(y - 26), int(x)])
    # A square of the chequerboard, with a little of the JPEG's error from the object beside it.
    assert any(is_near(page.colour_at((x, y + 6)), [grey] * 3, 8) for grey in (96, 128))


def test_lines_and_zones_are_drawn_and_taken_back(page, server):
    places = page.page.locator("#places li")
    page.button("Line").click()
    page.drag((60, 10), (60, 90))
    expect(places).to_have_count(1)
    page.press("i")
    page.drag((40, 50), (10, 20))
    expect(places).to_have_count(2)
    choice = server.get("state")["choice"]
    assert (choice["lines"], choice["zones"]) == (["line1=60,10,60,90"], ["zone1=10,20,30,30"])
    assert choice["exports"] == ["crossings", "zones"]

    places.first.get_by_role("button").last.click()
    expect(places).to_have_count(1)
    assert server.get("state")["choice"]["exports"] == ["zones"]


def test_merging_splitting_and_deleting_ids(page, server):
    upper, lower = ids_of(server, 2)
    page.go_to(2)
    page.click(LOWER.path[2])
    page.button("Merge…").click()
    page.go_to(13)
    page.click(UPPER.path[13])
    page.settle(1)
    assert page.ids() == [upper]
    page.press("Control+z")
    page.settle(0)

    page.go_to(9)
    page.click(LOWER.path[9])
    page.button("Split here").click()
    page.settle(1)
    assert ids_of(server, 8) == [upper, lower]
    assert ids_of(server, 9)[1] not in (None, upper, lower)

    page.click(UPPER.path[9])
    page.button("Delete").click()
    page.settle(2)
    assert [ids_of(server, frame)[0] for frame in (0, 15)] == [None, None]


def test_every_correction_by_keyboard_alone(page, server):
    for count, keys in enumerate(
        [
            "ArrowRight o m o Enter",
            "Control+z",
            "Shift+ArrowRight o t",
            "o Delete",
            "o k Enter",
            "b w w w a a a Enter s s s s s s d d d d d d Enter",
            "p Enter Shift+D d d Enter",
            "e Enter Enter",
            "p Enter d Escape r a a a a a Enter",
        ]
    ):
        for key in keys.split():
            page.press(key)
            if "Arrow" in key:  # Objects are chosen among those on screen.
                expect(page("#viewer")).to_have_attribute("aria-busy", "false")
        page.settle(count - 1 if count else 1)
    kinds = [each["kind"] for each in server.saved()]
    assert kinds == ["split", "delete", "point", "box", "paint", "erase", "not"]

    page.press("?")
    listed = set(page("#keys kbd").all_text_contents())
    shortcuts = page("[data-command]").evaluate_all("all => all.map(b => b.ariaKeyShortcuts)")
    assert listed > {*shortcuts, "W", "Enter"}
    page.press("Escape x Tab Tab Space")
    expect(page("#command")).to_contain_text("--export objects")
    page.press("Escape")
    expect(page("#viewer")).to_be_focused()


def test_the_command_gives_the_same_files_as_the_page(page, server, folder, command):
    page.press("k")
    page.click(UPPER.path[0])
    page.press("x")
    page.page.get_by_label("Format of matte").select_option("png")
    page.page.get_by_label("Choke").fill("500")
    page.button("Write exports").click()
    expect(page("#written")).to_have_text("--choke 500.0: give -100 to 100 pixels.")
    page.page.get_by_label("Choke").fill("-1.5")
    page.button("Write exports").click()
    expect(page("#written")).to_contain_text("Written:")

    program, *words = shlex.split(page("#command").text_content())
    assert (program, words[-4:]) == ("motionmask", ["--export", "matte:png", "--choke", "-1.5"])
    command(*words, "--out", "again")
    for kind in ("masks", "matte"):
        assert contents(folder / "out" / kind) == contents(Path("again", kind))
    mask = np.array(Image.open(Path("again", "masks", NAME, "00000.png")))
    assert [mask[int(y), int(x)] for x, y in (UPPER.path[0], LOWER.path[0])] == [255, 0]


def test_an_export_that_fails_behind_a_closed_dialog_is_shown(page, server):
    server.post("choose", {"exports": ["tracks"], "keep": [99]})
    server.post("export")
    expect(page("#alert")).to_contain_text("has no object 99")
    expect(page("#status")).to_have_text("Export failed")
    expect(page("#notes")).to_contain_text("only 99")


def test_a_killed_server_loses_no_change_and_no_undo(browser, folder, tmp_path):
    with (
        serving(*arguments(folder, tmp_path)) as server,
        visiting(browser, server.url, allowed=["net::ERR"]) as page,
    ):
        page.press("k")
        page.click(UPPER.path[0])
        page.click(LOWER.path[0])
        page.press("Control+z")
        expect(page("#toast")).to_contain_text("Undone")
        server.running.process.kill()
        expect(page("#alert")).to_contain_text("The server has stopped")

    # This time the command opens the page, by way of a file that only this user can read.
    opened = tmp_path / "opened"
    with serving(*arguments(folder, tmp_path), BROWSER=f"ln -s %s {opened}") as server:
        wait_until(opened.is_symlink)
        link = os.readlink(opened)  # noqa: PTH115
        assert server.token not in link
        with visiting(browser, link) as page:
            page.settle(1)
            assert len(page.ids()) == 1
            page.press("Control+y")
            page.settle(2)
            page.page.reload()
            page.settle(2)
        server.running.process.send_signal(signal.SIGINT)
        assert "motionmask segment" in server.running.finish().err
